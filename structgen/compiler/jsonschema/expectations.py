"""Looks up what a schema expects at one place in a value: its types, choices and keys.

Prompts, repair and tables use these as hints. Only the validator decides what is valid.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from structgen.text.exact_json import Json

_TYPE_NAMES = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}

_MOST_BRANCHES = 1000

_Located = tuple[Json, Any]
"""A subschema, and the resolver of its references."""


@dataclass(frozen=True)
class Expectation:
    """Every subschema that may apply at one place, whichever alternative it belongs to."""

    _located: tuple[_Located, ...]
    _roots: tuple[_Located, ...] = ()
    """The subschemas that stand at the place itself, from which the others were gathered."""

    @staticmethod
    def of(schema: Json, base: Path | None) -> "Expectation":
        """Return what a schema expects of the whole value. `base` is its file."""
        from structgen.validation.registry import register

        address, registry = register(schema, base)
        return _gather([({"$ref": address}, registry.resolver())])

    def at(self, step: str | int) -> "Expectation":
        """Return what is expected under one key or index."""
        return _gather((_child(schema, step), resolver) for schema, resolver in self._located)

    def within(self, path: Iterable[str | int]) -> "Expectation":
        return reduce(Expectation.at, path, self)

    def under(self, keyword: str) -> "Expectation":
        """Return what is expected by the subschema of a keyword, such as `propertyNames`."""
        return _gather((schema.get(keyword), resolver) for schema, resolver in self._located)

    @property
    def common(self) -> "Expectation":
        """The subschemas that apply in every alternative: those reached by `$ref` and `allOf`."""
        return _gather(self._roots, _always_applied)

    @property
    def direct(self) -> "Expectation":
        """The subschemas that stand at the place itself, without those that they refer to."""
        return _gather(self._roots, lambda schema, resolver: ())

    def alternatives(self) -> list["Expectation"]:
        """Return, for each branch of an `anyOf` or `oneOf`, all that applies in that branch.

        Nested unions are flattened. A place with no union has one alternative.
        """
        return list(islice(_alternatives(self._roots, frozenset()), _MOST_BRANCHES))

    def separately(self) -> list["Expectation"]:
        """Return each subschema that stands at the place as an expectation of its own."""
        return [_gather([root]) for root in self._roots]

    @property
    def is_forbidden(self) -> bool:
        """Whether the schema `false` stands at the place."""
        return any(schema in (False, {"not": True}, {"not": {}}) for schema, _ in self._roots)

    @property
    def has_form(self) -> bool:
        """Whether a `format` or a `pattern` says how the value is spelled."""
        return bool(self.stated("format") or self.stated("pattern"))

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
        others = [other for other in others if isinstance(other, dict)]
        return {"anyOf": others} if others else None
    leading, rest = schema.get("prefixItems", ()), schema.get("items")
    if isinstance(rest, list):
        leading, rest = rest, schema.get("additionalItems")
    return leading[step] if step < len(leading) else rest


def _always_applied(schema: Json, resolver: Any) -> Iterator[_Located]:
    yield from ((part, resolver) for part in schema.get("allOf", ()))
    yield from _target(schema, resolver)


def _applied(schema: Json, resolver: Any) -> Iterator[_Located]:
    branches = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    for branch in (*branches, schema.get("then"), schema.get("else")):
        yield branch, resolver
    yield from _target(schema, resolver)


def _target(schema: Json, resolver: Any) -> Iterator[_Located]:
    if "$ref" in schema:
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        try:
            inner = resolver.in_subresource(DRAFT202012.create_resource(schema))
            target = inner.lookup(schema["$ref"])
        except Unresolvable:
            return
        yield target.contents, target.resolver


def _gather(
    roots: Iterable[_Located], applied: Callable[[Json, Any], Iterable[_Located]] = _applied
) -> Expectation:
    """Collect the roots and, depth first, every subschema that `applied` leads to from them."""
    roots = tuple(root for root in roots if root[0] is not None)
    found: dict[int, _Located] = {}
    pending = list(roots)[::-1]
    while pending:
        schema, resolver = pending.pop()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema, resolver
            pending += list(applied(schema, resolver))[::-1]
    return Expectation(tuple(found.values()), roots)


def _alternatives(roots: Iterable[_Located], around: frozenset[int]) -> Iterator[Expectation]:
    """Split on the first union. `around` identifies those being split, which may recur."""
    common = _gather(roots, _always_applied)
    for schema, resolver in common._located:
        branches = schema.get("oneOf") or schema.get("anyOf") or ()
        if id(schema) not in around and any(isinstance(each, dict) for each in branches):
            for branch in (each for each in branches if isinstance(each, dict)):
                for inner in _alternatives([(branch, resolver)], around | {id(schema)}):
                    yield Expectation(common._located + inner._located, inner._roots)
            return
    yield common
