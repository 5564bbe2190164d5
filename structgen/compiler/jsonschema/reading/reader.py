"""Gives each subschema one shape, so that references to it meet and recursion closes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from structgen.compiler.jsonschema.limits import WorkBudget
from structgen.compiler.jsonschema.reading.keywords import (
    additional_properties,
    bound,
    combination,
    complement,
    conditional,
    contains,
    dependencies,
    item_count,
    items,
    length,
    listed,
    moment_bound,
    multiple,
    of_type,
    pattern,
    pattern_properties,
    phrases,
    properties,
    property_count,
    property_names,
    reference,
    required,
    text_format,
    unique,
)
from structgen.compiler.jsonschema.reading.node import Inherited, PatternCache, SchemaNode
from structgen.compiler.jsonschema.reading.references import Location, SchemaDocuments
from structgen.compiler.jsonschema.reading.unevaluated import unevaluated
from structgen.compiler.jsonschema.shapes.shape import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ANYTHING,
    LITERALS,
    Atom,
    Numbers,
    Shape,
    Strings,
    Subschema,
    intersection,
)
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json
from structgen.validation import check_schema

_DEFINITIONS = ("$defs", "definitions", "schemas")


class Keyword(NamedTuple):
    """`since` is the first draft that has it. One that has a `leader` is read with that keyword."""

    read: Callable[[SchemaNode, str], Shape] | None
    since: int = 4
    leader: str | None = None


KEYWORDS: dict[str, Keyword] = {
    "type": Keyword(of_type),
    "enum": Keyword(listed),
    "const": Keyword(listed, since=6),
    "minimum": Keyword(bound),
    "maximum": Keyword(bound),
    "exclusiveMinimum": Keyword(bound),
    "exclusiveMaximum": Keyword(bound),
    "multipleOf": Keyword(multiple),
    "minLength": Keyword(length),
    "maxLength": Keyword(length),
    "pattern": Keyword(pattern),
    "format": Keyword(text_format),
    "formatMinimum": Keyword(moment_bound),
    "formatMaximum": Keyword(moment_bound),
    "formatExclusiveMinimum": Keyword(moment_bound),
    "formatExclusiveMaximum": Keyword(moment_bound),
    "x-must-say": Keyword(phrases),
    "x-never-say": Keyword(phrases),
    "items": Keyword(items),
    "prefixItems": Keyword(items, since=2020),
    "additionalItems": Keyword(items),
    "unevaluatedItems": Keyword(unevaluated, since=2019),
    "minItems": Keyword(item_count),
    "maxItems": Keyword(item_count),
    "contains": Keyword(contains, since=6),
    "minContains": Keyword(None, since=2019, leader="contains"),
    "maxContains": Keyword(None, since=2019, leader="contains"),
    "uniqueItems": Keyword(unique),
    "properties": Keyword(properties),
    "required": Keyword(required),
    "patternProperties": Keyword(pattern_properties),
    "additionalProperties": Keyword(additional_properties),
    "unevaluatedProperties": Keyword(unevaluated, since=2019),
    "propertyNames": Keyword(property_names, since=6),
    "minProperties": Keyword(property_count),
    "maxProperties": Keyword(property_count),
    "dependencies": Keyword(dependencies),
    "dependentRequired": Keyword(dependencies, since=2019),
    "dependentSchemas": Keyword(dependencies, since=2019),
    "allOf": Keyword(combination),
    "anyOf": Keyword(combination),
    "oneOf": Keyword(combination),
    "not": Keyword(complement),
    "if": Keyword(conditional, since=7),
    "then": Keyword(None, since=7, leader="if"),
    "else": Keyword(None, since=7, leader="if"),
    "$ref": Keyword(reference),
    "$dynamicRef": Keyword(reference, since=2020),
    "$recursiveRef": Keyword(reference, since=2019),
}


class SchemaReader:
    def __init__(self, documents: SchemaDocuments, work: WorkBudget) -> None:
        self.patterns = PatternCache(work)
        self._documents = documents
        self._nodes: dict[tuple[str, Inherited], SchemaNode] = {}
        self._shapes: dict[SchemaNode, Shape] = {}
        self._targets: set[str] = set()
        self.root = self.node(documents.root, Inherited())

    @property
    def nodes(self) -> list[SchemaNode]:
        """Those met so far."""
        return list(self._nodes.values())

    def node(self, place: Location, context: Inherited) -> SchemaNode:
        if place.address != self._documents.root.address:
            context = self._entering(place.address, context)
        if isinstance(place.value, dict) and "x-verbatim" in place.value:
            context = replace(context, verbatim=place.value["x-verbatim"])
        if (node := self._nodes.get((place.at, context))) is None:
            node = self._nodes[place.at, context] = SchemaNode(
                place, context, _in_force(place), self
            )
        return node

    def shape(self, node: SchemaNode) -> Shape:
        if (shape := self._shapes.get(node)) is None:
            shape = self._shapes[node] = self._new_shape(node)
            if node.keywords.keys() == {"$ref"}:
                # Two references to one schema are one shape, and so cancel or merge at sight.
                shape = self._shapes[node] = self.shape(self.target(node, "$ref"))
        return shape

    def target(self, node: SchemaNode, keyword: str) -> SchemaNode:
        place = self._documents.resolve(node[keyword], node.place, node.at(keyword))
        if keyword != "$ref":
            place = self._outermost(node[keyword].partition("#")[2], place, node.context)
        if place.at not in self._targets:
            self._targets.add(place.at)
            self._check(place)
        return self.node(place, node.context)

    def _new_shape(self, node: SchemaNode) -> Shape:
        if node.place.value is False:
            return Atom((), node.at())
        if not node.keywords and node.context.verbatim is None:
            return ANYTHING
        holder, _, last = node.at().rpartition("/")
        name = last if holder.rpartition("/")[2] in _DEFINITIONS else None
        return Subschema(node.at(), partial(_read, node), name)

    def _entering(self, address: str, context: Inherited) -> Inherited:
        outer = (self._documents.root.address, *context.scope)
        taken = {name for each in outer for name in self._dynamic_anchors(each)}
        if self._dynamic_anchors(address).keys() <= taken:
            return context
        return replace(context, scope=(*context.scope, address))

    def _dynamic_anchors(self, address: str) -> dict[str, Location]:
        resource = self._documents.resource(address)
        return resource.dynamic_anchors if resource else {}

    def _outermost(self, anchor: str, place: Location, context: Inherited) -> Location:
        """A reference to a dynamic anchor goes to the first anchor of that name in scope."""
        addresses = (self._documents.root.address, *context.scope, place.address)
        anchored = [
            each[anchor] for each in map(self._dynamic_anchors, addresses) if anchor in each
        ]
        return anchored[0] if anchored and anchored[-1].at == place.at else place

    def _check(self, place: Location) -> None:
        if self._documents.is_in_standard_place(place):
            return
        try:
            check_schema(place.value)
        except ConstraintError as error:
            raise ConstraintError(f"In {place.at}: {error.message}", hint=error.hint) from None


def _in_force(place: Location) -> dict[str, Json]:
    if not isinstance(place.value, dict):
        return {}
    if place.draft <= 7 and "$ref" in place.value:
        return {"$ref": place.value["$ref"]}
    return {
        name: value
        for name, value in place.value.items()
        if name in KEYWORDS and KEYWORDS[name].since <= place.draft
    }


def _read(node: SchemaNode) -> Shape:
    # The order of the parts is the order of an object's keys; `type` first keeps the rest small.
    names = sorted(node.keywords, key=lambda name: (name != "type", name != "properties"))
    parts = [read(node, name) for name in names if (read := KEYWORDS[name].read)]
    if (verbatim := node.context.verbatim) is not None:
        marked = (Strings(verbatim=verbatim), Numbers(verbatim=verbatim))
        parts.append(Atom((ALL_OBJECTS, ALL_ARRAYS, *marked, LITERALS), node.at("x-verbatim")))
    return intersection(*parts)
