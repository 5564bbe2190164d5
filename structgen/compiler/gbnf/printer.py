"""Prints a grammar as GBNF that people can read and stock llama.cpp can load."""

import re
from functools import cached_property

from structgen.compiler.gbnf.analysis import (
    Descents,
    TooDeepError,
    cycles,
    reference_graph,
    references,
)
from structgen.compiler.gbnf.quoting import bracketed, quoted
from structgen.compiler.gbnf.tables import TabledGrammar
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    RuleBuilder,
    Sequence,
    Token,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.errors import ConstraintError
from structgen.text.charset import CharSet

MAX_COUNT = 2000
_BLOCK = 1000
_LONGER_THAN_ANY_TEXT = 2**63

_WIDTH = 100
_MAX_NESTING = 24
_LONGEST_REPEATED_LITERAL = 64
_MOST_INLINE_RANGES = 24
_LEGAL_NAME = re.compile(r"[A-Za-z0-9-]+")
_TOKEN_SET = re.compile(r"!?<\[\d+[-,]")
_OPERATORS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


class LargeCounts:
    """Rewrites counts past llama.cpp's limit as repeats of blocks, adding each new rule once.

    llama.cpp refuses a minimum above 2,000 and silently drops such a maximum. Here a count is
    written in base 1,000, so each number of items has one derivation, and the number of rules grows
    with the logarithm of the count.
    """

    def __init__(self, grammar: Grammar, builder: RuleBuilder) -> None:
        self._grammar = grammar
        self._builder = builder
        self._shared: dict[Expr, Ref] = {}

    def within_limit(self, large: Repeat, owner: str) -> Expr:
        """Rewrite `large`, a part of rule `owner`, so that no count is above `MAX_COUNT`."""
        item = (
            large.item if isinstance(large.item, Ref) else self._rule(f"{owner}-item", large.item)
        )
        required = self._exactly(item, min(large.least, _LONGER_THAN_ANY_TEXT))
        if large.most is None or large.most >= _LONGER_THAN_ANY_TEXT:
            return sequence(required, repeat(item))
        spare = large.most - large.least
        if spare > MAX_COUNT and self._nests(large.item, owner):
            return sequence(required, self._one_by_one(item, spare))
        return sequence(required, self._up_to(item, spare))

    def _exactly(self, item: Ref, count: int) -> Expr:
        if count <= MAX_COUNT:
            return repeat(item, count, count)
        blocks, rest = divmod(count, _BLOCK)
        return sequence(self._exactly(self._block(item), blocks), repeat(item, rest, rest))

    def _up_to(self, item: Ref, count: int) -> Expr:
        if count <= MAX_COUNT:
            return repeat(item, 0, count)
        blocks, rest = divmod(count, _BLOCK)
        block = self._block(item)
        few = self._rule(f"{item.name}-under-{_BLOCK}", repeat(item, 0, _BLOCK - 1))
        fewer_blocks = sequence(self._up_to(block, blocks - 2), few)
        all_blocks = sequence(self._exactly(block, blocks - 1), repeat(item, 0, rest))
        body = choice(few, sequence(block, choice(fewer_blocks, all_blocks)))
        return self._rule(f"{item.name}-up-to-{count}", body)

    def _one_by_one(self, item: Ref, count: int) -> Expr:
        """Write the first thousand items as a chain of rules instead of a block.

        Blocks keep two stacks alive, which would double at each level of a nested list.
        """
        rest = self._up_to(item, count - _BLOCK)
        for left in range(count - _BLOCK + 1, count + 1):
            rest = self._rule(f"{item.name}-up-to-{left}", optional(sequence(item, rest)))
        return rest

    def _nests(self, item: Expr, owner: str) -> bool:
        names = references(item)
        return any(owner in cycle and not cycle.isdisjoint(names) for cycle in self._cycles)

    @cached_property
    def _cycles(self) -> list[set[str]]:
        return [set(cycle) for cycle in cycles(reference_graph(self._grammar))]

    def _block(self, item: Ref) -> Ref:
        return self._rule(f"{item.name}-x{_BLOCK}", repeat(item, _BLOCK, _BLOCK))

    def _rule(self, hint: str, body: Expr) -> Ref:
        if body not in self._shared:
            self._shared[body] = self._builder.add(hint, body)
        return self._shared[body]


class _UnloadableError(Exception):
    """The rules must be rewritten before llama.cpp will take them."""


def to_gbnf(grammar: Grammar) -> str:
    """Print the rules that the root leads to: the root first, then the rest in order of use."""
    try:
        return _Printer(grammar, max_levels=100, max_visits=5_000).text()
    except (_UnloadableError, TooDeepError):
        from structgen.compiler.gbnf.passes.left_recursion import loadable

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
        self._tables = grammar.tables if isinstance(grammar, TabledGrammar) else {}
        self._builder = RuleBuilder(
            grammar.rules if isinstance(grammar, TabledGrammar) else grammar
        )
        self._counts = LargeCounts(grammar, self._builder)
        self._descents = Descents(self._builder.rules, max_levels)
        self._max_levels, self._max_visits = max_levels, max_visits
        self._names = {ROOT: ROOT}
        self._classes: dict[CharSet, str] = {}
        self._rule = ROOT
        self._first_used: list[str] = []
        self._helpers: list[str] = []
        # An upper bound on the symbols that llama.cpp will make of the text printed so far.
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
        if table := self._tables.get(self._rule):
            return table.gbnf({key: self._expr(label, 0) for key, label in table.labels.items()})
        body = self._builder.rules[self._rule]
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
            return self._reference(self._builder.add(f"{self._rule[:60]}-part", expr).name)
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
            self._names[name] = name if legal else self._builder.reserve(name).name
            self._first_used.append(name)
        return self._names[name]

    def _as_rule(self, text: str, role: str) -> str:
        name = self._builder.reserve(f"{self._rule[:60]}-{role}").name
        self._helpers.append(f"{name} ::= {text}\n")
        return name

    def _class(self, expr: Chars) -> str:
        members = expr.members
        large = len(members.ranges) > _MOST_INLINE_RANGES
        if large and expr is self._builder.rules[self._rule]:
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
    """Wrap options onto lines that end in `|`, since any other line end closes the rule."""
    lines = [options[0]]
    for option in options[1:]:
        if len(indent) + len(lines[-1]) + len(option) + len(" |  |") > _WIDTH:
            lines.append(option)
        else:
            lines[-1] += f" | {option}"
    return f" |\n{indent}".join(lines)
