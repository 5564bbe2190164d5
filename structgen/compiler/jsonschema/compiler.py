"""Compiles a JSON Schema to grammar rules, or explains why no value satisfies it."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from structgen.compiler.gbnf.tree import Grammar
from structgen.compiler.jsonschema import limits
from structgen.compiler.jsonschema.emission.builder import Deviations
from structgen.compiler.jsonschema.emission.writer import GrammarWriter
from structgen.compiler.jsonschema.layout.analysis import ShapeAnalysis
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.narrowing import Narrowing, in_schema_order
from structgen.compiler.jsonschema.reading.node import SchemaNode
from structgen.compiler.jsonschema.reading.reader import SchemaReader
from structgen.compiler.jsonschema.reading.references import SchemaDocuments
from structgen.compiler.jsonschema.shapes.algebra import Algebra
from structgen.compiler.jsonschema.shapes.operations import item_at, value_at
from structgen.compiler.jsonschema.shapes.shape import (
    AllOf,
    AnyOf,
    Arrays,
    Case,
    Not,
    Objects,
    OneOf,
    Shape,
    conjuncts,
    intersection,
)
from structgen.compiler.jsonschema.verbatim import VerbatimSource
from structgen.errors import ConstraintError, InvalidAnswerError, StructgenError
from structgen.text.exact_json import Json, dumps, pointer
from structgen.validation import check_schema

_MOST_KEYWORDS = 40
_LONGEST_VALUE = 40


class CompiledSchema(NamedTuple):
    """The rules of a grammar, and the keywords at which they differ from the schema."""

    rules: Grammar
    deviations: Deviations


class SchemaCompiler:
    """Compiles one schema, and keeps its shapes so that restricting it to a document is cheap."""

    def __init__(
        self, schema: Json, base: Path | None, *, faithful: bool, one_line: bool = False
    ) -> None:
        limits.check_size(schema)
        self.warnings = tuple(check_schema(schema))
        self._faithful = faithful
        self._one_line = one_line
        self._documents = SchemaDocuments(schema, base)
        work = limits.WorkBudget()
        self._reader = SchemaReader(self._documents, work)
        self._analysis = ShapeAnalysis(Algebra(work))
        every_case = partial(in_schema_order, self._analysis.algebra)
        self._cases = cache(every_case if faithful else Narrowing(self._analysis).cases)
        self._lock = threading.Lock()
        with work.others.running():
            self.compiled = self._compile(self._cases, self._unsatisfiable)

    @property
    def subschemas(self) -> list[SchemaNode]:
        """The subschemas that the compiler has read."""
        return self._reader.nodes

    @property
    def files(self) -> dict[str, Json]:
        """The contents of the files that references have led to, by name."""
        return self._documents.files

    def held_to(self, source: VerbatimSource) -> CompiledSchema:
        """Compile the schema again, with its verbatim fields restricted to one document."""
        restrict = cache(source.restrict)
        with self._lock:
            self._analysis.algebra.begin_again()
            return self._compile(
                lambda shape: list(map(restrict, self._cases(shape))), self._missing_from_document
            )

    def _compile(
        self, view: Callable[[Shape], Sequence[Case]], failure: Callable[[Solver], StructgenError]
    ) -> CompiledSchema:
        solver = Solver(self._analysis, view)
        writer = GrammarWriter(
            solver,
            faithful=self._faithful,
            whole_fractions=self._documents.root.draft > 4,
            one_line=self._one_line,
        )
        try:
            if not solver.has_value(root := self._reader.root.shape):
                raise failure(solver)
            return CompiledSchema(writer.rules(root), writer.deviations)
        except RecursionError:
            raise ConstraintError(
                "The schema's references and required values are nested too deeply to compile.",
                hint=limits.SIMPLIFY,
            ) from None

    def _missing_from_document(self, solver: Solver) -> InvalidAnswerError:
        field = _find_empty_field(self._reader.root.shape, solver).field
        subject = f"the required field {field}" if field else "the answer"
        return InvalidAnswerError(
            f"The document has nothing that fits {subject}, which must be taken from it verbatim.",
            hint='Let it be null or left out, or give it "x-verbatim": false.',
        )

    def _unsatisfiable(self, solver: Solver) -> ConstraintError:
        found = _find_empty_field(self._reader.root.shape, solver)
        values = {node.at(name): node[name] for node in self.subschemas for name in node.keywords}
        subject = f"the field {found.field} is required, but " if found.field else ""
        return ConstraintError(
            f"No value satisfies the schema: {subject}{_why_empty(found, solver, values)}.",
            hint="Let the recursion end: make it optional, nullable, or an array that may be empty."
            if found.is_infinite
            else "Loosen or remove what is named.",
        )


class _EmptyField(NamedTuple):
    """The innermost required entry that has no value. `field` points into the answer."""

    field: str
    shape: Shape
    is_infinite: bool


def _find_empty_field(root: Shape, solver: Solver) -> _EmptyField:
    steps: list[str | int] = []
    shape, seen = root, set()
    while shape not in seen:
        seen.add(shape)
        required = (entry for case in solver.cases(shape)[:1] for entry in _required(case))
        lacking = next((entry for entry in required if not solver.has_value(entry[1])), None)
        if lacking is None:
            return _EmptyField(pointer(steps), shape, False)
        steps.append(lacking[0])
        shape = lacking[1]
    return _EmptyField(pointer(steps), shape, True)


def _why_empty(found: _EmptyField, solver: Solver, values: Mapping[str, Json]) -> str:
    """Name the keywords that leave a field with no value. `values` has each one's, by pointer."""
    if found.is_infinite:
        return "it must always hold another value like itself, without end"
    keywords = _conflict(list(dict.fromkeys(conjuncts(found.shape))), solver)
    named = list(dict.fromkeys(_described(keyword, values) for keyword in keywords))
    if len(named) > 1:
        together = "both" if len(named) == 2 else "all"
        return f"{', '.join(named[:-1])} and {named[-1]} cannot {together} hold"
    if isinstance(keywords[0], OneOf):
        return f"no value matches exactly one branch of {named[0]}"
    return f"{named[0]} allows no value"


def _required(case: Case) -> Iterator[tuple[str | int, Shape]]:
    if isinstance(case, Objects):
        yield from ((key, value_at(case, key)) for key in case.required)
    elif isinstance(case, Arrays):
        needed = range(min(case.least, len(case.prefix) + 1))
        yield from ((index, item_at(case, index)) for index in needed)


def _conflict(keywords: list[Shape], solver: Solver) -> list[Shape]:
    """Reduce `keywords` to a few that still allow no value together."""
    for keyword in keywords[::-1][:_MOST_KEYWORDS]:
        others = [other for other in keywords if other is not keyword]
        if not solver.has_value(intersection(*others)):
            keywords = others
    return keywords


def _described(keyword: Shape, values: Mapping[str, Json]) -> str:
    assert not isinstance(keyword, AllOf)
    if keyword.at not in values or isinstance(keyword, AnyOf | OneOf | Not):
        return keyword.at or "the schema false"
    text = dumps(values[keyword.at])
    return f"{keyword.at} ({text})" if len(text) <= _LONGEST_VALUE else keyword.at
