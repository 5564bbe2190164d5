"""Tells a cell that a spreadsheet has only reformatted from one that a person has changed.

A spreadsheet guesses each cell's type and saves it in its own notation: `48.50` comes back as
`48,5`, `2026-02-09` as `2/9/26`, and the order number `00123` as `123`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache

from structgen.batch.export.xlsx import CUT_MARK
from structgen.batch.store.differences import ABSENT, is_same
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.documents.formats.workbook.cells import NumberCell
from structgen.repair.scalars import Readings, read_scalar
from structgen.text.exact_json import Json, dumps, loads

_EXPECTED = {
    "number": Expectation.of({"type": "number"}, None),
    "date": Expectation.of({"type": "string", "format": "date"}, None),
    "boolean": Expectation.of({"type": "boolean"}, None),
}
_DECIMAL_MARKS, _DATE_ORDERS = (".", ","), ("DMY", "MDY", "YMD")
# Excel shows about this many digits of a number, and saves in a CSV only what it shows.
_DIGITS_SHOWN = 9
_DIGITS_KEPT = 15
_SCIENTIFIC = re.compile(r"([+-]?\d+(?:[.,]\d+)?)[eE]([+-]?\d{1,3})")
_DIGITS = re.compile(r"(?<=\d)[eE][+-]?(?=\d)|[\d\s.,+()-]")
_ZEROS_FIRST = re.compile(r"0\d+")
_TOO_NARROW = re.compile(r"#{3,}")
_ERROR_VALUE = re.compile(r"#[A-Z/0]+[?!]|#N/A|Err:\d+")
_FORMULA = re.compile(r"\s*[=+\-@]")
_TIME = re.compile(
    r"(?:(?P<day>.*?\d)(?:,? +|T))?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"(?P<half>\s?(?i:[ap]m)|\s[a-z]+\.(?:\s?[a-z]\.)?)?"
)
_PART_OF_A_DATE = re.compile(r"\d{1,4}[-/.]\d{1,4}|[^\W\d]{3,9}[- ]?\d{1,4}")
_DAY_AND_MONTH = re.compile(r"\d\d?[-. ]+[^\W\d]{3,4}\.?|[^\W\d]{3,4}[-. ]+\d\d")


class Notation:
    """How one saved table writes numbers and dates.

    `cells` gives each cell with the values that the batch had for its document. Most cells are
    unchanged, so the reading that gives those values shows the notation. A `locale` overrides it.
    """

    def __init__(
        self, cells: Callable[[], Iterable[tuple[str, set[Json]]]], locale: str | None
    ) -> None:
        self._cells = cells
        self.locale = locale

    @cached_property
    def proven(self) -> set[str]:
        """The decimal mark and the order of dates, as far as the table shows them."""
        return {leaders[0] for leaders in self._leaders if len(leaders) == 1}

    @cached_property
    def _leaders(self) -> list[list[str]]:
        """The decimal marks, and the orders of dates, that explain the most cells."""
        marks: Counter[str] = Counter()
        orders: Counter[str] = Counter()
        for cell, known in self._cells() if not self.locale else ():
            if not isinstance(cell, NumberCell) and len(cell) < 40 and cell not in known:
                for votes, kind in ((marks, "number"), (orders, "date")):
                    readings = _read(str(cell), kind, None).by_notation
                    if len(readings) == 1 or len(set(readings.values())) > 1:
                        votes.update(
                            key
                            for key, value in readings.items()
                            if value in known or len(readings) == 1
                        )
        rivals = [
            {notation: votes[notation] for notation in notations}
            for votes, notations in ((marks, _DECIMAL_MARKS), (orders, _DATE_ORDERS))
        ]
        return [
            [key for key, count in votes.items() if count == max(votes.values()) > 0]
            for votes in rivals
        ]

    def is_unchanged(self, cell: str, old: Json, *, keeps_zeros: bool = False) -> bool:
        """Whether a cell still stands for the value that was written to it.

        `keeps_zeros` says that its column has other cells with their leading zeros.
        """
        if old is ABSENT or old is None or not cell:
            return not cell and (old in (ABSENT, None, []) or not str(old).strip())
        if cell == old or _TOO_NARROW.fullmatch(cell):
            return True
        if is_error_value(cell):  # Unless the text was run as a formula, a person's own has failed.
            return isinstance(old, str) and bool(_FORMULA.match(old))
        if isinstance(old, bool):
            return old in self._meanings(cell, "boolean")
        if isinstance(old, int | Decimal):
            return cell == str(old) or self._is_number(cell, Decimal(old))
        if isinstance(old, str):
            return _is_text(cell, old) or self._is_retyped(cell, old.strip(), keeps_zeros)
        with suppress(ValueError):
            return is_same(loads(cell), old)
        return _is_text(cell, dumps(old))

    def _is_retyped(self, cell: str, old: str, keeps_zeros: bool) -> bool:
        """Whether a spreadsheet took a text for a number, date, time or truth, and wrote that."""
        if old.lower() in ("true", "false"):
            return (old.lower() == "true") in self._meanings(cell, "boolean")
        if len(old) > 40 or not re.search(r"\d", old):
            return False
        if _ZEROS_FIRST.fullmatch(cell) or (keeps_zeros and _ZEROS_FIRST.fullmatch(old)):
            return False
        if (then := _TIME.fullmatch(old)) and (now := _TIME.fullmatch(cell)):
            days = now["day"] or "", then["day"] or ""
            return _is_same_time(then, now) and self.is_unchanged(*days)
        dates = self._meanings(cell, "date")
        if set(dates) & set(_read(old, "date", self.locale).by_notation.values()):
            return True
        if _PART_OF_A_DATE.fullmatch(old) and _is_completed(cell, old, dates):
            return True
        if _DIGITS.sub("", old) != _DIGITS.sub("", cell):  # A currency is part of a text.
            return False
        cell, old = (cell[:-1], old[:-1]) if cell[-1] == old[-1] == "%" else (cell, old)
        old = f"-{old[:-1]}" if old.endswith("-") else old  # As some ledgers write it.
        numbers = _scientific(old) or _read(old, "number", None).by_notation.values()
        return any(self._is_number(cell, Decimal(number)) for number in numbers)

    def _is_number(self, cell: str, old: Decimal) -> bool:
        numbers: list[Json]
        if isinstance(cell, NumberCell):
            numbers, is_short = [cell.value], False
        else:
            is_short = bool(_SCIENTIFIC.fullmatch(cell))
            numbers = _scientific(cell) or self._meanings(cell, "number")
        return any(each == old or _is_rounded(Decimal(each), old, is_short) for each in numbers)

    def _meanings(self, cell: str, kind: str) -> list[Json]:
        readings = _read(str(cell), kind, self.locale)
        is_ambiguous = len(set(readings.by_notation.values())) > 1
        if not is_ambiguous:
            return readings.meanings(self.locale)
        # With as many cells for one reading as for another, a swap would pass as no change.
        if any(len(readings.by_notation.keys() & leaders) > 1 for leaders in self._leaders):
            return []
        return readings.meanings(self.locale, self.proven)


def is_error_value(cell: str) -> bool:
    return bool(_ERROR_VALUE.fullmatch(cell))


def without_formula_guard(cell: str) -> str:
    """Take off the apostrophe that a CSV puts before a text that would be run as a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def keeps_leading_zeros(column: Iterable[str]) -> bool:
    return any(map(_ZEROS_FIRST.fullmatch, column))


@lru_cache(maxsize=4096)
def _read(text: str, kind: str, locale: str | None) -> Readings:
    return read_scalar(text, _EXPECTED[kind], locale)


def _is_text(cell: str, old: str) -> bool:
    """Allow for white space, the guard against formulas, a cut, and letters lost to an encoding."""
    cell, old = (" ".join(unicodedata.normalize("NFC", text).split()) for text in (cell, old))
    if cell.endswith(CUT_MARK):
        return old.startswith(cell.removesuffix(CUT_MARK).rstrip())
    return any(
        len(text) == len(old)
        and all(
            a == b or (a in "?\ufffd" and not b.isascii()) for a, b in zip(text, old, strict=True)
        )
        for text in (cell, cell.removeprefix("'").lstrip(), f"'{cell}")
    )


def _scientific(text: str) -> list[Decimal]:
    found = _SCIENTIFIC.fullmatch(text)
    return [Decimal(f"{found[1].replace(',', '.')}E{found[2]}")] if found else []


def _is_rounded(shown: Decimal, old: Decimal, is_scientific: bool) -> bool:
    """Whether a number is the old one with the digits that a spreadsheet cannot show dropped."""
    digits, exponent = len(shown.as_tuple().digits), shown.as_tuple().exponent
    assert isinstance(exponent, int)
    if is_scientific or (exponent < 0 and digits >= _DIGITS_SHOWN):
        is_longer = len(old.normalize().as_tuple().digits) > digits
        # The last of 15 digits may be one off, as the number went through a float.
        slack = Decimal(1).scaleb(exponent) / (1 if digits >= _DIGITS_KEPT else 2)
        return is_longer and abs(shown - old) <= slack
    # Past 15 digits, a spreadsheet keeps only zeros.
    unit = Decimal(1).scaleb(old.adjusted() + 1 - _DIGITS_KEPT)
    is_short = len(shown.normalize().as_tuple().digits) <= _DIGITS_KEPT
    return unit > 1 and is_short and abs(shown - old) < unit


def _is_same_time(then: re.Match[str], now: re.Match[str]) -> bool:
    """Compare two times of day. Beside a date, Excel shows and saves no seconds."""
    is_cut = now["day"] and not now["second"]
    return (
        bool(_hours(then) & _hours(now))
        and then["minute"] == now["minute"]
        and bool(is_cut or int(then["second"] or 0) == int(now["second"] or 0))
    )


def _hours(time: re.Match[str]) -> set[int]:
    """Return the hours that a time may mean: two, after another language's word for AM or PM."""
    hour, half = int(time["hour"]), (time["half"] or "").strip().upper().replace(".", "")
    morning, evening = hour % 12, hour % 12 + 12
    return {"": {hour}, "AM": {morning}, "PM": {evening}}.get(half, {morning, evening})


def _is_completed(cell: str, old: str, dates: list[Json]) -> bool:
    """Whether a text such as `3-4` or `MAR1` has been made into a date."""
    parts = {int(part) % 100 for part in re.findall(r"\d+", old)}
    if old[0].isalpha() and not _read(f"1 {old[:3]} 2000", "date", None).by_notation:
        return False
    if _DAY_AND_MONTH.fullmatch(cell) and (old[0].isdigit() or old[:3].lower() in cell.lower()):
        return {int(part) for part in re.findall(r"\d+", cell)} <= parts
    return any(parts <= {int(part) % 100 for part in date.split("-")} for date in dates)
