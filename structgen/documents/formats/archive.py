"""A ZIP archive, as the files that it holds."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from structgen.documents import limits
from structgen.documents.file_types import locked
from structgen.documents.formats.parts import Attachment, distinct
from structgen.errors import FailureKind, InputError

# What macOS, Windows and Office leave in a folder, and hidden files, which `batch` skips too.
_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$|desktop\.ini$)", re.I)
_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800


def archive_members(data: bytes) -> Iterator[Attachment]:
    """Yield each file by its path in the archive. Nothing is written to disk."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        paths = {member: _path(member) for member in archive.infolist()}
        members = [each for each, path in paths.items() if path[-1:] not in "/"]
        members = sorted(
            (m for m in members if not _LITTER.search(paths[m])), key=paths.__getitem__
        )
        if len(members) > limits.ARCHIVE_FILES:
            raise InputError(
                f"The archive has {len(members):,} files, and the limit is "
                f"{limits.ARCHIVE_FILES:,}.",
                hint="Unpack it, and name the folder.",
                kind=FailureKind.TOO_LONG,
            )
        # zipfile reads no more than a member's stated size, so the sum is a true bound.
        limits.check_size(
            sum(m.file_size for m in members), limits.FILE_MB, "Unpacked, the archive"
        )
        for name, member in zip(distinct(map(paths.__getitem__, members)), members, strict=True):
            yield _unpacked(archive, member, name)


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Attachment:
    if member.flag_bits & _ENCRYPTED:
        return Attachment(name, b"", unread=str(locked("file")))
    try:
        with archive.open(member) as file:
            return Attachment(name, file.read(member.file_size + 1))
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError, OSError) as error:
        return Attachment(name, b"", unread=f"The file cannot be unpacked ({error}).")


def _path(member: zipfile.ZipInfo) -> str:
    """Return a member's path. macOS writes it in UTF-8 without setting the flag that says so."""
    path = member.filename
    if not member.flag_bits & _NAMED_IN_UTF8:
        with contextlib.suppress(UnicodeError):
            path = path.encode("cp437").decode()
    return path.replace("\\", "/")
