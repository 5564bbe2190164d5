"""Looks up what a schema expects at one place in a value: its types, choices and keys.

Prompts, repair and tables use these as hints. Only the validator decides what is valid.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from structgen.text.exact_json import Json
from structgen.validation.registry import register

_TYPE_NAMES = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}

_Located = tuple[Json, Any]
"""A subschema, and the resolver of its references."""


@dataclass(frozen=True)
class Expectation:
    """Every subschema that may apply at one place, whichever alternative it belongs to."""

    _located: tuple[_Located, ...]

    @staticmethod
    def of(schema: Json, base: Path | None) -> "Expectation":
        """Return what a schema expects of the whole value. `base` is its file."""
        address, registry = register(schema, base)
        return _gather([({"$ref": address}, registry.resolver())])

    def at(self, step: str | int) -> "Expectation":
        """Return what is expected under one key or index."""
        return _gather((_child(schema, step), resolver) for schema, resolver in self._located)

    def within(self, path: Iterable[str | int]) -> "Expectation":
        return reduce(Expectation.at, path, self)

    def stated(self, keyword: str) -> list[Json]:
        """Return a keyword's value in each subschema that has it."""
        return [schema[keyword] for schema, _ in self._located if keyword in schema]

    @property
    def choices(self) -> list[Json]:
        return [choice for listed in self.stated("enum") for choice in listed] + self.stated(
            "const"
        )

    @property
    def types(self) -> set[str]:
        names = {_TYPE_NAMES.get(type(choice), "number") for choice in self.choices}
        for stated in self.stated("type"):
            names.update([stated] if isinstance(stated, str) else stated)
        return names

    @property
    def required(self) -> set[str]:
        return {key for keys in self.stated("required") for key in keys}

    @property
    def keys(self) -> list[str]:
        """An object's keys as they are written: the declared ones, then those only required."""
        groups = self.stated("properties") + self.stated("required")
        return list(dict.fromkeys(key for keys in groups for key in keys))

    @property
    def identity(self) -> frozenset[int]:
        """A value that is equal for two places with the same subschemas, as in recursion."""
        holders = (schema for schema, _ in self._located)
        return frozenset(id(each) for each in holders if "properties" in each or "items" in each)


def _child(schema: Json, step: str | int) -> Json:
    if isinstance(step, str):
        if step in schema.get("properties", ()):
            return schema["properties"][step]
        others = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
        return {"anyOf": others}
    leading, rest = schema.get("prefixItems", ()), schema.get("items")
    if isinstance(rest, list):
        leading, rest = rest, schema.get("additionalItems")
    return leading[step] if step < len(leading) else rest


def _gather(roots: Iterable[_Located]) -> Expectation:
    found: dict[int, _Located] = {}
    pending = list(roots)[::-1]
    while pending:
        schema, resolver = pending.pop()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema, resolver
            pending += list(_applied(schema, resolver))[::-1]
    return Expectation(tuple(found.values()))


def _applied(schema: Json, resolver: Any) -> Iterator[_Located]:
    branches = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    for branch in (*branches, schema.get("then"), schema.get("else")):
        yield branch, resolver
    if "$ref" in schema:
        try:
            inner = resolver.in_subresource(DRAFT202012.create_resource(schema))
            target = inner.lookup(schema["$ref"])
        except Unresolvable:
            return
        yield target.contents, target.resolver
