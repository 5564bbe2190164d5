"""A table's rows by column name, from CSV, TSV, JSONL, JSON or a workbook, one at a time."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO

from structgen.documents import limits
from structgen.documents.file_types import FileType, detect_file_type, open_file
from structgen.documents.formats import delimited
from structgen.documents.formats.delimited import Cells
from structgen.documents.formats.dispatch import parse_isolated
from structgen.documents.formats.workbook.sheets import workbook_rows
from structgen.documents.tables.columns import (
    HEADER_ROWS,
    Columns,
    Row,
    find_header,
    likeliest_names,
    rows_under,
)
from structgen.documents.tables.json_rows import is_json, json_rows
from structgen.documents.tables.streams import LineDecoder, chunks_of
from structgen.errors import FailureKind, InputError
from structgen.isolation import IsolatedProcess

_NOT_TEXT = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"%PDF")


def table_in(path: Path, columns: Columns, decoder: LineDecoder) -> Iterator[Row]:
    """Yield the rows that are not empty. MissingColumnError comes before the first, if at all."""
    with open_file(path) as file:
        kind = detect_file_type(file, path.name, decoder.encoding)
        if kind is FileType.TEXT:
            yield from _text_rows(decoder.blocks(chunks_of(file)), columns)
        else:
            yield from _workbook_rows(kind, path.absolute(), columns)


def table_of(stream: BinaryIO, columns: Columns, decoder: LineDecoder) -> Iterator[Row]:
    """Yield the rows of a stream, each as soon as it has arrived."""
    chunks = chunks_of(stream)
    first = next(chunks)
    if first.startswith(_NOT_TEXT) or first.lstrip(codecs.BOM_UTF8).startswith(b"<?xml"):
        data = first + stream.read(limits.FILE_MB << 20)
        limits.check_size(len(data), limits.FILE_MB, "The input")
        yield from _workbook_rows(detect_file_type(io.BytesIO(data), ""), data, columns)
    else:
        yield from _text_rows(decoder.blocks(chain([first], chunks)), columns)


def _text_rows(blocks: Iterator[list[str]], columns: Columns) -> Iterator[Row]:
    """Read no further ahead than the header needs, so that a live stream is not held up."""
    head: list[str] = []
    readings: dict[str, list[Cells]] = {}
    later = chain.from_iterable(blocks)
    for block in blocks:
        head += block
        if is_json(head):
            return json_rows(head, later, columns)
        declared = delimited.declared_separator(head)
        body = head[1:] if declared else head
        readings = dict(_readings(body, declared))
        for separator, rows in readings.items():
            if header := find_header(rows, columns):
                between = separator if len(header.names) > 1 else delimited.SINGLE_COLUMN
                return rows_under(header, delimited.parse(chain(body, later), between))
        if sum(map(bool, head)) >= HEADER_ROWS:
            break
    if not any(readings.values()):
        raise InputError("The table is empty.", kind=FailureKind.EMPTY)
    raise columns.missing(likeliest_names(list(readings.values()), columns))


def _readings(lines: list[str], declared: str | None) -> Iterator[tuple[str, list[Cells]]]:
    """Yield each separator that the lines may have, likeliest first, with its first rows."""
    candidates = [declared] if declared else delimited.separators(lines)
    for separator in [*candidates, delimited.SINGLE_COLUMN]:
        rows = (row for row in delimited.parse(lines, separator) if any(map(str.strip, row.cells)))
        yield separator, list(islice(rows, HEADER_ROWS))


def _workbook_rows(kind: FileType, content: Path | bytes, columns: Columns) -> Iterator[Row]:
    """Yield the rows of every sheet that has the columns. After the first, places name theirs."""
    if kind is not FileType.WORKBOOK:
        raise InputError(
            f"The {kind.value} is not a table.",
            hint="Rows are read from CSV, TSV, XLSX, JSONL and JSON.",
        )
    without_header: list[list[Cells]] = []
    is_first = True
    with IsolatedProcess() as process:
        steps = parse_isolated(process, kind, workbook_rows, content)
        for name, sheet in groupby(chain.from_iterable(steps), key=lambda row: row[0]):
            rows = (row for _, row in sheet)
            head = list(islice(rows, HEADER_ROWS))
            if header := find_header(head, columns):
                yield from rows_under(header, chain(head, rows), "" if is_first else f"{name}!")
                is_first = False
            else:
                without_header.append(head)
    if is_first and not without_header:
        raise InputError("The workbook is empty.", kind=FailureKind.EMPTY)
    if is_first:
        raise columns.missing(likeliest_names(without_header, columns))
