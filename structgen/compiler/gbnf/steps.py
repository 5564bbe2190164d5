"""Rules as llama.cpp runs them: flat options, in which each step reads a character or makes a call.

Steps are made when first reached, so neither a large grammar nor a large count costs anything
until a text gets there.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from structgen.compiler.gbnf.analysis import is_nullable, rules_that
from structgen.compiler.gbnf.tree import (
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
class Call:
    """Stands for `expr`, a part of `rule`. `done` counts the items that a repeat has read."""

    expr: Expr
    rule: str
    done: int = 0
    options: list[Step | None] | None = None


@dataclass(eq=False, slots=True)
class Step:
    """`then` is None at the end of an option. `loops` marks the return to a repeat."""

    action: CharSet | Call
    rule: str
    then: Step | None
    loops: bool = False


def text_of(token: Token) -> Expr:
    """What a token may spell. Without the vocabulary, an id could be any text."""
    named = token.spelling.startswith("<") and not token.spelling.startswith("<[")
    return Literal(token.spelling) if named else _ANY_TEXT


class Steps:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        # By a rule's name or a node's identity: all rounds of a repeat share their inner steps.
        self._calls: dict[str | int, Call] = {}
        self._characters: dict[str, CharSet] = {}

    def first(self, expr: Expr, rule: str, then: Step | None = None) -> Step | None:
        """The first of the steps that read `expr`, a part of `rule`, and go on to `then`."""
        if isinstance(expr, Literal):
            for character in reversed(expr.text):
                if character not in self._characters:
                    self._characters[character] = CharSet.of(character)
                then = Step(self._characters[character], rule, then)
            return then
        if isinstance(expr, Sequence):
            for item in reversed(expr.items):
                then = self.first(item, rule, then)
            return then
        if isinstance(expr, Token):
            return self.first(text_of(expr), rule, then)
        return Step(self._action(expr, rule), rule, then)

    def options(self, call: Call) -> list[Step | None]:
        if call.options is None:
            if isinstance(call.expr, Repeat):
                call.options = self._rounds(call, call.expr)
            else:
                options = call.expr.options if isinstance(call.expr, Choice) else (call.expr,)
                call.options = [self.first(option, call.rule) for option in options]
        return call.options

    def _action(self, expr: Expr, rule: str) -> CharSet | Call:
        if isinstance(expr, Chars):
            return expr.members
        if isinstance(expr, Ref):
            return self._calls.setdefault(expr.name, Call(self._grammar[expr.name], expr.name))
        return self._calls.setdefault(id(expr), Call(expr, rule))

    def _rounds(self, call: Call, expr: Repeat) -> list[Step | None]:
        again = None
        if expr.most != call.done + 1:
            endless = expr.most is None and call.done >= expr.least
            following = call if endless else Call(expr, call.rule, call.done + 1)
            again = Step(following, call.rule, None, loops=True)
        once = Step(self._action(expr.item, call.rule), call.rule, again)
        enough = call.done >= expr.least or is_nullable(expr.item, self._nullable)
        return [once, None] if enough else [once]

    @cached_property
    def _nullable(self) -> set[str]:
        return rules_that(is_nullable, self._grammar)
