"""The product of the graphs of several arrays or objects, which shares their common prefixes.

llama.cpp keeps a stack for each alternative that is still possible, so alternatives that begin
alike and contain themselves would double its work at every level.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from structgen.compiler.gbnf.tree import Choice, Expr, choice
from structgen.compiler.jsonschema.layout.graph import EntryGraph, State, Transition
from structgen.compiler.jsonschema.limits import ContainerBudget

Key: TypeAlias = str | Expr | None
"""A named key, the rule for unnamed keys, or None for an array item."""


class EntryEdge(NamedTuple):
    """One entry, as grammar expressions. With no `target` it leads back to its own state."""

    key: Key
    value: Expr
    target: SharedState | None


@dataclass(frozen=True, eq=False)
class SharedState:
    """A state between entries. `skipped` is the next state if the named `key` is left out."""

    number: int
    is_final: bool
    key: str | None
    entries: tuple[EntryEdge, ...]
    skipped: SharedState | None


ProductState: TypeAlias = tuple[SharedState, ...]
"""The states that one text can lead to."""


class Successors(NamedTuple):
    """What may follow a product state: for each key, the value that leads to each next one."""

    is_final: bool
    entries: dict[Key, dict[ProductState, Expr]]
    skipped: ProductState


class SharedStates:
    """Merges the states, of any graph, from which the same texts lead to the end."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], SharedState] = {}

    def first_of(
        self, graph: EntryGraph, spell: Callable[[Transition], tuple[Key, Expr]]
    ) -> SharedState:
        spelled = {
            state: [
                (*spell(transition), transition.target)
                for transition in transitions
                if transition.value is not None
            ]
            for state, transitions in reversed(graph.transitions.items())
        }
        members: dict[State, SharedState] = {}
        for state, transitions in graph.transitions.items():
            entries = tuple(
                EntryEdge(key, value, members.get(to)) for key, value, to in spelled[state]
            )
            skipped = next(
                (
                    members[transition.target]
                    for transition in transitions
                    if transition.value is None
                ),
                None,
            )
            if skipped and not entries:
                members[state] = skipped
                continue
            named = entries[0].key if entries and isinstance(entries[0].key, str) else None
            parts = (state in graph.finals, named, entries, skipped)
            members[state] = self._made.setdefault(parts, SharedState(len(self._made), *parts))
        return members[graph.start]


def product_graph(
    start: ProductState, key_order: Sequence[str], work: ContainerBudget
) -> dict[ProductState, Successors]:
    """Return the successors of every product state that `start` leads to."""
    rank = {key: index for index, key in enumerate(key_order)}
    found: dict[ProductState, Successors] = {}
    pending = [start]
    while pending:
        if (product := pending.pop()) and product not in found:
            work.spend(1 + len(product) // 8)
            successors = found[product] = _successors_of(product, rank)
            pending += [target for targets in successors.entries.values() for target in targets]
            pending.append(successors.skipped)
    return found


def product_of(members: Sequence[SharedState]) -> ProductState:
    return tuple(
        members if len(members) == 1 else sorted(set(members), key=lambda shared: shared.number)
    )


def merged_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """Return one order that agrees with each of `orders`, as far as they agree."""
    merged: list[str] = []
    for order in orders:
        known, before, waiting = set(merged), dict[str, list[str]](), list[str]()
        for key in order:
            if key in known:
                before[key], waiting = waiting, []
            else:
                waiting.append(key)
        merged = [each for key in merged for each in (*before.get(key, ()), key)] + waiting
    return merged


def _successors_of(product: ProductState, rank: dict[str, int]) -> Successors:
    """Advance by one named key, so that all the states that allow that key meet at it."""
    named = (shared.key for shared in product if shared.key is not None)
    key = min(named, key=rank.__getitem__, default=None)
    taking = [shared for shared in product if shared.key == key]
    passing = [shared.skipped if shared.key == key else shared for shared in product]
    ways: dict[Key, list[tuple[Expr, SharedState]]] = {}
    for shared in taking:
        for entry in shared.entries:
            ways.setdefault(entry.key, []).append((entry.value, entry.target or shared))
    return Successors(
        any(shared.is_final for shared in taking),
        {each: _by_target(values) for each, values in ways.items()},
        product_of([shared for shared in passing if shared]),
    )


def _by_target(ways: list[tuple[Expr, SharedState]]) -> dict[ProductState, Expr]:
    if len(ways) == 1:
        return {(ways[0][1],): ways[0][0]}
    targets: dict[Expr, list[SharedState]] = {}
    for value, target in ways:
        for option in value.options if isinstance(value, Choice) else (value,):
            targets.setdefault(option, []).append(target)
    options: dict[ProductState, list[Expr]] = {}
    for option, members in targets.items():
        options.setdefault(product_of(members), []).append(option)
    return {product: choice(*each) for product, each in options.items()}
