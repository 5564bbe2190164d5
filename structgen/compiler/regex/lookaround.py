"""Determinises an expression that holds lookarounds and anchors.

A thread is a state of the NFA with the conditions that it still has to meet. A condition is
itself a set of threads, one of which must match, or none. A lookahead starts such a set where it
stands. A lookbehind's set has been running since the start of the text, and those of its threads
that end here become the condition. `^`, `$` and `\\b` are lookarounds, so any nesting is exact.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from structgen.compiler.automata.budget import Budget
from structgen.compiler.automata.dfa import Alphabet, Dfa, Mask, build_dfa
from structgen.compiler.automata.expressions import ANY_TEXT, character_sets
from structgen.compiler.automata.nfa import FINAL, MATCHED, Nfa
from structgen.compiler.gbnf.analysis import nodes
from structgen.compiler.gbnf.tree import Expr, Ref, sequence
from structgen.compiler.regex.parser import Lookaround


class _Condition(NamedTuple):
    negated: bool
    threads: _Threads


_Conditions: TypeAlias = frozenset[_Condition]
_Thread: TypeAlias = tuple[int, _Conditions]
_Threads: TypeAlias = frozenset[_Thread]
_Position: TypeAlias = tuple[_Threads, ...]
"""The threads of each lookbehind, innermost first, and then those of the pattern."""

_NONE: _Conditions = frozenset()
_SUCCESS: _Thread = (MATCHED, _NONE)


def determinise_with_lookarounds(expr: Expr, lookarounds: dict[Ref, Lookaround]) -> Dfa:
    """Build the automaton of `expr`. `lookarounds` must list inner assertions before outer ones."""
    used = _used(expr, lookarounds)
    bodies = [expr, *(lookaround.body for lookaround in used.values())]
    alphabet = Alphabet(members for body in bodies for members in character_sets(body))
    nfa = Nfa(alphabet, Budget())
    starts = {
        ref: nfa.add(sequence(ANY_TEXT, lookaround.body), nfa.state(0, FINAL))
        if lookaround.behind
        else nfa.add(lookaround.body, MATCHED)
        for ref, lookaround in used.items()
    }
    behind = [ref for ref, lookaround in used.items() if lookaround.behind]

    def follow(position: _Position) -> Iterator[tuple[Mask, _Position]]:
        if position[-1]:
            for mask in _character_classes(nfa, position):
                transition = _Transition(nfa, used, starts, mask)
                yield mask, transition.position(behind, map(transition.moved, position))

    first = [*(starts[ref] for ref in behind), nfa.add(expr, FINAL)]
    start = _Transition(nfa, used, starts, 0).position(behind, ([(at, _NONE)] for at in first))
    return build_dfa(alphabet, start, follow, lambda position: _accepts(position[-1]), nfa.budget)


def _used(expr: Expr, lookarounds: dict[Ref, Lookaround]) -> dict[Ref, Lookaround]:
    refs = {node for node in nodes(expr) if isinstance(node, Ref)}
    for ref, lookaround in reversed(lookarounds.items()):
        if ref in refs:
            refs.update(node for node in nodes(lookaround.body) if isinstance(node, Ref))
    return {ref: lookaround for ref, lookaround in lookarounds.items() if ref in refs}


def _character_classes(nfa: Nfa, position: _Position) -> list[Mask]:
    """Split the alphabet into masks whose characters no thread, however deep, tells apart."""
    masks, pending = set(), list(position)
    while pending:
        threads = pending.pop()
        nfa.budget.spend(len(threads))
        for state, conditions in threads:
            masks.add(nfa.masks[state])
            pending += (condition.threads for condition in conditions)
    kinds = [nfa.alphabet.everything]
    for mask in masks:
        kinds = [part for kind in kinds for part in (kind & mask, kind & ~mask) if part]
    return sorted(kinds)


def _accepts(threads: _Threads) -> bool:
    """Return whether some thread matches if the text ends here."""
    return any(
        state in (FINAL, MATCHED) and all(_accepts(c.threads) != c.negated for c in conditions)
        for state, conditions in threads
    )


def _still_open(conditions: Iterable[_Condition]) -> _Conditions | None:
    """Return the conditions that are not yet decided, or None if one has failed."""
    still_open = []
    for condition in conditions:
        if condition.threads and _SUCCESS not in condition.threads:
            still_open.append(condition)
        elif bool(condition.threads) == condition.negated:
            return None
    return frozenset(still_open)


class _Transition:
    """Moves every thread over one character of `mask`."""

    def __init__(
        self, nfa: Nfa, lookarounds: dict[Ref, Lookaround], starts: dict[Ref, int], mask: Mask
    ):
        self._nfa, self._lookarounds, self._starts, self._mask = nfa, lookarounds, starts, mask
        self._matching: dict[Ref, _Threads] = {}
        self._advanced: dict[_Threads, _Threads] = {}

    def position(self, behind: list[Ref], moved: Iterable[Iterable[_Thread]]) -> _Position:
        position = []
        for ref, threads in zip([*behind, None], moved, strict=True):
            position.append(closed := self._closure(threads))
            if ref:
                ended = ((MATCHED, conditions) for state, conditions in closed if state == FINAL)
                self._matching[ref] = frozenset(ended)
        return tuple(position)

    def moved(self, threads: _Threads) -> Iterator[_Thread]:
        self._nfa.budget.spend(1 + len(threads) // 2)
        for state, conditions in threads:
            if self._nfa.masks[state] & self._mask:
                still_open = _still_open(map(self._advance, conditions)) if conditions else _NONE
                if still_open is not None:
                    yield self._nfa.exits[state][0], still_open

    def _advance(self, condition: _Condition) -> _Condition:
        if condition.threads not in self._advanced:
            self._advanced[condition.threads] = self._closure(self.moved(condition.threads))
        return _Condition(condition.negated, self._advanced[condition.threads])

    def _condition(self, ref: Ref) -> _Condition:
        if ref not in self._matching:
            self._matching[ref] = self._closure([(self._starts[ref], _NONE)])
        return _Condition(self._lookarounds[ref].negated, self._matching[ref])

    def _closure(self, threads: Iterable[_Thread]) -> _Threads:
        nfa, seen = self._nfa, set()
        resting: defaultdict[_Conditions, list[int]] = defaultdict(list)
        pending = list(threads)
        while pending:
            state, conditions = thread = pending.pop()
            if thread in seen:
                continue
            seen.add(thread)
            nfa.budget.spend()
            if nfa.masks[state] or state == FINAL:
                resting[conditions].append(state)
            elif state not in nfa.guards:
                pending += ((target, conditions) for target in nfa.exits[state])
            elif (more := _still_open([self._condition(nfa.guards[state])])) is not None:
                pending.append((nfa.exits[state][0], conditions | more))
        if _SUCCESS in seen:
            return frozenset([_SUCCESS])
        return frozenset((at, met) for met in resting for at in nfa.strongest(resting[met]))
