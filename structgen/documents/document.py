"""A document, which is one unit of work: a file, an attachment, a row or a line."""

import hashlib
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from structgen.documents.boxes import WordBoxes, enclosing
from structgen.errors import InputError
from structgen.records import Failure, FieldReport, Note, NoteKind, Record
from structgen.text.decoding import DecodedText, well_formed
from structgen.text.exact_json import Json


class KeepImages(Enum):
    """Which pages keep their picture beside their text."""

    NONE = auto()
    OF_SCANS = auto()
    OF_ALL = auto()

    @classmethod
    def of(cls, *, all_pages: bool, allowed: bool = True) -> "KeepImages":
        """Choose for a model that is shown scans, or `all_pages`, if images are `allowed`."""
        return cls.NONE if not allowed else cls.OF_ALL if all_pages else cls.OF_SCANS


@dataclass(frozen=True)
class PageImage:
    """A page as a vision model is shown it: upright, and within `limits.SHOWN_PIXELS`.

    `unread` says why OCR gave no text for the page.
    """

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
    """The text that the model is given, and where it came from.

    A document that could not be read has a `failure` and no text, so that it still gets a record.
    `input` is a row's own cells by column name, or a line's own text. If any page has an image,
    `pages` is what a model that can see is given in place of `text`, which may then be empty.
    An archive or a mailbox `is_collection`: its text is that of all the documents inside it.
    `boxes` place the words of a PDF or an image on its pages.
    """

    text: str
    source: str = ""
    input: Json = None
    notes: tuple[Note, ...] = ()
    failure: Failure | None = None
    pages: tuple[str | PageImage, ...] = ()
    is_collection: bool = False
    boxes: WordBoxes = field(default_factory=WordBoxes)

    def digest(self) -> bytes:
        """Hash the text and the page images. With no images, this is the SHA-256 of the text."""
        images = (page.digest for page in self.pages if isinstance(page, PageImage))
        return hashlib.sha256(well_formed(self.text).encode() + b"".join(images)).digest()

    def locate(self, record: Record) -> Record:
        """Return the record with the page and box of each value that has a span in this text."""
        if not self.boxes:
            return record
        return replace(record, fields={at: self._located(f) for at, f in record.fields.items()})

    def _located(self, report: FieldReport) -> FieldReport:
        regions = self.boxes.locate(report.span) if report.span else []
        if not regions:
            return report
        page = regions[0].page
        return replace(report, page=page, box=enclosing(r.box for r in regions if r.page == page))


def unread_page(number: int, why: str) -> Note:
    """Return the note for a page whose text could not be had."""
    return Note(NoteKind.UNREAD_PAGE, f"Page {number} was not read. {why}")


def encoding_notes(decoded: DecodedText) -> tuple[Note, ...]:
    """Return a note if the text's encoding was guessed or did not fit, and otherwise none."""
    return (Note(NoteKind.ENCODING, decoded.notice),) if decoded.notice else ()


def failed(source: str, error: InputError | OSError, content: Json = None) -> Document:
    """Return the document that stands for a file or row that could not be read."""
    if isinstance(error, OSError):
        error = InputError(f"Reading failed: {error.strerror or error}.")
    return Document("", source, content, failure=Failure(error.kind, str(error)))
