"""The processors that this build of llama.cpp can use on this machine."""

import ctypes
from dataclasses import dataclass

from structgen.engine.llama.runtime import native

_KINDS = ("CPU", "GPU", "integrated GPU", "accelerator")


@dataclass(frozen=True)
class BackendDevice:
    """A processor and its memory. Two back ends that drive one card give the same `bus_id`."""

    name: str
    description: str
    kind: str
    free_bytes: int
    total_bytes: int
    bus_id: str | None = None


class _Properties(ctypes.Structure):
    """`ggml_backend_dev_props`, with room to spare for its trailing capability flags."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("description", ctypes.c_char_p),
        ("free", ctypes.c_size_t),
        ("total", ctypes.c_size_t),
        ("kind", ctypes.c_int),
        ("bus_id", ctypes.c_char_p),
        ("capabilities", ctypes.c_bool * 64),
    )


def devices() -> list[BackendDevice]:
    """List every device. Asking a CUDA card for its free memory opens it, which takes some."""
    with native.call():
        count = native.function("ggml_backend_dev_count", ctypes.c_size_t)()
        return [_device(index) for index in range(count)]


def gpus() -> list[BackendDevice]:
    """List the GPUs over which llama.cpp spreads a model's layers.

    It counts a card once, and uses integrated GPUs only where there is no discrete one.
    """
    found = devices()
    discrete: dict[str, BackendDevice] = {}
    for device in found:
        if device.kind == "GPU":
            discrete.setdefault(device.bus_id or device.name, device)
    integrated = [device for device in found if device.kind == "integrated GPU"]
    return list(discrete.values()) or integrated[:1]  # Integrated ones share the same memory.


def _device(index: int) -> BackendDevice:
    pointer, found = ctypes.c_void_p, _Properties()
    handle = native.function("ggml_backend_dev_get", pointer, ctypes.c_size_t)(index)
    read_properties = native.function("ggml_backend_dev_get_props", None, pointer, pointer)
    read_properties(handle, ctypes.byref(found))
    return BackendDevice(
        found.name.decode(),
        found.description.decode().strip(),
        _KINDS[found.kind] if found.kind < len(_KINDS) else "other",
        found.free,
        found.total,
        found.bus_id and found.bus_id.decode(),
    )
