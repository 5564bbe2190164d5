"""What to give up, and in which order, when an array or object costs too much to hold exactly."""

from collections.abc import Iterable
from dataclasses import replace

from structgen.compiler.jsonschema.layout.arrays import NOT_FEW, needs_unique
from structgen.compiler.jsonschema.shapes.algebra import TOO_INTRICATE
from structgen.compiler.jsonschema.shapes.cases import Arrays, Doubt, Doubts, KeyRule, Objects
from structgen.compiler.jsonschema.shapes.containers import named_keys, value_at
from structgen.compiler.jsonschema.shapes.terms import AnyOf

_OVERLAPPING = "its patterns overlap in too many ways"


def loosened(case: Arrays | Objects) -> Arrays | Objects:
    """A superset that is a step cheaper, with doubts for what it leaves out."""
    if case.excluded:
        # The conditions of the last keyword go first; those before it may well fit.
        last = case.excluded[-1].at
        kept = [each for each in case.excluded if each.at != last]
        gone = case.excluded[len(kept) // 2 :] if len({each.at for each in kept}) > 4 else ()
        blamed = {last, *(each.at for each in gone)}
        excluded = tuple(each for each in case.excluded if each.at not in blamed)
        doubts = _doubts(case, sorted(blamed), TOO_INTRICATE)
        return replace(case, excluded=excluded, doubts=doubts)  # type: ignore[arg-type]
    return _looser_array(case) if isinstance(case, Arrays) else _looser_object(case)


def _looser_array(case: Arrays) -> Arrays:
    if needs_unique(case):
        return replace(case, unique_at=(), doubts=_doubts(case, case.unique_at, NOT_FEW))
    blamed = (each.at for each in case.contains)
    return replace(case, contains=(), doubts=_doubts(case, blamed, TOO_INTRICATE))


def _looser_object(case: Objects) -> Objects:
    if case.most is not None:
        return replace(case, most=None, doubts=_doubts(case, [case.most_at], TOO_INTRICATE))
    if case.least > len(case.required):
        return replace(case, least=0, doubts=_doubts(case, [case.least_at], TOO_INTRICATE))
    properties = {key: value_at(case, key) for key in named_keys(case)}
    patterned = [rule for rule in case.key_rules if rule.inside]
    if len(patterned) > 1:
        rules = (_merged(patterned, case), *(rule for rule in case.key_rules if not rule.inside))
        doubts = _doubts(case, (rule.at for rule in patterned), _OVERLAPPING)
        return replace(case, properties=properties, key_rules=rules, doubts=doubts)
    blamed = [*(rule.at for rule in case.key_rules), *(each.at for each in case.names)]
    doubts = _doubts(case, blamed, TOO_INTRICATE)
    return replace(case, properties=properties, key_rules=(), names=(), doubts=doubts)


def _merged(rules: list[KeyRule], case: Objects) -> KeyRule:
    """A key that matches any of the patterns may have the value of any."""
    patterns = tuple(pattern for rule in rules for pattern in rule.patterns)
    value = AnyOf(tuple(rule.value for rule in rules), rules[0].at)
    return KeyRule(patterns, True, frozenset(named_keys(case)), value, rules[0].at)


def _doubts(case: Arrays | Objects, blamed: Iterable[str], reason: str) -> Doubts:
    return (*case.doubts, *(Doubt(at, reason) for at in blamed if at))
