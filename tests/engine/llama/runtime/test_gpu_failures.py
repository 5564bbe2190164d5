"""What a GPU does when its memory runs out, staged on the CPU as llama.cpp's source has it."""

import ctypes
from dataclasses import replace
from types import SimpleNamespace

import pytest

from structgen.engine.llama.runtime import devices, loader
from structgen.engine.llama.runtime.context import LlamaContext
from structgen.engine.llama.runtime.devices import BackendDevice
from structgen.engine.llama.runtime.native import lib
from structgen.engine.llama.runtime.weights import Weights
from structgen.errors import ModelError
from tests.engine.llama.scheduling.test_scheduler import assert_same, plainly, requests
from tests.support.engines import answers, log_error, open_engine
from tests.support.hybrid import write_hybrid

GB, MB = 1 << 30, 1 << 20
CARD = BackendDevice("CUDA0", "A card", "GPU", 8 * GB, 8 * GB, "0000:01:00.0")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_PROMPT_CACHE", str(tmp_path / "prompts"))
    return tmp_path / "prompts"


@pytest.fixture
def gpu(monkeypatch):
    """Records the layers of each load, and the size of each context. `free` sets its memory."""
    state = SimpleNamespace(layers=[], sizes=[], context=None, free=lambda context: 8 * GB)
    open_context, close = LlamaContext.__init__, LlamaContext.close

    def load(path, **options):
        if not options.get("vocabulary_only"):
            state.layers.append(options["gpu_layers"])
        return Weights(path, **options)

    def opened(context, weights, size, threads):
        open_context(context, weights, size, threads)
        state.context = context
        state.sizes.append(size)

    def closed(context):
        state.context = None
        close(context)

    def gpus():
        return [replace(CARD, free_bytes=state.free(state.context) if state.context else 8 * GB)]

    monkeypatch.setattr(loader, "gpus", gpus)
    monkeypatch.setattr(loader, "Weights", load)
    monkeypatch.setattr(LlamaContext, "__init__", opened)
    monkeypatch.setattr(LlamaContext, "close", closed)
    return state


def as_metal(monkeypatch, gpu, fails):
    """A failing pass returns 0, wrecks the state, and logs an error when it is waited for."""
    synchronize = lib.llama_synchronize

    def wait(handle):
        synchronize(handle)
        if fails():
            lib.llama_memory_clear(lib.llama_get_memory(handle), True)
            logits = lib.llama_get_logits(handle)
            if logits:
                ctypes.memset(logits, 0, 4 * 258)
            log_error("ggml_metal_synchronize: error: command buffer 0 failed with status 5")

    monkeypatch.setattr(lib, "llama_synchronize", wait)


def test_a_failed_metal_pass_gives_no_answer_and_no_saved_state(
    hybrid, gpu, monkeypatch, cache_folder
):
    as_metal(monkeypatch, gpu, lambda: gpu.layers[-1] > 0)
    with open_engine(hybrid) as engine:
        found = answers(engine, requests(1))
    assert gpu.layers == [3, 0]
    assert len(list(cache_folder.iterdir())) == 1  # The CPU's.
    gpu.layers.clear()
    with open_engine(hybrid, gpu_layers=0, cache=False) as engine:
        assert_same(found, answers(engine, requests(1)))


def test_layers_that_were_asked_for_fail_with_the_cause(hybrid, gpu, monkeypatch, cache_folder):
    as_metal(monkeypatch, gpu, lambda: True)
    with open_engine(hybrid, gpu_layers=3) as engine:
        with pytest.raises(ModelError, match=r"command buffer 0 failed.*`gpu_layers`"):
            answers(engine, requests(1))
        assert not cache_folder.exists()


def test_a_back_end_that_says_it_has_failed_is_left_too(hybrid, gpu, monkeypatch):
    expected, process = plainly(hybrid, requests(1)), lib.llama_process
    monkeypatch.setattr(lib, "llama_process", lambda *a: -3 if gpu.layers[-1] else process(*a))
    with open_engine(hybrid) as engine:
        assert_same(answers(engine, requests(1)), expected)


def test_sequences_are_given_up_before_layers(hybrid, gpu, monkeypatch):
    expected = plainly(hybrid, requests())
    gpu.layers.clear()
    as_metal(monkeypatch, gpu, lambda: gpu.context.size.slots > 3)
    with open_engine(hybrid) as engine:
        assert_same(answers(engine, requests()), expected)
    assert gpu.layers == [3]
    assert [size.slots for size in gpu.sizes[-3:]] == [10, 5, 3]


def test_a_context_leaves_room_for_cudas_scratch_memory(hybrid, gpu):
    gpu.free = lambda context: 1100 * MB - 100 * MB * context.size.slots
    with open_engine(hybrid) as engine:
        answers(engine, requests())
    assert [size.slots for size in gpu.sizes] == [10, 5]
    assert gpu.layers == [3]


def test_layers_that_were_asked_for_are_tried_even_with_no_room_to_spare(hybrid, gpu):
    gpu.free = lambda context: MB
    with open_engine(hybrid, gpu_layers=3) as engine:
        assert answers(engine, requests(1))[0].text


def test_a_file_that_is_replaced_is_not_loaded_under_the_old_vocabulary(gpu, tmp_path, monkeypatch):
    as_metal(monkeypatch, gpu, lambda: True)
    with open_engine(path := write_hybrid(tmp_path / "m.gguf")) as engine:
        write_hybrid(tmp_path / "new.gguf", seed=1).replace(path)
        with pytest.raises(ModelError, match="replaced"):
            answers(engine, requests(1))


def test_a_split_model_is_sized_by_all_its_parts(gpu, tmp_path, monkeypatch):
    write_hybrid(tmp_path / "m.gguf", tensors_in_a_part=3)
    parts = sorted(tmp_path.glob("m-*.gguf"))
    free = (512 + 768) * MB + sum(part.stat().st_size for part in parts) // 2
    monkeypatch.setattr(loader, "gpus", lambda: [replace(CARD, free_bytes=free)])
    with open_engine(parts[0]):
        assert gpu.layers == [1]


def test_no_layers_means_that_no_gpu_is_touched(hybrid, monkeypatch):
    load, open_context, seen = lib.llama_model_load_from_file, lib.llama_init_from_model, {}

    def loading(path, parameters):
        listed = parameters.devices
        seen["devices"] = "all" if not listed else ctypes.c_void_p.from_address(listed).value
        return load(path, parameters)

    def opening(model, parameters):
        seen["op_offload"] = parameters.op_offload
        return open_context(model, parameters)

    monkeypatch.setattr(lib, "llama_model_load_from_file", loading)
    monkeypatch.setattr(lib, "llama_init_from_model", opening)
    monkeypatch.setattr(devices, "devices", lambda: pytest.fail("It opened the cards."))
    with open_engine(hybrid, gpu_layers=0) as engine:
        answers(engine, requests(1))
    assert seen == {"devices": None, "op_offload": False}


@pytest.mark.parametrize(
    ("present", "used"),
    [
        (["CUDA0", "Vulkan0", "Intel"], ["CUDA0"]),
        (["CUDA0", "CUDA1"], ["CUDA0", "CUDA1"]),
        (["Intel"], ["Intel"]),
        ([], []),
    ],
)
def test_only_the_gpus_that_llama_cpp_uses_are_counted(monkeypatch, present, used):
    known = {
        "CUDA0": CARD,
        "CUDA1": replace(CARD, name="CUDA1", bus_id="0000:02:00.0"),
        "Vulkan0": replace(CARD, name="Vulkan0"),
        "Intel": BackendDevice("Intel", "", "integrated GPU", 32 * GB, 32 * GB),
    }
    listed = [*devices.devices(), *map(known.get, present)]
    monkeypatch.setattr(devices, "devices", lambda: listed)
    assert [device.name for device in devices.gpus()] == used
