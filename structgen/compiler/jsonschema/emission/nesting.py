"""Recursion through branches that overlap, on which llama.cpp's stacks multiply at every level.

Where only what follows a nested value tells two branches apart, a parser that works from the top
must read that value once for each. Such rules are held for a few levels, and deeper values are left
to validation.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from structgen.compiler.gbnf.analysis import cycles, reference_graph
from structgen.compiler.gbnf.tree import Expr, Ref, with_parts
from structgen.compiler.jsonschema.emission.book import JsonBook
from structgen.compiler.jsonschema.shapes.cases import Arrays, Case, Doubt, Objects
from structgen.compiler.jsonschema.shapes.terms import Known, Shape, conjuncts

_MOST_LEVELS = 8
_MOST_COPIES = 6_000
_WORK_FOR_PROBES = 200_000
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')


class Tangle(NamedTuple):
    """Rules that lead to one another, and are safe for `levels` arrays or objects deep."""

    rules: list[str]
    levels: int
    blamed: list[str]

    @property
    def doubts(self) -> list[Doubt]:
        reason = (
            "its branches overlap and hold one another, "
            f"so the grammar follows them only to a depth of {self.levels}"
        )
        return [Doubt(at, reason) for at in self.blamed]


class Nesting:
    def __init__(self, book: JsonBook) -> None:
        self._book = book
        self._bracketed: set[str] = set()
        self._branching: dict[str, Shape] = {}

    def note(self, rule: Expr, shape: Shape, cases: Sequence[Case]) -> None:
        """`rule` is for `cases`, which are the arrays or the objects of `shape`."""
        assert isinstance(rule, Ref)
        self._bracketed.add(rule.name)
        if len(cases) > 1 or _divides_entries(cases[0]):
            self._branching[rule.name] = shape

    def tangles(self) -> list[Tangle]:
        rules = self._book.rules
        loops = cycles(reference_graph(rules)) if self._branching else []
        if not (
            suspects := [loop for loop in loops if not self._branching.keys().isdisjoint(loop)]
        ):
            return []
        from structgen.compiler.gbnf.ambiguity import ambiguities
        from structgen.compiler.gbnf.probes import Probes

        probes, found = Probes(rules), []
        for loop in suspects:
            crowded = ambiguities(rules, probes.round(loop), _WORK_FOR_PROBES // len(suspects))
            if depth := min((_depth(each.text) for each in crowded), default=0):
                levels = min(depth * 2 // 3, _MOST_LEVELS, _MOST_COPIES // len(loop))
                found.append(Tangle(loop, max(levels, 1), self._blamed(loop)))
        return found

    def unroll(self, tangle: Tangle, beyond: Expr) -> None:
        """A copy of the rules for each level. Below the last stands `beyond`."""
        bodies = {name: self._book.rules[name] for name in tangle.rules}
        copies = {(name, int(name in self._bracketed)): Ref(name) for name in bodies}
        pending = list(copies)

        def at_level(expr: Expr, level: int) -> Expr:
            if not isinstance(expr, Ref) or expr.name not in bodies:
                return with_parts(expr, lambda part: at_level(part, level))
            if (level := level + (expr.name in self._bracketed)) > tangle.levels:
                return beyond
            if (expr.name, level) not in copies:
                copies[expr.name, level] = self._book.reserve(f"{expr.name}-level-{level}")
                pending.append((expr.name, level))
            return copies[expr.name, level]

        for name, level in pending:
            self._book.define(copies[name, level], at_level(bodies[name], level))

    def _blamed(self, loop: list[str]) -> list[str]:
        shapes = filter(None, map(self._branching.get, loop))
        keywords = [keyword for shape in shapes for keyword in conjuncts(shape)]
        logic = [
            keyword
            for keyword in keywords
            if not isinstance(keyword, Known) or any(map(_divides_entries, keyword.cases))
        ]
        return [keyword.at for keyword in logic or keywords[:1]]


def _divides_entries(case: Case) -> bool:
    """Whether what may follow an entry can depend on its value."""
    if isinstance(case, Arrays):
        return bool(case.excluded or case.contains)
    return isinstance(case, Objects) and bool(case.excluded)


def _depth(text: str) -> int:
    """The brackets that are open at the end of an unfinished value."""
    bare = _STRING.sub("", text)
    return max(1, sum(map(bare.count, "[{")) - sum(map(bare.count, "]}")))
