"""What one piece says about one place in the answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from structgen.text.exact_json import Json, pointer


@dataclass(frozen=True)
class Claim:
    """`at` is the value's JSON Pointer in the answer of the piece numbered `piece`."""

    piece: int
    at: str
    value: Json

    def inner(self, step: str | int) -> "Claim":
        return Claim(self.piece, self.at + pointer([step]), self.value[step])


def is_blank(value: Json) -> bool:
    """Null or an empty string: how a piece says that it does not know."""
    return value is None or (isinstance(value, str) and not value.strip())


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def is_same(one: Json, other: Json) -> bool:
    """Equal but for case and spacing. True is not 1."""
    if isinstance(one, str) and isinstance(other, str):
        return folded(one) == folded(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return all(is_same(one.get(key), other.get(key)) for key in one.keys() | other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def spellings(value: Json) -> Iterator[str]:
    """The strings and numbers in a value, as they might stand in folded text."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from spellings(inner)
    elif not is_blank(value) and not isinstance(value, bool):
        yield folded(str(value))


def occurrences(spelling: str, folded_text: str) -> int:
    """Not counting those inside a longer word or number."""
    if spelling not in folded_text:
        return 0
    return len(re.findall(rf"(?<![a-z0-9]){re.escape(spelling)}(?![a-z0-9])", folded_text))
