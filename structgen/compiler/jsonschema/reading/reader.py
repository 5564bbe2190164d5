"""Gives each subschema one shape, so that references to it meet and recursion closes."""

from dataclasses import replace
from functools import partial

from structgen.compiler.jsonschema.keywords import KEYWORDS
from structgen.compiler.jsonschema.limits import Work
from structgen.compiler.jsonschema.reading.documents import Documents, Place
from structgen.compiler.jsonschema.reading.node import Context, Node
from structgen.compiler.jsonschema.reading.patterns import Patterns
from structgen.compiler.jsonschema.shapes.cases import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    LITERALS,
    Numbers,
    Strings,
)
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Known, Shape, Subschema, both
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json
from structgen.validation import check_schema

_DEFINITIONS = ("$defs", "definitions", "schemas")


class Reader:
    def __init__(self, documents: Documents, work: Work) -> None:
        self.patterns = Patterns(work)
        self._documents = documents
        self._nodes: dict[tuple[str, Context], Node] = {}
        self._shapes: dict[Node, Shape] = {}
        self._targets: set[str] = set()
        self.root = self.node(documents.root, Context())

    @property
    def nodes(self) -> list[Node]:
        """Those met so far."""
        return list(self._nodes.values())

    def node(self, place: Place, context: Context) -> Node:
        if place.address != self._documents.root.address:
            context = self._entering(place.address, context)
        if isinstance(place.value, dict) and "x-verbatim" in place.value:
            context = replace(context, verbatim=place.value["x-verbatim"])
        if (node := self._nodes.get((place.at, context))) is None:
            node = self._nodes[place.at, context] = Node(place, context, _in_force(place), self)
        return node

    def shape(self, node: Node) -> Shape:
        if (shape := self._shapes.get(node)) is None:
            shape = self._shapes[node] = self._new_shape(node)
            if node.keywords.keys() == {"$ref"}:
                # Two references to one schema are one shape, and so cancel or merge at sight.
                shape = self._shapes[node] = self.shape(self.target(node, "$ref"))
        return shape

    def target(self, node: Node, keyword: str) -> Node:
        place = self._documents.resolve(node[keyword], node.place, node.at(keyword))
        if keyword != "$ref":
            place = self._outermost(node[keyword].partition("#")[2], place, node.context)
        if place.at not in self._targets:
            self._targets.add(place.at)
            self._check(place)
        return self.node(place, node.context)

    def _new_shape(self, node: Node) -> Shape:
        if node.place.value is False:
            return Known((), node.at())
        if not node.keywords and node.context.verbatim is None:
            return ANYTHING
        holder, _, last = node.at().rpartition("/")
        name = last if holder.rpartition("/")[2] in _DEFINITIONS else None
        return Subschema(node.at(), partial(_read, node), name)

    def _entering(self, address: str, context: Context) -> Context:
        outer = (self._documents.root.address, *context.scope)
        taken = {name for each in outer for name in self._dynamic_anchors(each)}
        if self._dynamic_anchors(address).keys() <= taken:
            return context
        return replace(context, scope=(*context.scope, address))

    def _dynamic_anchors(self, address: str) -> dict[str, Place]:
        resource = self._documents.resource(address)
        return resource.dynamic_anchors if resource else {}

    def _outermost(self, anchor: str, place: Place, context: Context) -> Place:
        """A reference to a dynamic anchor goes to the first anchor of that name in scope."""
        addresses = (self._documents.root.address, *context.scope, place.address)
        anchored = [
            each[anchor] for each in map(self._dynamic_anchors, addresses) if anchor in each
        ]
        return anchored[0] if anchored and anchored[-1].at == place.at else place

    def _check(self, place: Place) -> None:
        if self._documents.is_in_standard_place(place):
            return
        try:
            check_schema(place.value)
        except ConstraintError as error:
            raise ConstraintError(f"In {place.at}: {error.message}", hint=error.hint) from None


def _in_force(place: Place) -> dict[str, Json]:
    if not isinstance(place.value, dict):
        return {}
    if place.draft <= 7 and "$ref" in place.value:
        return {"$ref": place.value["$ref"]}
    return {
        name: value
        for name, value in place.value.items()
        if name in KEYWORDS and KEYWORDS[name].since <= place.draft
    }


def _read(node: Node) -> Shape:
    # The order of the parts is the order of an object's keys; `type` first keeps the rest small.
    names = sorted(node.keywords, key=lambda name: (name != "type", name != "properties"))
    parts = [read(node, name) for name in names if (read := KEYWORDS[name].read)]
    if (verbatim := node.context.verbatim) is not None:
        marked = (Strings(verbatim=verbatim), Numbers(verbatim=verbatim))
        parts.append(Known((ALL_OBJECTS, ALL_ARRAYS, *marked, LITERALS), node.at("x-verbatim")))
    return both(*parts)
