"""Writes the rules for arrays and objects, and for the entries between their brackets."""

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
"""The most optional entries that are written out in one rule."""
_MOST_AT_ONCE = 20
"""The most keys or values that llama.cpp follows side by side; more are put in a trie."""
_MOST_NESTED = 8


class ContainerWriter:
    """Writes arrays and objects. `value` writes an entry's shape, given a name for its rule."""

    def __init__(
        self,
        builder: JsonRuleBuilder,
        scalars: ScalarWriter,
        solver: Solver,
        value: Callable[[Shape, str], Expr],
    ) -> None:
        self._builder, self._scalars, self._solver, self._value = builder, scalars, solver, value
        self._states = SharedStates()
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
        start = product_of([self._states.first_of(graph, spell) for graph in graphs])
        if (brackets, start) not in self._written:
            work = ContainerBudget(self._builder.work, limited=len(start) > 1)
            order = merged_order([_key_order(graph) for graph in graphs])
            entries = EntryWriter(product_graph(start, order, work), self._builder, name)
            self._written[brackets, start] = entries.between(brackets, start)
        return self._written[brackets, start]

    def _spelled(self, name: str, transition: Transition) -> tuple[Key, Expr]:
        assert transition.value is not None
        if transition.key is None:
            return None, self._item(transition.value, name)
        if isinstance(transition.key, str):
            return transition.key, self._value(transition.value, rule_name(transition.key))
        return self._other_key(transition.key, f"{name}-key"), self._value(
            transition.value, f"{name}-value"
        )

    def _other_key(self, keys: OtherKeys, name: str) -> Expr:
        if keys not in self._other_keys:
            self._other_keys[keys] = (
                self._scalars.strings.any_key_but(keys.named, name)
                if keys.named
                else self._builder.shared(name, self._scalars.text(keys.language, name))
            )
        return self._other_keys[keys]

    def _item(self, shape: Shape, name: str) -> Expr:
        return self._value(shape, f"{name}-item")

    def _counted(self, case: Arrays, name: str) -> Expr:
        """Write an array with only counts: the listed items one by one, then a repeat."""
        listed = max(len(case.prefix), 1)
        items: list[Expr] = []
        while len(items) <= listed and (case.most is None or len(items) < case.most):
            if not self._solver.has_value(shape := item_at(case, len(items))):
                break
            items.append(self._builder.shared(f"{name}-item", self._item(shape, name)))
        rest: Expr = EMPTY
        if len(items) > listed:
            counts = max(case.least - listed, 0), case.most and case.most - listed
            rest = repeat(sequence(self._builder.comma, items.pop()), *counts)
        for index in range(len(items) - 1, 0, -1):
            rest = sequence(self._builder.comma, items[index], rest)
            if index >= case.least:
                rest = optional(rest)
            if index % _MOST_NESTED == 0:
                rest = self._builder.shared(f"{name}-rest", rest)
        entries = sequence(items[0], rest) if items else NEVER
        return self._builder.bracketed("[]", entries, may_be_empty=not case.least)


def _key_order(graph: EntryGraph) -> list[str]:
    transitions = (
        transition
        for transitions in reversed(graph.transitions.values())
        for transition in transitions
    )
    return list(
        dict.fromkeys(
            transition.key for transition in transitions if isinstance(transition.key, str)
        )
    )


class EntryWriter:
    """Writes the entries of one product graph."""

    def __init__(
        self, product_graph: dict[ProductState, Successors], builder: JsonRuleBuilder, name: str
    ) -> None:
        self._successors, self._builder, self._name = product_graph, builder, name
        self._rules: dict[ProductState, Ref] = {}
        self._pending: list[ProductState] = []
        self._key_tries: dict[ProductState, KeyTrie] = {(): KeyTrie()}
        self._rows: dict[ProductState, list[tuple[Expr, int, int | None]] | None] = {}
        self._reach: dict[ProductState, tuple[int, bool]] = {(): (0, False)}

    def between(self, brackets: str, start: ProductState) -> Expr:
        entries = self._first(start)
        while self._pending:
            state = self._pending.pop()
            self._builder.define(self._rules[state], self._one_or_more(state))
        return self._builder.bracketed(brackets, entries, may_be_empty=self._reach_of(start)[1])

    def _first(self, state: ProductState) -> Expr:
        """Write one entry or more. A plain row with a required entry needs no choice at all."""
        row = self._row(state) or []
        for index, (entry, least, _) in enumerate(row):
            if least:
                before = [
                    optional(sequence(each, self._builder.comma)) for each, _, _ in row[:index]
                ]
                return sequence(*before, entry, self._continued(row[index + 1 :]))
        return self._one_or_more(state)

    def _one_or_more(self, state: ProductState) -> Expr:
        if self._reach_of(state)[0] > _MOST_AT_ONCE:
            return self._key_trie(state).written(self._builder, f"{self._name}-keys")
        successors = self._successors[state]
        options = [self._from_entry(key, targets) for key, targets in successors.entries.items()]
        if self._reach_of(successors.skipped)[0]:
            is_row = self._row(successors.skipped) is not None
            options.append(
                self._one_or_more(successors.skipped) if is_row else self._rule(successors.skipped)
            )
        return choice(*options)

    def _from_entry(self, key: Key, targets: dict[ProductState, Expr]) -> Expr:
        if len(targets) == 1:
            [(target, value)] = targets.items()
            return sequence(self._entry(key, value), self._after(target))
        return sequence(self._opening(key), self._from_value(targets))

    def _from_value(self, targets: dict[ProductState, Expr]) -> Expr:
        if len(targets) <= _MOST_AT_ONCE:
            return choice(*(sequence(value, self._after(to)) for to, value in targets.items()))
        key_trie = KeyTrie()
        for target, value in targets.items():
            after = self._builder.shared(f"{self._name}-rest", self._after(target))
            for option in value.options if isinstance(value, Choice) else (value,):
                if isinstance(option, Literal):
                    key_trie = key_trie.plus(option.text, after)
                else:
                    key_trie = key_trie.plus("", sequence(option, after))
        return key_trie.written(self._builder, f"{self._name}-values")

    def _after(self, state: ProductState) -> Expr:
        """Write whatever may follow an entry that leads to `state`."""
        if (row := self._row(state)) is not None:
            return self._continued(row)
        count, may_end = self._reach_of(state)
        more = sequence(self._builder.comma, self._rule(state)) if count else NEVER
        return optional(more) if may_end else more

    def _continued(self, row: list[tuple[Expr, int, int | None]]) -> Expr:
        comma = self._builder.comma
        return sequence(*(repeat(sequence(comma, each), least, most) for each, least, most in row))

    def _rule(self, state: ProductState) -> Ref:
        if state not in self._rules:
            key = next(iter(self._successors[state].entries), None)
            place = f"from-{rule_name(key)}" if isinstance(key, str) else "rest"
            self._rules[state] = self._builder.reserve(f"{self._name}-{place}")
            self._pending.append(state)
        return self._rules[state]

    def _entry(self, key: Key, value: Expr) -> Expr:
        if key is None:
            return value
        name = rule_name(key) if isinstance(key, str) else f"{self._name}-entry"
        return self._builder.shared(name, sequence(self._opening(key), value))

    def _opening(self, key: Key) -> Expr:
        if key is None:
            return EMPTY
        return sequence(Literal(quoted(key)) if isinstance(key, str) else key, self._builder.colon)

    def _row(self, state: ProductState) -> list[tuple[Expr, int, int | None]] | None:
        """Return the remaining entries with their counts, if they form a plain row.

        In a plain row few entries are optional, and none affects what may follow it.
        """
        if state not in self._rows:
            steps = self._straight(state)
            self._rows[state] = (
                None
                if steps is None
                else [(self._entry(key, value), least, most) for key, value, least, most in steps]
            )
        return self._rows[state]

    def _straight(self, state: ProductState) -> list[tuple[Key, Expr, int, int | None]] | None:
        steps: list[tuple[Key, Expr, int, int | None]] = []
        spare = _MOST_IN_A_ROW
        while True:
            successors = self._successors[state]
            ways = [
                (k, value, to)
                for k, each in successors.entries.items()
                for to, value in each.items()
            ]
            if not ways and successors.is_final:
                return steps
            if len(ways) != 1:
                return None
            key, value, target = ways[0]
            if target == state and successors.is_final:
                return [*steps, (key, value, 0, None)]
            spare -= bool(successors.skipped)
            if (
                target == state
                or successors.is_final
                or successors.skipped not in ((), target)
                or spare < 0
            ):
                return None
            steps.append((key, value, 0 if successors.skipped else 1, 1))
            state = target

    def _reach_of(self, state: ProductState) -> tuple[int, bool]:
        """Return how many keys may come next, and whether the closing bracket may."""
        for each in self._skipped_from(state, self._reach):
            successors = self._successors[each]
            count, may_end = self._reach[successors.skipped]
            self._reach[each] = count + len(successors.entries), may_end or successors.is_final
        return self._reach[state]

    def _key_trie(self, state: ProductState) -> KeyTrie:
        for each in self._skipped_from(state, self._key_tries):
            successors = self._successors[each]
            key_trie = self._key_tries[successors.skipped]
            for key, targets in successors.entries.items():
                if isinstance(key, str):
                    tail = sequence(self._builder.colon, self._from_value(targets))
                    key_trie = key_trie.plus(
                        quoted(key), self._builder.add(f"after-{rule_name(key)}", tail)
                    )
                else:
                    rest = self._builder.shared(
                        f"{self._name}-rest", self._from_entry(key, targets)
                    )
                    key_trie = key_trie.plus("", rest)
            self._key_tries[each] = key_trie
        return self._key_tries[state]

    def _skipped_from(
        self, state: ProductState, done: Container[ProductState]
    ) -> list[ProductState]:
        """Return the states reached by skipping keys and not yet `done`, the farthest first."""
        chain = []
        while state not in done:
            chain.append(state)
            state = self._successors[state].skipped
        return chain[::-1]


@dataclass(eq=False)
class KeyTrie:
    """A persistent trie of keys, each with what follows it: adding one leaves the old trie intact.

    After each optional key, any later one may come. A separate trie for each position would be
    quadratic in size, and a flat choice would cost llama.cpp a stack for each key. These tries
    share all but one path. A node lists a few keys as `leaves`, or else branches on their first
    character.
    """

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

    def written(self, builder: JsonRuleBuilder, name: str) -> Expr:
        if self._written is None:
            options = [sequence(Literal(text), tail) for text, tail in self.leaves]
            for first, branch in self.branches.items():
                options.append(sequence(Literal(first), branch.written(builder, name)))
            builder.work.spend(len(options) // 8)
            single = len(options) == 1
            self._written = options[0] if single else builder.add(name, Choice(tuple(options)))
        return self._written
