"""Opening a document's file without waiting on one that is no ordinary file."""

import stat
from pathlib import Path
from typing import BinaryIO

from structgen.errors import InputError
from structgen.text.files import cannot_open

_SPECIAL = {
    stat.S_IFIFO: "a named pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}


def open_file(path: Path) -> BinaryIO:
    try:
        if special := _SPECIAL.get(stat.S_IFMT(path.stat().st_mode)):
            raise InputError(
                f"This is {special}, not a file.", hint="Send its content to standard input."
            )
        return path.open("rb")
    except OSError as error:
        raise cannot_open("The file", path, error) from None
