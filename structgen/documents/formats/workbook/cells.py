"""What each workbook reader gives: sheets, whose rows hold cells as they are shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple, Self, TypeAlias

from structgen.documents.formats.markup import Run, Script, Skipped
from structgen.documents.formats.symbols import symbol_text

LAST_COLUMN = 16_384


class NumberCell(str):
    """A number as its cell shows it, such as `1,250` or `15%`. `value` is the stored number."""

    __slots__ = ("value",)
    value: int | Decimal

    def __new__(cls, shown: str, value: int | Decimal = 0) -> Self:
        cell = super().__new__(cls, shown)
        cell.value = value
        return cell


CellContent: TypeAlias = str | list[Run] | None
"""A cell's text, in runs if it has styles that matter; None for a formula with no saved value."""


@dataclass
class SheetRow:
    """A row's cells by column, from 0. `heights` has the rows that each merged cell covers."""

    number: int
    cells: dict[int, CellContent] = field(default_factory=dict)
    heights: dict[int, int] = field(default_factory=dict)
    is_hidden: bool = False


@dataclass
class Sheet:
    """A sheet, whose `rows` may be streamed and so must be read before the next sheet.

    `boxes` has the texts that float above the cells. It and `skipped` are complete only once the
    rows have been read.
    """

    name: str
    rows: Iterable[SheetRow] = ()
    is_hidden: bool = False
    hidden_columns: set[int] = field(default_factory=set)
    boxes: list[str] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)


class CellStyle(NamedTuple):
    """The parts of a cell's style that change what its content means."""

    script: Script = Script.NORMAL
    struck: bool = False
    font: str = ""
    number_format: str = ""

    def run(self, text: str) -> Run:
        return Run(symbol_text(text, self.font), self.script, self.struck)

    def applied_to(self, text: str) -> CellContent:
        """Style a whole cell. One that the style does not change keeps its number."""
        return text if (run := self.run(text)) == Run(text) else [run]


def column_letters(index: int) -> str:
    letters = ""
    while index >= 0:
        letters = chr(ord("A") + index % 26) + letters
        index = index // 26 - 1
    return letters
