"""A subschema as the functions that read its keywords see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.limits import SPENT, WorkBudget
from structgen.compiler.jsonschema.reading.references import Location
from structgen.compiler.jsonschema.shapes.shape import Shape
from structgen.compiler.regex.compiler import CompiledRegex, compile_regex
from structgen.compiler.regex.parser import parse_regex
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, pointer


class PatternCache:
    """Compiles the patterns of one schema, each once and all within one budget."""

    def __init__(self, work: WorkBudget) -> None:
        self._work = work
        self._compiled: dict[str, CompiledRegex] = {}

    def searched(self, pattern: str, at: str) -> CompiledRegex:
        """Return the language of the texts that contain a match of `pattern`."""
        if pattern not in self._compiled:
            self._work.spend(len(pattern))
            try:
                self._compiled[pattern] = self._compile(pattern)
            except ConstraintError as error:
                raise ConstraintError(f"At {at}: {error.message}", hint=error.hint) from None
        return self._compiled[pattern]

    def _compile(self, pattern: str) -> CompiledRegex:
        if self._work.patterns.is_spent:
            parse_regex(pattern)
            return CompiledRegex(Language.anything(), SPENT)
        with self._work.patterns.running():
            compiled = compile_regex(pattern, search=True)
            # Builds any automaton that writing will need, while later patterns can be given up.
            compiled.language.is_ambiguous()
        return compiled


@dataclass(frozen=True, slots=True)
class Inherited:
    """What a subschema inherits from the path by which it was reached.

    `scope` has the addresses of the resources that brought a new dynamic anchor, outermost first.
    """

    scope: tuple[str, ...] = ()
    verbatim: bool | None = None


class NodeFactory(Protocol):
    """What a node needs from the `SchemaReader` that made it."""

    patterns: PatternCache

    def node(self, location: Location, inherited: Inherited) -> SchemaNode: ...

    def shape(self, node: SchemaNode) -> Shape: ...

    def target(self, node: SchemaNode, keyword: str) -> SchemaNode: ...


@dataclass(frozen=True, eq=False)
class SchemaNode:
    """One subschema. `keywords` has only those that have effect in its draft."""

    location: Location
    inherited: Inherited
    keywords: dict[str, Json]
    source: NodeFactory

    def __getitem__(self, keyword: str) -> Json:
        return self.keywords[keyword]

    def __contains__(self, keyword: str) -> bool:
        return keyword in self.keywords

    def at(self, *steps: str | int) -> str:
        return self.location.at + pointer(steps)

    def child(self, *steps: str | int) -> SchemaNode:
        return self.source.node(self.location.inside(*steps), self.inherited)

    def children(self, keyword: str) -> list[SchemaNode]:
        return [self.child(keyword, index) for index in range(len(self[keyword]))]

    def target(self, keyword: str) -> SchemaNode:
        return self.source.target(self, keyword)

    @property
    def shape(self) -> Shape:
        return self.source.shape(self)
