"""What a string may mean as a number, a truth value, a date or one of a list of choices."""

import re
import unicodedata

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.text.dates import find_dates
from structgen.text.exact_json import Json, loads
from structgen.text.numbers import find_numbers

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}
_NULLS = ("", "null", "none", "nil", "n/a")
_CURRENCY_WORDS = {"kr", "zł", "kč", "rm", "rp", "rs", "руб", "р", "грн", "元", "円", "원"}


def meanings(text: str, expected: Expectation, locale: str | None) -> list[Json]:
    """The readings of the first kind that has any. More than one means that it is ambiguous."""
    text, types = text.strip(), expected.types
    if choices := respellings(text, [each for each in expected.choices if isinstance(each, str)]):
        return choices
    if "date" in expected.stated("format") and (dates := _dates(text, locale)):
        return dates
    if types & {"number", "integer"} and (numbers := _numbers(text, locale)):
        return numbers if "number" in types else _integers(text, numbers)
    if "boolean" in types and text.lower().rstrip(".") in _TRUTHS:
        return [_TRUTHS[text.lower().rstrip(".")]]
    return [None] if "null" in types and text.lower() in _NULLS else []


def respellings(text: str, known: list[str]) -> list[str]:
    """Those that differ from the text only in case, or else also in what joins their words."""
    for fold in (str, _caseless, lambda word: re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", _caseless(word))):
        if same := sorted({each for each in known if fold(each) == fold(text)}):
            return same
    return []


def _caseless(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold()


def _dates(text: str, locale: str | None) -> list[str]:
    for found in find_dates(text, locale):
        if found.span[0] == 0 and text[found.span[1] :].strip(" .") in ("", "г"):
            return list(found.readings)
    return []


def _numbers(text: str, locale: str | None) -> list[Json]:
    """Only a currency may stand beside the number: a unit, a % or a "k" changes what it means."""
    if not (found := find_numbers(text, locale)):
        return []
    (start, end), readings = found[0].span, found[0].readings
    before, after = text[:start].strip(), text[end:].strip()
    if not all(map(_is_currency, filter(None, (before, after)))):
        return []
    # Those who write `$1,200` or `1.200 €` mean thousands by it.
    written = text[:end].lstrip("-(")
    if (_is_symbol(written[:1]) and "," in written) or (after == "€" and "." in written):
        readings = tuple(each for each in readings if "." not in each) or readings
    return [loads(reading) for reading in readings]


def _integers(text: str, numbers: list[Json]) -> list[Json]:
    """`1,000` is a thousand to an integer; `1.000` may also be one, as a program prints it."""
    plain = [number for number in numbers if isinstance(number, int)]
    if plain and "," in text:
        return plain
    return [number for number in numbers if number == int(number)] or numbers[:1]


def _is_currency(word: str) -> bool:
    if re.fullmatch(r"[A-Z]{0,2}\W", word) and _is_symbol(word[-1]):
        return True
    from babel.numbers import is_currency

    return word.lower().rstrip(".") in _CURRENCY_WORDS or is_currency(word)


def _is_symbol(character: str) -> bool:
    return unicodedata.category(character) == "Sc"
