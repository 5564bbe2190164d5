"""The way from a record's `source` back to its document."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from structgen.documents.document import Document, failed
from structgen.documents.file_types import read_file, suffix_of
from structgen.documents.reader import DocumentReader
from structgen.errors import InputError

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".jsonl", ".json")
_MOST_LISTED = 10


class SourceResolver:
    """Finds the document that a source names: a file, `mail.eml!a.pdf` or `tickets.csv#12`.

    Sources are relative to `folder`. Each file is read once, however many parts are asked for.
    `columns` make a row's text. Without them it is all the cells, or the line of a text file.
    """

    def __init__(self, reader: DocumentReader, folder: Path, columns: Sequence[str] = ()) -> None:
        self._reader = reader
        self._folder = folder
        self._columns = columns
        self._parts: dict[tuple[str, bool], dict[str, Document]] = {}

    def find(self, source: str) -> Document:
        """Return the document; it has a `failure` if it is not there."""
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
        """Return the sources of the documents inside this one."""
        name = self._file_of(source)
        if source[len(name) :].startswith("#"):
            return []
        return [inner for inner in self._parts_of(name, False) if inner.startswith(f"{source}!")]

    def original(self, source: str) -> bytes:
        """Return the bytes of the file or attachment that a source names, or raise InputError."""
        name = self._file_of(source)
        data, inner = read_file(self._folder / name), source[len(name) :]
        return self._reader.attached(data, name, inner[1:]) if inner.startswith("!") else data

    def _file_of(self, source: str) -> str:
        """Return the part of a source that names its file.

        A file's own name may hold "#" and "!", so the longest that exists is the one.
        """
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
