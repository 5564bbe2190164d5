"""The graphs of several arrays or objects as one, in which they share what they begin with.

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
"""A named key, the rule for other keys, or none for an item."""


class EntryEdge(NamedTuple):
    """With no `target` it leads back to its own stop."""

    key: Key
    value: Expr
    target: SharedState | None


@dataclass(frozen=True, eq=False)
class SharedState:
    """A place between entries. `passed` is where one goes on if the named `key` is left out."""

    number: int
    is_final: bool
    key: str | None
    entries: tuple[EntryEdge, ...]
    passed: SharedState | None


ProductState: TypeAlias = tuple[SharedState, ...]
"""The stops that the same text can lead to."""


class Successors(NamedTuple):
    """What may come after a group: for each key, the values that lead to each next group."""

    is_final: bool
    entries: dict[Key, dict[ProductState, Expr]]
    passed: ProductState


class SharedStates:
    """Makes one stop of all those from which the same texts lead to the end."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], SharedState] = {}

    def first_of(
        self, graph: EntryGraph, spell: Callable[[Transition], tuple[Key, Expr]]
    ) -> SharedState:
        spelled = {
            state: [(*spell(move), move.target) for move in moves if move.value is not None]
            for state, moves in reversed(graph.moves.items())
        }
        stops: dict[State, SharedState] = {}
        for state, moves in graph.moves.items():
            entries = tuple(
                EntryEdge(key, value, stops.get(to)) for key, value, to in spelled[state]
            )
            passed = next((stops[move.target] for move in moves if move.value is None), None)
            if passed and not entries:
                stops[state] = passed
                continue
            named = entries[0].key if entries and isinstance(entries[0].key, str) else None
            parts = (state in graph.finals, named, entries, passed)
            stops[state] = self._made.setdefault(parts, SharedState(len(self._made), *parts))
        return stops[graph.start]


def product_graph(
    start: ProductState, key_order: Sequence[str], work: ContainerBudget
) -> dict[ProductState, Successors]:
    rank = {key: index for index, key in enumerate(key_order)}
    found: dict[ProductState, Successors] = {}
    pending = [start]
    while pending:
        if (group := pending.pop()) and group not in found:
            work.spend(1 + len(group) // 8)
            fork = found[group] = _fork(group, rank)
            pending += [target for targets in fork.entries.values() for target in targets]
            pending.append(fork.passed)
    return found


def product_of(stops: Sequence[SharedState]) -> ProductState:
    return tuple(stops if len(stops) == 1 else sorted(set(stops), key=lambda stop: stop.number))


def merged_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """One order that agrees with each of `orders` as far as they agree with each other."""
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


def _fork(group: ProductState, rank: dict[str, int]) -> Successors:
    """Takes one named key at a time, so that every stop that allows it is at hand when it comes."""
    named = (stop.key for stop in group if stop.key is not None)
    key = min(named, key=rank.__getitem__, default=None)
    taking = [stop for stop in group if stop.key == key]
    passing = [stop.passed if stop.key == key else stop for stop in group]
    ways: dict[Key, list[tuple[Expr, SharedState]]] = {}
    for stop in taking:
        for entry in stop.entries:
            ways.setdefault(entry.key, []).append((entry.value, entry.target or stop))
    return Successors(
        any(stop.is_final for stop in taking),
        {each: _by_target(values) for each, values in ways.items()},
        product_of([stop for stop in passing if stop]),
    )


def _by_target(ways: list[tuple[Expr, SharedState]]) -> dict[ProductState, Expr]:
    if len(ways) == 1:
        return {(ways[0][1],): ways[0][0]}
    targets: dict[Expr, list[SharedState]] = {}
    for value, target in ways:
        for option in value.options if isinstance(value, Choice) else (value,):
            targets.setdefault(option, []).append(target)
    options: dict[ProductState, list[Expr]] = {}
    for option, stops in targets.items():
        options.setdefault(product_of(stops), []).append(option)
    return {group: choice(*each) for group, each in options.items()}
