"""An object as a machine: its named keys in order, each present or not, and then any others."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.layout.facts import Facts
from structgen.compiler.jsonschema.layout.graph import Move, OtherKeys
from structgen.compiler.jsonschema.layout.keys import KeyClass, key_classes
from structgen.compiler.jsonschema.layout.rivals import Rival, Rivals
from structgen.compiler.jsonschema.limits import Allowance
from structgen.compiler.jsonschema.shapes.cases import Doubt, Doubts, Objects
from structgen.compiler.jsonschema.shapes.containers import named_keys, value_at
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, NOTHING, Shape, both, is_nothing

_REPEATED_KEY = "a grammar cannot tell whether a key that the schema does not name comes twice"


class _State(NamedTuple):
    position: int
    size: int
    alive: tuple[Rival[Objects], ...]


class ObjectMachine:
    """Raises TooMuchWorkError, at any point, when the object's logic passes its allowance."""

    def __init__(self, case: Objects, facts: Facts, has: Callable[[Shape], bool]) -> None:
        self._case, self._facts, self._has = case, facts, has
        self._rivals = Rivals(case, partial(facts.are_apart, case), self._doubts_of)
        cases = [case, *(rival.case for rival in self._rivals.every)]
        self._named = tuple(dict.fromkeys(key for each in cases for key in _all_keys(each)))
        self._values = {key: self._value(case, key) for key in self._named}
        self._keys = [key for key, value in self._values.items() if not is_nothing(value)]
        self._required = set(case.required)
        self._counted = max(self._threshold(each) for each in cases)
        self._work = Allowance(facts.algebra.work, limited=bool(self._counted or len(cases) > 1))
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
    def doubts(self) -> Doubts:
        """Complete once every state has been visited."""
        return (*self._doubts_of(self._case, ""), *self._unsure)

    def is_final(self, state: _State) -> bool:
        if state.position < len(self._keys) or not self._fits(self._case, state.size):
            return False
        alive = [rival for rival in state.alive if self._fits(rival.case, state.size)]
        return self._rivals.still_open(alive, lambda _: True) is not None

    def moves(self, state: _State) -> Iterator[Move]:
        self._work.spend(1 + len(state.alive) // 2)
        if state.position == len(self._keys):
            yield from self._other_entries(state)
            return
        key = self._keys[state.position]
        if key not in self._required:
            alive = [rival for rival in state.alive if key not in rival.case.required]
            if target := self._state(state.position + 1, state.size, alive):
                yield Move(key, None, target)
        tests = {rival: self._value(rival.case, key) for rival in state.alive}
        yield from self._entries(state, key, self._values[key], tests)

    def _other_entries(self, state: _State) -> Iterator[Move]:
        for each in self._classes:
            tests = {rival: self._other_value(rival.case, each) for rival in state.alive}
            moves = list(self._entries(state, each.keys, each.value_in(self._case), tests))
            if moves:
                self._note_repeats(state, tests, moves)
            yield from moves

    def _note_repeats(
        self, state: _State, tests: dict[Rival[Objects], Shape], moves: list[Move]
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
        self._unsure.update(dict.fromkeys(Doubt(at, _REPEATED_KEY) for at in unsure))

    def _entries(
        self, state: _State, key: str | OtherKeys, value: Shape, tests: dict[Rival[Objects], Shape]
    ) -> Iterator[Move]:
        size = min(state.size + 1, self._counted)
        if self._counted and self._case.most is not None and size > self._case.most:
            return
        position = state.position + isinstance(key, str)
        blamed = {test: rival.at for rival, test in tests.items()}
        for part, failed in self._facts.divide(value, blamed, self._has, self._work):
            alive = [rival for rival, test in tests.items() if test not in failed]
            if target := self._state(position, size, alive):
                yield Move(key, part, target)

    def _state(self, position: int, size: int, alive: list[Rival[Objects]]) -> _State | None:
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

    def _names(self, case: Objects) -> tuple[Language, Doubts]:
        if not case.names:
            return Language.anything(), ()
        return self._facts.texts(both(*(each.shape for each in case.names)), case.names[0].at)

    def _doubts_of(self, case: Objects, _at: str) -> Doubts:
        return case.doubts + self._names(case)[1]


def _all_keys(case: Objects) -> list[str]:
    exempt = {key for rule in case.key_rules for key in rule.exempt}
    return [*named_keys(case), *sorted(exempt.difference(case.properties))]
