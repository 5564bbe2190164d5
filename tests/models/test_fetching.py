import shutil
import socket

import pytest

from structgen.errors import ModelError
from structgen.models import folders
from structgen.models.names import RepoName
from structgen.models.resolve import projector, resolve
from tests.support.checkpoint import write_checkpoint

pytestmark = pytest.mark.usefixtures("home")

FOX = "acme/Fox-GGUF"
PARTS = ["F16/fox-F16-00001-of-00002.gguf", "F16/fox-F16-00002-of-00002.gguf"]


@pytest.fixture(autouse=True)
def published(hub):
    files = ["fox-Q8_0.gguf", "fox-Q4_K_M.gguf", "mmproj-F16.gguf", *PARTS]
    hub.repos[FOX] = {file: b"GGUF" + file.encode() for file in files}
    for alias in ("default", "small", "tiny"):
        hub.repos[RepoName.parse(alias).repo] = {"a-Q4_K_M.gguf": b"GGUF"}


def fetch(name, ui=None):
    return resolve(name, offline=False, ui=ui)


def test_only_the_file_meant_is_fetched_and_only_once(hub):
    path = fetch(FOX).path
    assert path.read_bytes() == b"GGUFfox-Q4_K_M.gguf"
    assert hub.downloads == ["fox-Q4_K_M.gguf"]
    hub.requests.clear()
    assert fetch(FOX).path == fetch(f"{FOX}:Q4_K_M").path == path
    assert hub.requests == []


def test_a_split_model_is_fetched_whole_under_one_bar(hub, ui):
    assert fetch(f"{FOX}:f16", ui).path.name == "fox-F16-00001-of-00002.gguf"
    assert hub.downloads == PARTS
    size = len(hub.repos[FOX][PARTS[0]])
    assert list(ui.steps.values()) == [[(size, 2 * size), (2 * size, 2 * size)]]


def test_a_half_fetched_split_model_is_completed(hub):
    path = fetch(f"{FOX}:F16").path
    second = path.parent.parent / PARTS[1]
    second.resolve().unlink()
    second.unlink()
    assert fetch(f"{FOX}:F16").path == path
    assert hub.downloads == [*PARTS, PARTS[1]]


def test_a_projector_is_fetched_only_when_asked_for(hub):
    model = fetch(f"{FOX}:F16")
    assert projector(model, offline=True) is None
    assert "mmproj-F16.gguf" not in hub.downloads
    path = projector(model, offline=False)
    assert path.read_bytes() == b"GGUFmmproj-F16.gguf"
    hub.requests.clear()
    assert projector(model, offline=False) == path
    assert hub.requests == []


def test_a_projector_out_of_reach_leaves_the_model_to_ocr_with_a_notice(hub, ui):
    model = fetch(FOX)
    hub.forbidden.add(FOX)
    assert projector(model, offline=False, ui=ui) is None
    assert "403" in ui.notices[-1]
    hub.forbidden.clear()
    assert projector(model, offline=False).name == "mmproj-F16.gguf"


def test_the_hub_is_not_asked_again_for_a_projector_that_it_lacks(hub):
    model = fetch("small")
    hub.requests.clear()
    assert projector(model, offline=False) is None
    assert hub.requests == []


def test_a_safetensors_repository_is_converted_and_then_needs_neither_hub_nor_weights(
    hub, tmp_path
):
    write_checkpoint(tmp_path / "llama", shards=2)
    (tmp_path / "llama/pytorch_model.bin").write_bytes(b"the same weights again")
    hub.publish("acme/llama", tmp_path / "llama")
    model = fetch("acme/llama")
    assert "pytorch_model.bin" not in hub.downloads
    hub.requests.clear()

    shutil.rmtree(folders.own_cache())
    assert fetch("acme/llama:Q8_0").path == model.path
    shutil.rmtree(folders.hub_cache())
    assert fetch("acme/llama") == model
    assert projector(model, offline=False) is None
    assert hub.requests == []


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    write_checkpoint(tmp_path / "other", architectures=["GPT2LMHeadModel"])
    hub.publish("acme/other", tmp_path / "other")
    with pytest.raises(ModelError, match=r"GPT2LMHeadModel.*convert_hf_to_gguf\.py"):
        fetch("acme/other")
    assert "model.safetensors" not in hub.downloads


def test_a_missing_quantization_lists_those_there_are():
    with pytest.raises(ModelError, match=r"has no Q3_K\. It has: F16, Q4_K_M, Q8_0"):
        fetch(f"{FOX}:Q3_K")


def test_a_missing_repository_is_named():
    with pytest.raises(ModelError, match="no model acme/absent"):
        fetch("acme/absent")


def test_a_gated_repository_says_how_to_get_in(hub):
    hub.gated.add(FOX)
    with pytest.raises(ModelError, match=rf"gated.*{hub.url}/{FOX}.*HF_TOKEN"):
        fetch(FOX)


def test_an_unreachable_hub_is_named(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        with pytest.raises(ModelError, match=rf"Cannot fetch {FOX} from {endpoint}.*connection"):
            fetch(FOX)


def test_a_model_larger_than_the_disk_is_refused_before_the_download(hub):
    hub.claimed_sizes["fox-Q4_K_M.gguf"] = 10**17
    with pytest.raises(ModelError, match=r"needs 100000000 GB.*free.*HF_HOME"):
        fetch(FOX)
    assert hub.downloads == []


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(home):
    (home / ".cache").write_text("a file in the folder's place")
    with pytest.raises(ModelError, match=r"Cannot save.*HF_HOME"):
        fetch(FOX)


def test_offline_nothing_is_asked_of_the_hub_or_of_the_person(hub, ui, monkeypatch):
    with pytest.raises(ModelError, match="models pull small"):
        resolve(None, offline=True, ui=ui)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match=f"models pull {FOX}"):
        fetch(FOX)
    assert hub.requests == ui.questions == []


@pytest.mark.parametrize(
    ("on_disk", "answer", "chosen", "asked"),
    [
        (["default", "small"], None, "default", False),
        (["small"], "default", "small", False),
        (["tiny"], None, "small", True),
        ([], "small", "small", True),
        ([], "default", "default", True),
    ],
)
def test_with_no_model_named(ui, on_disk, answer, chosen, asked):
    for name in on_disk:
        fetch(name)
    ui.answer = answer
    assert fetch(None, ui) == resolve(chosen, offline=True)
    assert ui.questions == [["default", "small"]] * asked
    assert ["models pull default" in line for line in ui.notices] == [True] * (chosen == "small")


def test_small_stands_in_when_the_hub_will_not_give_default(hub, ui):
    hub.forbidden.add(RepoName.parse("default").repo)
    ui.answer = "default"
    assert fetch(None, ui).name == "small"
    assert "403 Forbidden" in ui.notices[0]
    assert "Using the model 'small'" in ui.notices[1]


def test_a_model_that_is_named_is_never_swapped_or_remarked_on(hub, ui):
    assert fetch("small", ui).name == "small"
    hub.forbidden.add(RepoName.parse("default").repo)
    with pytest.raises(ModelError, match="403"):
        fetch("default", ui)
    assert ui.notices == []
