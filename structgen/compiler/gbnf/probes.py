"""Texts that would show a grammar's ambiguity: ways round its loops, and its deepest way down."""

import random
from collections.abc import Container, Iterator
from typing import NamedTuple

from structgen.compiler.gbnf.analysis import components, nodes, reference_graph
from structgen.compiler.gbnf.sampler import Sampler
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    parts_of,
)
from structgen.text.charset import ANY

_NESTINGS = 24
_REPEATS = 128
_FEW_REPEATS = 8
_RANDOM_PASSES = 4
_BOLDNESS = 0.3
_LEISURE = 16
_LONGEST = 5_000


class Probe(NamedTuple):
    """Read `text` up to `rounds` times over, from the start of `start`, a part of `rule`."""

    rule: str
    start: Expr
    text: tuple[Literal | Chars, ...]
    rounds: int


class _Way(NamedTuple):
    """After `before`, rule `source` calls `target`; `last` if it has nothing to do afterwards."""

    source: str
    before: tuple[Expr, ...]
    target: str
    last: bool


class Probes:
    """The same probes each time, the likeliest to find something first."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._graph = reference_graph(grammar)
        self._groups = components(self._graph)
        self._sampler = Sampler(grammar)
        self._passes = (None, *[random.Random(0)] * _RANDOM_PASSES)

    def __iter__(self) -> Iterator[Probe]:
        yield Probe(ROOT, Ref(ROOT), (Chars(ANY),), _NESTINGS)
        yield from self._probe(ROOT, Ref(ROOT), self._deepest(), 1, None)
        for rng in self._passes:
            for group in self._groups:
                yield from self._round_cycles(group, rng)
            yield from self._round_repeats(rng)
            yield from self._probe(ROOT, Ref(ROOT), [Ref(ROOT)], 1, rng)

    def round(self, cycle: list[str]) -> Iterator[Probe]:
        """Only those that go round the rules of `cycle`."""
        for rng in self._passes:
            yield from self._round_cycles(cycle, rng)

    def _probe(
        self, rule: str, start: Expr, parts: list[Expr], rounds: int, rng: random.Random | None
    ) -> Iterator[Probe]:
        if sum(map(self._sampler.efforts.of, parts)) <= _LONGEST:
            fillers = (self._sampler.leaves(part, rng, _BOLDNESS, _LEISURE) for part in parts)
            text = tuple(leaf for filler in fillers for leaf in filler)
            yield Probe(rule, start, text, rounds)

    def _ways(self, name: str, targets: Container[str]) -> list[_Way]:
        def within(expr: Expr, before: tuple[Expr, ...], last: bool) -> Iterator[_Way]:
            if isinstance(expr, Ref) and expr.name in targets:
                yield _Way(name, before, expr.name, last)
            elif isinstance(expr, Sequence):
                for place, item in enumerate(expr.items[:_LONGEST]):
                    ends = last and place == len(expr.items) - 1
                    yield from within(item, before + expr.items[:place], ends)
            elif isinstance(expr, Choice | Repeat):
                ends = last and (isinstance(expr, Choice) or expr.most == 1)
                for part in parts_of(expr):
                    yield from within(part, before, ends)

        return list(within(self._grammar[name], (), True))

    def _deepest(self) -> list[Expr]:
        height: dict[str, int] = {}
        for group in self._groups:
            for name in reversed(group):
                below = (height.get(target, 0) for target in self._graph[name])
                height[name] = 1 + max(below, default=0)
        parts: list[Expr] = []
        name = ROOT
        while lower := [target for target in self._graph[name] if height[target] < height[name]]:
            ways = self._ways(name, {max(lower, key=height.__getitem__)})
            if not ways or len(parts) > _LONGEST // 10:
                break
            parts += ways[0].before
            name = ways[0].target
        return [*parts, Ref(name)]

    def _round_cycles(self, group: list[str], rng: random.Random | None) -> Iterator[Probe]:
        """Each call that deepens the stack, with a way back; at random, by way of other calls."""
        if len(group) == 1 and group[0] not in self._graph[group[0]]:
            return
        members = set(group)
        ways = {name: self._ways(name, members) for name in group}
        for first in (way for name in group for way in ways[name] if not way.last):
            path = [first]
            while rng and ways[path[-1].target] and rng.random() < 0.8:
                path.append(rng.choice(ways[path[-1].target]))
            path += _shortest_path(ways, path[-1].target, first.source)
            parts = [part for way in path for part in way.before]
            yield from self._probe(first.source, Ref(first.source), parts, _NESTINGS, rng)

    def _round_repeats(self, rng: random.Random | None) -> Iterator[Probe]:
        for name in self._graph:
            for node in nodes(self._grammar[name]):
                if not isinstance(node, Repeat) or isinstance(node.item, Literal | Chars):
                    continue
                if node.most is None or node.most > _FEW_REPEATS:
                    yield from self._probe(name, node, [node.item], _REPEATS, rng)


def _shortest_path(ways: dict[str, list[_Way]], source: str, target: str) -> list[_Way]:
    paths: dict[str, list[_Way]] = {source: []}
    queue = [source]
    for name in queue:
        if name == target:
            return paths[name]
        for way in ways[name]:
            if way.target not in paths:
                paths[way.target] = [*paths[name], way]
                queue.append(way.target)
    return []
