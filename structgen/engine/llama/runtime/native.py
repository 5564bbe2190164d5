"""Starts llama.cpp, collects its log, and carries interrupts and aborts out of its calls."""

import ctypes
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import llama_cpp.llama_cpp as lib

from structgen.errors import option

__all__ = ["CallOutcome", "call", "function", "lib", "log_callback", "stderr_closed"]

_ERROR_LEVEL = 4

_log = logging.getLogger("structgen.llama")
_thread = threading.local()


@dataclass
class CallOutcome:
    """What happened during calls into llama.cpp: the last errors logged, and any interrupt."""

    errors: deque[str] = field(default_factory=lambda: deque(maxlen=3))
    interrupt: BaseException | None = None

    @property
    def reason(self) -> str:
        return "; ".join(self.errors) or "llama.cpp gave no reason"


@contextmanager
def call() -> Iterator[CallOutcome]:
    """Surround calls into llama.cpp that may log, and raise any interrupt that came during them.

    Python runs a signal's handler at the next line of Python, which during a long call is in the
    log callback. ctypes cannot pass an exception through C, and hands it to `sys.unraisablehook`.
    So for the length of the block that hook keeps Ctrl-C and exits, to be raised afterwards.
    """
    current, outer, hook = CallOutcome(), getattr(_thread, "call", None), sys.unraisablehook

    def keep_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt | SystemExit):
            current.interrupt = unraisable.exc_value
        else:
            hook(unraisable)

    handles_signals = threading.current_thread() is threading.main_thread()
    try:
        _thread.call = current
        if handles_signals:
            sys.unraisablehook = keep_interrupt
        _start()
        yield current
    finally:
        if handles_signals:
            sys.unraisablehook = hook
        _thread.call = outer
        if current.interrupt:
            raise current.interrupt


@cache
def _start() -> None:
    """Initialise llama.cpp, once in a process."""
    lib.llama_log_set(log_callback, ctypes.c_void_p())
    function("ggml_set_abort_callback", ctypes.c_void_p, type(_abort_callback))(_abort_callback)
    lib.llama_backend_init()


@cache
def function(name: str, result: Any, *arguments: Any) -> Any:
    """Look up a function of ggml. The binding declares none, but its library links to them."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, lib._lib))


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


def _on_log(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL and (current := getattr(_thread, "call", None)):
        current.errors.append(text.decode(errors="replace").strip())
    if _log.isEnabledFor(logging.DEBUG) and text.strip(b".\n"):
        _log.debug("%s", text.decode(errors="replace").rstrip())


def _on_abort(message: bytes) -> None:
    """Say why the process is about to die. CUDA's own message is only "CUDA error"."""
    current = getattr(_thread, "call", None)
    cause = "; ".join([*(current.errors if current else ()), message.decode(errors="replace")])
    if "out of memory" in cause.lower():
        cure = f"Lower {option('gpu_layers')} or {option('parallel')}, or free the GPU's memory."
    else:
        cure = f"If the model was on a GPU, try {option('gpu_layers=0', '--gpu-layers 0')}."
    os.write(2, f"error: llama.cpp aborted: {cause}.\n{cure}\n".encode())


log_callback = lib.llama_log_callback(_on_log)
_abort_callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_on_abort)
