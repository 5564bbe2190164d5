"""Rows that are JSON objects: one a line, or the items of one list."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, filterfalse, islice

from structgen.documents import limits
from structgen.documents.tables.columns import Columns, Row, find_name
from structgen.errors import InputError
from structgen.text.decoding import well_formed
from structgen.text.exact_json import Json, dumps, loads

_OBJECT_LINE = re.compile(r'\s*\{\s*["\'}]')
_WHOLE_VALUE = re.compile(r"\s*(\[\s*(\{|$)|\{\s*$)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_DATA = re.compile(r"\s*($|```|//|#)")
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity')


def is_json(head: Sequence[str]) -> bool:
    """Tell whether the lines are JSON, by the second if the first is damaged."""
    first = list(islice(filterfalse(_NOT_DATA.match, head), 2))
    if first and (_OBJECT_LINE.match(first[0]) or _WHOLE_VALUE.match(first[0])):
        return True
    return len(first) == 2 and bool(_OBJECT_LINE.match(first[1])) and len(first[0].split()) > 1


def json_rows(head: Sequence[str], later: Iterable[str], columns: Columns) -> Iterator[Row]:
    """Yield the rows. A column is missing if no row of `head`, the first lines, has it."""
    first = next(filterfalse(_NOT_DATA.match, head))
    rest: Iterable[Row]
    if _WHOLE_VALUE.match(first):
        rows, rest = _items(chain(head, later)), ()
    else:
        rows, rest = list(_lines(head, 1)), _lines(later, len(head) + 1)
    present = list(dict.fromkeys(name for row in rows for name in row.cells))
    nested = [name for name in columns.names if any(cell_at(row.cells, name) for row in rows)]
    if present and not columns.are_among(present + nested):
        raise columns.missing(present)
    return chain(rows, rest)


def cell_at(cells: Mapping[str, Json], column: str) -> tuple[str, Json] | None:
    """Return a cell's own name and its value. A dotted name also reaches into objects."""
    if (name := find_name(column, cells)) is not None:
        return name, cells[name]
    outer, _, inner = column.partition(".")
    if inner and isinstance(cells.get(outer), dict) and (found := cell_at(cells[outer], inner)):
        return column, found[1]
    return None


def _lines(lines: Iterable[str], start: int) -> Iterator[Row]:
    for number, line in enumerate(lines, start):
        if _NOT_DATA.match(line):
            continue
        try:
            yield _row(number, _parsed(line.rstrip().removesuffix(",")))
        except ValueError as error:
            cause = str(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            yield Row(str(number), {}, error=InputError(f"The line is not JSON: {cause}."))


def _items(lines: Iterable[str]) -> list[Row]:
    kept, size = [], 0
    for line in lines:
        kept.append("" if _NOT_DATA.match(line) else line)
        limits.check_size(size := size + len(line), limits.TEXT_MB, "So far, the JSON")
    try:
        value = _parsed("\n".join(kept))
    except ValueError as error:
        raise InputError(
            f"The file is not JSON: {error}.", hint="Write one list, or one object a line."
        ) from None
    items = value if isinstance(value, list) else [value]
    return [_row(number, item) for number, item in enumerate(items, 1)]


def _parsed(text: str) -> Json:
    if "NaN" in text or "Infinity" in text:  # As Python writes a missing number.
        text = _STRING_OR_NAN.sub(lambda found: found[1] or "null", text)
    value = loads(text)
    return loads(well_formed(dumps(value))) if _SURROGATE.search(text) else value


def _row(number: int, value: Json) -> Row:
    if isinstance(value, dict):
        return Row(str(number), value, is_json=True)
    return Row(str(number), {}, error=InputError("The row is not a JSON object."))
