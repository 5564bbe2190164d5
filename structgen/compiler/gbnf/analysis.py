"""Facts about a grammar's rules. Nothing here recurses from rule to rule, so chains may be long."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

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
    """`expr` and everything inside it, in reading order."""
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
    """The rules that `start` leads to, each with the rules that it names."""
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
    """Can `expr` match the empty text, given the rules that can?"""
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
    """Does `expr` match any text at all, given the rules that do?"""
    if isinstance(expr, Ref):
        return expr.name in ending
    if isinstance(expr, Choice):
        return any(can_end(option, ending) for option in expr.options)
    if isinstance(expr, Repeat) and not expr.least:
        return True
    return all(can_end(part, ending) for part in parts_of(expr))


def rules_that(holds: Callable[[Expr, Container[str]], bool], grammar: Grammar) -> set[str]:
    """The least set of rules whose bodies `holds` is true of, given that set."""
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
    """The leaves that a match of `expr` can begin with."""
    if not isinstance(expr, Sequence | Choice | Repeat):
        yield expr
    for part in parts_of(expr):
        yield from leftmost(part, nullable)
        if isinstance(expr, Sequence) and not is_nullable(part, nullable):
            return


def left_corners(expr: Expr, nullable: Container[str]) -> list[str]:
    """The rules that a match of `expr` can begin with."""
    names = (leaf.name for leaf in leftmost(expr, nullable) if isinstance(leaf, Ref))
    return list(dict.fromkeys(names))


def components(graph: Graph) -> list[list[str]]:
    """Strongly connected components, each after those that it leads to (Tarjan's algorithm).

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
    """The components whose members lead back to themselves."""
    return [group for group in components(graph) if group[1:] or group[0] in graph[group[0]]]
