"""Coerces a value toward a schema, changing only the places that fail validation."""

import contextlib
import copy
import re
import unicodedata
from decimal import Decimal
from pathlib import Path

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.errors import option
from structgen.repair.parser import Repaired, RepairError
from structgen.text.dates import find_dates
from structgen.text.exact_json import Json, dumps, loads, shown
from structgen.text.numbers import find_numbers
from structgen.validation import Problem, Validator

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}
_NULLS = ("", "null", "none", "nil", "n/a")
_CURRENCY_WORDS = {"kr", "zł", "kč", "rm", "rp", "rs", "руб", "р", "грн", "元", "円", "원"}

_MOST_ROUNDS = 100  # Inside alternatives, the validator reports one fault at a time.
_MOST_PROBLEMS = 10
# A number that breaks one of these must not slip past it as a string.
_NUMERIC_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")

_Coercion = tuple[Json, str]
"""A new value, and what was done to get it."""


def meanings(text: str, expected: Expectation, locale: str | None) -> list[Json]:
    """Return what a string may mean as a choice, date, number, boolean or null.

    Only the first of those kinds that fits is used. More than one result means it is ambiguous.
    """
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
    """Return the known words that differ from the text only in case, or else in separators too."""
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
    """Read a number that has at most a currency beside it. A unit, % or "k" changes its meaning."""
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
    """Choose the readings that suit an integer: `1,000` is a thousand, but `1.000` may be one."""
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


class Coercer:
    def __init__(self, schema: Json, base: Path | None, locale: str | None) -> None:
        self._validator = Validator(schema, base)
        self._expected = Expectation.of(schema, base)
        self._locale = locale

    def coerce(self, reading: Repaired) -> Repaired:
        """Return the value coerced to fit the schema. Raises RepairError if it cannot be."""
        holder, changes = [copy.deepcopy(reading.value)], list(reading.changes)
        problems = self._validator.problems(holder[0])
        tried: set[tuple[str, str]] = set()
        for _ in range(_MOST_ROUNDS):
            # The deepest first, so that no change moves a place that is still to be visited.
            places = sorted(dict.fromkeys(p.pointer for p in problems), key=lambda p: -p.count("/"))
            made = [change for place in places if (change := self._coerce_at(holder, place, tried))]
            if not made:
                break
            changes += made
            problems = self._validator.problems(holder[0])
        if problems:
            raise _still_invalid(problems)
        return Repaired(holder[0], tuple(changes), reading.warnings)

    def _coerce_at(self, holder: list[Json], place: str, tried: set[tuple[str, str]]) -> str | None:
        parent: Json = holder
        step: str | int = 0
        around = expected = self._expected
        for token in place.split("/")[1:]:
            parent = parent[step]
            step = int(token) if isinstance(parent, list) else _unescaped(token)
            around, expected = expected, expected.at(step)
        value, label = parent[step], place or "The value"
        if (attempt := (place, dumps(value))) in tried:
            return None
        tried.add(attempt)
        if value is None and isinstance(step, str) and step not in around.required:
            del parent[step]
            return f"{label}: left out, since it is optional and may not be null."
        change = self._reread(value, expected, label) or _reshaped(value, expected, label)
        if not change:
            return None
        parent[step] = change[0]
        return f"{label}: {change[1]}."

    def _reread(self, value: Json, expected: Expectation, label: str) -> _Coercion | None:
        found: list[Json] = []
        if isinstance(value, str):
            found = [each for each in meanings(value, expected, self._locale) if each != value]
        elif isinstance(value, int | Decimal) and not isinstance(value, bool):
            if "boolean" in expected.types and value in (0, 1):
                found = [bool(value)]
            elif "string" in expected.types and not any(map(expected.stated, _NUMERIC_LIMITS)):
                found = [dumps(value)]
        if len(found) > 1:
            hint = f"{option('locale')} says how to read it: en_US, de_DE."
            raise RepairError(
                f"{label} is ambiguous: {shown(value)} may be {' or '.join(map(shown, found))}.",
                hint=None if expected.choices else hint,
            )
        return (found[0], f"read {shown(value)} as {shown(found[0])}") if found else None


def _reshaped(value: Json, expected: Expectation, label: str) -> _Coercion | None:
    types = expected.types
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") and types & {"object", "array"}:
        with contextlib.suppress(ValueError):
            return loads(value), "read the JSON inside the string"
        return None
    if isinstance(value, list):
        alone = len(value) == 1 and types and "array" not in types
        return (value[0], "took the one item out of its list") if alone else None
    if isinstance(value, dict) and (change := _rekeyed(value, expected)):
        return change
    if (
        "array" not in types
        or value in (None, "")
        or (isinstance(value, dict) and "object" in types)
    ):
        return None
    if isinstance(value, str) and "," in value:
        raise RepairError(f"{label} is ambiguous: {shown(value)} may be one item or several.")
    return [value], "put the one value in a list"


def _rekeyed(value: dict[str, Json], expected: Expectation) -> _Coercion | None:
    known = set(expected.keys)
    unknown = [key for key in value if key not in known]
    for key in unknown:
        meant = respellings(key, list(known - value.keys()))
        if len(meant) == 1 and len(respellings(meant[0], unknown)) == 1:
            renamed = {meant[0] if each == key else each: held for each, held in value.items()}
            return renamed, f"renamed the key {shown(key)} to {shown(meant[0])}"
    if len(value) == len(unknown) == 1 and _is_wrapper(unknown[0], value, expected):
        return value[unknown[0]], f"took what is inside {shown(unknown[0])}"
    closed = any(each is False for each in expected.stated("additionalProperties"))
    if closed and 0 < len(unknown) < len(value) and not expected.stated("patternProperties"):
        kept = {key: held for key, held in value.items() if key in known}
        return kept, f"left out {', '.join(map(shown, unknown))}, which the schema forbids"
    return None


def _is_wrapper(key: str, value: dict[str, Json], expected: Expectation) -> bool:
    if isinstance(value[key], dict):
        return any(inner in value[key] for inner in expected.keys)
    return (
        isinstance(value[key], list)
        and "array" in expected.types
        and key not in expected.at(0).keys
    )


def _unescaped(token: str) -> str:
    return token.replace("~1", "/").replace("~0", "~")


def _still_invalid(problems: list[Problem]) -> RepairError:
    lines = [f"\n  {problem}" for problem in problems[:_MOST_PROBLEMS]]
    if more := len(problems[_MOST_PROBLEMS:]):
        lines.append(f"\n  and {more} more")
    return RepairError(
        f"The JSON does not fit the schema:{''.join(lines)}",
        hint="Repair invents no value. `structgen run` can extract one from the same text.",
    )
