"""CSV and its relatives: finding the separator, and surviving stray quotes."""

import importlib.util
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from structgen.documents import limits

DELIMITED_SUFFIXES = (".csv", ".tsv")
SINGLE_COLUMN = "\x1f"
"""A separator that text does not hold, so that the commas in a lone column stay in it."""

_SEPARATORS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*', re.I)
_LINES_JUDGED = 200


def _private_csv() -> ModuleType:
    """Load our own copy of csv's parser, since its limit on a cell's size is a global setting."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.TEXT_MB << 20)
    return module


csv = _private_csv()


class Cells(NamedTuple):
    """One row's cells, and its number in a spreadsheet. `doubt` says why they may be wrong."""

    number: int
    cells: list[str]
    doubt: str | None = None


def declared_separator(lines: Sequence[str]) -> str | None:
    """Return the separator of Excel's `sep=;` line, which Excel does not count as a row."""
    declaration = _DECLARATION.fullmatch(lines[0]) if lines else None
    return declaration[1] if declaration and declaration[1] not in '" ' else None


def separators(lines: Sequence[str]) -> list[str]:
    """Return the separators that occur, with the one that makes the most regular table first."""
    sample = lines[:_LINES_JUDGED]
    present = [each for each in _SEPARATORS if any(each in line for line in sample)]
    return sorted(present, key=lambda each: _regularity(sample, each), reverse=True)


def cells_of(text: str) -> list[list[str]] | None:
    """Return the rows of cells, or None if the text is no table of two columns or more."""
    lines = text.split("\n")
    if declared := declared_separator(lines):
        return [row.cells for row in parse(lines[1:], declared)]
    for separator in separators(lines)[:1]:
        if _regularity(lines[:_LINES_JUDGED], separator)[0] >= 2:
            return [row.cells for row in parse(lines, separator)]
    return None


def parse(lines: Iterable[str], separator: str) -> Iterator[Cells]:
    """Yield the rows. A quote that is never closed does not swallow the lines that follow it."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield line + "\n"

    number = 0
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                taken.clear()
                yield Cells(number := number + 1, cells)
            return
        except csv.Error:
            line, *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            yield _leniently(number := number + 1, line, separator)


def _leniently(number: int, line: str, separator: str) -> Cells:
    """Parse a line that csv refuses: quotes count only round a whole cell, and others are text."""
    mark = re.escape(separator)
    cell = re.compile(rf'(?:^|{mark})(?: *"(.*?)" *(?={mark}|$)|([^{mark}]*))')
    padded = " " + line if line.startswith(separator) else line
    cells = [bare or quoted.replace('""', '"') for quoted, bare in cell.findall(padded)]
    is_doubtful = any(text.count('"') % 2 for text in cells)
    return Cells(number, cells, "The row has a quote that is not closed." if is_doubtful else None)


def _regularity(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """Return how many rows have the commonest width above one, and that width."""
    widths = Counter(len(row.cells) for row in parse(lines, separator) if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
