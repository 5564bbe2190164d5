import json
import subprocess
import sys

import pytest

from structgen.errors import ModelError
from structgen.models import folders
from structgen.models.installed import installed_models
from structgen.models.names import pick_model
from structgen.models.resolve import projector, resolve


@pytest.fixture(autouse=True)
def never_the_network(home, hub):
    yield
    assert hub.requests == []


def found(name):
    return resolve(str(name), offline=False).path


def projector_of(name):
    return projector(resolve(str(name), offline=False), offline=False)


def snapshot(cache, commit="abc"):
    return cache / "models--acme--Fox-GGUF" / "snapshots" / commit


def add_to_ollama(home, place, name, *kinds):
    root = home / ".ollama/models"
    digests = {kind: f"sha256:{kind}{len(name)}" for kind in kinds}
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": digest}
        for kind, digest in digests.items()
    ]
    place(root / "manifests", name)
    (root / "manifests" / name).write_text(json.dumps({"layers": layers}))
    blobs = [digest.replace(":", "-") for digest in digests.values()]
    return [place(root / "blobs", blob) / blob for blob in blobs]


@pytest.mark.parametrize(
    ("files", "tag", "picked"),
    [
        ("a-Q8_0 a-Q4_K_M a-F16", None, "a-Q4_K_M"),
        ("a-F16 a-Q8_0", None, "a-Q8_0"),
        ("mmproj-Q8_0 imatrix-a mtp-a z-Q2_K", None, "z-Q2_K"),
        ("a.Q5_K_M a.Q8_0", "q5_k_m", "a.Q5_K_M"),
        ("a-Q4_K_M a-Q4_K_S", "Q4_K", None),
        ("a-BF16", "F16", None),
        ("a-IQ4_XS", "Q4_XS", None),
        ("a-UD-Q4_K_M a-Q4_K_M", "Q4_K_M", "a-Q4_K_M"),
        ("a-Q8_0 b-Q8_0", "b-Q8_0.gguf", "b-Q8_0"),
        ("Q8_0/a-00002-of-00002 Q8_0/a-00001-of-00002", "Q8_0", "Q8_0/a-00001-of-00002"),
        ("a-Q8_0-00001-of-00002", "Q8_0", None),
    ],
)
def test_a_tag_picks_a_file_as_llama_cpp_would(files, tag, picked):
    assert pick_model([f"{file}.gguf" for file in files.split()], tag) == (
        picked and f"{picked}.gguf"
    )


def test_a_path_may_name_a_file_its_folder_or_any_of_its_parts(home, place):
    parts = ["big-00001-of-00002.gguf", "big-00002-of-00002.gguf"]
    folder = place(home / "модели 2", *parts)
    for name in (folder, folder / parts[1], f"~/модели 2/{parts[0]}"):
        assert found(name) == folder / parts[0]
    (folder / parts[1]).unlink()
    with pytest.raises(ModelError, match=parts[1]):
        found(folder / parts[0])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("models/absent.gguf", "No such file"),
        ("./absent", "No such file"),
        ("~nobody-at-all/a", "No such file"),
        pytest.param("./" + "long" * 100, "too long", id="long"),
        ("page.gguf", "not a GGUF file"),
        ("pointer.gguf", "git lfs pull"),
        ("mmproj-f16.gguf", "`mmproj`"),
        ("empty", "holds no model"),
        ("torch", "convert_hf_to_gguf.py"),
        ("smal", "Did you mean small?"),
        ("a/b/c", "no model named"),
    ],
)
def test_a_wrong_name_says_what_is_wrong(home, place, monkeypatch, name, reason):
    monkeypatch.chdir(place(home, "mmproj-f16.gguf", "empty/notes.txt", "torch/pytorch_model.bin"))
    (home / "page.gguf").write_text("<!doctype html>")
    (home / "pointer.gguf").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match=reason):
        found(name)


@pytest.mark.parametrize(
    ("variable", "below"),
    [
        ("HOME", ".cache/huggingface/hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HF_HOME", "hub"),
        ("HF_HUB_CACHE", ""),
        ("HUGGINGFACE_HUB_CACHE", ""),
        ("LLAMA_CACHE", ""),
    ],
)
def test_the_hub_cache_is_found_wherever_it_was_put(tmp_path, place, monkeypatch, variable, below):
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    folder = place(snapshot(tmp_path / "elsewhere" / below), "fox-Q5_0.gguf")
    for name in ("acme/Fox-GGUF", "ACME/fox-gguf:q5_0", "https://huggingface.co/acme/Fox-GGUF"):
        assert found(name) == folder / "fox-Q5_0.gguf"


def test_the_main_branch_is_preferred_to_other_snapshots(place):
    main = place(snapshot(folders.hub_cache(), "older"), "fox.gguf")
    place(snapshot(folders.hub_cache(), "newer"), "fox.gguf")
    (place(main.parents[1], "refs/main") / "refs/main").write_text("older")
    assert found("acme/Fox-GGUF") == main / "fox.gguf"


def test_llama_cpps_older_flat_cache_answers_to_the_repositorys_name(place):
    cache = place(folders.llama_cpp_cache(), "acme_Fox-GGUF_fox-Q8_0.gguf")
    assert found("acme/Fox-GGUF:Q8_0") == cache / "acme_Fox-GGUF_fox-Q8_0.gguf"


def test_lm_studio_is_followed_to_where_it_has_moved(home, place):
    (home / ".lmstudio-home-pointer").write_text(f"{home / 'studio'}\n")
    usual = place(home / "studio/models/acme/Fox-GGUF", "fox.gguf")
    assert found("acme/Fox-GGUF") == usual / "fox.gguf"
    (home / "studio/settings.json").write_text(json.dumps({"downloadsFolder": str(home / "big")}))
    moved = place(home / "big/acme/Fox-GGUF", "fox.gguf")
    assert found("acme/Fox-GGUF") == moved / "fox.gguf"


def test_ollamas_models_go_by_ollamas_names(home, place):
    official = "registry.ollama.ai/library/fox/latest"
    weights, sight = add_to_ollama(home, place, official, "model", "projector")
    (personal,) = add_to_ollama(home, place, "registry.ollama.ai/ann/owl/3b", "model")
    (from_hub,) = add_to_ollama(home, place, "hf.co/acme/Elk-GGUF/Q8_0", "model")
    assert found("fox") == found("fox:latest") == weights
    assert found("ann/owl:3b") == personal
    assert found("acme/Elk-GGUF:Q8_0") == from_hub
    assert projector_of("fox") == sight
    assert projector_of("ann/owl:3b") is None


def test_every_listed_name_selects_its_own_file_and_debris_is_not_listed(home, place):
    cached = place(snapshot(folders.hub_cache()), "a-Q8_0.gguf", "b-Q8_0.gguf", "mmproj-a.gguf")
    (cached / "gone-Q2_K.gguf").symlink_to("../../blobs/gone")
    place(home / ".lmstudio/models/ann/Owl", "owl.q4_k_m.gguf", "owl-F16-00001-of-00002.gguf")
    place(folders.llama_cpp_cache(), "elk.gguf", "elk.gguf.json")
    add_to_ollama(home, place, "registry.ollama.ai/library/fox/7b", "model")
    add_to_ollama(home, place, "registry.ollama.ai/library/cloud/latest")
    place(home / ".ollama/models/manifests", "registry.ollama.ai/library/damaged/latest")

    listed = installed_models()
    assert {model.name: model.origin for model in listed} == {
        "acme/Fox-GGUF:Q8_0": "Hugging Face",
        "acme/Fox-GGUF:b-Q8_0.gguf": "Hugging Face",
        "ann/Owl:Q4_K_M": "LM Studio",
        "elk": "llama.cpp",
        "fox:7b": "Ollama",
    }
    assert [found(model.name) for model in listed] == [model.path for model in listed]


def test_a_projector_beside_a_model_is_its_own_unless_other_models_share_the_folder(home, place):
    alone = place(home / "alone", "fox-Q8_0.gguf", "fox-Q4_0.gguf", "mmproj-F16.gguf")
    assert projector_of(alone / "fox-Q4_0.gguf") == alone / "mmproj-F16.gguf"
    mixed = place(home / "mixed", "fox-Q8_0.gguf", "owl-Q8_0.gguf", "mmproj-owl-f16.gguf")
    assert projector_of(mixed / "owl-Q8_0.gguf") == mixed / "mmproj-owl-f16.gguf"
    assert projector_of(mixed / "fox-Q8_0.gguf") is None


def test_finding_a_model_imports_nothing_heavy(place):
    place(snapshot(folders.hub_cache()), "fox.gguf")
    script = """
import sys
from structgen.models.resolve import resolve
resolve("acme/Fox-GGUF", offline=False)
print(sorted({"gguf", "huggingface_hub", "numpy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
