"""Rules for the arrays, or the objects, of one shape."""

from collections.abc import Callable, Sequence
from functools import partial

from structgen.compiler.gbnf.tree import EMPTY, NEVER, Expr, choice, optional, repeat, sequence
from structgen.compiler.jsonschema.emission.book import JsonBook, rule_name
from structgen.compiler.jsonschema.emission.entries import Entries
from structgen.compiler.jsonschema.emission.scalars import Scalars
from structgen.compiler.jsonschema.emission.stops import (
    Group,
    Key,
    Stops,
    forks,
    group_of,
    merged_order,
)
from structgen.compiler.jsonschema.layout.graph import Graph, Move, OtherKeys
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.limits import Allowance, TooMuchWorkError
from structgen.compiler.jsonschema.shapes.cases import Arrays
from structgen.compiler.jsonschema.shapes.containers import item_at
from structgen.compiler.jsonschema.shapes.terms import Shape

_MOST_NESTED = 8


class Containers:
    """`value` gives the rule for an entry's shape, under a name to use if it has none."""

    def __init__(
        self, book: JsonBook, scalars: Scalars, solver: Solver, value: Callable[[Shape, str], Expr]
    ) -> None:
        self._book, self._scalars, self._solver, self._value = book, scalars, solver, value
        self._stops = Stops()
        self._written: dict[tuple[str, Group], Expr] = {}
        self._other_keys: dict[OtherKeys, Expr] = {}

    def union(self, brackets: str, layouts: Sequence[Graph | Arrays], name: str) -> Expr:
        if len(layouts) > 1:
            try:
                graphs = [self._graph(layout) for layout in layouts]
                return self._joined(brackets, graphs, name)
            except TooMuchWorkError:
                pass
        return choice(*(self._alone(brackets, layout, name) for layout in layouts))

    def _graph(self, layout: Graph | Arrays) -> Graph:
        graph = self._solver.graph_of_counted(layout) if isinstance(layout, Arrays) else layout
        assert graph is not None
        return graph

    def _alone(self, brackets: str, layout: Graph | Arrays, name: str) -> Expr:
        if isinstance(layout, Arrays):
            return self._counted(layout, name)
        return self._joined(brackets, [layout], name)

    def _joined(self, brackets: str, graphs: Sequence[Graph], name: str) -> Expr:
        spell = partial(self._spelled, name)
        start = group_of([self._stops.first_of(graph, spell) for graph in graphs])
        if (brackets, start) not in self._written:
            work = Allowance(self._book.work, limited=len(start) > 1)
            order = merged_order([_key_order(graph) for graph in graphs])
            entries = Entries(forks(start, order, work), self._book, name)
            self._written[brackets, start] = entries.between(brackets, start)
        return self._written[brackets, start]

    def _spelled(self, name: str, move: Move) -> tuple[Key, Expr]:
        assert move.value is not None
        if move.key is None:
            return None, self._item(move.value, name)
        if isinstance(move.key, str):
            return move.key, self._value(move.value, rule_name(move.key))
        return self._other_key(move.key, f"{name}-key"), self._value(move.value, f"{name}-value")

    def _other_key(self, keys: OtherKeys, name: str) -> Expr:
        if keys not in self._other_keys:
            self._other_keys[keys] = (
                self._scalars.spelling.any_key_but(keys.named, name)
                if keys.named
                else self._book.shared(name, self._scalars.text(keys.language, name))
            )
        return self._other_keys[keys]

    def _item(self, shape: Shape, name: str) -> Expr:
        return self._value(shape, f"{name}-item")

    def _counted(self, case: Arrays, name: str) -> Expr:
        """The listed items one by one, and then a repeat for all the rest."""
        listed = max(len(case.prefix), 1)
        items: list[Expr] = []
        while len(items) <= listed and (case.most is None or len(items) < case.most):
            if not self._solver.has(shape := item_at(case, len(items))):
                break
            items.append(self._book.shared(f"{name}-item", self._item(shape, name)))
        rest: Expr = EMPTY
        if len(items) > listed:
            counts = max(case.least - listed, 0), case.most and case.most - listed
            rest = repeat(sequence(self._book.comma, items.pop()), *counts)
        for index in range(len(items) - 1, 0, -1):
            rest = sequence(self._book.comma, items[index], rest)
            if index >= case.least:
                rest = optional(rest)
            if index % _MOST_NESTED == 0:
                rest = self._book.shared(f"{name}-rest", rest)
        entries = sequence(items[0], rest) if items else NEVER
        return self._book.bracketed("[]", entries, may_be_empty=not case.least)


def _key_order(graph: Graph) -> list[str]:
    moves = (move for moves in reversed(graph.moves.values()) for move in moves)
    return list(dict.fromkeys(move.key for move in moves if isinstance(move.key, str)))
