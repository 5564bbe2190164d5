"""A choice among hundreds of keys that grows one key at a time, and keeps its earlier selves.

After each optional key, any later one may come. A trie for each place would be quadratic in size,
and a flat choice would cost llama.cpp a stack for each key. These tries share all but one path.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from structgen.compiler.gbnf.tree import Choice, Expr, Literal, sequence
from structgen.compiler.jsonschema.emission.book import JsonBook

_MOST_FLAT = 6
_DEEPEST = 100


@dataclass(eq=False)
class Fan:
    """Texts, each with what follows it: a few as `leaves`, or else by their first character."""

    leaves: tuple[tuple[str, Expr], ...] = ()
    branches: dict[str, Fan] = field(default_factory=dict)
    _written: Expr | None = None

    def plus(self, text: str, tail: Expr, depth: int = 0) -> Fan:
        if self.branches and text:
            branch = self.branches.get(text[0], Fan()).plus(text[1:], tail, depth + 1)
            return Fan(self.leaves, {**self.branches, text[0]: branch})
        leaves = ((text, tail), *self.leaves)
        if self.branches or len(leaves) <= _MOST_FLAT or depth > _DEEPEST:
            return Fan(leaves, self.branches)
        branches: dict[str, Fan] = {}
        for rest, its_tail in leaves:
            if rest:
                branches[rest[0]] = branches.get(rest[0], Fan()).plus(rest[1:], its_tail, depth + 1)
        return Fan(tuple(leaf for leaf in leaves if not leaf[0]), branches)

    def written(self, book: JsonBook, name: str) -> Expr:
        if self._written is None:
            options = [sequence(Literal(text), tail) for text, tail in self.leaves]
            for first, branch in self.branches.items():
                options.append(sequence(Literal(first), branch.written(book, name)))
            book.work.spend(len(options) // 8)
            single = len(options) == 1
            self._written = options[0] if single else book.add(name, Choice(tuple(options)))
        return self._written
