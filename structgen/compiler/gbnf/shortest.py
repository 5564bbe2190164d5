"""The least effort that it takes to finish each rule."""

import math
from collections import defaultdict

from structgen.compiler.gbnf.analysis import components, reference_graph
from structgen.compiler.gbnf.tree import (
    Choice,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Sequence,
    Token,
)

_LARGEST_COUNT = 2**64


class Efforts:
    """Effort counts characters and rules entered, so the easiest option never goes in a circle.

    It is infinite where there is no sentence, or none but by token ids, which only a model spells.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._of_rule: dict[str, float] = {}
        graph = reference_graph(grammar)
        users: defaultdict[str, list[str]] = defaultdict(list)
        for group in components(graph):
            for name in group:
                for used in graph[name]:
                    users[used].append(name)
            stale = dict.fromkeys(reversed(group))
            while stale:
                lowered = [name for name in stale if self._lower(name, grammar[name])]
                stale = {user: None for name in lowered for user in users[name]}

    def of(self, expr: Expr) -> float:
        if isinstance(expr, Literal):
            return len(expr.text)
        if isinstance(expr, Ref):
            return 1 + self._of_rule.get(expr.name, math.inf)
        if isinstance(expr, Sequence):
            return sum(map(self.of, expr.items))
        if isinstance(expr, Choice):
            return min(map(self.of, expr.options), default=math.inf)
        if isinstance(expr, Repeat):
            count = float(min(expr.least, _LARGEST_COUNT))
            return count * (1 + self.of(expr.item)) if count else 0
        return math.inf if isinstance(expr, Token) and expr.spelling.startswith("<[") else 1

    def _lower(self, name: str, body: Expr) -> bool:
        effort = float(self.of(body))
        if effort >= self._of_rule.get(name, math.inf):
            return False
        self._of_rule[name] = effort
        return True
