"""The automaton of an object: its named keys in order, each present or not, then any others."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial, reduce
from itertools import chain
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

KeyTest = tuple[Language, ...]
"""A test that a key passes by being in one of the languages."""
_REPEATED_KEY = "a grammar cannot tell whether a key that the schema does not name comes twice"


class KeyClass(NamedTuple):
    """Unnamed keys that every rule treats alike, with the tests that they pass."""

    keys: OtherKeys
    passed: frozenset[KeyTest]

    def passes(self, test: KeyTest) -> bool:
        return test in self.passed or any((language,) in self.passed for language in test)

    def value_in(self, case: Objects) -> Shape:
        rules = (rule for rule in case.key_rules if self.passes(rule.patterns) == rule.inside)
        return intersection(*(rule.value for rule in rules))


def key_classes(
    allowed: Language, tests: Iterable[KeyTest], named: tuple[str, ...]
) -> list[KeyClass]:
    """Partition the allowed keys, less the named ones, by the tests that they pass."""
    try:
        parts = [(_unnamed(keys, named), passed) for keys, passed in _partition(allowed, tests)]
        return [KeyClass(keys, passed) for keys, passed in parts if not keys.language.is_empty()]
    except OverBudgetError:
        raise TooMuchWorkError from None


def _partition(
    allowed: Language, tests: Iterable[KeyTest]
) -> list[tuple[Language, frozenset[KeyTest]]]:
    parts: list[tuple[Language, frozenset[KeyTest]]] = [(allowed, frozenset())]
    applied: set[KeyTest] = set()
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
    keys: Language, passed: frozenset[KeyTest], matching: Language, test: KeyTest
) -> list[tuple[Language, frozenset[KeyTest]]]:
    inside = keys & matching
    if inside.is_empty():
        return [(keys, passed)]
    outside = keys - matching
    return [(inside, passed | {test}), *([] if outside.is_empty() else [(outside, passed)])]


def _unnamed(keys: Language, named: tuple[str, ...]) -> OtherKeys:
    """Take the named keys out of a language. For "any key", that needs no automaton."""
    if keys is Language.anything():
        return OtherKeys(keys, named)
    return OtherKeys(keys - Language.of(named), ())


class _ObjectState(NamedTuple):
    position: int
    size: int
    alive: tuple[TrackedExclusion[Objects], ...]


class ObjectMachine:
    """An object's automaton. Any call raises TooMuchWorkError once its budget is spent."""

    def __init__(
        self, case: Objects, analysis: ShapeAnalysis, has_value: Callable[[Shape], bool]
    ) -> None:
        self._case, self._analysis, self._has_value = case, analysis, has_value
        self._tracker = ExclusionTracker(
            case, partial(analysis.are_disjoint, case), self._relaxations_of
        )
        cases = [case, *(exclusion.case for exclusion in self._tracker.every)]
        self._named = tuple(dict.fromkeys(chain.from_iterable(map(_all_keys, cases))))
        self._keys = self._allowed_keys()
        self._required = set(case.required)
        self._counted = max(self._threshold(each) for each in cases)
        self._work = ContainerBudget(
            analysis.algebra.work, limited=bool(self._counted or len(cases) > 1)
        )
        self._last_limit = {
            exclusion: self._last_limited(exclusion.case) for exclusion in self._tracker.every
        }
        self._relaxed = dict.fromkeys(self._tracker.relaxations)

    @property
    def start(self) -> _ObjectState | None:
        possible = set(self._keys)
        if not self._required <= possible:
            return None
        alive = [
            exclusion
            for exclusion in self._tracker.every
            if possible.issuperset(exclusion.case.required)
        ]
        return self._state(0, 0, alive)

    @property
    def relaxations(self) -> Relaxations:
        """The keywords left to validation; complete once every state has been visited."""
        return (*self._relaxations_of(self._case, ""), *self._relaxed)

    def is_final(self, state: _ObjectState) -> bool:
        if state.position < len(self._keys) or not self._fits(self._case, state.size):
            return False
        alive = [exclusion for exclusion in state.alive if self._fits(exclusion.case, state.size)]
        return self._tracker.still_open(alive, lambda _: True) is not None

    def transitions(self, state: _ObjectState) -> Iterator[Transition]:
        self._work.spend(1 + len(state.alive) // 2)
        if state.position == len(self._keys):
            yield from self._other_entries(state)
            return
        key = self._keys[state.position]
        if key not in self._required:
            alive = [exclusion for exclusion in state.alive if key not in exclusion.case.required]
            if target := self._state(state.position + 1, state.size, alive):
                yield Transition(key, None, target)
        tests = {exclusion: self._value(exclusion.case, key) for exclusion in state.alive}
        yield from self._entries(state, key, self._value(self._case, key), tests)

    def _allowed_keys(self) -> list[str]:
        """Return the named keys that no schema `false` forbids, without working out each value."""
        case = self._case
        keys = list(self._named)
        for rule in case.key_rules:
            if is_nothing(rule.value):
                keys = [key for key in keys if key in rule.exempt or not rule.covers(key)]
        keys = [key for key in keys if not is_nothing(case.properties.get(key, ANYTHING))]
        return [key for key in keys if key in self._names(case)[0]] if case.names else keys

    def _other_entries(self, state: _ObjectState) -> Iterator[Transition]:
        for each in self._classes:
            tests = {
                exclusion: self._other_value(exclusion.case, each) for exclusion in state.alive
            }
            transitions = list(self._entries(state, each.keys, each.value_in(self._case), tests))
            if transitions:
                self._note_repeats(state, tests, transitions)
            yield from transitions

    def _note_repeats(
        self,
        state: _ObjectState,
        tests: dict[TrackedExclusion[Objects], Shape],
        transitions: list[Transition],
    ) -> None:
        """Relax the keywords that a repeated key could break, since only its last value counts."""
        relaxed_at = [] if state.size + 1 >= self._case.least else [self._case.least_at]
        for exclusion, test in tests.items():
            by_value = test is not ANYTHING and not self._analysis.is_surely_empty(test)
            leaves = any(
                isinstance(m.target, _ObjectState) and exclusion not in m.target.alive
                for m in transitions
            )
            if (by_value and leaves) or state.size + 1 < self._threshold(exclusion.case):
                relaxed_at.append(exclusion.at)
        self._relaxed.update(dict.fromkeys(Relaxation(at, _REPEATED_KEY) for at in relaxed_at))

    def _entries(
        self,
        state: _ObjectState,
        key: str | OtherKeys,
        value: Shape,
        tests: dict[TrackedExclusion[Objects], Shape],
    ) -> Iterator[Transition]:
        size = min(state.size + 1, self._counted)
        if self._counted and self._case.most is not None and size > self._case.most:
            return
        position = state.position + isinstance(key, str)
        blamed = {test: exclusion.at for exclusion, test in tests.items()}
        for part, failed in self._analysis.divide(value, blamed, self._has_value, self._work):
            alive = [exclusion for exclusion, test in tests.items() if test not in failed]
            if target := self._state(position, size, alive):
                yield Transition(key, part, target)

    def _state(
        self, position: int, size: int, alive: list[TrackedExclusion[Objects]]
    ) -> _ObjectState | None:
        if not alive:
            return _ObjectState(position, size, ())
        left = self._tracker.still_open(
            alive, lambda exclusion: position > self._last_limit[exclusion]
        )
        return None if left is None else _ObjectState(position, size, left)

    @cached_property
    def _classes(self) -> list[KeyClass]:
        if self._is_closed:
            return []
        cases = [self._case, *(exclusion.case for exclusion in self._tracker.every)]
        tests = [rule.patterns for case in cases for rule in case.key_rules]
        tests += [(self._names(case)[0],) for case in cases[1:] if case.names]
        return key_classes(self._names(self._case)[0], tests, self._named)

    @cached_property
    def _is_closed(self) -> bool:
        rules = self._case.key_rules
        return any(not rule.patterns and is_nothing(rule.value) for rule in rules)

    def _threshold(self, case: Objects) -> int:
        """Return how far entries must be counted to decide the case's limits on their number."""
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
        """Return the last position at which an entry, or its absence, can rule out `case`."""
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
        return self._analysis.texts(
            intersection(*(each.shape for each in case.names)), case.names[0].at
        )

    def _relaxations_of(self, case: Objects, _at: str) -> Relaxations:
        return case.relaxations + self._names(case)[1]


def _all_keys(case: Objects) -> list[str]:
    exempt = frozenset[str]().union(*(rule.exempt for rule in case.key_rules))
    return [*named_keys(case), *sorted(exempt - case.properties.keys())]
