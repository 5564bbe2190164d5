"""What a table needs of a schema: its fields in order, their types and their nesting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from structgen.schema.validation.resources import in_force, register
from structgen.text.exact_json import Json

# References can make a small schema describe millions of fields; depth gives way until they fit.
_DEEPEST = 8
_MOST_FIELDS = 1000
_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else")
_FORBIDDEN = {"not": True}
_TYPE_NAMES: Mapping[type, str] = {
    bool: "boolean",
    int: "integer",
    Decimal: "number",
    str: "string",
    list: "array",
    dict: "object",
}

_Scoped = tuple[Json, Any]  # A schema, and the resolver for its references.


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
    """`base` is the schema's own file. A field that holds itself is outlined only once."""
    address, registry = register(schema, base and base.absolute())
    found = registry.resolver().lookup(address)
    root = [(found.contents, found.resolver)]
    for depth in range(_DEEPEST, 1, -1):
        try:
            return _Outliner(_MOST_FIELDS).outline(root, depth, frozenset())
        except _TooManyFieldsError:
            continue
    return _Outliner(float("inf")).outline(root, 1, frozenset())


class _TooManyFieldsError(Exception):
    pass


class _Outliner:
    def __init__(self, allowance: float) -> None:
        self._allowance = allowance

    def outline(self, schemas: Sequence[_Scoped], depth: int, around: frozenset[int]) -> Outline:
        self._allowance -= 1
        if self._allowance < 0:
            raise _TooManyFieldsError
        seen: set[int] = set()
        parts = [part for scoped in schemas for part in _parts(scoped, seen)]
        properties: dict[str, list[_Scoped]] = {}
        for part, resolver in parts:
            for name, inner in part.get("properties", {}).items():
                if inner != _FORBIDDEN:
                    properties.setdefault(name, []).append((inner, resolver))
        kind = _one_type([part for part, _ in parts])
        entered = {id(schema) for schema, _ in schemas}
        if depth == 0 or entered <= around:
            return Outline(kind)
        around |= entered
        items = _items(parts) if kind == "array" else None
        return Outline(
            kind,
            {name: self.outline(inner, depth - 1, around) for name, inner in properties.items()},
            None if items is None else self.outline(items, depth, around),
        )


def _parts(scoped: _Scoped, seen: set[int]) -> Iterator[_Scoped]:
    """The schemas that speak of the same value, in the order written."""
    schema, resolver = scoped
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    if "$id" in schema:
        resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
    schema = in_force(schema)
    own_place = "properties" if "properties" in schema else next(iter(schema), None)
    for keyword, argument in schema.items():
        if keyword == own_place:
            yield schema, resolver
        for inner in _applied(keyword, argument, resolver):
            yield from _parts(inner, seen)


def _applied(keyword: str, argument: Json, resolver: Any) -> list[_Scoped]:
    if keyword in _BRANCHES:
        return [(one, resolver) for one in (argument if isinstance(argument, list) else [argument])]
    if keyword in ("dependentSchemas", "dependencies") and isinstance(argument, dict):
        return [(one, resolver) for one in argument.values()]
    if keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
        try:
            found = resolver.lookup(argument)
        except Unresolvable:  # Such as a metaschema. The value gets one cell, as JSON.
            return []
        return [(found.contents, found.resolver)]
    return []


def _items(parts: Sequence[_Scoped]) -> list[_Scoped] | None:
    """None for a tuple, whose items are not of one kind."""
    if any("prefixItems" in part or isinstance(part.get("items"), list) for part, _ in parts):
        return None
    return [(part["items"], resolver) for part, resolver in parts if "items" in part]


def _one_type(parts: Sequence[Json]) -> str | None:
    names: set[str] = set()
    for part in parts:
        declared = part.get("type", [])
        names.update([declared] if isinstance(declared, str) else declared)
        for value in [part["const"]] if "const" in part else part.get("enum", []):
            names.add(next((n for t, n in _TYPE_NAMES.items() if isinstance(value, t)), "null"))
    names -= {"null", "integer"} if "number" in names else {"null"}
    if not names and any("items" in part for part in parts):
        return "array"
    return names.pop() if len(names) == 1 else None
