"""From every value that a schema allows to those that its author means."""

from collections.abc import Sequence
from dataclasses import replace

from structgen.schema.shapes.cases import (
    Arrays,
    Case,
    Constants,
    KeyRule,
    Numbers,
    Objects,
    Strings,
)
from structgen.schema.shapes.containers import named_keys
from structgen.schema.shapes.terms import NOTHING

_KINDS = {Objects, Arrays, Strings, Numbers, Constants}


def closed(case: Case) -> Case:
    """An object with declared keys gets no others, unless the schema says what others may be."""
    if not isinstance(case, Objects) or not case.declared_at:
        return case
    if any(not rule.inside for rule in case.key_rules):
        return case
    patterns = tuple(pattern for rule in case.key_rules for pattern in rule.patterns)
    no_others = KeyRule(patterns, False, frozenset(named_keys(case)), NOTHING, "")
    return replace(case, key_rules=(*case.key_rules, no_others))


def may_need_other_keys(case: Case) -> bool:
    """If not, closing it cannot take away its smallest values."""
    return isinstance(case, Objects) and bool(case.excluded or case.least > len(case.required))


def of_intended_kinds(cases: Sequence[Case]) -> Sequence[Case]:
    """A schema with `properties` and no `type` allows any string, but means an object."""
    if {type(case) for case in cases} != _KINDS:
        return cases
    limited = {type(case) for case in cases if not isinstance(case, Constants) and not case.is_free}
    return [case for case in cases if type(case) in limited] or cases
