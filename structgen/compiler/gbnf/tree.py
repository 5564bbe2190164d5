"""A grammar's syntax tree. Build nodes with `sequence`, `choice` and `repeat`, which simplify."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from structgen.text.charset import CharSet

ROOT = "root"

_MOST_WORDS_INLINE = 24


@dataclass(frozen=True, slots=True)
class Literal:
    text: str


@dataclass(frozen=True, slots=True)
class Chars:
    """Any one character of a set."""

    members: CharSet


@dataclass(frozen=True, slots=True)
class Token:
    """One token of a model's vocabulary, as GBNF spells it: `<think>`, `<[3-5,9]>`, `!<[1]>`."""

    spelling: str


@dataclass(frozen=True, slots=True)
class Ref:
    name: str


@dataclass(frozen=True, slots=True)
class Sequence:
    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """`item`, from `least` to `most` times. `most` is None for no limit; counts may be any size."""

    item: Expr
    least: int
    most: int | None


Expr: TypeAlias = Literal | Chars | Token | Ref | Sequence | Choice | Repeat
Grammar: TypeAlias = Mapping[str, Expr]
"""Rules by name. `ROOT` is the start."""

EMPTY = Literal("")
NEVER = Choice(())
"""The expression that matches nothing. The constructors fold it away, and it cannot be printed."""


def chars(members: CharSet) -> Expr:
    if not members:
        return NEVER
    low, high = members.ranges[0][0], members.ranges[-1][1]
    return Literal(chr(low)) if low == high else Chars(members)


def sequence(*items: Expr) -> Expr:
    flat: list[Expr] = []
    for item in items:
        for part in item.items if isinstance(item, Sequence) else (item,):
            if isinstance(part, Literal):
                if flat and isinstance(flat[-1], Literal):
                    flat[-1] = Literal(flat[-1].text + part.text)
                elif part.text:
                    flat.append(part)
            elif isinstance(part, Choice) and not part.options:
                return NEVER
            else:
                flat.append(part)
    if len(flat) > 1:
        return Sequence(tuple(flat))
    return flat[0] if flat else EMPTY


def choice(*options: Expr) -> Expr:
    nested = (option.options if isinstance(option, Choice) else (option,) for option in options)
    flat = tuple(dict.fromkeys(part for parts in nested for part in parts))
    return flat[0] if len(flat) == 1 else Choice(flat)


def repeat(item: Expr, least: int = 0, most: int | None = None) -> Expr:
    if most is not None and most < least:
        return NEVER
    if item == NEVER:
        return NEVER if least else EMPTY
    if most == 0 or item == EMPTY:
        return EMPTY
    return item if least == most == 1 else Repeat(item, least, most)


def optional(item: Expr) -> Expr:
    return repeat(item, 0, 1)


def parts_of(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Sequence):
        return expr.items
    if isinstance(expr, Choice):
        return expr.options
    return (expr.item,) if isinstance(expr, Repeat) else ()


def with_parts(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to each direct part of `expr`. If none changes, return `expr` itself."""
    old = parts_of(expr)
    new = [change(part) for part in old]
    if all(before is after for before, after in zip(old, new, strict=True)):
        return expr
    if isinstance(expr, Repeat):
        return repeat(new[0], expr.least, expr.most)
    return sequence(*new) if isinstance(expr, Sequence) else choice(*new)


def derived_name(owner: str, role: str) -> str:
    """Name a rule that a pass adds, so that it cannot clash with a user's rule.

    The name is not legal GBNF; the printer replaces it.
    """
    return f"{origin(owner)}#{role}"


def origin(name: str) -> str:
    """Return the name of the written rule that rule `name` was derived from, or `name` itself."""
    return name.partition("#")[0]


class RuleBuilder:
    """Collects rules under names that are readable, unique and legal in GBNF.

    `written` has the expression for each thing whose rules it holds, so that none is written twice.
    """

    def __init__(self, rules: Grammar | None = None) -> None:
        self.rules: dict[str, Expr] = {ROOT: NEVER, **(rules or {})}
        self.written: dict[object, Expr] = {}
        self._last_suffix: dict[str, int] = {}

    def reserve(self, hint: str) -> Ref:
        """Reserve a rule named after `hint`, to define later, so that it can refer to itself."""
        letters = unicodedata.normalize("NFKD", hint).encode("ascii", "ignore").decode()
        name = stem = re.sub(r"[^A-Za-z0-9]+", "-", letters).strip("-") or "rule"
        while name in self.rules:
            self._last_suffix[stem] = self._last_suffix.get(stem, 1) + 1
            name = f"{stem}-{self._last_suffix[stem]}"
        self.rules[name] = NEVER
        return Ref(name)

    def define(self, rule: Ref, body: Expr) -> Ref:
        self.rules[rule.name] = body
        return rule

    def add(self, hint: str, body: Expr) -> Ref:
        return self.define(self.reserve(hint), body)


def trie(words: Iterable[str], builder: RuleBuilder, name: str) -> Expr:
    """Match exactly `words`, with prefixes shared so that llama.cpp keeps few stacks.

    Large branches become rules of `builder`, named after `name`.
    """
    pending: list[tuple[Ref, list[str], int]] = []

    def branch(group: list[str], start: int) -> Expr:
        if len(group) == 1:
            return Literal(group[0][start:])
        prefix = shared_prefix(group)
        if len(group) <= _MOST_WORDS_INLINE:
            return sequence(Literal(prefix[start:]), fork(group, len(prefix)))
        rule = builder.reserve(f"{name}-{prefix[:20]}")
        pending.append((rule, group, len(prefix)))
        return sequence(Literal(prefix[start:]), rule)

    def fork(group: list[str], start: int) -> Expr:
        by_next: dict[str, list[str]] = {}
        for word in group:
            by_next.setdefault(word[start : start + 1], []).append(word)
        may_end = by_next.pop("", None)
        rest = _one_of([branch(members, start) for members in by_next.values()])
        if may_end:
            return optional(rest) if by_next else EMPTY
        return rest

    whole = fork(list(dict.fromkeys(words)), 0)
    while pending:
        rule, group, start = pending.pop()
        builder.define(rule, fork(group, start))
    return whole


def shared_prefix(words: list[str]) -> str:
    first, last = min(words), max(words)
    return next((first[:at] for at, letter in enumerate(first) if letter != last[at]), first)


def _one_of(options: list[Expr]) -> Expr:
    """Build a choice of distinct options, gathering single characters into a class."""
    single = {o.text for o in options if isinstance(o, Literal) and len(o.text) == 1}
    if len(single) > 2:
        longer = (o for o in options if not (isinstance(o, Literal) and o.text in single))
        options = [chars(CharSet.of(single)), *longer]
    return options[0] if len(options) == 1 else Choice(tuple(options))
