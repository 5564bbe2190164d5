"""Writes a whole grammar: a rule for each shape that the root leads to."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from structgen.compiler.gbnf.analysis import cycles, reference_graph
from structgen.compiler.gbnf.tree import ROOT, Expr, Grammar, Ref, choice, with_parts
from structgen.compiler.jsonschema.emission.builder import Deviations, JsonRuleBuilder, rule_name
from structgen.compiler.jsonschema.emission.containers import ContainerWriter
from structgen.compiler.jsonschema.emission.scalars import ScalarWriter
from structgen.compiler.jsonschema.layout.graph import EntryGraph
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.narrowing import was_closed
from structgen.compiler.jsonschema.shapes.shape import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ANYTHING,
    Arrays,
    Atom,
    Case,
    Constants,
    Numbers,
    Objects,
    Relaxation,
    Shape,
    Strings,
    Subschema,
    conjuncts,
)
from structgen.compiler.jsonschema.verbatim import is_restricted

_MOST_LEVELS = 8
_MOST_COPIES = 6_000
_WORK_FOR_PROBES = 200_000
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')
_MOST_INLINE = 12
"""The most levels written within one call. Deeper ones are queued, to spare Python's stack."""


class GrammarWriter:
    """Writes one grammar, for the values that `solver` sees."""

    def __init__(
        self, solver: Solver, *, faithful: bool, whole_fractions: bool, one_line: bool
    ) -> None:
        self.deviations = Deviations()
        self.solver = solver
        self._builder = JsonRuleBuilder(solver.analysis.algebra.work, one_line=one_line)
        self._scalars = ScalarWriter(
            self._builder, self.deviations, faithful=faithful, whole_fractions=whole_fractions
        )
        self._containers = ContainerWriter(self._builder, self._scalars, self.solver, self._value)
        self._written: dict[Shape, Expr] = {}
        self._open: dict[Shape, None] = {}
        self._pending: deque[tuple[Shape, Ref, str]] = deque()
        self._unroller = RecursionUnroller(self._builder)

    def rules(self, root: Shape) -> Grammar:
        """Return the grammar for `root`, which must have a value."""
        root = _referent(root)
        self._written[root] = Ref(ROOT)
        self._pending.append((root, Ref(ROOT), ROOT))
        self._write_pending()
        for cycle in self._unroller.ambiguous_cycles():
            self._unroller.unroll(cycle, beyond=self._value(ANYTHING, "value"))
            self.deviations.relax(cycle.relaxations)
        self._write_pending()
        return self._builder.grammar

    def _write_pending(self) -> None:
        while self._pending:
            shape, rule, name = self._pending.popleft()
            self._builder.define(rule, self._body(shape, name))

    def _value(self, shape: Shape, hint: str) -> Expr:
        shape = _referent(shape)
        if (known := self._written.get(shape)) is not None:
            return known
        cases = self.solver.cases(shape)
        nests = any(isinstance(case, Arrays | Objects) for case in cases)
        own_name = _own_name(shape, cases)
        name = own_name or hint
        if nests and (own_name or shape in self._open or len(self._open) > _MOST_INLINE):
            rule = self._written[shape] = self._builder.reserve(name)
            self._pending.append((shape, rule, name))
            return rule
        self._open[shape] = None
        body = self._body(shape, name)
        del self._open[shape]
        if own_name:
            body = self._builder.shared(own_name, body)
        return self._written.setdefault(shape, body)

    def _body(self, shape: Shape, name: str) -> Expr:
        cases = self.solver.cases(shape)
        options = []
        for kind, brackets, word in ((Objects, "{}", "object"), (Arrays, "[]", "array")):
            chosen = [case for case in cases if isinstance(case, kind)]
            if layouts := [layout for case in chosen if (layout := self._layout(case))]:
                body = self._containers.union(brackets, layouts, name)
                is_whole_rule = shape in self._written and len(chosen) == len(cases)
                hint = word if chosen[0] in (ALL_ARRAYS, ALL_OBJECTS) else f"{name}-{word}"
                rule = self._written[shape] if is_whole_rule else self._builder.shared(hint, body)
                self._unroller.note(rule, shape, chosen)
                options.append(body if is_whole_rule else rule)
        for case in cases:
            if not isinstance(case, Arrays | Objects) and self.solver.case_has_value(case):
                options.append(self._scalar(case, name))
        return choice(*options)

    def _layout(self, case: Case) -> EntryGraph | Arrays | None:
        assert isinstance(case, Arrays | Objects)
        layout = self.solver.laid_out(case)
        if layout:
            self.deviations.relax(layout.relaxations)
        if layout and isinstance(case, Objects) and was_closed(case):
            self.deviations.narrow(case.declared_at, "no other keys")
        return layout

    def _scalar(self, case: Strings | Numbers | Constants, name: str) -> Expr:
        self.deviations.relax(case.relaxations)
        if isinstance(case, Strings):
            language, dropped = self.solver.analysis.algebra.languages.of(case)
            self.deviations.relax(dropped)
            return self._scalars.text(
                language, "quotation" if is_restricted(case) else f"{name}-text"
            )
        if isinstance(case, Numbers):
            return self._scalars.numbers(case, name)
        return self._scalars.constants(case, name)


def _referent(shape: Shape) -> Shape:
    """Follow a schema that only refers to another, and return that other."""
    while isinstance(shape, Subschema) and isinstance(shape.body, Subschema):
        shape = shape.body
    return shape


def _own_name(shape: Shape, cases: Sequence[Case]) -> str | None:
    if shape is ANYTHING:
        return "value"
    return rule_name(shape.name) if isinstance(shape, Subschema) and shape.name else None


class AmbiguousCycle(NamedTuple):
    """Rules that lead to one another, and are safe only `levels` arrays or objects deep."""

    rules: list[str]
    levels: int
    blamed: list[str]

    @property
    def relaxations(self) -> list[Relaxation]:
        reason = (
            "its branches overlap and hold one another, "
            f"so the grammar follows them only to a depth of {self.levels}"
        )
        return [Relaxation(at, reason) for at in self.blamed]


class RecursionUnroller:
    """Bounds recursion through overlapping branches, which multiplies llama.cpp's stacks.

    Where only what follows a nested value tells two branches apart, a top-down parser must read
    that value once for each. Such rules are enforced for a few levels, and deeper values are left
    to validation.
    """

    def __init__(self, builder: JsonRuleBuilder) -> None:
        self._builder = builder
        self._bracketed: set[str] = set()
        self._branching: dict[str, Shape] = {}

    def note(self, rule: Expr, shape: Shape, cases: Sequence[Case]) -> None:
        """Record that `rule` is for `cases`, which are the arrays or the objects of `shape`."""
        assert isinstance(rule, Ref)
        self._bracketed.add(rule.name)
        if len(cases) > 1 or _divides_entries(cases[0]):
            self._branching[rule.name] = shape

    def ambiguous_cycles(self) -> list[AmbiguousCycle]:
        rules = self._builder.grammar
        loops = cycles(reference_graph(self._builder.without_tables)) if self._branching else []
        if not (
            suspects := [loop for loop in loops if not self._branching.keys().isdisjoint(loop)]
        ):
            return []
        from structgen.compiler.gbnf.passes.ambiguity import Probes, ambiguities

        probes, found = Probes(rules), []
        for loop in suspects:
            crowded = ambiguities(rules, probes.round(loop), _WORK_FOR_PROBES // len(suspects))
            if depth := min((_depth(each.text) for each in crowded), default=0):
                levels = min(depth * 2 // 3, _MOST_LEVELS, _MOST_COPIES // len(loop))
                found.append(AmbiguousCycle(loop, max(levels, 1), self._blamed(loop)))
        return found

    def unroll(self, cycle: AmbiguousCycle, beyond: Expr) -> None:
        """Copy a cycle's rules for each level, with `beyond` below the last."""
        bodies = {name: self._builder.rules[name] for name in cycle.rules}
        copies = {(name, int(name in self._bracketed)): Ref(name) for name in bodies}
        pending = list(copies)

        def at_level(expr: Expr, level: int) -> Expr:
            if not isinstance(expr, Ref) or expr.name not in bodies:
                return with_parts(expr, lambda part: at_level(part, level))
            if (level := level + (expr.name in self._bracketed)) > cycle.levels:
                return beyond
            if (expr.name, level) not in copies:
                copies[expr.name, level] = self._builder.reserve(f"{expr.name}-level-{level}")
                pending.append((expr.name, level))
            return copies[expr.name, level]

        for name, level in pending:
            self._builder.define(copies[name, level], at_level(bodies[name], level))

    def _blamed(self, loop: list[str]) -> list[str]:
        shapes = filter(None, map(self._branching.get, loop))
        keywords = [keyword for shape in shapes for keyword in conjuncts(shape)]
        logic = [
            keyword
            for keyword in keywords
            if not isinstance(keyword, Atom) or any(map(_divides_entries, keyword.cases))
        ]
        return [keyword.at for keyword in logic or keywords[:1]]


def _divides_entries(case: Case) -> bool:
    """Whether what may follow one of a case's entries can depend on that entry's value."""
    if isinstance(case, Arrays):
        return bool(case.excluded or case.contains)
    return isinstance(case, Objects) and bool(case.excluded)


def _depth(text: str) -> int:
    """Count the brackets that are open at the end of an unfinished value."""
    bare = _STRING.sub("", text)
    return max(1, sum(map(bare.count, "[{")) - sum(map(bare.count, "]}")))
