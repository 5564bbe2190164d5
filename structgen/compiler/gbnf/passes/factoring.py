"""Left factoring: a shared prefix is read once, since llama.cpp keeps a stack for each option.

The head of an option is its first item. Where options share a prefix only inside the rules at their
heads, those rules are expanded. Not every grammar can be factored, so a rule is expanded at most
once along a path, within a budget. Expansion makes a grammar harder to read, and is undone where it
saves only a few stacks for a few characters.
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

_MAX_DEPTH = 12
_MANY_OPTIONS = 8
_COPIES_PER_NODE = 8
_COPIES_PER_RULE = 2_000
_COPIES_IN_ALL = 50_000

_Groups = dict[Expr, list[Expr]]


def items_of(option: Expr) -> tuple[Expr, ...]:
    return option.items if isinstance(option, Sequence) else (option,)


def head_of(option: Expr) -> Expr:
    first = items_of(option)[0]
    return Literal(first.text[:1]) if isinstance(first, Literal) else first


def split_shared(options: list[Expr]) -> tuple[Expr, list[Expr]]:
    """Return the longest prefix that all `options` share, and what is left of each."""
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
    """The FIRST set of each expression: every head that expansion can expose, as a bit mask."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._bodies = dict(rewriter.rules)
        self._bits: dict[Expr, int] = {}
        self._below: dict[str, int] = {}
        graph = reference_graph(rewriter.rules)
        self._recursive = {name for cycle in cycles(graph) for name in cycle}
        for name, *_ in components(graph):
            if not self._recursive.isdisjoint(graph[name]):
                self._recursive.add(name)
        corners = {
            name: left_corners(body, rewriter.nullable) for name, body in rewriter.rules.items()
        }
        for (name,) in components(corners):
            self._below[name] = self.of(self._bodies[name])

    def is_recursive(self, expr: Expr) -> bool:
        """Return whether `expr` uses a recursive rule, the only place where stacks multiply."""
        return not self._recursive.isdisjoint(references(expr))

    def runs_deep(self, expr: Expr) -> bool:
        """Return whether `expr` uses a rule that uses other rules."""
        return any(references(self._bodies[name]) for name in references(expr))

    def expanded(self, head: Expr) -> tuple[Expr, ...]:
        """Return the options that `head` stands for, or none if it cannot be expanded."""
        if isinstance(head, Ref):
            body = self._bodies[head.name]
            return body.options if isinstance(body, Choice) else (body,)
        if isinstance(head, Repeat):
            more = repeat(head.item, max(head.least - 1, 0), head.most and head.most - 1)
            once = sequence(head.item, more)
            return (once,) if head.least else (once, EMPTY)
        return head.options if isinstance(head, Choice) else ()

    def is_worth_expanding(self, head: Expr) -> bool:
        """Return whether expanding `head` can help. Unrolling a repeat of plain text cannot."""
        if isinstance(head, Repeat):
            return head.most == 1 or self.is_recursive(head.item)
        return isinstance(head, Ref | Choice)

    def bit(self, head: Expr) -> int:
        return 0 if head == EMPTY else 1 << self._bits.setdefault(head, len(self._bits))

    def of(self, option: Expr) -> int:
        """Return the head of `option`, and every head that expansion could put in its place."""
        found = 0
        for item in items_of(option):
            found |= self.bit(head_of(item)) | self._inside(item)
            if not is_nullable(item, self._rewriter.nullable):
                break
        return found

    def _inside(self, head: Expr) -> int:
        if isinstance(head, Ref):
            return self._below[head.name]
        if isinstance(head, Repeat):
            return self.of(head.item) if self.is_worth_expanding(head) else 0
        found = 0
        for option in head.options if isinstance(head, Choice) else ():
            found |= self.of(option)
        return found


class _PendingRule(NamedTuple):
    rule: str
    body: Expr
    expanded: frozenset[Expr]


def factored(grammar: Grammar) -> Grammar:
    """Left-factor a grammar that has been through `without_empty_cycles`."""
    rewriter = Rewriter(grammar)
    _Factoring(rewriter).run()
    return rewriter.finished()


class _Factoring:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._first = FirstSets(rewriter)
        self._written = {
            node
            for body in rewriter.rules.values()
            for node in nodes(body)
            if isinstance(node, Choice)
        }
        self._rules = {body: Ref(name) for name, body in rewriter.rules.items()}
        self._pending: deque[_PendingRule] = deque()
        self._rule = ""
        self._copies = self._allowance = 0
        self._gained = False

    def run(self) -> None:
        spare = _COPIES_IN_ALL
        for name, body in list(self._rewriter.rules.items()):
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
        self._pending.append(_PendingRule(name, body, frozenset()))
        while self._pending:
            self._rule, body, expanded = self._pending.popleft()
            self._rewriter.rules[self._rule] = self._body(body, expanded)

    def _body(self, body: Expr, expanded: frozenset[Expr]) -> Expr:
        if self._overlaps_next(items_of(body), 0, expanded):
            first, *rest = items_of(body)
            body = choice(*self._copied(first, sequence(*rest)))
            expanded |= {first}
        if not isinstance(body, Choice):
            return self._expr(body, expanded, 0)
        groups, before = _by_head(body), expanded
        while heads := self._to_expand(groups, before):
            options: list[Expr] = []
            self._gained |= any(
                self._is_a_gain(groups[head]) for head in heads if expanded != before
            )
            for head, group in groups.items():
                options += self._copied(head, _after_head(group)) if head in heads else group
            groups = _by_head(choice(*options))
            self._copies += len(options)
            expanded |= {_identity(head) for head in heads if not isinstance(head, Choice)}
        return self._merged(groups, expanded, 0)

    def _expr(self, expr: Expr, expanded: frozenset[Expr], depth: int) -> Expr:
        if isinstance(expr, Choice):
            groups = _by_head(expr)
            expanded = frozenset() if expanded and expr in self._written else expanded
            if depth > _MAX_DEPTH or self._to_expand(groups, expanded):
                return self._as_rule(expr, expanded)
            return self._merged(groups, expanded, depth)
        if isinstance(expr, Sequence):
            for place in range(len(expr.items)):
                if self._overlaps_next(expr.items, place, expanded):
                    start = self._expr(sequence(*expr.items[:place]), expanded, depth)
                    return sequence(start, self._as_rule(sequence(*expr.items[place:]), expanded))
        return with_parts(expr, lambda part: self._expr(part, expanded, depth + 1))

    def _merged(self, groups: _Groups, expanded: frozenset[Expr], depth: int) -> Expr:
        if self._copies and not self._gained:
            self._gained = any(map(self._is_a_gain, groups.values()))
        options = [self._expr(_joined(group), expanded, depth + 1) for group in groups.values()]
        if EMPTY in groups:
            return optional(choice(*(option for option in options if option != EMPTY)))
        return choice(*options)

    def _is_a_gain(self, group: list[Expr]) -> bool:
        if len(group) == 1:
            return False
        return len(group) >= _MANY_OPTIONS or self._first.runs_deep(split_shared(group)[0])

    def _to_expand(self, groups: _Groups, expanded: frozenset[Expr]) -> set[Expr]:
        """Return the outermost heads that hide a head of another group."""
        if self._copies >= self._allowance:
            return set()
        expandable = {
            head for head, group in groups.items() if self._may_expand(head, group, expanded)
        }
        if not expandable:
            return set()
        seen = shared = hidden = 0
        behind: dict[Expr, int] = {}
        for head, group in groups.items():
            bits = self._first.of(_joined(group))
            shared |= seen & bits
            seen |= bits
            if head in expandable:
                behind[head] = bits & ~self._first.bit(head)
                hidden |= behind[head]
        return {h for h in expandable if behind[h] & shared and not self._first.bit(h) & hidden}

    def _overlaps_next(
        self, items: tuple[Expr, ...], place: int, expanded: frozenset[Expr]
    ) -> bool:
        """Return whether an item and its successor may begin alike, as in `(value ",")* value`."""
        item = items[place]
        varies = isinstance(item, Repeat) and item.least != item.most
        return (
            (varies or is_nullable(item, self._rewriter.nullable))
            and self._copies < self._allowance
            and not (isinstance(item, Ref) and item in expanded)
            and self._first.is_recursive(item)
            and bool(self._first.of(item) & self._first.of(sequence(*items[place + 1 :])))
        )

    def _may_expand(self, head: Expr, group: list[Expr], expanded: frozenset[Expr]) -> bool:
        hides_recursion = (
            isinstance(head, Repeat)
            and not head.least
            and any(map(self._first.is_recursive, group))
        )
        return (hides_recursion or self._first.is_worth_expanding(head)) and _identity(
            head
        ) not in expanded

    def _copied(self, head: Expr, rest: Expr) -> list[Expr]:
        options = self._first.expanded(head)
        self._copies += len(options) * _size(rest) + _size(head)
        return [sequence(option, rest) for option in options]

    def _as_rule(self, expr: Expr, expanded: frozenset[Expr]) -> Ref:
        if expr not in self._rules:
            self._rules[expr] = self._rewriter.derive(self._rule, "rest", expr)
            self._pending.append(_PendingRule(self._rules[expr].name, expr, expanded))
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
    """Identify a head, treating repeats of one item as the same whatever their counts."""
    return Repeat(head.item, 0, None) if isinstance(head, Repeat) else head
