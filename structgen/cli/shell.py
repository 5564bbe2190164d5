"""Tells whether stdin holds the lines of a shell's `while read` loop, rather than a document."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "fish", "busybox"}
_MOST_ANCESTORS = 4  # Enough to see past `timeout`, `env` or `uv run`.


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
