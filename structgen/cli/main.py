"""The entry point, which sets up streams and signals and turns errors into exit codes."""

import gc
import io
import os
import signal
import sys
import traceback
from typing import NoReturn

from structgen.cli.display import console
from structgen.errors import StructgenError


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does so that finished work is saved."""


def main() -> NoReturn:
    # numpy's idle threads would compete with llama.cpp's for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Without this, llama.cpp starts a debugger when it aborts.
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")
    # Compiling makes many objects and frees few, so frequent collections would cost it a fifth.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)
    sys.exit(_exit_code(sys.argv[1:]))


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _exit_code(arguments: list[str]) -> int:
    try:
        from structgen.cli.app import dispatch

        return dispatch(arguments)
    except KeyboardInterrupt as interrupt:
        return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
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
