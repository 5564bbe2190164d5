"""Reads `unevaluatedProperties` and `unevaluatedItems` as plain limits under conditions.

Which entries count as evaluated depends on which branches hold, and evaluating more never makes a
value invalid. So the keyword is a union, over the combinations of branches, of "these branches
hold, and the remaining entries have this shape".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.limits import TooMuchWorkError
from structgen.compiler.jsonschema.reading.keywords import having, key_patterns, tuple_keyword
from structgen.compiler.jsonschema.reading.node import SchemaNode
from structgen.compiler.jsonschema.shapes.shape import (
    ANYTHING,
    AnyOf,
    Arrays,
    KeyRule,
    Objects,
    Relaxation,
    Shape,
    intersection,
    negation,
    of_kind,
)

_MOST_WAYS = 64
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


@dataclass(frozen=True)
class _Evaluated:
    """The entries that are evaluated in a value that has the shape `given`."""

    given: Shape = ANYTHING
    everything: bool = False
    keys: frozenset[str] = frozenset()
    patterns: tuple[Language, ...] = ()
    leading: int = 0
    contained: tuple[Shape, ...] = ()

    def __add__(self, other: _Evaluated) -> _Evaluated:
        return _Evaluated(
            intersection(self.given, other.given),
            self.everything or other.everything,
            self.keys | other.keys,
            self.patterns + other.patterns,
            max(self.leading, other.leading),
            self.contained + other.contained,
        )


_Ways = list[_Evaluated]
_NOTHING_EVALUATED = [_Evaluated()]


def unevaluated(node: SchemaNode, keyword: str) -> Shape:
    at, rest = node.at(keyword), node.child(keyword).shape
    for_keys = keyword == "unevaluatedProperties"
    try:
        ways = _BranchWalker(keyword, _own_keys if for_keys else _own_items).ways(node, ())
    except TooMuchWorkError:
        relaxations = (
            Relaxation(at, "what it applies to depends on too many branches or on a pattern"),
        )
        return of_kind(
            Objects(relaxations=relaxations) if for_keys else Arrays(relaxations=relaxations), at
        )
    limit = _other_keys if for_keys else _other_items
    options = [
        intersection(way.given, None if way.everything else limit(way, rest, at)) for way in ways
    ]
    return options[0] if len(options) == 1 else AnyOf(tuple(options), at)


def _other_keys(way: _Evaluated, rest: Shape, at: str) -> Shape:
    return of_kind(Objects(key_rules=(KeyRule(way.patterns, False, way.keys, rest, at),)), at)


def _other_items(way: _Evaluated, rest: Shape, at: str) -> Shape:
    allowed = AnyOf((*way.contained, rest), at) if way.contained else rest
    return of_kind(Arrays((ANYTHING,) * way.leading, allowed), at)


def _own_keys(node: SchemaNode) -> _Evaluated:
    if "additionalProperties" in node:
        return _Evaluated(everything=True)
    if (patterns := key_patterns(node)) is None:
        raise TooMuchWorkError
    return _Evaluated(keys=frozenset(node.keywords.get("properties", ())), patterns=patterns)


def _own_items(node: SchemaNode) -> _Evaluated:
    listing = tuple_keyword(node)
    if ("additionalItems" if listing == "items" else "items") in node:
        return _Evaluated(everything=True)
    counts = "contains" in node and node.location.draft > 2019
    return _Evaluated(
        leading=len(node[listing]) if listing else 0,
        contained=(node.child("contains").shape,) if counts else (),
    )


class _BranchWalker:
    """Lists the combinations of a subschema's branches, with what each evaluates."""

    def __init__(self, keyword: str, own: Callable[[SchemaNode], _Evaluated]) -> None:
        self._keyword, self._own = keyword, own
        self._known: dict[SchemaNode, _Ways] = {}

    def ways(self, node: SchemaNode, path: tuple[SchemaNode, ...]) -> _Ways:
        if node in path:
            return _NOTHING_EVALUATED
        if path and self._keyword in node:
            return [_Evaluated(everything=True)]
        if node not in self._known:
            ways = [self._own(node)]
            for options in self._alternatives(node, (*path, node)):
                ways = list(dict.fromkeys(way + option for way in ways for option in options))
                if len(ways) > _MOST_WAYS:
                    raise TooMuchWorkError
            self._known[node] = ways
        return self._known[node]

    def _alternatives(self, node: SchemaNode, path: tuple[SchemaNode, ...]) -> Iterator[_Ways]:
        """Yield lists of combinations, from each of which a value takes one."""
        for keyword in node.keywords:
            if keyword in _REFERENCES:
                yield self.ways(node.target(keyword), path)
            elif keyword == "allOf":
                yield from (self.ways(child, path) for child in node.children(keyword))
            elif keyword == "anyOf":
                for child in node.children(keyword):
                    yield self._perhaps([(child.shape, child)], path)
            elif keyword == "oneOf":
                yield self._perhaps([(each.shape, each) for each in node.children(keyword)], path)
            elif keyword == "if":
                yield from self._conditional(node, path)
            elif keyword in ("dependentSchemas", "dependencies"):
                for key, needed in node[keyword].items():
                    if not isinstance(needed, list):
                        branch = (having(key, node.at(keyword, key)), node.child(keyword, key))
                        yield self._perhaps([branch], path)

    def _conditional(self, node: SchemaNode, path: tuple[SchemaNode, ...]) -> Iterator[_Ways]:
        condition = node.child("if")
        yield self._perhaps([(condition.shape, condition)], path)
        guards = {"then": condition.shape, "else": negation(condition.shape, node.at("if"))}
        yield self._perhaps([(guards[k], node.child(k)) for k in guards if k in node], path)

    def _perhaps(
        self, branches: list[tuple[Shape, SchemaNode]], path: tuple[SchemaNode, ...]
    ) -> _Ways:
        """Return the combinations in which no branch holds, or one whose guard is passed."""
        ways = list(_NOTHING_EVALUATED)
        for guard, branch in branches:
            if (inner := self.ways(branch, path)) != _NOTHING_EVALUATED:
                ways += [_Evaluated(guard) + way for way in inner]
        return ways
