"""Reads what a command is given to work on: a named file, or else stdin."""

import os
import select
import stat
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.cli.display import console
from structgen.documents import limits
from structgen.documents.document import Document
from structgen.errors import UsageError
from structgen.text.decoding import cannot_open

if TYPE_CHECKING:
    from structgen.documents.reader import DocumentReader

_PATIENCE_SECONDS = 2.0
_STDIN = "stdin"
_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "fish", "busybox"}
_MOST_ANCESTORS = 4  # Enough to see past `timeout`, `env` or `uv run`.


def read_bytes(path: Path | None, *, verb: str) -> bytes:
    """Read the named file, or else piped stdin. `verb` is what the command would do with it."""
    if path and str(path) != "-":
        try:
            return path.read_bytes()
        except OSError as error:
            raise cannot_open(f"The file {path}", path, error) from None
    if sys.stdin is None or (sys.stdin.isatty() and not path):
        raise UsageError(f"There is nothing to {verb}.", hint="Name a file, or pipe the text in.")
    return sys.stdin.buffer.read()


def read_document(
    path: Path | None, reader: "DocumentReader", *, use_stdin: bool
) -> Document | None:
    """Read the named file or else piped stdin. Return None where there is neither."""
    if path is not None and str(path) != "-":
        if _is_pipe(path):
            with path.open("rb") as pipe:
                return _first(reader.read_bytes(pipe.read(_most_bytes()), str(path)))
        return _first(reader.read(path, str(path)))
    if path is None and (not use_stdin or sys.stdin is None or sys.stdin.isatty()):
        return None
    if not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        console.notice("Waiting for a document on stdin. If none is coming, use --no-stdin.")
    data = sys.stdin.buffer.read(_most_bytes())
    return _first(reader.read_bytes(data, _STDIN)) if data or path else None


def stdin_belongs_to_a_loop() -> bool:
    """Return whether a shell has begun to read our stdin, or has it as its own stdin too.

    Call it before reading. A file shows this by its position. A pipe shows it only on Linux.
    """
    with suppress(OSError, ValueError):
        ours = os.fstat(0)
        if stat.S_ISREG(ours.st_mode):
            return os.lseek(0, 0, os.SEEK_CUR) > 0
        process = Path("/proc", str(os.getppid()))
        for _ in range(_MOST_ANCESTORS):
            if not os.path.samestat(ours, (process / "fd/0").stat()):
                break
            if (process / "exe").readlink().name in _SHELLS:
                return True
            parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
            process = Path("/proc", parent)
    return False


def _most_bytes() -> int:
    """Return a size a little past the limit, so that the reader refuses a longer stream."""
    return (limits.FILE_MB + 1) << 20


def _is_pipe(path: Path) -> bool:
    try:
        return stat.S_ISFIFO(path.stat().st_mode)
    except OSError:
        return False


def _first(documents: list[Document]) -> Document:
    from structgen.api.model import without_attachments

    first = documents[0]
    if first.failure:
        named = replace(first.failure, message=f"{first.source}: {first.failure.message}")
        return replace(first, failure=named)
    return without_attachments(documents)
