"""A JSON Schema as grammar rules, with a word on each place where the two differ."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from structgen.compiler.gbnf.tree import Grammar
from structgen.compiler.jsonschema import limits
from structgen.compiler.jsonschema.emission.verdicts import Verdicts
from structgen.compiler.jsonschema.emission.writer import Writer
from structgen.compiler.jsonschema.evidence import Evidence
from structgen.compiler.jsonschema.impossible import culprit, reason
from structgen.compiler.jsonschema.key_order import in_schema_order
from structgen.compiler.jsonschema.layout.facts import Facts
from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.narrowing import Narrowing
from structgen.compiler.jsonschema.reading.documents import Documents
from structgen.compiler.jsonschema.reading.node import Node
from structgen.compiler.jsonschema.reading.reader import Reader
from structgen.compiler.jsonschema.shapes.algebra import Algebra
from structgen.compiler.jsonschema.shapes.cases import Case
from structgen.compiler.jsonschema.shapes.terms import Shape
from structgen.errors import ConstraintError, InvalidAnswerError, StructgenError
from structgen.text.exact_json import Json
from structgen.validation import check_schema


class Compiled(NamedTuple):
    rules: Grammar
    verdicts: Verdicts


class Compiler:
    """Keeps the shapes of one schema, so that holding it to each new document is cheap."""

    def __init__(self, schema: Json, base: Path | None, *, faithful: bool) -> None:
        limits.check_size(schema)
        self.warnings = tuple(check_schema(schema))
        self._faithful = faithful
        self._documents = Documents(schema, base)
        work = limits.Work()
        self._reader = Reader(self._documents, work)
        self._facts = Facts(Algebra(work))
        every_case = partial(in_schema_order, self._facts.algebra)
        self._cases = cache(every_case if faithful else Narrowing(self._facts).cases)
        self._lock = threading.Lock()
        with work.others.running(), _collector_paused():
            self.compiled = self._compile(self._cases, self._impossible)

    @property
    def subschemas(self) -> list[Node]:
        """Those that compiling has read."""
        return self._reader.nodes

    @property
    def files(self) -> dict[str, Json]:
        """The documents that references have led to, by name."""
        return self._documents.files

    def held_to(self, evidence: Evidence) -> Compiled:
        held = cache(evidence.held)
        with self._lock:
            self._facts.algebra.begin_again()
            return self._compile(lambda shape: list(map(held, self._cases(shape))), self._unfounded)

    def _compile(
        self, view: Callable[[Shape], Sequence[Case]], failure: Callable[[Solver], StructgenError]
    ) -> Compiled:
        solver = Solver(self._facts, view)
        whole_fractions = self._documents.root.draft > 4
        writer = Writer(solver, faithful=self._faithful, whole_fractions=whole_fractions)
        try:
            if not solver.has(root := self._reader.root.shape):
                raise failure(solver)
            return Compiled(writer.rules(root), writer.verdicts)
        except RecursionError:
            raise ConstraintError(
                "The schema's references and required values are nested too deeply to compile.",
                hint=limits.SIMPLIFY,
            ) from None

    def _unfounded(self, solver: Solver) -> InvalidAnswerError:
        field = culprit(self._reader.root.shape, solver).field
        subject = f"the required field {field}" if field else "the answer"
        return InvalidAnswerError(
            f"The document has nothing that fits {subject}, which must be taken from it verbatim.",
            hint='Let it be null or left out, or give it "x-verbatim": false.',
        )

    def _impossible(self, solver: Solver) -> ConstraintError:
        found = culprit(self._reader.root.shape, solver)
        values = {node.at(name): node[name] for node in self.subschemas for name in node.keywords}
        subject = f"the field {found.field} is required, but " if found.field else ""
        return ConstraintError(
            f"No value satisfies the schema: {subject}{reason(found, solver, values)}.",
            hint="Let the recursion end: make it optional, nullable, or an array that may be empty."
            if found.is_endless
            else "Loosen or remove what is named.",
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes many objects and frees few: looking for cycles would take a third of it."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
