"""How far llama.cpp goes down from a rule before it meets a character.

On loading a grammar it follows every such path, revisiting rules, and gives up 256 levels down.
"""

from typing import NamedTuple

from structgen.compiler.gbnf.tree import Choice, Expr, Grammar, Literal, Ref, Repeat, Sequence


class TooDeepError(Exception):
    """The descent passed its limit on levels, as left recursion always does."""


class Descent(NamedTuple):
    nullable: bool
    levels: int
    visits: int


_CHARACTER = Descent(False, 0, 0)
_NO_TEXT = Descent(True, 0, 0)


class Descents:
    """Measures expressions, and remembers what it found for each rule."""

    def __init__(self, grammar: Grammar, max_levels: int) -> None:
        self._grammar = grammar
        self._max_levels = max_levels
        self._known: dict[str, Descent] = {}

    def of_rule(self, name: str, above: int = 0) -> Descent:
        if name not in self._known:
            nullable, levels, visits = self.of(self._grammar[name], above + 1)
            self._known[name] = Descent(nullable, levels + 1, visits + 1)
        return self._known[name]

    def forget(self, name: str) -> None:
        del self._known[name]

    def of(self, expr: Expr, above: int = 0) -> Descent:
        if isinstance(expr, Literal):
            return _CHARACTER if expr.text else _NO_TEXT
        if above > self._max_levels:
            raise TooDeepError
        if isinstance(expr, Sequence):
            return self._of_sequence(expr, above)
        if isinstance(expr, Ref):
            return self.of_rule(expr.name, above)
        if isinstance(expr, Choice):
            return self._of_choice(expr, above)
        if isinstance(expr, Repeat):
            nullable, levels, visits = self.of(expr.item, above + 2)
            return Descent(nullable or not expr.least, levels + 2, visits)
        return _CHARACTER

    def _of_sequence(self, expr: Sequence, above: int) -> Descent:
        first = self.of(expr.items[0], above)
        if not first.nullable:
            return first
        nullable, levels, visits = first
        for item in expr.items[1:]:
            nullable, deep, many = self.of(item, above)
            levels, visits = max(levels, deep), visits + many
            if not nullable:
                break
        return Descent(nullable, levels, visits)

    def _of_choice(self, expr: Choice, above: int) -> Descent:
        nullable, levels, visits = False, 0, 0
        for option in expr.options:
            if (found := self.of(option, above + 1)) is not _CHARACTER:
                nullable |= found.nullable
                levels, visits = max(levels, found.levels), visits + found.visits
        return Descent(nullable, levels + 1, visits)
