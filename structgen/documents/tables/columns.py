"""A table's columns as people name them, and its header, which may stand under titles."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from structgen.documents.formats.delimited import Cells
from structgen.documents.formats.parts import distinct
from structgen.documents.formats.workbook.cells import NumberCell, column_letters
from structgen.errors import InputError, UsageError
from structgen.text.exact_json import Json

_MOST_LISTED = 40


class MissingColumnError(UsageError):
    """The table has no column of a name that was asked for."""


@dataclass(frozen=True)
class Row:
    """A row's cells by name. `place` is "12" or "Sheet!12". A bad row has only an `error`."""

    place: str
    cells: Mapping[str, Json]
    doubt: str | None = None
    error: InputError | None = None
    is_json: bool = False


@dataclass(frozen=True)
class Columns:
    """The columns that a table must have: all of `names`, or with `needs=any`, one of them."""

    names: Sequence[str]
    needs: Callable[[Iterable[bool]], bool] = all

    def are_among(self, present: Sequence[str]) -> bool:
        return self.needs(find_name(name, present) is not None for name in self.names)

    def near_miss(self, present: Sequence[str]) -> str | None:
        by_key = {_key(name): name for name in present}
        for name in self._absent(present):
            if close := get_close_matches(_key(name), by_key, n=1):
                return by_key[close[0]]
        return None

    def missing(self, present: Sequence[str]) -> MissingColumnError:
        absent = " or ".join(f'"{name}"' for name in self._absent(present))
        listed = ", ".join(f'"{name[:60]}"' for name in present[:_MOST_LISTED])
        guess = self.near_miss(present)
        return MissingColumnError(
            f"The table has no column {absent}.",
            hint=(f'Did you mean "{guess}"? ' if guess else "")
            + f"Its columns are {listed}{' and more' * (len(present) > _MOST_LISTED)}.",
        )

    def _absent(self, present: Sequence[str]) -> list[str]:
        return [name for name in self.names if find_name(name, present) is None]


def find_name(name: str, present: Sequence[str] | Mapping[str, Json]) -> str | None:
    """Return the name itself, or else one that differs only in case, spacing or underscores."""
    if name in present:
        return name
    key = _key(name)
    return next((each for each in present if _key(each) == key), None)


def nested(fields: Mapping[str, Json]) -> Json:
    """Nest a row's cells at the dots in their column names: `seller.city`."""
    value: dict[str, Json] = {}
    for name, cell in fields.items():
        *outer, last = name.split(".")
        holder = value
        for step in outer:
            holder = holder.setdefault(step, {})
            if not isinstance(holder, dict):
                break
        if not isinstance(holder, dict) or last in holder:
            raise InputError(f'The column "{name}" overlaps another.', hint="Keep one of them.")
        holder[last] = cell
    return value


def _key(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).casefold()
    return " ".join((words[:1] + words[1:].replace("_", " ")).split())


HEADER_ROWS = 30
"""The header is among this many of the first rows that are not empty."""


class Header(NamedTuple):
    number: int
    names: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def find_header(rows: Sequence[Cells], columns: Columns) -> Header | None:
    """Return the first row that names the columns, unless it is a one-word title above another."""
    headers = [Header(row.number, _names(row)) for row in rows]
    fitting = [
        header
        for index, header in enumerate(headers)
        if columns.are_among(header.names) and not _is_data(header, headers[:index])
    ]
    return next((h for h in fitting if h.width > 1), None) or next(iter(fitting), None)


def _is_data(row: Header, above: Sequence[Header]) -> bool:
    """Tell data that happens to hold a column's name: a row as wide stands right above it."""
    adjoining = (
        other
        for distance, other in enumerate(above[::-1], 1)
        if other.number + distance == row.number
    )
    return any(other.width >= max(row.width, 2) for other in adjoining)


def likeliest_names(readings: Sequence[Sequence[Cells]], columns: Columns) -> list[str]:
    """Return the likeliest header, for the error to list when no row names the columns."""
    candidates = []
    for rows in filter(None, readings):
        named = [list(filter(None, _names(row))) for row in rows]
        candidates += [max(named, key=len), named[0]]
    return next((names for names in candidates if columns.near_miss(names)), candidates[0])


def rows_under(header: Header, rows: Iterable[Cells], prefix: str = "") -> Iterator[Row]:
    names = header.names
    for number, written, doubt in rows:
        cells = [cell if isinstance(cell, NumberCell) else cell.strip() for cell in written]
        if number <= header.number or (_is_filler(cells, names) and not doubt):
            continue
        named = dict.fromkeys(filter(None, names), "")
        for index, cell in enumerate(cells):
            if cell:
                named[
                    (index < len(names) and names[index]) or f"column {column_letters(index)}"
                ] = cell
        if any(cells[len(names) :]):
            doubt = doubt or "The row has more cells than the header; they may be out of place."
        yield Row(f"{prefix}{number}", named, doubt)


def _is_filler(cells: list[str], names: list[str]) -> bool:
    """Filler is an empty row, a header repeated in joined exports, or a closing code fence."""
    return not any(cells) or (len(names) > 1 and cells in (names, ["```"]))


def _names(row: Cells) -> list[str]:
    return distinct(" ".join(cell.split()) for cell in row.cells)
