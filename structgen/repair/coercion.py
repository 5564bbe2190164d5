"""Coerces a value toward a schema, changing only the places that are invalid or misnamed."""

import contextlib
import copy
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.errors import option
from structgen.repair.scalars import read_scalar, respellings
from structgen.repair.scanner import Repaired, RepairError
from structgen.text.exact_json import Json, dumps, loads, pointer, shown
from structgen.validation import Problem, Validator

_MOST_ROUNDS = 100  # Inside alternatives, the validator reports one fault at a time.
_MOST_PROBLEMS = 10
# A number that breaks one of these must not slip past it as a string.
_NUMERIC_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")


class _Coercion(NamedTuple):
    """A new value, what was done to get it, and whether part of the answer may have been lost."""

    value: Json
    description: str
    is_lossy: bool = False


class Coercer:
    """Coerces values toward one schema, reading numbers and dates in `locale` if there is one."""

    def __init__(self, schema: Json, base: Path | None, locale: str | None) -> None:
        self._validator = Validator(schema, base)
        self._expected = Expectation.of(schema, base)
        self._locale = locale

    def coerce(self, reading: Repaired) -> Repaired:
        """Return the value coerced to fit the schema. Raises RepairError if it cannot be."""
        holder = [copy.deepcopy(reading.value)]
        changes, warnings = reading.changes, reading.warnings
        problems = self._validator.problems(holder[0])
        tried: set[tuple[str, str]] = set()
        for _ in range(_MOST_ROUNDS):
            # The deepest first, so that no change moves a place that is still to be visited.
            faulty = [*(p.pointer for p in problems), *_misnamed(holder[0], self._expected, ())]
            places = sorted(dict.fromkeys(faulty), key=lambda place: -place.count("/"))
            made = [change for place in places if (change := self._coerce_at(holder, place, tried))]
            if not made:
                break
            changes += tuple(each.description for each in made if not each.is_lossy)
            warnings += tuple(each.description for each in made if each.is_lossy)
            problems = self._validator.problems(holder[0])
        if problems:
            raise _still_invalid(problems)
        warnings += tuple(_misplaced(holder[0], self._expected))
        return Repaired(holder[0], changes, warnings)

    def _coerce_at(
        self, holder: list[Json], place: str, tried: set[tuple[str, str]]
    ) -> _Coercion | None:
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
            return _Coercion(None, f"{label}: left out, since it is optional and may not be null.")
        change = self._reread(value, expected, label) or _reshaped(value, expected, label)
        if not change:
            return None
        parent[step] = change.value
        return change._replace(description=f"{label}: {change.description}.")

    def _reread(self, value: Json, expected: Expectation, label: str) -> _Coercion | None:
        found: list[Json] = []
        if isinstance(value, str):
            meanings = read_scalar(value, expected, self._locale).meanings(self._locale)
            found = [each for each in meanings if each != value]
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
        if not found:
            return None
        return _Coercion(found[0], f"read {shown(value)} as {shown(found[0])}")


def _misnamed(value: Json, expected: Expectation, path: tuple[str | int, ...]) -> Iterator[str]:
    """Yield the places where an object is wrapped, or misspells a key.

    Where keys are optional, such an object is valid although its values are not where they belong.
    """
    if not isinstance(value, dict | list) or not expected.identity:
        return
    record = value if isinstance(value, dict) and not _is_map(expected) else {}
    if record and (_renamed(record, expected) or _unwrapped(record, expected)):
        yield pointer(path)
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, dict | list):
            yield from _misnamed(inner, expected.at(step), (*path, step))


def _is_map(expected: Expectation) -> bool:
    """Return whether the schema describes keys that it does not name."""
    others = expected.stated("additionalProperties") + expected.stated("patternProperties")
    return any(isinstance(each, dict) and each for each in others)


def _misplaced(value: Json, expected: Expectation) -> Iterator[str]:
    """Warn of a valid object whose values are not under the keys where they will be looked for."""
    if not (isinstance(value, dict) and value and expected.keys) or _is_map(expected):
        return
    missing = [key for key in expected.keys if key not in value]
    if missing == expected.keys:
        yield "The value is valid, but has none of the keys that the schema names."
    for key, inner in value.items():
        is_stray = isinstance(inner, dict) and key not in expected.keys
        if is_stray and (held := [name for name in missing if name in inner]):
            yield f"{shown(held[0])} stands inside {shown(key)}, which the schema does not name."


def _reshaped(value: Json, expected: Expectation, label: str) -> _Coercion | None:
    types = expected.types or ({"object"} if expected.keys else set())
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") and types & {"object", "array"}:
        with contextlib.suppress(ValueError):
            return _Coercion(loads(value), "read the JSON inside the string")
        return None
    if isinstance(value, list):
        alone = len(value) == 1 and types and "array" not in types
        return _Coercion(value[0], "took the one item out of its list") if alone else None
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
    return _Coercion([value], "put the one value in a list")


def _rekeyed(value: dict[str, Json], expected: Expectation) -> _Coercion | None:
    if change := _renamed(value, expected) or _unwrapped(value, expected):
        return change
    known = set(expected.keys)
    unknown = [key for key in value if key not in known]
    closed = any(each is False for each in expected.stated("additionalProperties"))
    if closed and 0 < len(unknown) < len(value) and not expected.stated("patternProperties"):
        kept = {key: held for key, held in value.items() if key in known}
        names = ", ".join(map(shown, unknown))
        return _Coercion(kept, f"left out {names}, which the schema forbids", is_lossy=True)
    return None


def _renamed(value: dict[str, Json], expected: Expectation) -> _Coercion | None:
    known = set(expected.keys)
    unknown = [key for key in value if key not in known]
    for key in unknown:
        meant = respellings(key, list(known - value.keys()))
        if len(meant) == 1 and len(respellings(meant[0], unknown)) == 1:
            renamed = {meant[0] if each == key else each: held for each, held in value.items()}
            return _Coercion(renamed, f"renamed the key {shown(key)} to {shown(meant[0])}")
    return None


def _unwrapped(value: dict[str, Json], expected: Expectation) -> _Coercion | None:
    """Take the answer out of the one key that holds it: `{"status": "ok", "result": {…}}`."""
    known = value.keys() & set(expected.keys)
    # A tool call has a `name`, and an echoed schema a `type` or `title`, as the answer may.
    envelope = value.keys() & {"arguments", "properties"} - known
    if known and not (envelope and known <= {"name", "type", "title", "description"}):
        return None
    keys = [key for key in (envelope if known else value) if _wraps(key, value[key], expected)]
    if len(keys) != 1:
        return None
    beside = ", ".join(shown(key) for key in value if key != keys[0])
    left_out = f", and left out {beside} beside it" if beside else ""
    return _Coercion(
        value[keys[0]], f"took what is inside {shown(keys[0])}{left_out}", bool(beside)
    )


def _wraps(key: str, inner: Json, expected: Expectation) -> bool:
    if isinstance(inner, str) and inner.lstrip().startswith("{"):
        with contextlib.suppress(ValueError):
            inner = loads(inner)
    if isinstance(inner, list):
        if "array" in expected.types:
            return key not in expected.at(0).keys
        return len(inner) == 1 and _wraps(key, inner[0], expected)
    return isinstance(inner, dict) and any(
        respellings(name, expected.keys) or _wraps(name, held, expected)
        for name, held in inner.items()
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
