"""What options begin with: the facts that factoring decides by."""

from structgen.compiler.gbnf.analysis import (
    components,
    cycles,
    is_nullable,
    left_corners,
    reference_graph,
    references,
)
from structgen.compiler.gbnf.draft import Draft
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    Sequence,
    repeat,
    sequence,
)
from structgen.compiler.gbnf.trie import shared_prefix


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


class Heads:
    """Knows which heads come to light when an expression is opened, as bits of an integer."""

    def __init__(self, draft: Draft) -> None:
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
