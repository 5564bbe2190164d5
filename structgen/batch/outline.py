"""What a table needs of a schema: its fields in order, their types and their nesting."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.expectations import Expectation

# References can make a small schema describe millions of fields; depth gives way until they fit.
_DEEPEST = 8
_MOST_FIELDS = 1000


@dataclass(frozen=True)
class Outline:
    """`type` is the one JSON type that the schema names beside null, or None.

    It is a guide, not a guarantee: a valid value may hold more than its outline shows.
    """

    type: str | None = None
    properties: Mapping[str, "Outline"] = field(default_factory=dict)
    items: "Outline | None" = None

    def to_json(self) -> Json:
        parts = {
            "type": self.type,
            "properties": {name: part.to_json() for name, part in self.properties.items()} or None,
            "items": self.items and self.items.to_json(),
        }
        return {key: part for key, part in parts.items() if part is not None}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        properties = {
            name: cls.from_json(part) for name, part in data.get("properties", {}).items()
        }
        items = None if data.get("items") is None else cls.from_json(data["items"])
        return cls(data.get("type"), properties, items)


def outline_of(schema: Json, base: Path | None = None) -> Outline:
    """`base` is the schema's own file. An object within itself is left without an outline."""
    from structgen.compiler.jsonschema.expectations import Expectation

    root = Expectation.of(schema, base and base.absolute())
    for depth in range(_DEEPEST, 1, -1):
        with contextlib.suppress(_TooManyFieldsError):
            return _Outliner(_MOST_FIELDS).outline(root, depth, ())
    return _Outliner(math.inf).outline(root, 1, ())


class _TooManyFieldsError(Exception):
    pass


class _Outliner:
    def __init__(self, allowance: float) -> None:
        self._allowance = allowance

    def outline(self, place: "Expectation", depth: int, around: tuple[object, ...]) -> Outline:
        self._allowance -= 1
        if self._allowance < 0:
            raise _TooManyFieldsError
        kind = _one_type(place)
        if depth == 0 or place.identity in around:
            return Outline(kind)
        around = (*around, place.identity)
        properties = {
            name: self.outline(inner, depth - 1, around)
            for name in place.keys
            if True not in (inner := place.at(name)).stated("not")
        }
        has_items = kind == "array" and not _is_tuple(place)
        return Outline(
            kind, properties, self.outline(place.at(0), depth, around) if has_items else None
        )


def _one_type(place: "Expectation") -> str | None:
    names = place.types or ({"array"} if place.stated("items") else set())
    if place.choices and all(type(choice) is int for choice in place.choices if choice is not None):
        names = {"integer" if name == "number" else name for name in names}
    names -= {"null", "integer"} if "number" in names else {"null"}
    return names.pop() if len(names) == 1 else None


def _is_tuple(place: "Expectation") -> bool:
    return any(
        isinstance(held, list) for key in ("prefixItems", "items") for held in place.stated(key)
    )
