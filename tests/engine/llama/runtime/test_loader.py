from contextlib import closing

import pytest

from structgen import Constraint
from structgen.engine import machine
from structgen.engine.llama.runtime import loader as runtime
from structgen.engine.llama.runtime.context import LlamaContext
from structgen.engine.llama.runtime.loader import Offload, layers_that_fit
from structgen.engine.llama.runtime.native import devices
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.protocol import Request
from structgen.errors import ModelError
from tests.support.engines import answers, asking, open_engine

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

    monkeypatch.setattr(runtime, "gpu_memory", lambda: 8 * GB)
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
