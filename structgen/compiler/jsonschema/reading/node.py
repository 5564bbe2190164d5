"""A subschema as its keywords' readers see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from structgen.compiler.jsonschema.reading.documents import Place
from structgen.compiler.jsonschema.reading.patterns import Patterns
from structgen.compiler.jsonschema.shapes.terms import Shape
from structgen.text.exact_json import Json, pointer


@dataclass(frozen=True, slots=True)
class Context:
    """What a subschema inherits from the way that it was reached.

    `scope` has the addresses of the resources that brought a new dynamic anchor, outermost first.
    """

    scope: tuple[str, ...] = ()
    verbatim: bool | None = None


class Source(Protocol):
    patterns: Patterns

    def node(self, place: Place, context: Context) -> Node: ...

    def shape(self, node: Node) -> Shape: ...

    def target(self, node: Node, keyword: str) -> Node: ...


@dataclass(frozen=True, eq=False)
class Node:
    """`keywords` are those that have effect in the subschema's draft."""

    place: Place
    context: Context
    keywords: dict[str, Json]
    source: Source

    def __getitem__(self, keyword: str) -> Json:
        return self.keywords[keyword]

    def __contains__(self, keyword: str) -> bool:
        return keyword in self.keywords

    def at(self, *steps: str | int) -> str:
        return self.place.at + pointer(steps)

    def child(self, *steps: str | int) -> Node:
        return self.source.node(self.place.inside(*steps), self.context)

    def children(self, keyword: str) -> list[Node]:
        return [self.child(keyword, index) for index in range(len(self[keyword]))]

    def target(self, keyword: str) -> Node:
        return self.source.target(self, keyword)

    @property
    def shape(self) -> Shape:
        return self.source.shape(self)
