"""Finding a table's header under its titles, and naming the cells below it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from structgen.documents.columns import Columns, Row
from structgen.documents.delimited import Cells
from structgen.documents.names import distinct

HEADER_ROWS = 30
"""The header is among this many of the first rows that are not empty."""


class Header(NamedTuple):
    number: int
    names: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def find_header(rows: Sequence[Cells], columns: Columns) -> Header | None:
    """The first row that names the columns, unless it is a one-word title above another."""
    headers = [Header(row.number, _names(row)) for row in rows]
    fitting = [
        header
        for index, header in enumerate(headers)
        if columns.are_among(header.names) and not _is_data(header, headers[:index])
    ]
    return next((h for h in fitting if h.width > 1), None) or next(iter(fitting), None)


def _is_data(row: Header, above: Sequence[Header]) -> bool:
    """A cell may happen to hold a column's name. Titles are narrower, or are set apart."""
    adjoining = (
        other
        for distance, other in enumerate(above[::-1], 1)
        if other.number + distance == row.number
    )
    return any(other.width >= max(row.width, 2) for other in adjoining)


def likeliest_names(readings: Sequence[Sequence[Cells]], columns: Columns) -> list[str]:
    """What to list where no row names the columns: the first of the widest rows, by and large."""
    candidates = []
    for rows in filter(None, readings):
        named = [list(filter(None, _names(row))) for row in rows]
        candidates += [max(named, key=len), named[0]]
    return next((names for names in candidates if columns.near_miss(names)), candidates[0])


def rows_under(header: Header, rows: Iterable[Cells], prefix: str = "") -> Iterator[Row]:
    names = header.names
    for number, written, doubt in rows:
        cells = [cell.strip() for cell in written]
        if number <= header.number or _is_filler(cells, names):
            continue
        named = dict.fromkeys(filter(None, names), "")
        for index, cell in enumerate(cells):
            if cell:
                named[(index < len(names) and names[index]) or _lettered(index)] = cell
        if any(cells[len(names) :]):
            doubt = doubt or "The row has more cells than the header; they may be out of place."
        yield Row(f"{prefix}{number}", named, doubt)


def _is_filler(cells: list[str], names: list[str]) -> bool:
    """An empty row, the header again where exports were joined, or the end of a pasted block."""
    return not any(cells) or (len(names) > 1 and cells in (names, ["```"]))


def _names(row: Cells) -> list[str]:
    return distinct(" ".join(cell.split()) for cell in row.cells)


def _lettered(index: int) -> str:
    letters = ""
    while index >= 0:
        letters = chr(ord("A") + index % 26) + letters
        index = index // 26 - 1
    return f"column {letters}"
