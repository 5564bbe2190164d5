"""Chooses the cases of a shape that a grammar admits, in the default and the faithful mode.

By default a schema is narrowed to the values that its author means: no undeclared keys, and no
types that it says nothing about. A faithful grammar admits every case, in the schema's key order as
well as in its own branch's.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from structgen.compiler.jsonschema.layout.analysis import ShapeAnalysis
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.shapes.algebra import Algebra
from structgen.compiler.jsonschema.shapes.operations import named_keys
from structgen.compiler.jsonschema.shapes.shape import (
    ANYTHING,
    NOTHING,
    Arrays,
    Atom,
    Case,
    Constants,
    KeyRule,
    Not,
    Numbers,
    Objects,
    Shape,
    Strings,
    Subschema,
)

_KINDS = {Objects, Arrays, Strings, Numbers, Constants}
_MOST_PLACES = 2000


class Narrowing:
    """Narrows each shape, except where that would leave it with no finite value."""

    def __init__(self, analysis: ShapeAnalysis) -> None:
        self._algebra = analysis.algebra
        self._closed = cache(_closed)
        self._strict = Solver(analysis, self._narrowest)

    def cases(self, shape: Shape) -> Sequence[Case]:
        cases, narrowest = self._algebra.cases(shape), self._narrowest(shape)
        is_safe = len(narrowest) == len(cases) and not any(map(_may_need_other_keys, cases))
        if is_safe or self._strict.has_value(shape):
            return narrowest
        return [case if _may_need_other_keys(case) else self._closed(case) for case in cases]

    def _narrowest(self, shape: Shape) -> Sequence[Case]:
        return [self._closed(case) for case in _of_intended_kinds(self._algebra.cases(shape))]


def was_closed(case: Objects) -> bool:
    """Whether narrowing closed an object to other keys: only that rule has no keyword."""
    return any(not rule.at for rule in case.key_rules)


def _closed(case: Case) -> Case:
    """Close an object with declared keys to others, unless the schema says what they may be."""
    if not isinstance(case, Objects) or not case.declared_at:
        return case
    if any(not rule.inside for rule in case.key_rules):
        return case
    patterns = tuple(pattern for rule in case.key_rules for pattern in rule.patterns)
    no_others = KeyRule(patterns, False, frozenset(named_keys(case)), NOTHING, at="")
    return replace(case, key_rules=(*case.key_rules, no_others))


def _may_need_other_keys(case: Case) -> bool:
    """Whether closing an object could take away its smallest values."""
    return isinstance(case, Objects) and bool(case.excluded or case.least > len(case.required))


def _of_intended_kinds(cases: Sequence[Case]) -> Sequence[Case]:
    """Keep the types that the keywords are about: `properties` with no `type` means an object."""
    if len(cases) < len(_KINDS) or {type(case) for case in cases} != _KINDS:
        return cases
    limited = {type(case) for case in cases if not isinstance(case, Constants) and not case.is_free}
    return [case for case in cases if type(case) in limited] or cases


def in_schema_order(algebra: Algebra, shape: Shape) -> Sequence[Case]:
    """Return every case of a shape, with copies that have their keys in the schema's order.

    A case has its keys in its own branch's order. But a value may have keys from several branches,
    and the schema's order is then the one in which they first appear anywhere in it.
    """
    cases = algebra.cases(shape)
    objects = [case for case in cases if isinstance(case, Objects) and not case.is_free]
    if not objects:
        return cases
    listings = _listings(shape)
    groups = [*(each.properties for each in listings), *(each.required for each in listings)]
    order = list(dict.fromkeys(chain.from_iterable(groups)))
    with_foreign = len(objects) * len(order) <= _MOST_PLACES
    return [each for case in cases for each in _orders(case, order, with_foreign)]


def _orders(case: Case, order: list[str], with_foreign: bool) -> list[Case]:
    if not isinstance(case, Objects) or case.is_free:
        return [case]
    own, listed = dict.fromkeys(named_keys(case)), set(order)
    keys = [key for key in order if with_foreign or key in own]
    if keys == list(own)[: len(keys)]:
        return [case]
    reordered = replace(case, properties={**dict.fromkeys(keys, ANYTHING), **case.properties})
    agrees = [key for key in keys if key in own] == [key for key in own if key in listed]
    return [reordered] if agrees else [case, reordered]


def _listings(root: Shape) -> list[Objects]:
    """Return the object case of each keyword in a shape, in the order written."""
    found: list[Objects] = []
    pending, seen = [root], set()
    while pending:
        if isinstance(shape := pending.pop(), Not) or shape in seen:
            continue
        seen.add(shape)
        if isinstance(shape, Atom):
            found += [case for case in shape.cases if isinstance(case, Objects)]
        else:
            pending += (shape.body,) if isinstance(shape, Subschema) else shape.parts[::-1]
    return found
