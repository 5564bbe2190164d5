"""JSON whose numbers never pass through a float."""

import json
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn, Self, TypeAlias

Json: TypeAlias = Any
"""None, bool, int, Decimal, str, or a list or str-keyed dict of these."""

_LONGEST_INT = 4000  # Python refuses to convert between int and str past 4,300 digits.


class Number(Decimal):
    """A decimal that prints as it was written: `1.50` and `1e3` stay so."""

    _spelling: str

    def __new__(cls, spelling: str) -> Self:
        try:
            number = super().__new__(cls, spelling)
        except InvalidOperation:
            raise ValueError(f"{spelling[:40]} is not a number that can be held") from None
        number._spelling = spelling
        return number

    def __str__(self) -> str:
        return self._spelling

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._spelling,)


def _integer(spelling: str) -> int | Number:
    return int(spelling) if len(spelling) < _LONGEST_INT else Number(spelling)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_float=Number, parse_int=_integer, parse_constant=_refuse_constant)
_encode_scalar = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def loads(text: str) -> Json:
    """Parse JSON. Raise ValueError, which is a json.JSONDecodeError if it has a position."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Json, *, indent: int | None = None) -> str:
    """Write JSON on one line, or indented. Characters outside ASCII are written as themselves."""
    if indent is None:
        return _encode(value, "", "")
    return _encode(value, "\n", " " * indent)


def _encode(value: Json, margin: str, step: str) -> str:
    inner = margin + step
    if isinstance(value, dict):
        brackets = "{}"
        parts = [f"{_encode_scalar(k)}: {_encode(v, inner, step)}" for k, v in value.items()]
    elif isinstance(value, list | tuple):
        brackets = "[]"
        parts = [_encode(item, inner, step) for item in value]
    else:
        return str(value) if isinstance(value, Decimal) else _encode_scalar(value)
    if not parts:
        return brackets
    return brackets[0] + inner + f",{inner or ' '}".join(parts) + margin + brackets[1]


def pointer(steps: Iterable[str | int]) -> str:
    """Return the JSON Pointer (RFC 6901) that follows these keys and indexes."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def shown(value: Json, longest: int = 80) -> str:
    """Return a value as JSON text for a message, cut short if it is long."""
    try:
        text = dumps(value)
    except (TypeError, ValueError):  # A schema built in Python may hold anything.
        text = repr(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"
