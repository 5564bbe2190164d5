"""Calls that may hang or crash, made in a process that can be killed.

Regex engines, jq and document parsers are native code that no Python signal can interrupt.
"""

import contextlib
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

Result = TypeVar("Result")

# multiprocessing would import the caller's main module again, and so rerun an unguarded script.
_START = "import sys; sys.path[:] = sys.argv[1:]; from structgen.isolation import serve; serve()"
_ORPHAN_GRACE_SECONDS = 5


class StalledError(Exception):
    """The call passed its time limit, and its process was killed."""


class CrashedError(Exception):
    """The process died during the call."""


class IsolatedProcess:
    """One child process, started when first needed and replaced after a stall or a crash."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stop: Callable[[], object] = lambda: None

    def call(self, function: Callable[..., Result], *arguments: object, timeout: float) -> Result:
        """Call `function` in the child. It must be importable, and its values must pickle."""
        message = pickle.dumps((function, arguments, timeout))
        with self._lock:
            try:
                succeeded, outcome = self._exchange(message, timeout)
            except BaseException:
                self.close()
                raise
        if not succeeded:
            raise outcome
        result: Result = outcome
        return result

    def close(self) -> None:
        self._process = None
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _exchange(self, message: bytes, timeout: float) -> Any:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(message)
            process.stdin.flush()
            if not select.select([process.stdout], [], [], timeout)[0]:
                raise StalledError(f"it did not finish in {timeout:g} s")
            return pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise CrashedError(f"its process ended with status {process.wait()}") from None

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=self._environment,
            process_group=0,  # Ctrl-C is the parent's to handle, and a kill reaches grandchildren.
        )
        self._stop = weakref.finalize(self, _kill, self._process)
        return self._process


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for pipe in (process.stdin, process.stdout):
        assert pipe
        with contextlib.suppress(OSError):
            pipe.close()


def serve() -> None:
    """Answer calls in the child process, until the parent closes the pipe."""
    calls, replies = os.fdopen(0, "rb", closefd=False), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the replies.
    while calls.peek(1):
        function, arguments, timeout = pickle.load(calls)
        # A parent that was itself killed cannot end a call that hangs; the alarm does.
        signal.alarm(int(timeout) + _ORPHAN_GRACE_SECONDS)
        try:
            reply = pickle.dumps((True, function(*arguments)))
        except Exception as error:
            reply = pickle.dumps((False, _portable(error)))
        signal.alarm(0)
        replies.write(reply)
        replies.flush()


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
