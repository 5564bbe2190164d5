"""The document reader, which turns a file into its documents."""

import io
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, Self

from structgen.documents import limits
from structgen.documents.boxes import WordBoxes
from structgen.documents.document import Document, KeepImages, PageImage, failed, unread_page
from structgen.documents.file_types import FileType, detect_file_type, read_file, suffix_of
from structgen.documents.formats.dispatch import parse_isolated, parts_of
from structgen.documents.formats.parts import Attachment, Page, ReadOptions
from structgen.documents.formats.plain import plain_page
from structgen.documents.formats.previews import page_preview, page_sizes
from structgen.errors import FailureKind, InputError
from structgen.isolation import IsolatedProcess
from structgen.records import Failure, Note, NoteKind
from structgen.text.decoding import check_encoding, tidy, well_formed

_PAGE_BORDER = "\n\f\n"
# A tiny file counts as this much, so that nested archives cannot hold millions of them.
_LEAST_FILE_BYTES = 10_000


class DocumentReader:
    """Reads files as documents. One that cannot be read has a `failure`; nothing is raised.

    `ocr` is Tesseract's name for the language of scans ("deu", "eng+fra"), or "off". `images` says
    which pages keep their picture, for a vision model. `encoding` replaces the guess for text that
    is not Unicode. Use a reader from one thread at a time.
    """

    def __init__(
        self, ocr: str = "eng", images: KeepImages = KeepImages.NONE, encoding: str | None = None
    ) -> None:
        check_encoding(encoding)
        self.images = images
        self.encoding = encoding
        self._options = ReadOptions(ocr, images, encoding)
        self._process = IsolatedProcess()
        self._unpacked = 0

    def read(self, path: Path, source: str) -> list[Document]:
        """Return the file's own document, then those of the files inside it."""
        try:
            data = read_file(path)
        except (InputError, OSError) as error:
            return [failed(source, error)]
        return self._read(data, source, path.name)

    def read_bytes(self, data: bytes, source: str) -> list[Document]:
        return self._read(data, source, source)

    def rows(self, path: Path, source: str, columns: Sequence[str]) -> Iterator[Document]:
        """Yield a document for each row. MissingColumnError comes before the first, if at all."""
        from structgen.documents.tables.rows import rows_in

        return rows_in(path, source, columns, self.encoding)

    def rows_of(self, stream: BinaryIO, source: str, columns: Sequence[str]) -> Iterator[Document]:
        """Yield a document for each row of a stream, as soon as the row has arrived."""
        from structgen.documents.tables.rows import rows_of

        return rows_of(stream, source, columns, self.encoding)

    def lines(self, path: Path, source: str) -> Iterator[Document]:
        """Yield a document for each line that is not blank."""
        from structgen.documents.tables.rows import lines_in

        return lines_in(path, source, self.encoding)

    def lines_of(self, stream: BinaryIO, source: str) -> Iterator[Document]:
        """Yield a document for each line of a stream, as soon as the line has arrived."""
        from structgen.documents.tables.rows import lines_of

        return lines_of(stream, source, self.encoding)

    def attached(self, data: bytes, name: str, inner: str) -> bytes:
        """Return the bytes of the file `inner` inside this one, or raise InputError."""
        for part in self._parts(data, name, None):
            if isinstance(part, Attachment) and inner == part.name:
                return part.data
            if isinstance(part, Attachment) and inner.startswith(f"{part.name}!"):
                return self.attached(part.data, part.name, inner[len(part.name) + 1 :])
        raise InputError("There is no such attachment.")

    def page_sizes(self, data: bytes) -> list[tuple[float, float]]:
        """Return the width and height of each page of a PDF or image. Other files have none."""
        kind = detect_file_type(io.BytesIO(data), "", self.encoding)
        if kind not in (FileType.PDF, FileType.IMAGE):
            return []
        [sizes] = parse_isolated(self._process, kind, page_sizes, kind, data)
        return sizes

    def render(self, data: bytes, page: int) -> PageImage:
        """Draw a page of a PDF or image for a person to read, or raise InputError."""
        kind = detect_file_type(io.BytesIO(data), "", self.encoding)
        if kind not in (FileType.PDF, FileType.IMAGE):
            raise InputError(f"The {kind.value} has no pages to show.")
        [image] = parse_isolated(self._process, kind, page_preview, kind, data, page)
        return image

    def close(self) -> None:
        self._process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(self, data: bytes, source: str, name: str) -> list[Document]:
        self._unpacked = 0
        return self._documents(Attachment(name, data), source, 0)

    def _documents(self, file: Attachment, source: str, depth: int) -> list[Document]:
        try:
            if file.unread:
                raise InputError(file.unread)
            if depth > limits.NESTING:
                raise InputError(f"The file is inside more than {limits.NESTING} others.")
            limits.check_size(self._unpacked, limits.UNPACKED_MB, "Unpacked, the outermost file")
            parts = self._parts(file.data, file.name, file.charset)
        except InputError as error:
            return [failed(source, error)]
        inner: list[Document] = []
        for part in parts:
            if isinstance(part, Attachment):
                self._unpacked += max(len(part.data), _LEAST_FILE_BYTES)
                inner += self._documents(part, f"{source}!{part.name}", depth + 1)
        pages = [part for part in parts if isinstance(part, Page)]
        is_collection = inner and not pages
        return [
            _collection(inner, source) if is_collection else _document_of(pages, source),
            *inner,
        ]

    def _parts(self, data: bytes, name: str, charset: str | None) -> list[Page | Attachment]:
        if not data:
            raise InputError("The file is empty.", kind=FailureKind.EMPTY)
        limits.check_size(len(data), limits.FILE_MB, "The file")
        kind = detect_file_type(io.BytesIO(data), name, self.encoding)
        if kind is FileType.TEXT:
            return [plain_page(data, suffix_of(name), self.encoding, charset)]
        arguments = (kind, data, charset, self._options)
        return list(parse_isolated(self._process, kind, parts_of, *arguments))


def _document_of(pages: Sequence[Page], source: str) -> Document:
    text = _clean(_PAGE_BORDER.join(page.text for page in pages))
    unread = [(number, page.unread) for number, page in enumerate(pages, 1) if page.unread]
    notes = tuple(unread_page(number, why) for number, why in unread)
    notes += tuple(dict.fromkeys(note for page in pages for note in page.notes))
    offsets = accumulate((len(page.text) + len(_PAGE_BORDER) for page in pages), initial=0)
    boxes = WordBoxes.of_document(zip(offsets, (page.boxes for page in pages), strict=False))
    if any(page.image for page in pages):
        shown = tuple(page.image or _clean(page.text) for page in pages)
        return Document(text, source, notes=notes, pages=shown, boxes=boxes)
    if text:
        return Document(text, source, notes=notes, boxes=boxes)
    if unread:
        return failed(source, InputError(unread[0][1]))
    return failed(source, InputError("The file has no text in it.", kind=FailureKind.EMPTY))


def _collection(members: Sequence[Document], source: str) -> Document:
    """Join the documents of an archive or a mailbox, for those who ask for it as one."""
    pages: list[str | PageImage] = []
    texts, notes = [], []
    for member in (each for each in members if not each.is_collection):
        name = member.source.removeprefix(f"{source}!")
        notes += [Note(note.kind, f"{name}: {note.message}") for note in member.notes]
        if member.failure:
            notes.append(
                Note(NoteKind.ATTACHMENT, f"{name} was not read. {member.failure.message}")
            )
        else:
            texts.append(f"File: {name}\n{member.text}")
            pages += [f"File: {name}", *member.pages] if member.pages else texts[-1:]
    return Document(
        _PAGE_BORDER.join(texts),
        source,
        notes=tuple(notes),
        failure=None if texts else Failure(FailureKind.UNREADABLE, notes[0].message),
        pages=tuple(pages) if any(member.pages for member in members) else (),
        is_collection=True,
    )


def _clean(text: str) -> str:
    return tidy(well_formed(text)).rstrip()
