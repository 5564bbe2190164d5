"""Matches a text against any grammar, in polynomial time and with no model.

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

_MOST_CONTINUATIONS = 7
_LONGEST_CONTINUATION = 40
_MOST_THREADS_REMEMBERED = 500_000


@dataclass(eq=False, slots=True)
class RuleCall:
    """A call of `expr`, a part of `rule`. For a repeat, `done` counts the items read so far."""

    expr: Expr
    rule: str
    done: int = 0
    options: list[Element | None] | None = None


@dataclass(eq=False, slots=True)
class Element:
    """One element of an alternative: a character to read, or a call.

    `then` is the next element, or None at the end. `loops` marks the return to a repeat.
    """

    action: CharSet | RuleCall
    rule: str
    then: Element | None
    loops: bool = False


def text_of(token: Token) -> Expr:
    """Return the text that a token may spell. With no vocabulary, an id may be any text."""
    named = token.spelling.startswith("<") and not token.spelling.startswith("<[")
    return Literal(token.spelling) if named else _ANY_TEXT


class Elements:
    """A grammar as llama.cpp runs it: flat alternatives, each a linked list of elements.

    Elements are made when first reached, so neither a large grammar nor a large count costs
    anything until a text gets there.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        # By a rule's name or a node's identity: all rounds of a repeat share their inner elements.
        self._calls: dict[str | int, RuleCall] = {}
        self._characters: dict[str, CharSet] = {}

    def first(self, expr: Expr, rule: str, then: Element | None = None) -> Element | None:
        """Return the first of the elements that read `expr`, in `rule`, and go on to `then`."""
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


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Where a text leaves a grammar, and what could have stood there.

    `offset` is that of the first bad character, or the text's length if it stops too soon. Where
    the `expected` characters are few, `continuations` has each with the text that must follow it.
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
    """Return where the text leaves the grammar, or None if it matches."""
    parser = _EarleyParser(grammar)
    state = parser.start
    for offset, character in enumerate(text):
        following = state.moves.get(character) or parser.move(state, character)
        if following is None:
            return _mismatch(offset, state, parser)
        state = following
    return None if state.may_end else _mismatch(len(text), state, parser)


def _mismatch(offset: int, state: _EarleySet, parser: _EarleyParser) -> Mismatch:
    expected = state.expected()
    few = expected if len(expected) <= _MOST_CONTINUATIONS else ()
    continuations = tuple(_continuation(character, state, parser) for character in few)
    return Mismatch(offset, expected, state.may_end, continuations)


def _continuation(text: str, state: _EarleySet, parser: _EarleyParser) -> str:
    while (following := parser.move(state, text[-1])) and len(text) < _LONGEST_CONTINUATION:
        state = following
        if state.may_end or len(forced := state.expected()) != 1:
            break
        text += "".join(forced)
    return text


class _EarleyParser:
    def __init__(self, grammar: Grammar) -> None:
        self._elements = Elements(grammar)
        self._outermost = _Frame()
        self._frames: dict[frozenset[_Thread], _Frame] = {}
        self._states: dict[frozenset[_Thread], _EarleySet] = {}
        self._remembered = 0
        first = self._elements.first(Ref(ROOT), ROOT)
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
            returns = frozenset(
                (element, merged.get(outer, outer)) for element, outer in frame.returns
            )
            merged[frame] = self._frames.setdefault(returns, frame)
            frame.returns = set(returns)
        waiting = [
            (element.action, (element.then, merged.get(frame, frame)))
            for element, frame in seen
            if element and isinstance(element.action, CharSet)
        ]
        return _EarleySet(waiting, (None, self._outermost) in seen)

    def _run(self, threads: frozenset[_Thread]) -> tuple[set[_Thread], list[_Frame]]:
        """Return the threads that `threads` reach without reading, and the frames they begin."""
        seen: set[_Thread] = set()
        frames: dict[RuleCall, _Frame] = {}
        begun: set[_Frame] = set()
        pending = list(threads)
        while pending:
            if (thread := pending.pop()) in seen:
                continue
            seen.add(thread)
            element, frame = thread
            if element is None:
                pending += _after_empty_match(frame.returns) if frame in begun else frame.returns
            elif isinstance(call := element.action, RuleCall):
                if element.then:
                    caller, frame = (element.then, frame), frames.setdefault(call, _Frame())
                    begun.add(frame)
                    frame.returns.add(caller)
                    if (None, frame) in seen:
                        pending += _after_empty_match({caller})
                pending += ((option, frame) for option in self._elements.options(call))
        return seen, list(frames.values())


def _after_empty_match(returns: set[_Thread]) -> list[_Thread]:
    """Drop the returns to a repeat: an empty round must not count, or large counts would hang."""
    return [(element, frame) for element, frame in returns if not (element and element.loops)]
