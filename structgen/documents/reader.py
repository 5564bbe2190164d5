"""The one way in for documents: a file or some bytes, whole or by rows."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from structgen.documents import limits, rows
from structgen.documents.document import Document, failed, unread_page
from structgen.documents.formats import Attachment, Page, parts_of
from structgen.documents.formats.plain import plain_text
from structgen.documents.images import Images
from structgen.documents.kinds import Kind, kind_of, suffix_of
from structgen.documents.opening import open_file
from structgen.documents.parsing import parse_apart
from structgen.errors import FailureKind, InputError
from structgen.isolation import Worker
from structgen.text.decoding import tidy, well_formed

_PAGE_BORDER = "\n\f\n"


class Reader:
    """What cannot be read comes back as a Document with a `failure`, never as an exception.

    `ocr` is Tesseract's name for the language of scans ("deu", "eng+fra"), or "off". `images` says
    which pages keep their picture, for a model that can see.
    Use a Reader from one thread at a time.
    """

    def __init__(self, ocr: str = "eng", images: Images = Images.NONE) -> None:
        self._ocr = ocr
        self.images = images
        self._worker = Worker()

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
        kind = kind_of(io.BytesIO(data), name)
        if kind is Kind.TEXT:
            return [Page(plain_text(data, suffix_of(name), charset))]
        arguments = (kind, data, charset, self._ocr, self.images)
        return list(parse_apart(self._worker, kind, parts_of, *arguments))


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
