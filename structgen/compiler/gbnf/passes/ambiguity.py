"""Finds texts on which llama.cpp's stacks multiply until it hangs.

Ambiguity is undecidable, so this is a bounded search. It simulates llama.cpp, with a stack for each
way to read the text so far, and goes round each loop for as long as the stacks grow. What it
reports is real, but it can miss what only an unusual text brings out.
"""

from __future__ import annotations

import random
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from structgen.compiler.gbnf.analysis import components, nodes, reference_graph
from structgen.compiler.gbnf.match import Element, Elements, RuleCall
from structgen.compiler.gbnf.sample import SentenceSampler, plainest_character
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
    origin,
    parts_of,
)
from structgen.text.charset import ANY, CharSet

_NESTINGS = 24
_REPEATS = 128
_FEW_REPEATS = 8
_RANDOM_PASSES = 4
_VARIETY = 0.3
_RANDOM_STEPS = 16
_LONGEST = 5_000

# llama.cpp compares every stack with every other at each character.
_TOO_MANY_STACKS = 3_000
_STACKS_PER_ELEMENT = 4
_WORK_PER_CHARACTER = 100_000
_WORK_IN_ALL = 600_000


class Probe(NamedTuple):
    """A text to feed up to `rounds` times to `start`, which is a part of `rule`."""

    rule: str
    start: Expr
    text: tuple[Literal | Chars, ...]
    rounds: int


class _CallSite(NamedTuple):
    """Rule `source` calls `target` after reading `before`. `last` marks a tail call."""

    source: str
    before: tuple[Expr, ...]
    target: str
    last: bool


class Probes:
    """Texts that would expose ambiguity, by going round a grammar's loops or down its depth.

    They are the same on every run, and the likeliest to find something come first.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._graph = reference_graph(grammar)
        self._groups = components(self._graph)
        self._sampler = SentenceSampler(grammar)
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
        """Yield only the probes that go round the rules of `cycle`."""
        for rng in self._passes:
            yield from self._round_cycles(cycle, rng)

    def _probe(
        self, rule: str, start: Expr, parts: list[Expr], rounds: int, rng: random.Random | None
    ) -> Iterator[Probe]:
        if sum(map(self._sampler.costs.of, parts)) <= _LONGEST:
            fillers = (self._sampler.leaves(part, rng, _VARIETY, _RANDOM_STEPS) for part in parts)
            text = tuple(leaf for filler in fillers for leaf in filler)
            yield Probe(rule, start, text, rounds)

    def _calls(self, name: str, targets: Container[str]) -> list[_CallSite]:
        def within(expr: Expr, before: tuple[Expr, ...], last: bool) -> Iterator[_CallSite]:
            if isinstance(expr, Ref) and expr.name in targets:
                yield _CallSite(name, before, expr.name, last)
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
            calls = self._calls(name, {max(lower, key=height.__getitem__)})
            if not calls or len(parts) > _LONGEST // 10:
                break
            parts += calls[0].before
            name = calls[0].target
        return [*parts, Ref(name)]

    def _round_cycles(self, group: list[str], rng: random.Random | None) -> Iterator[Probe]:
        """Yield a probe round each call that deepens the stack; with `rng`, by a random path."""
        if len(group) == 1 and group[0] not in self._graph[group[0]]:
            return
        members = set(group)
        calls = {name: self._calls(name, members) for name in group}
        for first in (call for name in group for call in calls[name] if not call.last):
            path = [first]
            while rng and calls[path[-1].target] and rng.random() < 0.8:
                path.append(rng.choice(calls[path[-1].target]))
            path += _shortest_path(calls, path[-1].target, first.source)
            parts = [part for call in path for part in call.before]
            yield from self._probe(first.source, Ref(first.source), parts, _NESTINGS, rng)

    def _round_repeats(self, rng: random.Random | None) -> Iterator[Probe]:
        for name in self._graph:
            for node in nodes(self._grammar[name]):
                if not isinstance(node, Repeat) or isinstance(node.item, Literal | Chars):
                    continue
                if node.most is None or node.most > _FEW_REPEATS:
                    yield from self._probe(name, node, [node.item], _REPEATS, rng)


def _shortest_path(calls: dict[str, list[_CallSite]], source: str, target: str) -> list[_CallSite]:
    paths: dict[str, list[_CallSite]] = {source: []}
    queue = [source]
    for name in queue:
        if name == target:
            return paths[name]
        for call in calls[name]:
            if call.target not in paths:
                paths[call.target] = [*paths[name], call]
                queue.append(call.target)
    return []


@dataclass(frozen=True, slots=True)
class Ambiguity:
    """After `text`, llama.cpp would hold `stacks` stacks, which diverge in `rule`."""

    rule: str
    text: str
    stacks: int


@dataclass(eq=False, slots=True)
class _Stack:
    top: Element
    below: _Stack | None


def ambiguity(grammar: Grammar) -> Ambiguity | None:
    """Find a text that multiplies the stacks of a grammar that has no empty cycles."""
    return next(ambiguities(grammar, Probes(grammar)), None)


def ambiguities(
    grammar: Grammar, probes: Iterable[Probe], most_work: int = _WORK_IN_ALL
) -> Iterator[Ambiguity]:
    simulator = _StackSimulator(grammar)
    for probe in probes:
        if found := simulator.run(probe):
            yield found
        if simulator.work > most_work:
            break


class _StackSimulator:
    def __init__(self, grammar: Grammar) -> None:
        self._elements = Elements(grammar)
        self._stacks: dict[tuple[Element, _Stack | None], _Stack] = {}
        self.work = 0

    def run(self, probe: Probe) -> Ambiguity | None:
        wanted = list(_character_sets(probe.text))
        stacks = self._settled([self._push(self._elements.first(probe.start, probe.rule), None)])
        text, earlier_peak = "", 0
        for _ in range(probe.rounds):
            peak = 0
            for members in wanted:
                text += _most_accepted(members, stacks)
                stacks = self._settled(self._after(text[-1], stacks))
                peak = max(peak, len(stacks))
                if _too_many(stacks):
                    return Ambiguity(origin(_diverging_rule(stacks)), text, len(stacks))
                if self.work > 2 * _WORK_IN_ALL:
                    return None
            if peak <= earlier_peak or (isinstance(probe.start, Ref) and not _share_a_top(stacks)):
                break
            earlier_peak = peak
        return None

    def _push(self, element: Element | None, below: _Stack | None) -> _Stack | None:
        if element is None:
            return below
        if (stack := self._stacks.get((element, below))) is None:
            stack = self._stacks[element, below] = _Stack(element, below)
        return stack

    def _after(self, character: str, stacks: list[_Stack]) -> Iterator[_Stack | None]:
        for stack in stacks:
            if isinstance(members := stack.top.action, CharSet) and character in members:
                yield self._push(stack.top.then, stack.below)

    def _settled(self, stacks: Iterable[_Stack | None]) -> list[_Stack]:
        """Expand calls until every stack waits for a character, and return those stacks."""
        pending, waiting = list(stacks), []
        seen: set[_Stack] = set()
        while pending and len(seen) < _WORK_PER_CHARACTER:
            stack = pending.pop()
            if stack is None or stack in seen:
                continue
            seen.add(stack)
            if isinstance(call := stack.top.action, RuleCall):
                below = self._push(stack.top.then, stack.below)
                pending += [self._push(option, below) for option in self._elements.options(call)]
            else:
                waiting.append(stack)
        self.work += 1 + len(seen)
        return waiting


def _character_sets(text: Iterable[Literal | Chars]) -> Iterator[CharSet | str]:
    for leaf in text:
        yield from leaf.text if isinstance(leaf, Literal) else [leaf.members]


def _most_accepted(members: CharSet | str, stacks: list[_Stack]) -> str:
    """Return a character of `members` that keeps many of `stacks` alive."""
    if isinstance(members, str):
        return members
    for element in dict.fromkeys(stack.top for stack in stacks):
        if isinstance(element.action, CharSet):
            members = members & element.action or members
    return plainest_character(members)


def _share_a_top(stacks: list[_Stack]) -> bool:
    """Return whether two stacks have the same top. If none do, nesting cannot multiply them."""
    return len({stack.top for stack in stacks}) < len(stacks)


def _too_many(stacks: list[_Stack]) -> bool:
    """Return whether there are too many stacks, allowing for a choice that is merely wide."""
    if len(stacks) < _TOO_MANY_STACKS:
        return False
    return len(stacks) > _STACKS_PER_ELEMENT * len({stack.top for stack in stacks})


def _diverging_rule(stacks: list[_Stack]) -> str:
    """Return the rule of the outermost element that is not the same in all `stacks`."""
    rows = [_from_bottom(stack) for stack in stacks]
    for level in range(min(map(len, rows))):
        elements = [row[level] for row in rows]
        if any(element is not elements[0] for element in elements):
            return min(element.rule for element in elements)
    return rows[0][-1].rule


def _from_bottom(stack: _Stack | None) -> list[Element]:
    elements = []
    while stack:
        elements.append(stack.top)
        stack = stack.below
    return elements[::-1]
