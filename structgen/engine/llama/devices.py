"""The processors that this build of llama.cpp can use on this machine."""

import ctypes
from dataclasses import dataclass
from typing import Any

from structgen.engine.llama import native

_KINDS = ("CPU", "GPU", "integrated GPU", "accelerator")


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    kind: str
    free_bytes: int
    total_bytes: int


def devices() -> list[Device]:
    native.start()
    count = _ggml("ggml_backend_dev_count", ctypes.c_size_t)()
    handle = _ggml("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
    return [_describe(handle(index)) for index in range(count)]


def gpu_memory() -> int:
    """Free bytes on all GPUs together, since llama.cpp spreads the layers over them."""
    return sum(device.free_bytes for device in devices() if device.kind.endswith("GPU"))


def _describe(handle: int) -> Device:
    pointer, free, total = ctypes.c_void_p, ctypes.c_size_t(), ctypes.c_size_t()
    memory = _ggml("ggml_backend_dev_memory", None, pointer, pointer, pointer)
    memory(handle, ctypes.byref(free), ctypes.byref(total))
    kind = _ggml("ggml_backend_dev_type", ctypes.c_int, pointer)(handle)
    return Device(
        _ggml("ggml_backend_dev_name", ctypes.c_char_p, pointer)(handle).decode(),
        _ggml("ggml_backend_dev_description", ctypes.c_char_p, pointer)(handle).decode().strip(),
        _KINDS[kind] if kind < len(_KINDS) else "other",
        free.value,
        total.value,
    )


def _ggml(name: str, result: Any, *arguments: Any) -> Any:
    """The binding declares none of ggml's device functions, but its library links to them."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, native.lib._lib))
