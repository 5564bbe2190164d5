import os
from contextlib import closing
from functools import partial

import pytest

from structgen import Constraint
from structgen.engine import machine
from structgen.engine.llama.runtime import loader as runtime
from structgen.engine.llama.runtime.context import LlamaContext
from structgen.engine.llama.runtime.devices import BackendDevice, devices
from structgen.engine.llama.runtime.loader import Offload, layers_that_fit
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.protocol import Request
from structgen.errors import ModelError
from tests.engine.llama.scheduling.test_scheduler import assert_same, requests
from tests.support.engines import answers, asking, open_engine
from tests.support.hybrid import write_adapter, write_hybrid, write_long_rope

GB = 1 << 30


class Card:
    """A GPU that holds so many layers."""

    def __init__(self, room):
        self.room, self.tried = room, []

    def load(self, layers):
        self.tried.append(layers)
        if layers > self.room:
            raise ModelError("out of memory")
        return closing(None)


@pytest.mark.parametrize(
    ("free", "layers"), [(24 * GB, 33), (2.75 * GB, 16), (0.5 * GB, 0), (0, 0)]
)
def test_as_many_layers_as_fit_are_offloaded(free, layers):
    assert layers_that_fit(32, 4 * GB, int(free)) == layers


def test_auto_steps_down_until_the_weights_fit():
    card = Card(room=10)
    assert Offload(card.load, 33, fixed=False).gpu_layers == 9
    assert card.tried == [33, 22, 14, 9]


def test_a_count_that_was_asked_for_is_not_lowered():
    with pytest.raises(ModelError, match="out of memory"):
        Offload(Card(room=10).load, 33, fixed=True)


@pytest.mark.parametrize("fails_in", ["__init__", "decode"])
def test_a_job_survives_gpu_memory_running_out(hybrid, monkeypatch, fails_in):
    request = Request(asking("a"), Constraint.from_regex("[a-z]{8}"))
    with open_engine(hybrid, gpu_layers=0) as engine:
        (expected,) = answers(engine, [request])
    loaded, real = [], getattr(LlamaContext, fails_in)

    def load(path, **options):
        loaded.append(options.pop("gpu_layers", None))
        return Weights(path, **options)

    def short_of_memory(*arguments):
        if loaded[-1]:
            raise MemoryError
        return real(*arguments)

    monkeypatch.setattr(
        runtime, "gpus", lambda: [BackendDevice("CUDA0", "", "GPU", 8 * GB, 8 * GB)]
    )
    monkeypatch.setattr(runtime, "Weights", load)
    monkeypatch.setattr(LlamaContext, fails_in, short_of_memory)
    with open_engine(hybrid) as engine:
        assert answers(engine, [request])[0].text == expected.text
    assert loaded == [None, 3, 0]


def test_the_build_reports_its_cpu():
    assert [device.total_bytes > 0 for device in devices() if device.kind == "CPU"] == [True]


@pytest.mark.parametrize(
    ("allowed", "quota", "cores"),
    [(range(8), "max 100000", 4), ({0, 4}, "max 100000", 1), (range(8), "250000 100000", 2)],
)
def test_a_thread_for_each_physical_core_that_may_be_used(tmp_path, allowed, quota, cores):
    files = {"fs/cgroup/cpu.max": quota} | {
        f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 4},{cpu % 4 + 4}"
        for cpu in range(8)
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine.linux_cores(set(allowed), tmp_path) == cores


@pytest.fixture
def prefix_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_PROMPT_CACHE", str(tmp_path / "prompts"))


def cached(path, count=1, **settings):
    with open_engine(path, **settings) as engine:
        return answers(engine, requests(count, max_tokens=16))[:1]


@pytest.mark.usefixtures("prefix_cache")
def test_a_long_rope_model_answers_alike_alone_and_in_a_batch(tmp_path):
    """One request needs a context under the model's original length, and nine need one over it."""
    path = write_long_rope(tmp_path / "phi.gguf")
    always_long = cached(write_long_rope(tmp_path / "long.gguf", short_factor=8))
    always_short = cached(write_long_rope(tmp_path / "short.gguf", long_factor=1))
    assert always_long[0].text != always_short[0].text
    for count in (1, 9):
        assert_same(cached(path, count), always_long)
        assert_same(cached(path, count, ctx_size=512), always_short)


@pytest.mark.usefixtures("prefix_cache")
@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_file_written_anew_is_a_new_model_to_the_prefix_cache(tmp_path, is_in_use):
    path, new = write_hybrid(tmp_path / "m.gguf"), write_hybrid(tmp_path / "new.gguf", seed=1)
    expected, old = cached(new, cache=False), path.stat()
    if is_in_use:
        with open_engine(path) as engine:
            new.replace(path)
            answers(engine, requests(1))
    else:
        cached(path)
        path.write_bytes(new.read_bytes())
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert_same(cached(path), expected)


@pytest.mark.usefixtures("prefix_cache")
def test_an_adapter_gives_the_answers_of_the_merged_model(hybrid, tmp_path):
    adapter, texts = tmp_path / "adapter.gguf", {cached(hybrid)[0].text}
    for seed in (0, 1):  # Each finds the last one's prefix on disk, and must not use it.
        added = write_adapter(adapter, tensor="blk.0.ffn_up", seed=seed)
        found = cached(hybrid, lora=adapter)
        assert_same(found, cached(write_hybrid(tmp_path / "merged.gguf", added=added)))
        texts.add(found[0].text)
    assert len(texts) == 3


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "cannot be read: No such file"),
        (lambda path: path.write_bytes(b"\x10" + bytes(99)), "not a GGUF.*convert_lora_to_gguf"),
        (write_hybrid, "is not a LoRA adapter"),
        (partial(write_adapter, architecture="llama"), "llama, but the model is lfm2"),
        (partial(write_adapter, rows=32), "incorrect shape.*trained on"),
        (partial(write_adapter, tensor="blk.7.ffn_up"), "does not exist in base model"),
        (lambda path: (write_adapter(path), os.truncate(path, 999)), "incomplete"),
    ],
)
def test_a_wrong_adapter_is_an_error_that_names_the_cause(hybrid, tmp_path, write, message):
    write(tmp_path / "adapter.gguf")
    with pytest.raises(ModelError, match=message):
        open_engine(hybrid, lora=tmp_path / "adapter.gguf")


def test_an_adapter_is_no_model(tmp_path):
    write_adapter(tmp_path / "adapter.gguf")
    with pytest.raises(ModelError, match="Give it to `lora`"):
        open_engine(tmp_path / "adapter.gguf")
