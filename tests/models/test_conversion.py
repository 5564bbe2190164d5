import json
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import numpy as np
import pytest
from tokenizers import Tokenizer, models

from structgen.errors import ModelError
from structgen.models import converted
from structgen.models.resolve import resolve
from tests.support.checkpoint import CORPUS, reference_logits, train_tokenizer, write_checkpoint

pytestmark = pytest.mark.usefixtures("home")

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my llama"


def convert(folder, ui=None):
    return resolve(str(folder), offline=True, ui=ui).path


def load(folder, **options):
    return llama_cpp.Llama(
        str(convert(folder)), verbose=False, n_threads=1, n_threads_batch=1, **options
    )


def stored_files():
    root = converted.repos_folder().parent
    return [path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dtype": "BF16", "shards": 3},
        {"dtype": "F16", "tie_word_embeddings": True},
        {"attention_bias": True, "num_key_value_heads": 4},
        {"head_dim": 32},
        {"rope_scaling": LLAMA_3_ROPE},
        {"rope_scaling": {"type": "linear", "factor": 4.0}},
        {"rope_parameters": {"rope_type": "default", "rope_theta": 5000}},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_the_converted_model_computes_what_the_checkpoint_does(folder, options):
    config, weights = write_checkpoint(folder, **options)
    tokens = list(range(3, 300, 7))
    model = load(folder, logits_all=True)
    model.eval(tokens)
    expected = reference_logits(config, weights, tokens)
    error = np.linalg.norm(model.scores[: len(tokens)] - expected) / np.linalg.norm(expected)
    assert error < 0.06


@pytest.mark.parametrize("style", ["gpt-2", "smollm", "llama-3", "prepend", "first", "never"])
def test_token_ids_are_those_of_the_original_tokenizer(folder, style):
    tokenizer = train_tokenizer(style)
    write_checkpoint(folder, tokenizer=tokenizer)
    model = load(folder, vocab_only=True)
    for text in [*CORPUS, "unseen: 日本語 🙂 and the theatres' 99999 totals"]:
        assert model.tokenize(text.encode()) == tokenizer.encode(text).ids
    assert model.token_eos() == tokenizer.token_to_id("</s>")


def test_a_chat_marker_that_the_publisher_left_unflagged_stays_text_in_a_document(folder):
    write_checkpoint(folder)
    model = load(folder, vocab_only=True)
    assert len(model.tokenize(b"<|user|>", special=True)) == 1
    assert len(model.tokenize(b"<|user|>", special=False)) > 1


def test_every_end_token_of_the_generation_settings_ends_an_answer(folder):
    tokenizer = train_tokenizer()
    write_checkpoint(folder, tokenizer=tokenizer)
    marker = tokenizer.token_to_id("<|user|>")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [marker]}))
    model = load(folder, vocab_only=True)
    vocabulary = llama_cpp.llama_model_get_vocab(model.model)
    assert llama_cpp.llama_vocab_is_eog(vocabulary, marker)
    assert llama_cpp.llama_vocab_is_eog(vocabulary, tokenizer.token_to_id("</s>"))


def test_a_template_in_a_file_of_its_own_wins(folder):
    write_checkpoint(folder)
    assert load(folder).metadata["tokenizer.chat_template"] == "plain"
    (folder / "chat_template.jinja").write_text("newer")
    assert load(folder).metadata["tokenizer.chat_template"] == "newer"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"architectures": ["Qwen3ForCausalLM"]}, "Qwen3ForCausalLM"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "SequenceClassification"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4}}, "yarn"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "low_freq_factor"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"max_position_embeddings": "long"}, "make no sense"),
        ({"dtype": "I8"}, "stored as I8"),
        ({"tokenizer": train_tokenizer("other-words")}, "splits text"),
        ({"tokenizer": Tokenizer(models.Unigram([("a", 0.0)]))}, "Unigram"),
    ],
)
def test_what_cannot_be_converted_rightly_is_sent_to_llama_cpps_converter(folder, options, reason):
    write_checkpoint(folder, **options)
    with pytest.raises(ModelError, match=rf"{reason}.*convert_hf_to_gguf\.py"):
        convert(folder)
    assert stored_files() == []


@pytest.mark.parametrize(
    ("file", "damage", "reason"),
    [
        ("model.safetensors", lambda data: data[:-100], "cut short"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "git lfs pull"),
        ("config.json", lambda data: data[:-1], "config.json"),
    ],
)
def test_a_damaged_file_is_named(folder, file, damage, reason):
    write_checkpoint(folder)
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(ModelError, match=reason):
        convert(folder)


def test_a_missing_shard_is_named(folder):
    write_checkpoint(folder, shards=2)
    (folder / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(ModelError, match="model-00002-of-00002"):
        convert(folder)


def test_a_folder_is_converted_once_however_many_ask(folder, ui, monkeypatch):
    write_checkpoint(folder)
    conversions, progress = [], ui.progress
    monkeypatch.setattr(ui, "progress", lambda label: conversions.append(label) or progress(label))
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: convert(folder, ui), range(4)))
    assert paths == {convert(folder / "model.safetensors", ui)}
    assert conversions == ["Converting my llama to Q8_0"]


def test_a_changed_folder_is_converted_again_and_the_old_copy_dropped(folder):
    write_checkpoint(folder)
    before = convert(folder)
    write_checkpoint(folder, num_hidden_layers=1)
    after = convert(folder)
    assert after != before
    assert stored_files() == [after]


def test_files_of_an_older_format_are_passed_over(folder, monkeypatch):
    write_checkpoint(folder)
    before = convert(folder)
    monkeypatch.setattr(converted, "FORMAT_VERSION", converted.FORMAT_VERSION + 1)
    assert convert(folder) != before


def test_a_conversion_killed_midway_leaves_nothing_that_is_taken_for_a_model(folder):
    write_checkpoint(folder)
    script = f"""
import contextlib, os
from structgen.models.resolve import Interaction, resolve
class Dies(Interaction):
    def progress(self, label):
        return contextlib.nullcontext(lambda done, total: os.kill(os.getpid(), 9))
resolve({str(folder)!r}, offline=True, ui=Dies())
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(stored_files()) == 1
    assert load(folder).n_vocab() == 512
    assert stored_files() == [convert(folder)]


def test_a_write_that_fails_says_where_and_leaves_nothing(folder):
    write_checkpoint(folder)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(ModelError, match=r"Cannot write.*STRUCTGEN_CACHE"):
            convert(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert stored_files() == []
