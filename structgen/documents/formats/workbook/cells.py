"""What each workbook reader gives: sheets, whose rows hold cells as they are shown."""

from decimal import Decimal
from typing import Self


class NumberCell(str):
    """A number as its cell shows it, such as `1,250` or `15%`. `value` is the stored number."""

    __slots__ = ("value",)
    value: int | Decimal

    def __new__(cls, shown: str, value: int | Decimal = 0) -> Self:
        cell = super().__new__(cls, shown)
        cell.value = value
        return cell


def column_letters(index: int) -> str:
    letters = ""
    while index >= 0:
        letters = chr(ord("A") + index % 26) + letters
        index = index // 26 - 1
    return letters
