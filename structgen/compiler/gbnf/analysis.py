"""Static analysis of a grammar: references, nullability, cycles, and llama.cpp's load depth."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from structgen.compiler.gbnf.tree import (
    ROOT,
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    parts_of,
)

Graph = Mapping[str, Iterable[str]]


def nodes(expr: Expr) -> Iterator[Expr]:
    """Yield `expr` and everything inside it, in reading order."""
    pending = [expr]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(parts_of(node)))


def references(expr: Expr) -> list[str]:
    names: dict[str, None] = {}
    pending = [expr]
    while pending:
        if isinstance(node := pending.pop(), Ref):
            names[node.name] = None
        elif not isinstance(node, Literal):
            pending += parts_of(node)[::-1]
    return list(names)


def reference_graph(grammar: Grammar, start: str = ROOT) -> dict[str, list[str]]:
    """Map each rule that `start` leads to onto the rules that it refers to."""
    graph: dict[str, list[str]] = {}
    pending = [start]
    while pending:
        if (name := pending.pop()) not in graph:
            graph[name] = references(grammar[name])
            pending.extend(reversed(graph[name]))
    return graph


def reachable(grammar: Grammar) -> dict[str, Expr]:
    return {name: grammar[name] for name in reference_graph(grammar)}


def is_nullable(expr: Expr, nullable: Container[str]) -> bool:
    """Return whether `expr` can match the empty text, given the rules that can."""
    if isinstance(expr, Literal):
        return not expr.text
    if isinstance(expr, Ref):
        return expr.name in nullable
    if isinstance(expr, Sequence):
        return all(is_nullable(item, nullable) for item in expr.items)
    if isinstance(expr, Choice):
        return any(is_nullable(option, nullable) for option in expr.options)
    return isinstance(expr, Repeat) and (not expr.least or is_nullable(expr.item, nullable))


def can_end(expr: Expr, ending: Container[str]) -> bool:
    """Return whether `expr` matches any text at all, given the rules that do."""
    if isinstance(expr, Ref):
        return expr.name in ending
    if isinstance(expr, Choice):
        return any(can_end(option, ending) for option in expr.options)
    if isinstance(expr, Repeat) and not expr.least:
        return True
    return all(can_end(part, ending) for part in parts_of(expr))


def rules_that(holds: Callable[[Expr, Container[str]], bool], grammar: Grammar) -> set[str]:
    """Return the least fixed point: the rules whose bodies satisfy `holds`, given that same set.

    The search is iterative, so chains of rules may be of any length.
    """
    found: set[str] = set()
    waiting: defaultdict[str, list[str]] = defaultdict(list)
    for name in reversed(list(grammar)):
        if holds(grammar[name], found):
            found.add(name)
        else:
            for needed in references(grammar[name]):
                waiting[needed].append(name)
    news = set(found)
    while news:
        affected = {name for needed in news for name in waiting.pop(needed, ())} - found
        news = {name for name in affected if holds(grammar[name], found)}
        found |= news
    return found


def leftmost(expr: Expr, nullable: Container[str]) -> Iterator[Expr]:
    """Yield the leaves that a match of `expr` can begin with."""
    if not isinstance(expr, Sequence | Choice | Repeat):
        yield expr
    for part in parts_of(expr):
        yield from leftmost(part, nullable)
        if isinstance(expr, Sequence) and not is_nullable(part, nullable):
            return


def left_corners(expr: Expr, nullable: Container[str]) -> list[str]:
    """Return the rules that a match of `expr` can begin with."""
    names = (leaf.name for leaf in leftmost(expr, nullable) if isinstance(leaf, Ref))
    return list(dict.fromkeys(names))


def components(graph: Graph) -> list[list[str]]:
    """Return the strongly connected components, each after those it leads to (Tarjan's method).

    A component's first member is the one by which the search entered it.
    """
    found: list[list[str]] = []
    trail: list[str] = []
    low: dict[str, int] = {}
    done = len(graph)
    frames: list[tuple[str, int, Iterator[str]]] = [("", -1, iter(graph))]
    while frames:
        name, place, targets = frames[-1]
        for target in targets:
            if target not in low:
                low[target] = len(trail)
                frames.append((target, len(trail), iter(graph[target])))
                trail.append(target)
                break
        else:
            frames.pop()
            if place < 0:
                break
            low[name] = min([place, *(low[target] for target in graph[name])])
            if low[name] == place:
                found.append(trail[place:])
                low.update(dict.fromkeys(trail[place:], done))
                del trail[place:]
    return found


def cycles(graph: Graph) -> list[list[str]]:
    """Return the strongly connected components whose members lead back to themselves."""
    return [group for group in components(graph) if group[1:] or group[0] in graph[group[0]]]


class TooDeepError(Exception):
    """The descent passed its limit on levels, as left recursion always does."""


class Descent(NamedTuple):
    """The levels and rules that llama.cpp goes through before it meets a character."""

    nullable: bool
    levels: int
    visits: int


_CHARACTER = Descent(False, 0, 0)
_NO_TEXT = Descent(True, 0, 0)


class Descents:
    """Measures the descent of expressions, caching the result for each rule.

    On loading a grammar, llama.cpp follows every path from a rule down to a character, revisiting
    rules as it goes, and gives up 256 levels down.
    """

    def __init__(self, grammar: Grammar, max_levels: int) -> None:
        self._grammar = grammar
        self._max_levels = max_levels
        self._known: dict[str, Descent] = {}

    def of_rule(self, name: str, above: int = 0) -> Descent:
        if name not in self._known:
            nullable, levels, visits = self.of(self._grammar[name], above + 1)
            self._known[name] = Descent(nullable, levels + 1, visits + 1)
        return self._known[name]

    def forget(self, name: str) -> None:
        del self._known[name]

    def of(self, expr: Expr, above: int = 0) -> Descent:
        if isinstance(expr, Literal):
            return _CHARACTER if expr.text else _NO_TEXT
        if above > self._max_levels:
            raise TooDeepError
        if isinstance(expr, Sequence):
            return self._of_sequence(expr, above)
        if isinstance(expr, Ref):
            return self.of_rule(expr.name, above)
        if isinstance(expr, Choice):
            return self._of_choice(expr, above)
        if isinstance(expr, Repeat):
            nullable, levels, visits = self.of(expr.item, above + 2)
            return Descent(nullable or not expr.least, levels + 2, visits)
        return _CHARACTER

    def _of_sequence(self, expr: Sequence, above: int) -> Descent:
        first = self.of(expr.items[0], above)
        if not first.nullable:
            return first
        nullable, levels, visits = first
        for item in expr.items[1:]:
            nullable, deep, many = self.of(item, above)
            levels, visits = max(levels, deep), visits + many
            if not nullable:
                break
        return Descent(nullable, levels, visits)

    def _of_choice(self, expr: Choice, above: int) -> Descent:
        nullable, levels, visits = False, 0, 0
        for option in expr.options:
            if (found := self.of(option, above + 1)) is not _CHARACTER:
                nullable |= found.nullable
                levels, visits = max(levels, found.levels), visits + found.visits
        return Descent(nullable, levels + 1, visits)
