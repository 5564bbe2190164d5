"""The one way in for documents: a file or some bytes, whole or by rows."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from structgen.documents import limits
from structgen.documents.document import Document, KeepImages, failed, unread_page
from structgen.documents.file_types import FileType, detect_file_type, open_file, suffix_of
from structgen.documents.formats.dispatch import parse_isolated, parts_of
from structgen.documents.formats.parts import Attachment, Page
from structgen.documents.formats.plain import plain_text
from structgen.documents.tables import rows
from structgen.errors import FailureKind, InputError
from structgen.isolation import IsolatedProcess
from structgen.text.decoding import tidy, well_formed

_PAGE_BORDER = "\n\f\n"


class DocumentReader:
    """What cannot be read comes back as a Document with a `failure`, never as an exception.

    `ocr` is Tesseract's name for the language of scans ("deu", "eng+fra"), or "off". `images` says
    which pages keep their picture, for a model that can see.
    Use a Reader from one thread at a time.
    """

    def __init__(self, ocr: str = "eng", images: KeepImages = KeepImages.NONE) -> None:
        self._ocr = ocr
        self.images = images
        self._worker = IsolatedProcess()

    def read(self, path: Path, source: str) -> list[Document]:
        """The file's own document, then those of a mail's attachments."""
        try:
            with open_file(path) as file:
                limits.check_size(os.fstat(file.fileno()).st_size, limits.FILE_MB, "The file")
                data = file.read()
        except (InputError, OSError) as error:
            return [failed(source, error)]
        return self._read(data, source, path.name)

    def read_bytes(self, data: bytes, source: str) -> list[Document]:
        return self._read(data, source, source)

    def rows(self, path: Path, source: str, columns: Sequence[str]) -> Iterator[Document]:
        """One document a row, lazily. Raises MissingColumnError, before the first, for a typo."""
        return rows.rows_in(path, source, columns)

    def rows_of(self, stream: BinaryIO, source: str, columns: Sequence[str]) -> Iterator[Document]:
        """As `rows`, each as soon as the stream has it."""
        return rows.rows_of(stream, source, columns)

    def lines(self, path: Path, source: str) -> Iterator[Document]:
        return rows.lines_in(path, source)

    def close(self) -> None:
        self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read(
        self, data: bytes, source: str, name: str, charset: str | None = None, depth: int = 0
    ) -> list[Document]:
        try:
            if depth > limits.MAIL_DEPTH:
                raise InputError(f"The mail is inside more than {limits.MAIL_DEPTH} others.")
            parts = self._parts(data, name, charset)
        except InputError as error:
            return [failed(source, error)]
        documents = [_bound([part for part in parts if isinstance(part, Page)], source)]
        for part in parts:
            if isinstance(part, Attachment):
                inner = f"{source}!{part.name}"
                documents += self._read(part.data, inner, part.name, part.charset, depth + 1)
        return documents

    def _parts(self, data: bytes, name: str, charset: str | None) -> list[Page | Attachment]:
        if not data:
            raise InputError("The file is empty.", kind=FailureKind.EMPTY)
        limits.check_size(len(data), limits.FILE_MB, "The file")
        kind = detect_file_type(io.BytesIO(data), name)
        if kind is FileType.TEXT:
            return [Page(plain_text(data, suffix_of(name), charset))]
        arguments = (kind, data, charset, self._ocr, self.images)
        return list(parse_isolated(self._worker, kind, parts_of, *arguments))


def _bound(pages: Sequence[Page], source: str) -> Document:
    text = _clean(_PAGE_BORDER.join(page.text for page in pages))
    unread = [(number, page.unread) for number, page in enumerate(pages, 1) if page.unread]
    notes = tuple(unread_page(number, why) for number, why in unread)
    if any(page.image for page in pages):
        shown = tuple(page.image or _clean(page.text) for page in pages)
        return Document(text, source, notes=notes, pages=shown)
    if text:
        return Document(text, source, notes=notes)
    if unread:
        return failed(source, InputError(unread[0][1]))
    return failed(source, InputError("The file has no text in it.", kind=FailureKind.EMPTY))


def _clean(text: str) -> str:
    return tidy(well_formed(text)).rstrip()


_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".jsonl", ".json")
_MOST_LISTED = 10


class SourceResolver:
    """The documents under `folder`. Each file is read once, however many parts are asked for.

    `columns` make a row's text. Without them it is all the cells, or the line of a text file.
    """

    def __init__(self, reader: DocumentReader, folder: Path, columns: Sequence[str] = ()) -> None:
        self._reader = reader
        self._folder = folder
        self._columns = columns
        self._parts: dict[tuple[str, bool], dict[str, Document]] = {}

    def find(self, source: str) -> Document:
        """One that is not there has a `failure`."""
        name = self._file_of(source)
        by_row = source[len(name) :].startswith("#")
        parts = self._parts_of(name, by_row)
        if source in parts:
            return parts[source]
        if (whole := parts.get(name)) and whole.failure:
            return Document("", source, failure=whole.failure)
        if by_row:
            return failed(source, InputError("The file has no such row, or the row is empty."))
        listed = ", ".join(self.attachments(name)[:_MOST_LISTED]) or "none"
        return failed(source, InputError("There is no such attachment.", hint=f"It has {listed}."))

    def attachments(self, source: str) -> list[str]:
        """The sources of the documents inside this one."""
        name = self._file_of(source)
        if source[len(name) :].startswith("#"):
            return []
        return [inner for inner in self._parts_of(name, False) if inner.startswith(f"{source}!")]

    def _file_of(self, source: str) -> str:
        """A file's own name may hold "#" and "!", so the longest that exists is the one."""
        ends = [len(source), *reversed([mark.start() for mark in re.finditer("[#!]", source)])]
        names = (source[:end] for end in ends)
        # Unlike Path.is_file, this bears a name that is too long to be a file's.
        return next((name for name in names if os.path.isfile(self._folder / name)), source)  # noqa: PTH113

    def _parts_of(self, name: str, by_row: bool) -> dict[str, Document]:
        if (name, by_row) not in self._parts:
            self._parts[name, by_row] = {part.source: part for part in self._read(name, by_row)}
        return self._parts[name, by_row]

    def _read(self, name: str, by_row: bool) -> Iterable[Document]:
        path = self._folder / name
        if not by_row:
            return self._reader.read(path, name)
        if self._columns or suffix_of(name) in _TABLE_SUFFIXES:
            return self._reader.rows(path, name, self._columns)
        return self._reader.lines(path, name)
