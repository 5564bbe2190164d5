"""The table schema: the fields, types and nesting of answers, as far as a table needs them."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from structgen.errors import UsageError, option
from structgen.text.exact_json import Json, pointer

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.expectations import Expectation

# References can make a small schema describe millions of fields; depth gives way until they fit.
_DEEPEST = 8
_MOST_FIELDS = 1000


@dataclass(frozen=True)
class TableSchema:
    """The layout of a value. `type` is its one JSON type beside null, or None.

    It is a guide, not a guarantee: a valid value may hold more than it shows.
    """

    type: str | None = None
    properties: Mapping[str, "TableSchema"] = field(default_factory=dict)
    items: "TableSchema | None" = None
    is_date: bool = False
    is_constant: bool = False

    def to_json(self) -> Json:
        parts = {
            "type": self.type,
            "properties": {name: part.to_json() for name, part in self.properties.items()} or None,
            "items": self.items and self.items.to_json(),
            "date": self.is_date or None,
            "constant": self.is_constant or None,
        }
        return {key: part for key, part in parts.items() if part is not None}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        properties = {
            name: cls.from_json(part) for name, part in data.get("properties", {}).items()
        }
        items = None if data.get("items") is None else cls.from_json(data["items"])
        return cls(data.get("type"), properties, items, "date" in data, "constant" in data)


def table_schema_of(schema: Json, base: Path | None = None) -> TableSchema:
    """Lay out a JSON Schema, whose own file is `base`. Recursion ends in a cell of JSON."""
    from structgen.compiler.jsonschema.expectations import Expectation

    root = Expectation.of(schema, base and base.absolute())
    for depth in range(_DEEPEST, 1, -1):
        with contextlib.suppress(_TooManyFieldsError):
            return _TableSchemaBuilder(_MOST_FIELDS).build(root, depth, ())
    return _TableSchemaBuilder(math.inf).build(root, 1, ())


class _TooManyFieldsError(Exception):
    pass


class _TableSchemaBuilder:
    def __init__(self, allowance: float) -> None:
        self._allowance = allowance

    def build(self, place: "Expectation", depth: int, around: tuple[object, ...]) -> TableSchema:
        self._allowance -= 1
        if self._allowance < 0:
            raise _TooManyFieldsError
        kind = _one_type(place)
        if depth == 0 or place.identity in around:
            return TableSchema(kind)
        around = (*around, place.identity)
        properties = {
            name: self.build(inner, depth - 1, around)
            for name in place.keys
            if True not in (inner := place.at(name)).stated("not")
        }
        has_items = kind == "array" and not _is_tuple(place)
        items = self.build(place.at(0), depth, around) if has_items else None
        is_date = "date" in place.stated("format")
        return TableSchema(kind, properties, items, is_date, len(place.choices) == 1)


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


Steps = tuple[str, ...]


@dataclass(frozen=True)
class ExplodedRow:
    """One row's share of a value, in which each exploded list is replaced by one of its items.

    `chosen` has the pointer of each such list, and the index of the item.
    """

    value: Json
    chosen: tuple[tuple[str, int], ...] = ()

    def holds(self, field: str) -> bool:
        """Whether the field at this pointer into the whole value is part of this row."""
        return all(
            not field.startswith(f"{items}/") or f"{field}/".startswith(f"{items}/{index}/")
            for items, index in self.chosen
        )


class RowExploder:
    """Makes a row for each item of the lists on the way to `field`, and of a list at the top."""

    def __init__(self, schema: TableSchema, field: str | None) -> None:
        self._whole = schema
        self._steps = _steps_to(field, schema) if field else ()
        self.schema = _exploded(schema, self._steps)
        self.explodes_nothing = not self._steps and schema.items is None

    def rows(self, value: Json) -> Iterator[ExplodedRow]:
        """Yield the value's rows: at least one, so that a document with an empty list has a row."""
        return _rows(value, self._whole, self._steps, "")


def _steps_to(field: str, schema: TableSchema) -> Steps:
    lists = {".".join(steps): steps for steps in _lists(schema, ())}
    if field not in lists:
        raise UsageError(
            f"{option('explode')} takes a field that is a list, and {field!r} is none.",
            hint=f"The lists are {', '.join(lists)}." if lists else "This task has no such field.",
        )
    return lists[field]


def _lists(schema: TableSchema, steps: Steps) -> Iterator[Steps]:
    for name, inner in (schema.items or schema).properties.items():
        if inner.items:
            yield (*steps, name)
        yield from _lists(inner, (*steps, name))


def _exploded(schema: TableSchema, steps: Sequence[str]) -> TableSchema:
    schema = schema.items or schema
    if not steps:
        return schema
    inner = _exploded(schema.properties[steps[0]], steps[1:])
    return replace(schema, properties={**schema.properties, steps[0]: inner})


def _rows(value: Json, schema: TableSchema, steps: Steps, at: str) -> Iterator[ExplodedRow]:
    if not (schema.items and isinstance(value, list)):
        yield from _within(value, schema.items or schema, steps, at)
        return
    for index, item in enumerate(value or [None]):
        for inner in _within(item, schema.items, steps, f"{at}/{index}"):
            yield ExplodedRow(inner.value, ((at, index), *inner.chosen))


def _within(value: Json, schema: TableSchema, steps: Steps, at: str) -> Iterator[ExplodedRow]:
    if not (steps and isinstance(value, dict) and steps[0] in value):
        yield ExplodedRow(value)
        return
    name = steps[0]
    for inner in _rows(value[name], schema.properties[name], steps[1:], at + pointer([name])):
        yield ExplodedRow({**value, name: inner.value}, inner.chosen)
