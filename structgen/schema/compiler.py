"""A JSON Schema as grammar rules, with a word on each place where the two differ."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from structgen.errors import ConstraintError, InvalidAnswerError
from structgen.grammar.tree import Grammar
from structgen.schema import limits
from structgen.schema.emission.verdicts import Verdicts
from structgen.schema.emission.writer import Writer
from structgen.schema.evidence import Evidence
from structgen.schema.impossible import culprit, reason
from structgen.schema.layout.facts import Facts
from structgen.schema.layout.solver import Solver, View
from structgen.schema.reading.documents import Documents
from structgen.schema.reading.node import Node
from structgen.schema.reading.reader import Reader
from structgen.schema.shapes.algebra import Algebra
from structgen.schema.validation import check_schema
from structgen.text.exact_json import Json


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
        self._reader = Reader(self._documents)
        self._work = limits.Work()
        self._facts = Facts(Algebra(self._work))
        self._lock = threading.Lock()
        self.compiled = self._compile()

    @property
    def subschemas(self) -> list[Node]:
        """Those that compiling has read."""
        return self._reader.nodes

    @property
    def files(self) -> dict[str, Json]:
        """The documents that references have led to, by name."""
        return self._documents.files

    def _compile(self) -> Compiled:
        with self._writer(lambda case: case) as writer:
            if not writer.solver.has(root := self._reader.root.shape):
                raise self._impossible(writer.solver)
            return Compiled(writer.rules(root), writer.verdicts)

    def held_to(self, evidence: Evidence) -> Compiled:
        with self._writer(evidence.held) as writer:
            if not writer.solver.has(root := self._reader.root.shape):
                field = culprit(root, writer.solver).field
                raise InvalidAnswerError(
                    f"Nothing in the document fits {f'the required field {field}' if field else 'the schema'}, "
                    "which must be taken from it verbatim.",
                    hint='Let it be null or left out, or give it "x-verbatim": false.',
                )
            return Compiled(writer.rules(root), writer.verdicts)

    @contextmanager
    def _writer(self, held: View) -> Iterator[Writer]:
        whole_fractions = self._documents.root.draft > 4
        with self._lock:
            self._work.steps = 0
            try:
                yield Writer(
                    self._facts, held, faithful=self._faithful, whole_fractions=whole_fractions
                )
            except RecursionError:
                raise ConstraintError(
                    "The schema's references and required values are nested too deeply to compile.",
                    hint=limits.SIMPLIFY,
                ) from None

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
