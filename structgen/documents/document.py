"""One unit of work: a file, an attachment, a row or a line."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from structgen.errors import InputError
from structgen.records import Failure, Note, NoteKind
from structgen.text.decoding import well_formed
from structgen.text.exact_json import Json


class KeepImages(Enum):
    """Which pages keep their picture beside their text."""

    NONE = auto()
    OF_SCANS = auto()
    OF_ALL = auto()


@dataclass(frozen=True)
class PageImage:
    """Upright and within `limits.SHOWN_PIXELS`. `unread` says why OCR gave no text for it."""

    jpeg: bytes = field(repr=False)
    width: int
    height: int
    unread: str | None = None

    def __str__(self) -> str:
        return f"[image, {self.width} by {self.height} pixels]"

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.jpeg).digest()


@dataclass(frozen=True)
class Document:
    """One that could not be read has a `failure` and no text, so that it still gets a record.

    `input` is a row's own cells by column name, or a line's own text. If any page has an image,
    `pages` is what a model that can see is given in place of `text`, which may then be empty.
    """

    text: str
    source: str = ""
    input: Json = None
    notes: tuple[Note, ...] = ()
    failure: Failure | None = None
    pages: tuple[str | PageImage, ...] = ()

    def digest(self) -> bytes:
        """Of all that a model may be given. With no images, it is the SHA-256 of the text."""
        images = (page.digest for page in self.pages if isinstance(page, PageImage))
        return hashlib.sha256(well_formed(self.text).encode() + b"".join(images)).digest()


def unread_page(number: int, why: str) -> Note:
    return Note(NoteKind.UNREAD_PAGE, f"Page {number} was not read. {why}")


def failed(source: str, error: InputError | OSError, content: Json = None) -> Document:
    if isinstance(error, OSError):
        error = InputError(f"Reading failed: {error.strerror or error}.")
    return Document("", source, content, failure=Failure(error.kind, str(error)))
