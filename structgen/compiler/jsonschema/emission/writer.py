"""Walks the shapes that a root leads to, and writes a rule for each."""

from collections import deque
from collections.abc import Sequence

from structgen.compiler.gbnf.tree import ROOT, Expr, Grammar, Ref, choice
from structgen.compiler.jsonschema.emission.book import JsonBook, rule_name
from structgen.compiler.jsonschema.emission.containers import Containers
from structgen.compiler.jsonschema.emission.nesting import Nesting
from structgen.compiler.jsonschema.emission.scalars import Scalars
from structgen.compiler.jsonschema.emission.verdicts import Verdicts
from structgen.compiler.jsonschema.evidence import is_held
from structgen.compiler.jsonschema.layout.graph import Graph
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.narrowing import was_closed
from structgen.compiler.jsonschema.shapes.cases import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    Arrays,
    Case,
    Constants,
    Numbers,
    Objects,
    Strings,
)
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Shape, Subschema

_MOST_INLINE = 12
"""Levels written within one call. Deeper ones wait their turn, which spares Python's stack."""


class Writer:
    """Writes one grammar, of the values that `solver` sees."""

    def __init__(self, solver: Solver, *, faithful: bool, whole_fractions: bool) -> None:
        self.verdicts = Verdicts()
        self.solver = solver
        self._book = JsonBook(solver.facts.algebra.work)
        self._scalars = Scalars(
            self._book, self.verdicts, faithful=faithful, whole_fractions=whole_fractions
        )
        self._containers = Containers(self._book, self._scalars, self.solver, self._value)
        self._written: dict[Shape, Expr] = {}
        self._open: dict[Shape, None] = {}
        self._pending: deque[tuple[Shape, Ref, str]] = deque()
        self._nesting = Nesting(self._book)

    def rules(self, root: Shape) -> Grammar:
        """`root` must have a value."""
        root = _referent(root)
        self._written[root] = Ref(ROOT)
        self._pending.append((root, Ref(ROOT), ROOT))
        self._write_pending()
        for tangle in self._nesting.tangles():
            self._nesting.unroll(tangle, beyond=self._value(ANYTHING, "value"))
            self.verdicts.doubt(tangle.doubts)
        self._write_pending()
        return self._book.rules

    def _write_pending(self) -> None:
        while self._pending:
            shape, rule, name = self._pending.popleft()
            self._book.define(rule, self._body(shape, name))

    def _value(self, shape: Shape, hint: str) -> Expr:
        shape = _referent(shape)
        if (known := self._written.get(shape)) is not None:
            return known
        cases = self.solver.cases(shape)
        nests = any(isinstance(case, Arrays | Objects) for case in cases)
        own_name = _own_name(shape, cases)
        name = own_name or hint
        if nests and (own_name or shape in self._open or len(self._open) > _MOST_INLINE):
            rule = self._written[shape] = self._book.reserve(name)
            self._pending.append((shape, rule, name))
            return rule
        self._open[shape] = None
        body = self._body(shape, name)
        del self._open[shape]
        if own_name:
            body = self._book.shared(own_name, body)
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
                rule = self._written[shape] if is_whole_rule else self._book.shared(hint, body)
                self._nesting.note(rule, shape, chosen)
                options.append(body if is_whole_rule else rule)
        for case in cases:
            if not isinstance(case, Arrays | Objects) and self.solver.has_case(case):
                options.append(self._scalar(case, name))
        return choice(*options)

    def _layout(self, case: Case) -> Graph | Arrays | None:
        assert isinstance(case, Arrays | Objects)
        layout = self.solver.laid_out(case)
        if layout:
            self.verdicts.doubt(layout.doubts)
        if layout and isinstance(case, Objects) and was_closed(case):
            self.verdicts.narrow(case.declared_at, "no other keys")
        return layout

    def _scalar(self, case: Strings | Numbers | Constants, name: str) -> Expr:
        self.verdicts.doubt(case.doubts)
        if isinstance(case, Strings):
            language, dropped = self.solver.facts.algebra.languages.of(case)
            self.verdicts.doubt(dropped)
            return self._scalars.text(language, "quotation" if is_held(case) else f"{name}-text")
        if isinstance(case, Numbers):
            return self._scalars.numbers(case, name)
        return self._scalars.constants(case, name)


def _referent(shape: Shape) -> Shape:
    """A schema that only refers to another is that other."""
    while isinstance(shape, Subschema) and isinstance(shape.body, Subschema):
        shape = shape.body
    return shape


def _own_name(shape: Shape, cases: Sequence[Case]) -> str | None:
    if shape is ANYTHING:
        return "value"
    return rule_name(shape.name) if isinstance(shape, Subschema) and shape.name else None
