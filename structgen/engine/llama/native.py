"""Starts llama.cpp, and keeps its log off the terminal."""

import ctypes
import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# Before the library loads: without this, an abort starts a debugger.
os.environ.setdefault("GGML_NO_BACKTRACE", "1")

import llama_cpp.llama_cpp as lib

__all__ = ["lib", "log_callback", "recent_errors", "start", "stderr_closed"]

_ERROR_LEVEL = 4

_log = logging.getLogger("structgen.llama")
_errors: deque[str] = deque(maxlen=3)


def _on_log(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())
    if _log.isEnabledFor(logging.DEBUG) and text.strip(b".\n"):
        _log.debug("%s", text.decode(errors="replace").rstrip())


log_callback = lib.llama_log_callback(_on_log)


@cache
def start() -> None:
    lib.llama_log_set(log_callback, ctypes.c_void_p())
    lib.llama_backend_init()


@contextmanager
def stderr_closed() -> Iterator[None]:
    """The grammar parser prints its complaints, and the whole grammar, past the log."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        if not _log.isEnabledFor(logging.DEBUG):
            os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


def recent_errors() -> str:
    """What llama.cpp has complained of since this was last called."""
    said = "; ".join(_errors)
    _errors.clear()
    return said or "llama.cpp gave no reason"
