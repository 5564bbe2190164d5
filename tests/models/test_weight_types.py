"""A model in each weight type, and the type that it gets when none is named."""

import shutil

import gguf
import llama_cpp
import numpy as np
import pytest

from structgen import Model, Task
from structgen.engine.llama.runtime import processor
from structgen.errors import ModelError
from structgen.models import converted, gguf_file
from structgen.models.conversion.convert import convert
from structgen.models.names import RepoName, WeightType
from structgen.models.resolve import absolute_name, find_checkpoint, resolve
from tests.support.checkpoint import reference_logits, write_checkpoint

pytestmark = pytest.mark.usefixtures("home")

PLENTY = 1 << 40
TOKENS = list(range(3, 300, 7))


@pytest.fixture
def folder(tmp_path):
    write_checkpoint(tmp_path / "fox", dtype="BF16")
    return tmp_path / "fox"


@pytest.fixture
def cached(home, folder):
    """The checkpoint as the repository org/fox in Hugging Face's cache."""
    snapshot = home / ".cache/huggingface/hub/models--org--fox/snapshots/1"
    return shutil.copytree(folder, snapshot)


@pytest.fixture
def learned(tmp_path, folder):
    path = tmp_path / "learned.gguf"
    convert(folder, path, WeightType.BF16, title="fox", metadata={"structgen.task": "é"})
    return path


def type_of(name, **options):
    found = resolve(str(name), offline=True, **options)
    assert gguf_file.file_type(found.path) == found.weight_type
    assert resolve(found.name, offline=True) == found
    return found.weight_type


@pytest.mark.parametrize(
    ("weight_type", "least", "most"),
    [("bf16", 0, 0.03), ("F16", 0, 0.03), ("Q4_0", 0.06, 0.7), ("Q4_K_M", 0.06, 0.5)],
)
def test_each_type_computes_what_the_checkpoint_does(tmp_path, weight_type, least, most):
    config, weights = write_checkpoint(tmp_path / "fox", dtype="BF16")
    path = resolve(f"{tmp_path}/fox:{weight_type}", offline=True).path
    model = llama_cpp.Llama(str(path), verbose=False, n_threads_batch=1, logits_all=True)
    model.eval(TOKENS)
    expected = reference_logits(config, weights, TOKENS)
    error = np.linalg.norm(model.scores[: len(TOKENS)] - expected) / np.linalg.norm(expected)
    assert least < error < most
    assert gguf_file.file_type(path) == weight_type.upper()
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_four_bits_are_made_from_the_original_weights_and_never_from_eight(cached):
    assert type_of("org/fox") == "Q8_0"
    shutil.rmtree(cached)
    with pytest.raises(ModelError, match="not on this machine"):
        resolve("org/fox:Q4_0", offline=True)


def test_other_types_come_from_the_bf16_file_once_the_checkpoint_is_deleted(cached):
    assert type_of("org/fox:BF16") == "BF16"
    shutil.rmtree(cached)
    assert type_of("ORG/Fox:Q4_0") == "Q4_0"


def test_bulk_work_gets_bf16_only_where_it_fits(cached):
    size = (cached / "model.safetensors").stat().st_size
    assert type_of("org/fox", bf16_bytes=size - 1) == "Q8_0"
    assert type_of("org/fox", bf16_bytes=size) == "BF16"
    assert type_of("org/fox", bf16_bytes=size, weight_type="Q8_0") == "Q8_0"
    assert type_of("org/fox:F16", bf16_bytes=size, weight_type="Q8_0") == "F16"


def test_one_answer_waits_for_no_conversion_unless_only_four_bits_are_there(cached):
    type_of("org/fox:Q4_0")
    assert type_of("org/fox") == "Q8_0"
    type_of("org/fox:BF16")
    resolve("org/fox:Q8_0", offline=True).path.unlink()
    assert type_of("org/fox") == "BF16"


def test_a_file_that_was_converted_earlier_stays_in_use_without_its_checkpoint(cached, hub):
    earlier = converted.repos_folder() / "org/fox/model-Q8_0.gguf"
    assert resolve("org/fox", offline=True).path == earlier
    shutil.rmtree(cached)
    assert resolve("org/fox", offline=False, bf16_bytes=PLENTY).path == earlier
    assert not hub.requests


def test_a_learned_model_keeps_its_metadata_in_every_type(learned):
    assert resolve(str(learned), offline=True, bf16_bytes=PLENTY).path == learned
    assert type_of(learned) == "Q8_0"
    copy = resolve(f"{learned}:Q4_0", offline=True).path
    assert gguf_file.own_metadata(copy) == {"structgen.task": "é"}
    assert gguf.GGMLQuantizationType.Q4_0 in {t.tensor_type for t in gguf.GGUFReader(copy).tensors}


def test_the_copy_of_a_private_model_is_private(learned):
    learned.chmod(0o600)
    assert resolve(f"{learned}:Q8_0", offline=True).path.stat().st_mode & 0o777 == 0o600


def test_any_other_gguf_is_run_as_it_is_and_requantizing_it_gets_a_warning(tmp_path, folder, ui):
    path = tmp_path / "other.gguf"
    convert(folder, path, WeightType.Q8_0, title="fox")
    found = resolve(str(path), offline=True, bf16_bytes=PLENTY, weight_type="BF16")
    assert (found.path, found.weight_type) == (path, None)
    assert resolve(f"{path}:Q8_0", offline=True, ui=ui).path == path
    assert not ui.notices
    assert type_of(f"{path}:Q4_0", ui=ui) == "Q4_0"
    assert "already quantized" in ui.notices[0]


def test_a_file_that_the_quantizer_refuses_is_named_and_leaves_nothing(learned):
    learned.write_bytes(learned.read_bytes()[:-5000])
    with pytest.raises(ModelError, match=r"cannot make Q4_0 weights from .*learned.gguf"):
        resolve(f"{learned}:Q4_0", offline=True)
    assert not list(converted.repos_folder().parent.rglob("*.gguf"))


def test_an_alias_takes_a_type():
    assert RepoName.parse("medium:Q4_0") == RepoName("HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q4_0")
    assert RepoName.parse("default:Q8_0") == RepoName("ggml-org/Qwen3.5-4B-GGUF", "Q8_0")


def test_a_path_with_a_type_means_the_same_from_any_folder(learned, monkeypatch):
    monkeypatch.chdir(learned.parent)
    assert absolute_name("learned.gguf:q4_0") == f"{learned}:Q4_0"
    assert absolute_name("small:Q4_0") == "small:Q4_0"


def test_the_original_weights_are_found_by_the_models_name(cached, learned):
    assert find_checkpoint("org/fox:Q4_0", offline=True) == cached
    with pytest.raises(ModelError, match="no original weights"):
        find_checkpoint(str(learned), offline=True)


@pytest.mark.parametrize(("built_with", "expected"), [({"avx512_bf16"}, "BF16"), (set(), "Q8_0")])
def test_records_name_the_type_that_suits_the_build(folder, monkeypatch, built_with, expected):
    monkeypatch.setattr(processor, "is_built_with", built_with.__contains__)
    with Model.load(folder, bulk=True, gpu_layers=0, threads=1) as model:
        assert model.run(Task(prompt="the", raw=True)).model == f"{folder}:{expected}"
        assert model.spec.weight_type == expected


def test_instructions_that_the_build_leaves_unused_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(processor, "is_built_with", {"avx2"}.__contains__)
    (tmp_path / "cpuinfo").write_text("flags\t: fma avx2 avx512f avx512_bf16\n")
    assert processor.unused_instructions(tmp_path / "cpuinfo") == ["avx512f", "avx512_bf16"]
