"""Rules for the arrays, or the objects, of one shape."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import partial

from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Choice,
    Expr,
    Literal,
    Ref,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.compiler.jsonschema.emission.builder import JsonRuleBuilder, rule_name
from structgen.compiler.jsonschema.emission.product import (
    Key,
    ProductState,
    SharedStates,
    Successors,
    merged_order,
    product_graph,
    product_of,
)
from structgen.compiler.jsonschema.emission.scalars import ScalarWriter, quoted
from structgen.compiler.jsonschema.layout.graph import EntryGraph, OtherKeys, Transition
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.limits import ContainerBudget, TooMuchWorkError
from structgen.compiler.jsonschema.shapes.operations import item_at
from structgen.compiler.jsonschema.shapes.shape import Arrays, Shape

_MOST_FLAT = 6
_DEEPEST = 100
_MOST_IN_A_ROW = 8
"""Optional entries written out in one rule."""
_MOST_AT_ONCE = 20
"""Keys or values that llama.cpp follows side by side; more are put in a trie."""
_MOST_NESTED = 8


@dataclass(eq=False)
class KeyTrie:
    """Texts, each with what follows it: a few as `leaves`, or else by their first character."""

    leaves: tuple[tuple[str, Expr], ...] = ()
    branches: dict[str, KeyTrie] = field(default_factory=dict)
    _written: Expr | None = None

    def plus(self, text: str, tail: Expr, depth: int = 0) -> KeyTrie:
        if self.branches and text:
            branch = self.branches.get(text[0], KeyTrie()).plus(text[1:], tail, depth + 1)
            return KeyTrie(self.leaves, {**self.branches, text[0]: branch})
        leaves = ((text, tail), *self.leaves)
        if self.branches or len(leaves) <= _MOST_FLAT or depth > _DEEPEST:
            return KeyTrie(leaves, self.branches)
        branches: dict[str, KeyTrie] = {}
        for rest, its_tail in leaves:
            if rest:
                branches[rest[0]] = branches.get(rest[0], KeyTrie()).plus(
                    rest[1:], its_tail, depth + 1
                )
        return KeyTrie(tuple(leaf for leaf in leaves if not leaf[0]), branches)

    def written(self, book: JsonRuleBuilder, name: str) -> Expr:
        if self._written is None:
            options = [sequence(Literal(text), tail) for text, tail in self.leaves]
            for first, branch in self.branches.items():
                options.append(sequence(Literal(first), branch.written(book, name)))
            book.work.spend(len(options) // 8)
            single = len(options) == 1
            self._written = options[0] if single else book.add(name, Choice(tuple(options)))
        return self._written


class EntryWriter:
    def __init__(
        self, product_graph: dict[ProductState, Successors], book: JsonRuleBuilder, name: str
    ) -> None:
        self._forks, self._book, self._name = product_graph, book, name
        self._rules: dict[ProductState, Ref] = {}
        self._pending: list[ProductState] = []
        self._fans: dict[ProductState, KeyTrie] = {(): KeyTrie()}
        self._rows: dict[ProductState, list[tuple[Expr, int, int | None]] | None] = {}
        self._reach: dict[ProductState, tuple[int, bool]] = {(): (0, False)}

    def between(self, brackets: str, start: ProductState) -> Expr:
        entries = self._first(start)
        while self._pending:
            group = self._pending.pop()
            self._book.define(self._rules[group], self._one_or_more(group))
        return self._book.bracketed(brackets, entries, may_be_empty=self._reach_of(start)[1])

    def _first(self, group: ProductState) -> Expr:
        """One entry or more. A plain row with a required entry needs no choice at all."""
        row = self._row(group) or []
        for index, (entry, least, _) in enumerate(row):
            if least:
                before = [optional(sequence(each, self._book.comma)) for each, _, _ in row[:index]]
                return sequence(*before, entry, self._continued(row[index + 1 :]))
        return self._one_or_more(group)

    def _one_or_more(self, group: ProductState) -> Expr:
        if self._reach_of(group)[0] > _MOST_AT_ONCE:
            return self._fan(group).written(self._book, f"{self._name}-keys")
        fork = self._forks[group]
        options = [self._from_entry(key, targets) for key, targets in fork.entries.items()]
        if self._reach_of(fork.passed)[0]:
            is_row = self._row(fork.passed) is not None
            options.append(self._one_or_more(fork.passed) if is_row else self._rule(fork.passed))
        return choice(*options)

    def _from_entry(self, key: Key, targets: dict[ProductState, Expr]) -> Expr:
        if len(targets) == 1:
            [(target, value)] = targets.items()
            return sequence(self._entry(key, value), self._after(target))
        return sequence(self._opening(key), self._from_value(targets))

    def _from_value(self, targets: dict[ProductState, Expr]) -> Expr:
        if len(targets) <= _MOST_AT_ONCE:
            return choice(*(sequence(value, self._after(to)) for to, value in targets.items()))
        fan = KeyTrie()
        for target, value in targets.items():
            after = self._book.shared(f"{self._name}-rest", self._after(target))
            for option in value.options if isinstance(value, Choice) else (value,):
                if isinstance(option, Literal):
                    fan = fan.plus(option.text, after)
                else:
                    fan = fan.plus("", sequence(option, after))
        return fan.written(self._book, f"{self._name}-values")

    def _after(self, group: ProductState) -> Expr:
        """Whatever may follow an entry that leads to `group`."""
        if (row := self._row(group)) is not None:
            return self._continued(row)
        count, may_end = self._reach_of(group)
        more = sequence(self._book.comma, self._rule(group)) if count else NEVER
        return optional(more) if may_end else more

    def _continued(self, row: list[tuple[Expr, int, int | None]]) -> Expr:
        comma = self._book.comma
        return sequence(*(repeat(sequence(comma, each), least, most) for each, least, most in row))

    def _rule(self, group: ProductState) -> Ref:
        if group not in self._rules:
            key = next(iter(self._forks[group].entries), None)
            place = f"from-{rule_name(key)}" if isinstance(key, str) else "rest"
            self._rules[group] = self._book.reserve(f"{self._name}-{place}")
            self._pending.append(group)
        return self._rules[group]

    def _entry(self, key: Key, value: Expr) -> Expr:
        if key is None:
            return value
        name = rule_name(key) if isinstance(key, str) else f"{self._name}-entry"
        return self._book.shared(name, sequence(self._opening(key), value))

    def _opening(self, key: Key) -> Expr:
        if key is None:
            return EMPTY
        return sequence(Literal(quoted(key)) if isinstance(key, str) else key, self._book.colon)

    def _row(self, group: ProductState) -> list[tuple[Expr, int, int | None]] | None:
        """The entries from here on, with counts, if few are optional and none sways another."""
        if group not in self._rows:
            steps = self._straight(group)
            self._rows[group] = (
                None
                if steps is None
                else [(self._entry(key, value), least, most) for key, value, least, most in steps]
            )
        return self._rows[group]

    def _straight(self, group: ProductState) -> list[tuple[Key, Expr, int, int | None]] | None:
        steps: list[tuple[Key, Expr, int, int | None]] = []
        spare = _MOST_IN_A_ROW
        while True:
            fork = self._forks[group]
            ways = [
                (k, value, to) for k, each in fork.entries.items() for to, value in each.items()
            ]
            if not ways and fork.is_final:
                return steps
            if len(ways) != 1:
                return None
            key, value, target = ways[0]
            if target == group and fork.is_final:
                return [*steps, (key, value, 0, None)]
            spare -= bool(fork.passed)
            if target == group or fork.is_final or fork.passed not in ((), target) or spare < 0:
                return None
            steps.append((key, value, 0 if fork.passed else 1, 1))
            group = target

    def _reach_of(self, group: ProductState) -> tuple[int, bool]:
        """How many keys may come next, and whether the closing bracket may."""
        for each in self._passed_from(group, self._reach):
            fork = self._forks[each]
            count, may_end = self._reach[fork.passed]
            self._reach[each] = count + len(fork.entries), may_end or fork.is_final
        return self._reach[group]

    def _fan(self, group: ProductState) -> KeyTrie:
        for each in self._passed_from(group, self._fans):
            fork = self._forks[each]
            fan = self._fans[fork.passed]
            for key, targets in fork.entries.items():
                if isinstance(key, str):
                    tail = sequence(self._book.colon, self._from_value(targets))
                    fan = fan.plus(quoted(key), self._book.add(f"after-{rule_name(key)}", tail))
                else:
                    rest = self._book.shared(f"{self._name}-rest", self._from_entry(key, targets))
                    fan = fan.plus("", rest)
            self._fans[each] = fan
        return self._fans[group]

    def _passed_from(
        self, group: ProductState, done: Container[ProductState]
    ) -> list[ProductState]:
        """Those reached by leaving keys out and not yet `done`, the farthest first."""
        chain = []
        while group not in done:
            chain.append(group)
            group = self._forks[group].passed
        return chain[::-1]


class ContainerWriter:
    """`value` gives the rule for an entry's shape, under a name to use if it has none."""

    def __init__(
        self,
        book: JsonRuleBuilder,
        scalars: ScalarWriter,
        solver: Solver,
        value: Callable[[Shape, str], Expr],
    ) -> None:
        self._book, self._scalars, self._solver, self._value = book, scalars, solver, value
        self._stops = SharedStates()
        self._written: dict[tuple[str, ProductState], Expr] = {}
        self._other_keys: dict[OtherKeys, Expr] = {}

    def union(self, brackets: str, layouts: Sequence[EntryGraph | Arrays], name: str) -> Expr:
        if len(layouts) > 1:
            try:
                graphs = [self._graph(layout) for layout in layouts]
                return self._joined(brackets, graphs, name)
            except TooMuchWorkError:
                pass
        return choice(*(self._alone(brackets, layout, name) for layout in layouts))

    def _graph(self, layout: EntryGraph | Arrays) -> EntryGraph:
        graph = self._solver.graph_of_counted(layout) if isinstance(layout, Arrays) else layout
        assert graph is not None
        return graph

    def _alone(self, brackets: str, layout: EntryGraph | Arrays, name: str) -> Expr:
        if isinstance(layout, Arrays):
            return self._counted(layout, name)
        return self._joined(brackets, [layout], name)

    def _joined(self, brackets: str, graphs: Sequence[EntryGraph], name: str) -> Expr:
        spell = partial(self._spelled, name)
        start = product_of([self._stops.first_of(graph, spell) for graph in graphs])
        if (brackets, start) not in self._written:
            work = ContainerBudget(self._book.work, limited=len(start) > 1)
            order = merged_order([_key_order(graph) for graph in graphs])
            entries = EntryWriter(product_graph(start, order, work), self._book, name)
            self._written[brackets, start] = entries.between(brackets, start)
        return self._written[brackets, start]

    def _spelled(self, name: str, move: Transition) -> tuple[Key, Expr]:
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


def _key_order(graph: EntryGraph) -> list[str]:
    moves = (move for moves in reversed(graph.moves.values()) for move in moves)
    return list(dict.fromkeys(move.key for move in moves if isinstance(move.key, str)))
