"""Rows and lines as documents, each made only when it is asked for."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from structgen.documents.document import Document, failed
from structgen.documents.file_types import FileType, detect_file_type, open_file
from structgen.documents.tables.columns import Columns, Row
from structgen.documents.tables.json_rows import cell_at
from structgen.documents.tables.reading import table_in, table_of
from structgen.documents.tables.streams import LineDecoder, chunks_of
from structgen.errors import FailureKind, InputError, option
from structgen.records import Note, NoteKind
from structgen.text.decoding import tidy
from structgen.text.exact_json import Json, dumps


def rows_in(
    path: Path, source: str, columns: Sequence[str], encoding: str | None = None
) -> Iterator[Document]:
    """Yield a document for each row. With no `columns`, its text is made of all its cells."""
    decoder = LineDecoder(encoding)
    return _documents(table_in(path, Columns(columns), decoder), source, columns, decoder)


def rows_of(
    stream: BinaryIO, source: str, columns: Sequence[str], encoding: str | None = None
) -> Iterator[Document]:
    decoder = LineDecoder(encoding)
    return _documents(table_of(stream, Columns(columns), decoder), source, columns, decoder)


def lines_in(path: Path, source: str, encoding: str | None = None) -> Iterator[Document]:
    try:
        with open_file(path) as file:
            kind = detect_file_type(file, path.name, encoding)
            if kind not in (FileType.TEXT, FileType.HTML, FileType.MAIL):
                raise InputError(
                    f"The {kind.value} is not lines of text.", hint=f"Drop {option('lines')}."
                )
            lines = lines_of(file, source, encoding)
            empty = InputError("The file is empty.", kind=FailureKind.EMPTY)
            yield next(lines, None) or failed(source, empty)
            yield from lines
    except (InputError, OSError) as error:
        yield failed(source, error)


def lines_of(stream: BinaryIO, source: str, encoding: str | None = None) -> Iterator[Document]:
    """Yield each line as soon as it is whole. Blank lines are counted, and give no document."""
    decoder = LineDecoder(encoding)
    try:
        for number, line in enumerate(chain.from_iterable(decoder.blocks(chunks_of(stream))), 1):
            if line.strip():
                yield Document(line.rstrip(), f"{source}#{number}", line, decoder.notes_on([line]))
    except (InputError, OSError) as error:
        yield failed(source, error)


def cell_text(value: Json) -> str:
    if value is None:
        return ""
    return tidy(value).replace("\0", "").strip() if isinstance(value, str) else dumps(value)


def _documents(
    rows: Iterator[Row], source: str, columns: Sequence[str], decoder: LineDecoder
) -> Iterator[Document]:
    try:
        for row in rows:
            yield _document(row, f"{source}#{row.place}", columns or list(row.cells), decoder)
    except (InputError, OSError) as error:
        yield failed(source, error)


def _document(row: Row, source: str, columns: Sequence[str], decoder: LineDecoder) -> Document:
    if row.error:
        return failed(source, row.error)
    found = filter(None, (cell_at(row.cells, column) for column in columns))
    texts = {name: text for name, value in found if (text := cell_text(value))}
    if not texts:
        names = " or ".join(f'"{column}"' for column in columns)
        empty = InputError(
            f"The row has no text in {names or 'any column'}.",
            hint=row.doubt,
            kind=FailureKind.EMPTY,
        )
        return failed(source, empty, row.cells)
    lines = texts.values() if len(columns) == 1 else (f"{k}: {v}" for k, v in texts.items())
    notes = (Note(NoteKind.ODD_ROW, row.doubt),) if row.doubt else ()
    return Document(
        "\n".join(lines),
        source,
        row.cells,
        notes + decoder.notes_on(map(cell_text, row.cells.values())),
    )
