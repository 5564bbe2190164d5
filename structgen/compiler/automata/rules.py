"""Writes regular expressions and automata as grammar rules."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from structgen.compiler.automata.budget import unlimited
from structgen.compiler.automata.dfa import Alphabet, Dfa, Mask, build_dfa, indexes
from structgen.compiler.gbnf.analysis import nodes
from structgen.compiler.gbnf.tables import TableBuilder
from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Chars,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    RuleBuilder,
    Sequence,
    chars,
    choice,
    optional,
    parts_of,
    repeat,
    sequence,
    with_parts,
)
from structgen.text.charset import CharSet

Spell: TypeAlias = Callable[[CharSet], Expr]
"""A function that gives the expression for one character of a set, or NEVER if there is none."""

_NUL = CharSet.of("\0")
_MANY_RANGES = 24
_MANY_USES = 16
_MANY_STATES = 1000
_WORTH_SHARING = 8
_WORTH_A_NAME = 40
_LONGEST_INLINE = 24


def raw(members: CharSet) -> Expr:
    """Spell characters as themselves. NUL alone is a dead end, since no token holds it."""
    return NEVER if members == _NUL else chars(members)


class LanguageWriter:
    """Adds the rules of one language to a builder, under names that begin with `name`."""

    def __init__(self, builder: RuleBuilder, name: str, spell: Spell) -> None:
        self.builder, self.name, self._spell = builder, name, spell
        self._sets: dict[CharSet, Expr] = {}
        self._texts: dict[str, Expr] = {}

    def characters(self, members: CharSet) -> Expr:
        if members not in self._sets:
            expr = self._spell(members)
            if len(members.ranges) > _MANY_RANGES and _is_worth_a_name(expr):
                expr = self.builder.add(f"{self.name}-char", expr)
            self._sets[members] = expr
        return self._sets[members]

    def text(self, text: str) -> Expr:
        if text not in self._texts:
            if len(text) == 1:
                self._texts[text] = self.characters(CharSet.of(text))
            else:
                self._texts[text] = sequence(*map(self.text, text))
        return self._texts[text]

    def expression(self, expr: Expr) -> Expr:
        """Write the expression as it is, making a rule of each large part that is used twice."""
        uses = _uses(expr)
        written: dict[Expr, Expr] = {}

        def write(node: Expr) -> Expr:
            if isinstance(node, Chars):
                return self.characters(node.members)
            if isinstance(node, Literal):
                return self.text(node.text)
            if uses[node] < 2:
                return with_parts(node, write)
            if node not in written:
                body = with_parts(node, write)
                written[node] = self._named(body, f"{self.name}-part", _WORTH_SHARING)
            return written[node]

        return self._named(write(expr), self.name, _WORTH_A_NAME)

    def automaton(self, dfa: Dfa) -> Expr:
        """Write a numbered rule for each state where paths meet, and the others inline."""
        uses = Counter(mask for row in dfa.rows for mask, _ in row)
        labels = {mask: self._label(dfa.alphabet, mask, count) for mask, count in uses.items()}
        if NEVER in labels.values():
            return self.automaton(_without(dfa, {m for m, e in labels.items() if e == NEVER}))
        if not dfa.rows:
            return NEVER
        if isinstance(self.builder, TableBuilder) and _is_a_large_mesh(dfa):
            return self._table(self.builder, dfa, labels)
        exits = [[edge for edge in row if edge[1] != at] for at, row in enumerate(dfa.rows)]
        entries = Counter([0, *(target for row in exits for _, target in row)])
        meetings = [at for at, row in enumerate(exits) if entries[at] > 1 and row]
        rules = {at: self.builder.reserve(f"{self.name}-{n}") for n, at in enumerate(meetings, 1)}
        written: dict[int, Expr] = dict(rules)
        sizes = [0] * len(exits)
        # Breadth-first numbers put a state with one entry after the state that enters it.
        for at in sorted(range(len(exits)), key=lambda at: (bool(exits[at]), -at)):
            options = [_then(labels[mask], written[target]) for mask, target in exits[at]]
            loops = [repeat(labels[mask]) for mask, target in dfa.rows[at] if target == at]
            body = _state(loops, options, dfa.accepting[at])
            size = 1 + max((sizes[target] for _, target in exits[at]), default=0)
            if at in rules:
                self.builder.define(rules[at], body)
            elif size > _LONGEST_INLINE and not _is_flat(body):
                written[at] = self.builder.add(f"{self.name}-rest", body)
            else:
                written[at], sizes[at] = body, size
        return self._named(written[0], self.name, _WORTH_A_NAME)

    def _table(self, builder: TableBuilder, dfa: Dfa, labels: dict[Mask, Expr]) -> Expr:
        named = {
            mask: label
            if isinstance(label, Literal | Ref)
            else builder.add(f"{self.name}-char", label)
            for mask, label in labels.items()
        }
        return builder.add(self.name, builder.add_table(named, dfa.rows, dfa.accepting))

    def _label(self, alphabet: Alphabet, mask: Mask, uses: int) -> Expr:
        """Write the characters of one edge, sharing large classes between edges.

        Sets such as "any letter but t" differ from state to state, but mostly overlap.
        """
        ranges, parts = len(alphabet.members(mask).ranges), [mask]
        if ranges > _MANY_RANGES:
            bulk = [1 << n for n in indexes(mask) if len(alphabet.classes[n].ranges) > _MANY_RANGES]
            parts = [part for part in (mask - sum(bulk), *bulk) if part]
        label = choice(*(self.characters(alphabet.members(part)) for part in parts))
        if uses > _MANY_USES and ranges > 2 and _is_worth_a_name(label):
            return self.builder.add(f"{self.name}-char", label)
        return label

    def _named(self, body: Expr, name: str, least_size: int) -> Expr:
        return self.builder.add(name, body) if sum(1 for _ in nodes(body)) >= least_size else body


def _is_a_large_mesh(dfa: Dfa) -> bool:
    """Whether an automaton has many states, most of which would need a rule of their own."""
    if len(dfa.rows) < _MANY_STATES:
        return False
    entries = Counter([target for row in dfa.rows for _, target in row])
    return 2 * sum(count > 1 for count in entries.values()) > len(dfa.rows)


def _uses(expr: Expr) -> Counter[Expr]:
    """Count the uses of each subexpression, looking inside only the first use of each."""
    uses: Counter[Expr] = Counter()
    pending = [expr]
    while pending:
        if parts := parts_of(node := pending.pop()):
            uses[node] += 1
            if uses[node] == 1:
                pending += parts
    return uses


def _without(dfa: Dfa, masks: set[Mask]) -> Dfa:
    rows = [[edge for edge in row if edge[0] not in masks] for row in dfa.rows]
    return build_dfa(dfa.alphabet, 0, rows.__getitem__, dfa.accepting.__getitem__, unlimited())


def _is_worth_a_name(label: Expr) -> bool:
    return isinstance(label, Chars) or bool(parts_of(label))


def _is_flat(expr: Expr) -> bool:
    return not parts_of(expr.item if isinstance(expr, Repeat) else expr)


def one_of(options: list[Expr]) -> Expr:
    """Build a choice of options that are known to differ, without hashing them as `choice` does."""
    kept = [option for option in options if not isinstance(option, Choice) or option.options]
    return kept[0] if len(kept) == 1 else Choice(tuple(kept))


def _state(loops: list[Expr], options: list[Expr], accepts: bool) -> Expr:
    onward = one_of(options)
    if accepts and isinstance(onward, Repeat) and onward.least == 1:
        onward = repeat(onward.item, 0, onward.most)
    elif accepts:
        onward = optional(onward)
    return sequence(*loops, onward) if loops else onward


def _then(label: Expr, rest: Expr) -> Expr:
    """Join one character to what follows it, folding `x x{0,3}` into `x{1,4}`."""
    first, *others = rest.items if isinstance(rest, Sequence) else (rest,)
    if isinstance(first, Repeat) and first.item == label:
        return sequence(repeat(label, first.least + 1, first.most and first.most + 1), *others)
    if first == label and not isinstance(label, Literal):
        return sequence(repeat(label, 2, 2), *others)
    return label if rest == EMPTY else sequence(label, rest)
