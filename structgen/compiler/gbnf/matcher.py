"""Does a text belong to a grammar? Any grammar, in polynomial time, and with no model.

This is Earley's algorithm over a graph of stacks. A call at the end of an option takes over its
caller's frame, so right recursion costs nothing. Frames that lead on in the same way are merged,
so a text that keeps returning to the same state, as JSON does, is read from a table.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from structgen.compiler.gbnf.steps import Call, Step, Steps
from structgen.compiler.gbnf.tree import ROOT, Grammar, Ref
from structgen.text.charset import CharSet

_MOST_CONTINUATIONS = 7
_LONGEST_CONTINUATION = 40
_MOST_THREADS_REMEMBERED = 500_000


@dataclass(frozen=True, slots=True)
class Mismatch:
    """`offset` is that of the first bad character, or the text's length if it stops too soon.

    `expected` could stand there. Where those characters are few, `continuations` has each of them
    with all that must follow it.
    """

    offset: int
    expected: CharSet
    may_end: bool
    continuations: tuple[str, ...]


@dataclass(eq=False, slots=True)
class _Frame:
    """A call in progress, and where to go on when it is over."""

    returns: set[_Thread] = field(default_factory=set)


_Thread = tuple[Step | None, _Frame]


@dataclass(eq=False, slots=True)
class _State:
    """The threads that wait for a character, each with the set that it wants."""

    waiting: list[tuple[CharSet, _Thread]]
    may_end: bool
    moves: dict[str, _State] = field(default_factory=dict)

    def expected(self) -> CharSet:
        return CharSet.of_ranges(pair for members, _ in self.waiting for pair in members.ranges)


def mismatch(grammar: Grammar, text: str) -> Mismatch | None:
    machine = _Machine(grammar)
    state = machine.start
    for offset, character in enumerate(text):
        following = state.moves.get(character) or machine.move(state, character)
        if following is None:
            return _mismatch(offset, state, machine)
        state = following
    return None if state.may_end else _mismatch(len(text), state, machine)


def _mismatch(offset: int, state: _State, machine: _Machine) -> Mismatch:
    expected = state.expected()
    few = expected if len(expected) <= _MOST_CONTINUATIONS else ()
    continuations = tuple(_continuation(character, state, machine) for character in few)
    return Mismatch(offset, expected, state.may_end, continuations)


def _continuation(text: str, state: _State, machine: _Machine) -> str:
    while (following := machine.move(state, text[-1])) and len(text) < _LONGEST_CONTINUATION:
        state = following
        if state.may_end or len(forced := state.expected()) != 1:
            break
        text += "".join(forced)
    return text


class _Machine:
    def __init__(self, grammar: Grammar) -> None:
        self._steps = Steps(grammar)
        self._outermost = _Frame()
        self._frames: dict[frozenset[_Thread], _Frame] = {}
        self._states: dict[frozenset[_Thread], _State] = {}
        self._remembered = 0
        first = self._steps.first(Ref(ROOT), ROOT)
        self.start = self._state(frozenset({(first, self._outermost)}))

    def move(self, state: _State, character: str) -> _State | None:
        threads = frozenset(thread for members, thread in state.waiting if character in members)
        if not threads:
            return None
        if threads not in self._states:
            if self._remembered > _MOST_THREADS_REMEMBERED:
                self._forget()
            self._states[threads] = self._state(threads)
        state.moves[character] = self._states[threads]
        return self._states[threads]

    def _forget(self) -> None:
        for state in (self.start, *self._states.values()):
            state.moves.clear()
        self._states, self._frames, self._remembered = {}, {}, 0

    def _state(self, threads: frozenset[_Thread]) -> _State:
        seen, begun = self._run(threads)
        self._remembered += len(seen)
        merged: dict[_Frame, _Frame] = {}
        for frame in begun:
            returns = frozenset((step, merged.get(outer, outer)) for step, outer in frame.returns)
            merged[frame] = self._frames.setdefault(returns, frame)
            frame.returns = set(returns)
        waiting = [
            (step.action, (step.then, merged.get(frame, frame)))
            for step, frame in seen
            if step and isinstance(step.action, CharSet)
        ]
        return _State(waiting, (None, self._outermost) in seen)

    def _run(self, threads: frozenset[_Thread]) -> tuple[set[_Thread], list[_Frame]]:
        """Every thread that `threads` reach without reading, and the frames that they begin."""
        seen: set[_Thread] = set()
        frames: dict[Call, _Frame] = {}
        begun: set[_Frame] = set()
        pending = list(threads)
        while pending:
            if (thread := pending.pop()) in seen:
                continue
            seen.add(thread)
            step, frame = thread
            if step is None:
                pending += _after_nothing(frame.returns) if frame in begun else frame.returns
            elif isinstance(call := step.action, Call):
                if step.then:
                    caller, frame = (step.then, frame), frames.setdefault(call, _Frame())
                    begun.add(frame)
                    frame.returns.add(caller)
                    if (None, frame) in seen:
                        pending += _after_nothing({caller})
                pending += ((option, frame) for option in self._steps.options(call))
        return seen, list(frames.values())


def _after_nothing(returns: set[_Thread]) -> list[_Thread]:
    """A round of a repeat that read nothing does not count, or a large count would never end."""
    return [(step, frame) for step, frame in returns if not (step and step.loops)]
