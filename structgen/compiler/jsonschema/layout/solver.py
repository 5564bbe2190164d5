"""Decides whether a shape has a finite value, and builds the graph of an array or object.

An array or object that costs too much is loosened, one keyword at a time, until it fits.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from structgen.compiler.jsonschema.layout.analysis import ShapeAnalysis
from structgen.compiler.jsonschema.layout.arrays import NOT_FEW, ArrayMachine, needs_unique
from structgen.compiler.jsonschema.layout.graph import (
    EntryGraph,
    EntryMachine,
    can_finish,
    explored,
)
from structgen.compiler.jsonschema.layout.objects import ObjectMachine
from structgen.compiler.jsonschema.limits import TooMuchWorkError
from structgen.compiler.jsonschema.shapes.algebra import TOO_INTRICATE
from structgen.compiler.jsonschema.shapes.operations import item_at, named_keys, value_at
from structgen.compiler.jsonschema.shapes.shape import (
    AnyOf,
    Arrays,
    Case,
    Constants,
    KeyRule,
    Objects,
    Relaxation,
    Relaxations,
    Shape,
    Strings,
)

_OVERLAPPING = "its patterns overlap in too many ways"
Result = TypeVar("Result")


class Solver:
    """Solves shapes by the cases that `view` gives them, which may be fewer than they have."""

    def __init__(self, analysis: ShapeAnalysis, view: Callable[[Shape], Sequence[Case]]) -> None:
        self.analysis = analysis
        self.cases = cache(view)
        self._known: dict[Shape, bool] = {}
        self._assumed_empty: dict[Shape, None] = {}

    def has_value(self, shape: Shape) -> bool:
        """Whether a shape has a finite value.

        A shape that is met again inside itself is assumed empty there. Every finding that may rest
        on that is withdrawn if the shape proves to have a value.
        """
        if (known := self._known.get(shape)) is not None:
            return known
        if shape in self._assumed_empty:
            return False
        earlier = len(self._assumed_empty)
        self._assumed_empty[shape] = None
        cases = sorted(self.cases(shape), key=lambda case: isinstance(case, Arrays | Objects))
        for case in cases:
            if self.case_has_value(case):
                while len(self._assumed_empty) > earlier:
                    self._assumed_empty.popitem()
                self._known[shape] = True
                return True
        if not earlier:
            self._known |= dict.fromkeys(self._assumed_empty, False)
            self._assumed_empty.clear()
        return False

    def case_has_value(self, case: Case) -> bool:
        if isinstance(case, Arrays | Objects):
            return self._exactly_or_loosened(case, self._can_finish)
        if isinstance(case, Strings):
            return not self.analysis.algebra.languages.is_empty(case)
        return not isinstance(case, Constants) or bool(case.values)

    def laid_out(self, case: Arrays | Objects) -> EntryGraph | Arrays | None:
        """Return a case's graph, or None if it is empty. An array with only counts needs none."""
        return self._exactly_or_loosened(case, self._lay_out)

    def graph_of_counted(self, case: Arrays) -> EntryGraph | None:
        """Return the graph of an array with only counts; TooMuchWorkError if they are large."""
        return explored(self._machine(case))

    def _lay_out(self, case: Arrays | Objects) -> EntryGraph | Arrays | None:
        if isinstance(case, Arrays) and _is_only_counted(case):
            return case if self._can_finish(case) else None
        return explored(self._machine(case))

    def _can_finish(self, case: Arrays | Objects) -> bool:
        if isinstance(case, Arrays) and _is_only_counted(case):
            needed = range(min(case.least, len(case.prefix) + 1))
            return all(self.has_value(item_at(case, index)) for index in needed)
        if isinstance(case, Objects) and not (case.required or case.least or case.excluded):
            return True  # It has the empty object.
        return can_finish(self._machine(case))

    def _machine(self, case: Arrays | Objects) -> EntryMachine[Any]:
        if isinstance(case, Arrays):
            return ArrayMachine(case, self.analysis, self.has_value)
        return ObjectMachine(case, self.analysis, self.has_value)

    def _exactly_or_loosened(
        self, case: Arrays | Objects, use: Callable[[Arrays | Objects], Result]
    ) -> Result:
        while True:
            while case in self.analysis.loosened_cases:
                case = self.analysis.loosened_cases[case]
            try:
                return use(case)
            except TooMuchWorkError:
                self.analysis.loosened_cases[case] = loosened(case)


def _is_only_counted(case: Arrays) -> bool:
    return not (case.contains or case.excluded or needs_unique(case))


def loosened(case: Arrays | Objects) -> Arrays | Objects:
    """Return a superset of a case that is a step cheaper, and records what it gave up."""
    if case.excluded:
        # The conditions of the last keyword go first; those before it may well fit.
        last = case.excluded[-1].at
        kept = [each for each in case.excluded if each.at != last]
        gone = case.excluded[len(kept) // 2 :] if len({each.at for each in kept}) > 4 else ()
        blamed = {last, *(each.at for each in gone)}
        excluded = tuple(each for each in case.excluded if each.at not in blamed)
        relaxations = _relaxations(case, sorted(blamed), TOO_INTRICATE)
        return replace(case, excluded=excluded, relaxations=relaxations)  # type: ignore[arg-type]
    return _looser_array(case) if isinstance(case, Arrays) else _looser_object(case)


def _looser_array(case: Arrays) -> Arrays:
    if needs_unique(case):
        return replace(case, unique_at=(), relaxations=_relaxations(case, case.unique_at, NOT_FEW))
    blamed = (each.at for each in case.contains)
    return replace(case, contains=(), relaxations=_relaxations(case, blamed, TOO_INTRICATE))


def _looser_object(case: Objects) -> Objects:
    if case.most is not None:
        return replace(
            case, most=None, relaxations=_relaxations(case, [case.most_at], TOO_INTRICATE)
        )
    if case.least > len(case.required):
        return replace(
            case, least=0, relaxations=_relaxations(case, [case.least_at], TOO_INTRICATE)
        )
    properties = {key: value_at(case, key) for key in named_keys(case)}
    patterned = [rule for rule in case.key_rules if rule.inside]
    if len(patterned) > 1:
        rules = (_merged(patterned, case), *(rule for rule in case.key_rules if not rule.inside))
        relaxations = _relaxations(case, (rule.at for rule in patterned), _OVERLAPPING)
        return replace(case, properties=properties, key_rules=rules, relaxations=relaxations)
    blamed = [*(rule.at for rule in case.key_rules), *(each.at for each in case.names)]
    relaxations = _relaxations(case, blamed, TOO_INTRICATE)
    return replace(case, properties=properties, key_rules=(), names=(), relaxations=relaxations)


def _merged(rules: list[KeyRule], case: Objects) -> KeyRule:
    """Merge rules on keys, so that a key that matches any pattern may have any rule's value."""
    patterns = tuple(pattern for rule in rules for pattern in rule.patterns)
    value = AnyOf(tuple(rule.value for rule in rules), rules[0].at)
    return KeyRule(patterns, True, frozenset(named_keys(case)), value, rules[0].at)


def _relaxations(case: Arrays | Objects, blamed: Iterable[str], reason: str) -> Relaxations:
    return (*case.relaxations, *(Relaxation(at, reason) for at in blamed if at))
