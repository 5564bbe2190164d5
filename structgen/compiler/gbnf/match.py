"""Does a text belong to a grammar? Any grammar, in polynomial time, and with no model.

This is Earley's algorithm over a graph of stacks. A call at the end of an option takes over its
caller's frame, so right recursion costs nothing. Frames that lead on in the same way are merged,
so a text that keeps returning to the same state, as JSON does, is read from a table.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from structgen.compiler.gbnf.analysis import is_nullable, rules_that
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    Token,
)
from structgen.text.charset import ANY, CharSet

_ANY_TEXT = Repeat(Chars(ANY), 1, None)


@dataclass(eq=False, slots=True)
class RuleCall:
    """Stands for `expr`, a part of `rule`. `done` counts the items that a repeat has read."""

    expr: Expr
    rule: str
    done: int = 0
    options: list[Element | None] | None = None


@dataclass(eq=False, slots=True)
class Element:
    """`then` is None at the end of an option. `loops` marks the return to a repeat."""

    action: CharSet | RuleCall
    rule: str
    then: Element | None
    loops: bool = False


def text_of(token: Token) -> Expr:
    """What a token may spell. Without the vocabulary, an id could be any text."""
    named = token.spelling.startswith("<") and not token.spelling.startswith("<[")
    return Literal(token.spelling) if named else _ANY_TEXT


class Elements:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        # By a rule's name or a node's identity: all rounds of a repeat share their inner steps.
        self._calls: dict[str | int, RuleCall] = {}
        self._characters: dict[str, CharSet] = {}

    def first(self, expr: Expr, rule: str, then: Element | None = None) -> Element | None:
        """The first of the steps that read `expr`, a part of `rule`, and go on to `then`."""
        if isinstance(expr, Literal):
            for character in reversed(expr.text):
                if character not in self._characters:
                    self._characters[character] = CharSet.of(character)
                then = Element(self._characters[character], rule, then)
            return then
        if isinstance(expr, Sequence):
            for item in reversed(expr.items):
                then = self.first(item, rule, then)
            return then
        if isinstance(expr, Token):
            return self.first(text_of(expr), rule, then)
        return Element(self._action(expr, rule), rule, then)

    def options(self, call: RuleCall) -> list[Element | None]:
        if call.options is None:
            if isinstance(call.expr, Repeat):
                call.options = self._rounds(call, call.expr)
            else:
                options = call.expr.options if isinstance(call.expr, Choice) else (call.expr,)
                call.options = [self.first(option, call.rule) for option in options]
        return call.options

    def _action(self, expr: Expr, rule: str) -> CharSet | RuleCall:
        if isinstance(expr, Chars):
            return expr.members
        if isinstance(expr, Ref):
            return self._calls.setdefault(expr.name, RuleCall(self._grammar[expr.name], expr.name))
        return self._calls.setdefault(id(expr), RuleCall(expr, rule))

    def _rounds(self, call: RuleCall, expr: Repeat) -> list[Element | None]:
        again = None
        if expr.most != call.done + 1:
            endless = expr.most is None and call.done >= expr.least
            following = call if endless else RuleCall(expr, call.rule, call.done + 1)
            again = Element(following, call.rule, None, loops=True)
        once = Element(self._action(expr.item, call.rule), call.rule, again)
        enough = call.done >= expr.least or is_nullable(expr.item, self._nullable)
        return [once, None] if enough else [once]

    @cached_property
    def _nullable(self) -> set[str]:
        return rules_that(is_nullable, self._grammar)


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


_Thread = tuple[Element | None, _Frame]


@dataclass(eq=False, slots=True)
class _EarleySet:
    """The threads that wait for a character, each with the set that it wants."""

    waiting: list[tuple[CharSet, _Thread]]
    may_end: bool
    moves: dict[str, _EarleySet] = field(default_factory=dict)

    def expected(self) -> CharSet:
        return CharSet.of_ranges(pair for members, _ in self.waiting for pair in members.ranges)


def mismatch(grammar: Grammar, text: str) -> Mismatch | None:
    machine = _EarleyParser(grammar)
    state = machine.start
    for offset, character in enumerate(text):
        following = state.moves.get(character) or machine.move(state, character)
        if following is None:
            return _mismatch(offset, state, machine)
        state = following
    return None if state.may_end else _mismatch(len(text), state, machine)


def _mismatch(offset: int, state: _EarleySet, machine: _EarleyParser) -> Mismatch:
    expected = state.expected()
    few = expected if len(expected) <= _MOST_CONTINUATIONS else ()
    continuations = tuple(_continuation(character, state, machine) for character in few)
    return Mismatch(offset, expected, state.may_end, continuations)


def _continuation(text: str, state: _EarleySet, machine: _EarleyParser) -> str:
    while (following := machine.move(state, text[-1])) and len(text) < _LONGEST_CONTINUATION:
        state = following
        if state.may_end or len(forced := state.expected()) != 1:
            break
        text += "".join(forced)
    return text


class _EarleyParser:
    def __init__(self, grammar: Grammar) -> None:
        self._steps = Elements(grammar)
        self._outermost = _Frame()
        self._frames: dict[frozenset[_Thread], _Frame] = {}
        self._states: dict[frozenset[_Thread], _EarleySet] = {}
        self._remembered = 0
        first = self._steps.first(Ref(ROOT), ROOT)
        self.start = self._state(frozenset({(first, self._outermost)}))

    def move(self, state: _EarleySet, character: str) -> _EarleySet | None:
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

    def _state(self, threads: frozenset[_Thread]) -> _EarleySet:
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
        return _EarleySet(waiting, (None, self._outermost) in seen)

    def _run(self, threads: frozenset[_Thread]) -> tuple[set[_Thread], list[_Frame]]:
        """Every thread that `threads` reach without reading, and the frames that they begin."""
        seen: set[_Thread] = set()
        frames: dict[RuleCall, _Frame] = {}
        begun: set[_Frame] = set()
        pending = list(threads)
        while pending:
            if (thread := pending.pop()) in seen:
                continue
            seen.add(thread)
            step, frame = thread
            if step is None:
                pending += _after_nothing(frame.returns) if frame in begun else frame.returns
            elif isinstance(call := step.action, RuleCall):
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
