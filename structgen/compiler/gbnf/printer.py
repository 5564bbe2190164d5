"""Rules to GBNF that people can read and stock llama.cpp can load."""

import re

from structgen.compiler.gbnf.counts import MAX_COUNT, Counts
from structgen.compiler.gbnf.descent import Descents, TooDeepError
from structgen.compiler.gbnf.escapes import bracketed, quoted
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    RuleBook,
    Sequence,
    Token,
)
from structgen.errors import ConstraintError
from structgen.text.charset import CharSet

_WIDTH = 100
_MAX_NESTING = 24
_LONGEST_REPEATED_LITERAL = 64
_MOST_INLINE_RANGES = 24
_LEGAL_NAME = re.compile(r"[A-Za-z0-9-]+")
_TOKEN_SET = re.compile(r"!?<\[\d+[-,]")
_OPERATORS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


class _UnloadableError(Exception):
    """The rules must be rewritten before llama.cpp will take them."""


def to_gbnf(grammar: Grammar) -> str:
    """The rules that the root leads to, root first and then in order of use."""
    try:
        return _Printer(grammar, max_levels=100, max_visits=5_000).text()
    except (_UnloadableError, TooDeepError):
        from structgen.compiler.gbnf.loadable import loadable

        rewritten = loadable(grammar)
    try:
        return _Printer(rewritten, max_levels=200, max_visits=1_000_000).text()
    except (_UnloadableError, TooDeepError):
        raise ConstraintError(
            "The grammar has too many rules that begin with one another for llama.cpp to load.",
            hint="Begin more of its rules with text of their own.",
        ) from None


class _Printer:
    def __init__(self, grammar: Grammar, max_levels: int, max_visits: int) -> None:
        self._book = RuleBook(grammar)
        self._counts = Counts(grammar, self._book)
        self._descents = Descents(self._book.rules, max_levels)
        self._max_levels, self._max_visits = max_levels, max_visits
        self._names = {ROOT: ROOT}
        self._classes: dict[CharSet, str] = {}
        self._rule = ROOT
        self._first_used: list[str] = []
        self._helpers: list[str] = []
        # No less than the number of symbols that llama.cpp makes of what is printed so far.
        self._symbols = 0

    def text(self) -> str:
        lines, pending = [], [ROOT]
        while pending:
            self._rule, self._first_used, self._helpers = pending.pop(), [], []
            lines += [self._definition(), *self._helpers]
            pending.extend(reversed(self._first_used))
        return "".join(lines)

    def _definition(self) -> str:
        descent = self._descents.of_rule(self._rule)
        if descent.levels > self._max_levels or descent.visits > self._max_visits:
            raise _UnloadableError
        body = self._book.rules[self._rule]
        text = self._options(body, 0) if isinstance(body, Choice) else self._expr(body, 0)
        gap = "\n  " if isinstance(body, Choice) and "\n" in text else " "
        return f"{self._names[self._rule]} ::={gap}{text}\n"

    def _expr(self, expr: Expr, depth: int) -> str:
        if isinstance(expr, Literal):
            return quoted(expr.text)
        if isinstance(expr, Ref):
            return self._reference(expr.name)
        if isinstance(expr, Chars):
            return self._class(expr)
        if isinstance(expr, Token):
            # llama.cpp's own factoring can cut a set in two, and aborts. It looks one group deep.
            self._symbols += 2
            return f"(({expr.spelling}))" if _TOKEN_SET.match(expr.spelling) else expr.spelling
        if depth > _MAX_NESTING:
            return self._reference(self._book.add(f"{self._rule[:60]}-part", expr).name)
        if isinstance(expr, Sequence):
            return " ".join([self._expr(item, depth) for item in expr.items])
        if isinstance(expr, Choice):
            self._symbols += 1
            return f"({self._options(expr, depth + 1)})"
        return self._repeat(expr, depth)

    def _reference(self, name: str) -> str:
        self._symbols += 1
        if name not in self._names:
            legal = _LEGAL_NAME.fullmatch(name)
            self._names[name] = name if legal else self._book.reserve(name).name
            self._first_used.append(name)
        return self._names[name]

    def _as_rule(self, text: str, role: str) -> str:
        name = self._book.reserve(f"{self._rule[:60]}-{role}").name
        self._helpers.append(f"{name} ::= {text}\n")
        return name

    def _class(self, expr: Chars) -> str:
        members = expr.members
        large = len(members.ranges) > _MOST_INLINE_RANGES
        if large and expr is self._book.rules[self._rule]:
            return bracketed(members)
        self._symbols += large
        if (text := self._classes.get(members)) is None:
            text = bracketed(members)
            text = self._classes[members] = self._as_rule(text, "char") if large else text
        return text

    def _options(self, expr: Choice, depth: int) -> str:
        if not expr.options:
            raise _UnloadableError
        options = [self._expr(option, depth) for option in expr.options]
        line = " | ".join(options)
        return line if len(line) <= _WIDTH else _wrapped(options, "  " * (depth + 1))

    def _repeat(self, expr: Repeat, depth: int) -> str:
        item, least, most = expr.item, expr.least, expr.most
        if most != 1 and self._descents.of(item).nullable:
            raise _UnloadableError
        copies = most or least or 1
        if copies > MAX_COUNT:
            return self._expr(self._counts.within_limit(expr, self._rule), depth)
        before = self._symbols
        text = self._expr(item, depth + 1)
        grouped = isinstance(item, Sequence | Repeat)
        self._symbols += grouped
        long = isinstance(item, Literal) and len(item.text) > _LONGEST_REPEATED_LITERAL
        if (self._symbols - before) * copies > MAX_COUNT or (long and copies > 1):
            self._symbols = before + 1
            text = self._as_rule(text, "item")
        elif grouped:
            text = f"({text})"
        self._symbols += 1 if most is None else most - least
        return text + _operator(least, most)


def _operator(least: int, most: int | None) -> str:
    if least == most:
        return f"{{{least}}}"
    return _OPERATORS.get((least, most)) or f"{{{least},{most or ''}}}"


def _wrapped(options: list[str], indent: str) -> str:
    """Lines end in the bar, since llama.cpp ends a rule at a line that does not."""
    lines = [options[0]]
    for option in options[1:]:
        if len(indent) + len(lines[-1]) + len(option) + len(" |  |") > _WIDTH:
            lines.append(option)
        else:
            lines[-1] += f" | {option}"
    return f" |\n{indent}".join(lines)
