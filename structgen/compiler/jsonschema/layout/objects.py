"""An object as a machine: its named keys in order, each present or not, and then any others."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from typing import NamedTuple

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.layout.analysis import ShapeAnalysis
from structgen.compiler.jsonschema.layout.graph import (
    ExclusionTracker,
    OtherKeys,
    TrackedExclusion,
    Transition,
)
from structgen.compiler.jsonschema.limits import ContainerBudget, TooMuchWorkError
from structgen.compiler.jsonschema.shapes.operations import named_keys, value_at
from structgen.compiler.jsonschema.shapes.shape import (
    ANYTHING,
    NOTHING,
    Objects,
    Relaxation,
    Relaxations,
    Shape,
    intersection,
    is_nothing,
)

_MOST_CLASSES = 48

Test = tuple[Language, ...]
"""A key passes by being in one of the languages."""
_REPEATED_KEY = "a grammar cannot tell whether a key that the schema does not name comes twice"


class KeyClass(NamedTuple):
    keys: OtherKeys
    passed: frozenset[Test]

    def passes(self, test: Test) -> bool:
        return test in self.passed or any((language,) in self.passed for language in test)

    def value_in(self, case: Objects) -> Shape:
        rules = (rule for rule in case.key_rules if self.passes(rule.patterns) == rule.inside)
        return intersection(*(rule.value for rule in rules))


def key_classes(allowed: Language, tests: Iterable[Test], named: tuple[str, ...]) -> list[KeyClass]:
    try:
        parts = [(_unnamed(keys, named), passed) for keys, passed in _partition(allowed, tests)]
        return [KeyClass(keys, passed) for keys, passed in parts if not keys.language.is_empty()]
    except OverBudgetError:
        raise TooMuchWorkError from None


def _partition(allowed: Language, tests: Iterable[Test]) -> list[tuple[Language, frozenset[Test]]]:
    parts: list[tuple[Language, frozenset[Test]]] = [(allowed, frozenset())]
    applied: set[Test] = set()
    for test in sorted(tests, key=len):
        if test in applied or all((language,) in applied for language in test):
            continue
        applied.add(test)
        matching = reduce(operator.or_, test)
        parts = [half for part in parts for half in _halves(*part, matching, test)]
        if len(parts) > _MOST_CLASSES:
            raise TooMuchWorkError
    return parts


def _halves(
    keys: Language, passed: frozenset[Test], matching: Language, test: Test
) -> list[tuple[Language, frozenset[Test]]]:
    inside = keys & matching
    if inside.is_empty():
        return [(keys, passed)]
    outside = keys - matching
    return [(inside, passed | {test}), *([] if outside.is_empty() else [(outside, passed)])]


def _unnamed(keys: Language, named: tuple[str, ...]) -> OtherKeys:
    """Any key but the named ones is so common that it is written directly, with no automaton."""
    if keys is Language.anything():
        return OtherKeys(keys, named)
    return OtherKeys(keys - Language.of(named), ())


class _State(NamedTuple):
    position: int
    size: int
    alive: tuple[TrackedExclusion[Objects], ...]


class ObjectMachine:
    """Raises TooMuchWorkError, at any point, when the object's logic passes its allowance."""

    def __init__(self, case: Objects, facts: ShapeAnalysis, has: Callable[[Shape], bool]) -> None:
        self._case, self._facts, self._has = case, facts, has
        self._rivals = ExclusionTracker(case, partial(facts.are_apart, case), self._doubts_of)
        cases = [case, *(rival.case for rival in self._rivals.every)]
        self._named = tuple(dict.fromkeys(key for each in cases for key in _all_keys(each)))
        self._values = {key: self._value(case, key) for key in self._named}
        self._keys = [key for key, value in self._values.items() if not is_nothing(value)]
        self._required = set(case.required)
        self._counted = max(self._threshold(each) for each in cases)
        self._work = ContainerBudget(
            facts.algebra.work, limited=bool(self._counted or len(cases) > 1)
        )
        self._last_limit = {rival: self._last_limited(rival.case) for rival in self._rivals.every}
        self._unsure = dict.fromkeys(self._rivals.doubts)

    @property
    def start(self) -> _State | None:
        possible = set(self._keys)
        if not self._required <= possible:
            return None
        alive = [rival for rival in self._rivals.every if possible.issuperset(rival.case.required)]
        return self._state(0, 0, alive)

    @property
    def doubts(self) -> Relaxations:
        """Complete once every state has been visited."""
        return (*self._doubts_of(self._case, ""), *self._unsure)

    def is_final(self, state: _State) -> bool:
        if state.position < len(self._keys) or not self._fits(self._case, state.size):
            return False
        alive = [rival for rival in state.alive if self._fits(rival.case, state.size)]
        return self._rivals.still_open(alive, lambda _: True) is not None

    def moves(self, state: _State) -> Iterator[Transition]:
        self._work.spend(1 + len(state.alive) // 2)
        if state.position == len(self._keys):
            yield from self._other_entries(state)
            return
        key = self._keys[state.position]
        if key not in self._required:
            alive = [rival for rival in state.alive if key not in rival.case.required]
            if target := self._state(state.position + 1, state.size, alive):
                yield Transition(key, None, target)
        tests = {rival: self._value(rival.case, key) for rival in state.alive}
        yield from self._entries(state, key, self._values[key], tests)

    def _other_entries(self, state: _State) -> Iterator[Transition]:
        for each in self._classes:
            tests = {rival: self._other_value(rival.case, each) for rival in state.alive}
            moves = list(self._entries(state, each.keys, each.value_in(self._case), tests))
            if moves:
                self._note_repeats(state, tests, moves)
            yield from moves

    def _note_repeats(
        self, state: _State, tests: dict[TrackedExclusion[Objects], Shape], moves: list[Transition]
    ) -> None:
        """A key that comes twice counts once, and keeps only its second value."""
        unsure = [] if state.size + 1 >= self._case.least else [self._case.least_at]
        for rival, test in tests.items():
            by_value = test is not ANYTHING and not self._facts.is_plainly_empty(test)
            leaves = any(
                isinstance(m.target, _State) and rival not in m.target.alive for m in moves
            )
            if (by_value and leaves) or state.size + 1 < self._threshold(rival.case):
                unsure.append(rival.at)
        self._unsure.update(dict.fromkeys(Relaxation(at, _REPEATED_KEY) for at in unsure))

    def _entries(
        self,
        state: _State,
        key: str | OtherKeys,
        value: Shape,
        tests: dict[TrackedExclusion[Objects], Shape],
    ) -> Iterator[Transition]:
        size = min(state.size + 1, self._counted)
        if self._counted and self._case.most is not None and size > self._case.most:
            return
        position = state.position + isinstance(key, str)
        blamed = {test: rival.at for rival, test in tests.items()}
        for part, failed in self._facts.divide(value, blamed, self._has, self._work):
            alive = [rival for rival, test in tests.items() if test not in failed]
            if target := self._state(position, size, alive):
                yield Transition(key, part, target)

    def _state(
        self, position: int, size: int, alive: list[TrackedExclusion[Objects]]
    ) -> _State | None:
        if not alive:
            return _State(position, size, ())
        left = self._rivals.still_open(alive, lambda rival: position > self._last_limit[rival])
        return None if left is None else _State(position, size, left)

    @cached_property
    def _classes(self) -> list[KeyClass]:
        if self._is_closed:
            return []
        cases = [self._case, *(rival.case for rival in self._rivals.every)]
        tests = [rule.patterns for case in cases for rule in case.key_rules]
        tests += [(self._names(case)[0],) for case in cases[1:] if case.names]
        return key_classes(self._names(self._case)[0], tests, self._named)

    @cached_property
    def _is_closed(self) -> bool:
        rules = self._case.key_rules
        return any(not rule.patterns and is_nothing(rule.value) for rule in rules)

    def _threshold(self, case: Objects) -> int:
        """How far entries must be counted to know whether the case's limits on them hold."""
        least = case.least if case.least > len(self._required) else 0
        if case.most is None or (self._is_closed and case.most >= len(self._keys)):
            return least
        return case.most + 1

    def _fits(self, case: Objects, size: int) -> bool:
        if not self._threshold(case):
            return True
        enough = size >= case.least or case.least <= len(self._required)
        return enough and (case.most is None or size <= case.most)

    def _last_limited(self, case: Objects) -> int:
        """The last position at which an entry, or its absence, can take a value out of `case`."""
        if case.key_rules or case.names or self._threshold(case):
            return len(self._keys)
        limited = {*case.required, *(k for k, v in case.properties.items() if v is not ANYTHING)}
        return max((at for at, key in enumerate(self._keys) if key in limited), default=-1)

    def _value(self, case: Objects, key: str) -> Shape:
        if case.names and key not in self._names(case)[0]:
            return NOTHING
        return value_at(case, key)

    def _other_value(self, case: Objects, keys: KeyClass) -> Shape:
        if case.names and not keys.passes((self._names(case)[0],)):
            return NOTHING
        return keys.value_in(case)

    def _names(self, case: Objects) -> tuple[Language, Relaxations]:
        if not case.names:
            return Language.anything(), ()
        return self._facts.texts(
            intersection(*(each.shape for each in case.names)), case.names[0].at
        )

    def _doubts_of(self, case: Objects, _at: str) -> Relaxations:
        return case.doubts + self._names(case)[1]


def _all_keys(case: Objects) -> list[str]:
    exempt = {key for rule in case.key_rules for key in rule.exempt}
    return [*named_keys(case), *sorted(exempt.difference(case.properties))]
