"""From every value that a schema allows to those that its author means."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from structgen.compiler.jsonschema.layout.facts import Facts
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.shapes.cases import (
    Arrays,
    Case,
    Constants,
    KeyRule,
    Numbers,
    Objects,
    Strings,
)
from structgen.compiler.jsonschema.shapes.containers import named_keys
from structgen.compiler.jsonschema.shapes.terms import NOTHING, Shape

_KINDS = {Objects, Arrays, Strings, Numbers, Constants}


class Narrowing:
    """Left out wherever it would leave a shape with no value, or with only endless ones."""

    def __init__(self, facts: Facts) -> None:
        self._algebra = facts.algebra
        self._closed = cache(_closed)
        self._strict = Solver(facts, self._narrowest)

    def cases(self, shape: Shape) -> Sequence[Case]:
        cases, narrowest = self._algebra.cases(shape), self._narrowest(shape)
        is_safe = len(narrowest) == len(cases) and not any(map(_may_need_other_keys, cases))
        if is_safe or self._strict.has(shape):
            return narrowest
        return [case if _may_need_other_keys(case) else self._closed(case) for case in cases]

    def _narrowest(self, shape: Shape) -> Sequence[Case]:
        return [self._closed(case) for case in _of_intended_kinds(self._algebra.cases(shape))]


def was_closed(case: Objects) -> bool:
    """Only the rule that narrowing adds comes from no keyword."""
    return any(not rule.at for rule in case.key_rules)


def _closed(case: Case) -> Case:
    """An object with declared keys gets no others, unless the schema says what others may be."""
    if not isinstance(case, Objects) or not case.declared_at:
        return case
    if any(not rule.inside for rule in case.key_rules):
        return case
    patterns = tuple(pattern for rule in case.key_rules for pattern in rule.patterns)
    no_others = KeyRule(patterns, False, frozenset(named_keys(case)), NOTHING, at="")
    return replace(case, key_rules=(*case.key_rules, no_others))


def _may_need_other_keys(case: Case) -> bool:
    """If not, closing it cannot take away its smallest values."""
    return isinstance(case, Objects) and bool(case.excluded or case.least > len(case.required))


def _of_intended_kinds(cases: Sequence[Case]) -> Sequence[Case]:
    """A schema with `properties` and no `type` allows any string, but means an object."""
    if len(cases) < len(_KINDS) or {type(case) for case in cases} != _KINDS:
        return cases
    limited = {type(case) for case in cases if not isinstance(case, Constants) and not case.is_free}
    return [case for case in cases if type(case) in limited] or cases
