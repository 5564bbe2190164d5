"""Loads llama.cpp, keeps its log off the terminal, and lists the devices that it can use."""

import ctypes
import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import llama_cpp.llama_cpp as lib

__all__ = [
    "Device",
    "devices",
    "gpu_memory",
    "lib",
    "log_callback",
    "recent_errors",
    "start",
    "stderr_closed",
]

_ERROR_LEVEL = 4

_log = logging.getLogger("structgen.llama")
_errors: deque[str] = deque(maxlen=3)


_KINDS = ("CPU", "GPU", "integrated GPU", "accelerator")


def _on_log(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())
    if _log.isEnabledFor(logging.DEBUG) and text.strip(b".\n"):
        _log.debug("%s", text.decode(errors="replace").rstrip())


log_callback = lib.llama_log_callback(_on_log)


@cache
def start() -> None:
    """Initialise llama.cpp, once in a process."""
    lib.llama_log_set(log_callback, ctypes.c_void_p())
    lib.llama_backend_init()


def recent_errors() -> str:
    """Return the errors that llama.cpp has logged since the last call, as one line."""
    said = "; ".join(_errors)
    _errors.clear()
    return said or "llama.cpp gave no reason"


@contextmanager
def stderr_closed() -> Iterator[None]:
    """Discard C's stderr, where the grammar parser prints its errors and the whole grammar."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        if not _log.isEnabledFor(logging.DEBUG):
            os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


@dataclass(frozen=True)
class Device:
    """A processor that llama.cpp can use, with its memory."""

    name: str
    description: str
    kind: str
    free_bytes: int
    total_bytes: int


def devices() -> list[Device]:
    start()
    count = _ggml("ggml_backend_dev_count", ctypes.c_size_t)()
    handle = _ggml("ggml_backend_dev_get", ctypes.c_void_p, ctypes.c_size_t)
    return [_describe(handle(index)) for index in range(count)]


def gpu_memory() -> int:
    """Return the free bytes on all GPUs together, since llama.cpp spreads the layers over them."""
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
    """Look up a ggml function. The binding declares none, but its library links to them."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, lib._lib))
