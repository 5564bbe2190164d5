"""Reads a string as the choice, date, number, boolean or null that a schema wants."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.text.dates import read_date
from structgen.text.exact_json import Json, loads
from structgen.text.locales import find_locale
from structgen.text.numbers import Amount, read_amount

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1", "wahr", "vrai", "verdadero", "истина"], True),
    **dict.fromkeys(["false", "no", "n", "0", "falsch", "faux", "falso", "ложь"], False),
}
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u061c]")
_NULLS = ("", "null", "none", "nil", "n/a", "#n/a", "-", "–", "—")


@dataclass(frozen=True)
class Readings:
    """What a string may mean, keyed by the notation that it would then be written in.

    A notation is a decimal mark or an order of day, month and year. A reading that depends on
    neither has some other key. `usual` is the notation to assume when nothing else decides.
    """

    by_notation: dict[str, Json] = field(default_factory=dict)
    usual: str | None = None

    def meanings(self, locale: str | None, proven: Collection[str] = ()) -> list[Json]:
        """Return the distinct values that are left; more than one means that it is ambiguous.

        The notations that other values have `proven` decide first, then the locale, then `usual`.
        """
        conventions = find_locale(locale) if locale else None
        local = (conventions.decimal_mark, conventions.date_order) if conventions else ()
        for notations in (proven, local, (self.usual,)):
            if len(fitting := [each for each in self.by_notation if each in notations]) == 1:
                return [self.by_notation[fitting[0]]]
        return list(dict.fromkeys(self.by_notation.values()))


def read_scalar(text: str, expected: Expectation, locale: str | None) -> Readings:
    """Read a string as a choice, date, number, boolean or null: the first of them that fits."""
    text, types = _DIRECTION_MARKS.sub("", text).strip(), expected.types
    if choices := respellings(text, [each for each in expected.choices if isinstance(each, str)]):
        return Readings({f"={choice}": choice for choice in choices})
    if "date" in expected.stated("format") and (dates := read_date(text, locale)):
        return Readings(dict(dates))
    if types & {"number", "integer"} and (amount := read_amount(text)):
        return _numbers(amount, is_integer="number" not in types)
    if "boolean" in types and text.lower().rstrip(".") in _TRUTHS:
        return Readings({"": _TRUTHS[text.lower().rstrip(".")]})
    return Readings({"": None} if "null" in types and text.lower() in _NULLS else {})


def respellings(text: str, known: list[str]) -> list[str]:
    """Return the known words that differ from the text only in case, or else in separators too."""
    for fold in (str, _caseless, lambda word: re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", _caseless(word))):
        if same := sorted({each for each in known if fold(each) == fold(text)}):
            return same
    return []


def _caseless(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold()


def _numbers(amount: Amount, *, is_integer: bool) -> Readings:
    """To an integer `1,000` and `1.234` are thousands, but `1.000` is how some programs print 1."""
    by_mark = {mark: loads(spelling) for mark, spelling in amount.by_mark.items()}
    usual = amount.usual_mark
    if is_integer and len(by_mark) > 1 and not usual:
        if isinstance(by_mark["."], int):
            usual = "."
        elif by_mark["."] != int(by_mark["."]):
            usual = ","
    return Readings(by_mark, usual)
