"""Shared prefixes are read once, since llama.cpp keeps a stack for each option that still fits.

Where options share a prefix only inside the rules that they begin with, those rules are opened.
Not every grammar can be factored, so a rule is opened at most once along a path, within a budget.
Opening makes a grammar harder to read, and is undone where it saves only a few stacks for a few
characters.
"""

from collections import deque
from typing import NamedTuple

from structgen.compiler.gbnf.analysis import (
    components,
    cycles,
    is_nullable,
    left_corners,
    nodes,
    reference_graph,
    references,
)
from structgen.compiler.gbnf.passes.rewriter import Rewriter
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    choice,
    optional,
    repeat,
    sequence,
    shared_prefix,
    with_parts,
)


def items_of(option: Expr) -> tuple[Expr, ...]:
    return option.items if isinstance(option, Sequence) else (option,)


def head_of(option: Expr) -> Expr:
    first = items_of(option)[0]
    return Literal(first.text[:1]) if isinstance(first, Literal) else first


def split_shared(options: list[Expr]) -> tuple[Expr, list[Expr]]:
    """The longest beginning that all `options` share, and what is left of each."""
    rows = [items_of(option) for option in options]
    shared = 0
    while all(len(row) > shared and row[shared] == rows[0][shared] for row in rows):
        shared += 1
    firsts = [row[shared] if len(row) > shared else EMPTY for row in rows]
    texts = [first.text if isinstance(first, Literal) else "" for first in firsts]
    if not (text := shared_prefix(texts)):
        return sequence(*rows[0][:shared]), [sequence(*row[shared:]) for row in rows]
    rests = [
        sequence(Literal(whole[len(text) :]), *row[shared + 1 :])
        for whole, row in zip(texts, rows, strict=True)
    ]
    return sequence(*rows[0][:shared], Literal(text)), rests


class FirstSets:
    """Knows which heads come to light when an expression is opened, as bits of an integer."""

    def __init__(self, draft: Rewriter) -> None:
        self._draft = draft
        self._bodies = dict(draft.rules)
        self._bits: dict[Expr, int] = {}
        self._below: dict[str, int] = {}
        graph = reference_graph(draft.rules)
        self._nesting = {name for cycle in cycles(graph) for name in cycle}
        for name, *_ in components(graph):
            if not self._nesting.isdisjoint(graph[name]):
                self._nesting.add(name)
        corners = {name: left_corners(body, draft.nullable) for name, body in draft.rules.items()}
        for (name,) in components(corners):
            self._below[name] = self.within(self._bodies[name])

    def nests(self, expr: Expr) -> bool:
        """Does `expr` use a recursive rule? Only then can a wasted stack multiply."""
        return not self._nesting.isdisjoint(references(expr))

    def runs_deep(self, expr: Expr) -> bool:
        """Does `expr` use a rule that uses rules?"""
        return any(references(self._bodies[name]) for name in references(expr))

    def opened(self, head: Expr) -> tuple[Expr, ...]:
        """The options that `head` stands for; none if it cannot be opened."""
        if isinstance(head, Ref):
            body = self._bodies[head.name]
            return body.options if isinstance(body, Choice) else (body,)
        if isinstance(head, Repeat):
            more = repeat(head.item, max(head.least - 1, 0), head.most and head.most - 1)
            once = sequence(head.item, more)
            return (once,) if head.least else (once, EMPTY)
        return head.options if isinstance(head, Choice) else ()

    def is_worth_opening(self, head: Expr) -> bool:
        """Unrolling a repeat of plain text would only make the rules longer."""
        if isinstance(head, Repeat):
            return head.most == 1 or self.nests(head.item)
        return isinstance(head, Ref | Choice)

    def bit(self, head: Expr) -> int:
        return 0 if head == EMPTY else 1 << self._bits.setdefault(head, len(self._bits))

    def within(self, option: Expr) -> int:
        """The head of `option`, and every head that opening could put in its place."""
        found = 0
        for item in items_of(option):
            found |= self.bit(head_of(item)) | self._inside(item)
            if not is_nullable(item, self._draft.nullable):
                break
        return found

    def _inside(self, head: Expr) -> int:
        if isinstance(head, Ref):
            return self._below[head.name]
        if isinstance(head, Repeat):
            return self.within(head.item) if self.is_worth_opening(head) else 0
        found = 0
        for option in head.options if isinstance(head, Choice) else ():
            found |= self.within(option)
        return found


_MAX_DEPTH = 12
_CROWD = 8
_COPIES_PER_NODE = 8
_COPIES_PER_RULE = 2_000
_COPIES_IN_ALL = 50_000

_Groups = dict[Expr, list[Expr]]


class _PendingRule(NamedTuple):
    rule: str
    body: Expr
    opened: frozenset[Expr]


def factored(grammar: Grammar) -> Grammar:
    """The same language with prefixes shared. No rule or repeat may come round without reading."""
    draft = Rewriter(grammar)
    _Factoring(draft).run()
    return draft.finished()


class _Factoring:
    def __init__(self, draft: Rewriter) -> None:
        self._draft = draft
        self._heads = FirstSets(draft)
        self._written = {
            node
            for body in draft.rules.values()
            for node in nodes(body)
            if isinstance(node, Choice)
        }
        self._rules = {body: Ref(name) for name, body in draft.rules.items()}
        self._jobs: deque[_PendingRule] = deque()
        self._rule = ""
        self._copies = self._allowance = 0
        self._gained = False

    def run(self) -> None:
        spare = _COPIES_IN_ALL
        for name, body in list(self._draft.rules.items()):
            known, self._gained = len(self._rules), False
            earned = _COPIES_PER_NODE * _size(body)
            self._factor(name, body, earned + min(_COPIES_PER_RULE, spare))
            spare -= max(self._copies - earned, 0)
            if self._copies and not self._gained:
                while len(self._rules) > known:
                    self._rules.popitem()
                self._factor(name, body, allowance=0)

    def _factor(self, name: str, body: Expr, allowance: int) -> None:
        self._copies, self._allowance = 0, allowance
        self._jobs.append(_PendingRule(name, body, frozenset()))
        while self._jobs:
            self._rule, body, opened = self._jobs.popleft()
            self._draft.rules[self._rule] = self._body(body, opened)

    def _body(self, body: Expr, opened: frozenset[Expr]) -> Expr:
        if self._runs_on(items_of(body), 0, opened):
            first, *rest = items_of(body)
            body = choice(*self._copied(first, sequence(*rest)))
            opened |= {first}
        if not isinstance(body, Choice):
            return self._expr(body, opened, 0)
        groups, before = _by_head(body), opened
        while heads := self._to_open(groups, before):
            options: list[Expr] = []
            self._gained |= any(self._is_a_gain(groups[head]) for head in heads if opened != before)
            for head, group in groups.items():
                options += self._copied(head, _after_head(group)) if head in heads else group
            groups = _by_head(choice(*options))
            self._copies += len(options)
            opened |= {_identity(head) for head in heads if not isinstance(head, Choice)}
        return self._merged(groups, opened, 0)

    def _expr(self, expr: Expr, opened: frozenset[Expr], depth: int) -> Expr:
        if isinstance(expr, Choice):
            groups = _by_head(expr)
            opened = frozenset() if opened and expr in self._written else opened
            if depth > _MAX_DEPTH or self._to_open(groups, opened):
                return self._as_rule(expr, opened)
            return self._merged(groups, opened, depth)
        if isinstance(expr, Sequence):
            for place in range(len(expr.items)):
                if self._runs_on(expr.items, place, opened):
                    start = self._expr(sequence(*expr.items[:place]), opened, depth)
                    return sequence(start, self._as_rule(sequence(*expr.items[place:]), opened))
        return with_parts(expr, lambda part: self._expr(part, opened, depth + 1))

    def _merged(self, groups: _Groups, opened: frozenset[Expr], depth: int) -> Expr:
        if self._copies and not self._gained:
            self._gained = any(map(self._is_a_gain, groups.values()))
        options = [self._expr(_joined(group), opened, depth + 1) for group in groups.values()]
        if EMPTY in groups:
            return optional(choice(*(option for option in options if option != EMPTY)))
        return choice(*options)

    def _is_a_gain(self, group: list[Expr]) -> bool:
        if len(group) == 1:
            return False
        return len(group) >= _CROWD or self._heads.runs_deep(split_shared(group)[0])

    def _to_open(self, groups: _Groups, opened: frozenset[Expr]) -> set[Expr]:
        """The outermost heads that hide a head of another group."""
        if self._copies >= self._allowance:
            return set()
        closed = {head for head, group in groups.items() if self._may_open(head, group, opened)}
        if not closed:
            return set()
        seen = shared = hidden = 0
        behind: dict[Expr, int] = {}
        for head, group in groups.items():
            bits = self._heads.within(_joined(group))
            shared |= seen & bits
            seen |= bits
            if head in closed:
                behind[head] = bits & ~self._heads.bit(head)
                hidden |= behind[head]
        return {h for h in closed if behind[h] & shared and not self._heads.bit(h) & hidden}

    def _runs_on(self, items: tuple[Expr, ...], place: int, opened: frozenset[Expr]) -> bool:
        """Might an item and what follows it begin alike, as in `(value ",")* value`?"""
        item = items[place]
        varies = isinstance(item, Repeat) and item.least != item.most
        return (
            (varies or is_nullable(item, self._draft.nullable))
            and self._copies < self._allowance
            and not (isinstance(item, Ref) and item in opened)
            and self._heads.nests(item)
            and bool(self._heads.within(item) & self._heads.within(sequence(*items[place + 1 :])))
        )

    def _may_open(self, head: Expr, group: list[Expr], opened: frozenset[Expr]) -> bool:
        screens = isinstance(head, Repeat) and not head.least and any(map(self._heads.nests, group))
        return (screens or self._heads.is_worth_opening(head)) and _identity(head) not in opened

    def _copied(self, head: Expr, rest: Expr) -> list[Expr]:
        options = self._heads.opened(head)
        self._copies += len(options) * _size(rest) + _size(head)
        return [sequence(option, rest) for option in options]

    def _as_rule(self, expr: Expr, opened: frozenset[Expr]) -> Ref:
        if expr not in self._rules:
            self._rules[expr] = self._draft.derive(self._rule, "rest", expr)
            self._jobs.append(_PendingRule(self._rules[expr].name, expr, opened))
        return self._rules[expr]


def _size(expr: Expr) -> int:
    return sum(1 for _ in nodes(expr))


def _by_head(expr: Expr) -> _Groups:
    groups: _Groups = {}
    for option in expr.options if isinstance(expr, Choice) else (expr,):
        groups.setdefault(head_of(option), []).append(option)
    return groups


def _joined(group: list[Expr]) -> Expr:
    if len(group) == 1:
        return group[0]
    shared, rests = split_shared(group)
    return sequence(shared, choice(*rests))


def _after_head(group: list[Expr]) -> Expr:
    return sequence(*items_of(_joined(group))[1:])


def _identity(head: Expr) -> Expr:
    """A repeat is the same one whatever count it has left."""
    return Repeat(head.item, 0, None) if isinstance(head, Repeat) else head
