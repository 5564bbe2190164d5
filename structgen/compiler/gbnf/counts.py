"""Counts past llama.cpp's limit, as repeats of blocks.

llama.cpp refuses a minimum above 2,000 and silently drops such a maximum. Here a count is written
in base 1,000, so every number of items has one derivation and the rules grow with its logarithm.
"""

from functools import cached_property

from structgen.compiler.gbnf.analysis import cycles, reference_graph, references
from structgen.compiler.gbnf.tree import (
    Expr,
    Grammar,
    Ref,
    Repeat,
    RuleBook,
    choice,
    optional,
    repeat,
    sequence,
)

MAX_COUNT = 2000
_BLOCK = 1000
_LONGER_THAN_ANY_TEXT = 2**63


class Counts:
    """Adds the rules that large counts need to `book`, each once."""

    def __init__(self, grammar: Grammar, book: RuleBook) -> None:
        self._grammar = grammar
        self._book = book
        self._shared: dict[Expr, Ref] = {}

    def within_limit(self, large: Repeat, owner: str) -> Expr:
        """`large`, a part of rule `owner`, with no count above `MAX_COUNT`."""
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
        """Blocks keep two stacks alive, which would double at each level of a nested list."""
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
            self._shared[body] = self._book.add(hint, body)
        return self._shared[body]
