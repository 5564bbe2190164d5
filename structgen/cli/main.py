"""The entry point, which sets up streams and signals and turns errors into exit codes."""

import gc
import io
import logging
import os
import signal
import sys
import traceback
from typing import TYPE_CHECKING, NoReturn

from structgen.cli.display import console
from structgen.cli.startup import skip_binding_wrappers
from structgen.errors import StructgenError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which unwinds as Ctrl-C does so that finished work is saved."""


class _Log(io.FileIO):
    """Stderr, which may be a full disk or a terminal that has gone. Neither must stop the work."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def main() -> NoReturn:
    # numpy's idle threads would compete with llama.cpp's for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Without this, llama.cpp starts a debugger when it aborts.
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")
    # Compiling makes many objects and frees few, so frequent collections would cost it a fifth.
    gc.set_threshold(50_000)
    skip_binding_wrappers()
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = _Log(sys.stderr.fileno(), "w", closefd=False)
    sys.stderr = io.TextIOWrapper(log, "utf-8", "backslashreplace", write_through=True)
    logging.getLogger("structgen").addHandler(console.LogHandler())
    signal.signal(signal.SIGTERM, _terminate)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, _terminate)
    code = _exit_code(sys.argv[1:])
    gc.freeze()  # Python would otherwise search every object for cycles on its way out.
    sys.exit(code)


def _replace_closed_streams() -> None:
    """Fill the place of a stream that the caller closed, which the next open file would take.

    Writing to the new stdout fails, as it should. What is written to the new stderr is dropped.
    """
    for number, name, access in ((1, "stdout", os.O_RDONLY), (2, "stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, access), number)
            os.set_inheritable(number, True)
            raw = io.FileIO(number, "w", closefd=False)
            setattr(sys, name, io.TextIOWrapper(raw, write_through=True))


def _terminate(number: int, _: object) -> NoReturn:
    # A closing terminal and its shell each send one, and the second must not stop the saving.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise Terminated(number)


def _exit_code(arguments: list[str]) -> int:
    try:
        from structgen.cli.app import dispatch

        return dispatch(arguments)
    except KeyboardInterrupt as interrupt:
        return 128 + (
            int(interrupt.args[0]) if isinstance(interrupt, Terminated) else signal.SIGINT
        )
    except BrokenPipeError:
        # Python would complain when it flushes the closed pipe on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if console.verbosity.verbose:
            traceback.print_exc()
        failure = error if isinstance(error, StructgenError) else _internal_error(error)
        console.report(failure)
        return failure.exit_code


def _internal_error(error: Exception) -> StructgenError:
    return StructgenError(
        f"A fault in structgen: {type(error).__name__}: {error}",
        hint="Run it again with --verbose, and report the traceback.",
    )
