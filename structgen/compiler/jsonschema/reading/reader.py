"""Reads a schema into shapes, by the table of keywords that limit a value.

Any other keyword is an annotation. `--explain` and docs/schemas.md follow the same table.
"""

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
    datetime_bound,
    dependencies,
    item_count,
    items,
    length,
    listed,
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
    """How one keyword is read. `since` is the first draft that has it.

    A keyword with no `read` of its own is read together with the keyword `read_with`.
    """

    read: Callable[[SchemaNode, str], Shape] | None
    since: int = 4
    read_with: str | None = None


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
    "formatMinimum": Keyword(datetime_bound),
    "formatMaximum": Keyword(datetime_bound),
    "formatExclusiveMinimum": Keyword(datetime_bound),
    "formatExclusiveMaximum": Keyword(datetime_bound),
    "x-must-say": Keyword(phrases),
    "x-never-say": Keyword(phrases),
    "items": Keyword(items),
    "prefixItems": Keyword(items, since=2020),
    "additionalItems": Keyword(items),
    "unevaluatedItems": Keyword(unevaluated, since=2019),
    "minItems": Keyword(item_count),
    "maxItems": Keyword(item_count),
    "contains": Keyword(contains, since=6),
    "minContains": Keyword(None, since=2019, read_with="contains"),
    "maxContains": Keyword(None, since=2019, read_with="contains"),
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
    "then": Keyword(None, since=7, read_with="if"),
    "else": Keyword(None, since=7, read_with="if"),
    "$ref": Keyword(reference),
    "$dynamicRef": Keyword(reference, since=2020),
    "$recursiveRef": Keyword(reference, since=2019),
}


class SchemaReader:
    """Gives each subschema one shape, so that references to it agree and recursion ends."""

    def __init__(self, documents: SchemaDocuments, work: WorkBudget) -> None:
        self.patterns = PatternCache(work)
        self._documents = documents
        self._nodes: dict[tuple[str, Inherited], SchemaNode] = {}
        self._shapes: dict[SchemaNode, Shape] = {}
        self._targets: set[str] = set()
        self.root = self.node(documents.root, Inherited())

    @property
    def nodes(self) -> list[SchemaNode]:
        """The subschemas that have been reached so far."""
        return list(self._nodes.values())

    def node(self, location: Location, inherited: Inherited) -> SchemaNode:
        if location.address != self._documents.root.address:
            inherited = self._entering(location.address, inherited)
        if isinstance(location.value, dict) and "x-verbatim" in location.value:
            inherited = replace(inherited, verbatim=location.value["x-verbatim"])
        if (node := self._nodes.get((location.at, inherited))) is None:
            node = self._nodes[location.at, inherited] = SchemaNode(
                location, inherited, _in_force(location), self
            )
        return node

    def shape(self, node: SchemaNode) -> Shape:
        if (shape := self._shapes.get(node)) is None:
            shape = self._shapes[node] = self._new_shape(node)
            if node.keywords.keys() == {"$ref"}:
                # Two references to one schema are one shape, so that they cancel or merge at once.
                shape = self._shapes[node] = self.shape(self.target(node, "$ref"))
        return shape

    def target(self, node: SchemaNode, keyword: str) -> SchemaNode:
        location = self._documents.resolve(node[keyword], node.location, node.at(keyword))
        if keyword != "$ref":
            location = self._outermost(node[keyword].partition("#")[2], location, node.inherited)
        if location.at not in self._targets:
            self._targets.add(location.at)
            self._check(location)
        return self.node(location, node.inherited)

    def _new_shape(self, node: SchemaNode) -> Shape:
        if node.location.value is False:
            return Atom((), node.at())
        if not node.keywords and node.inherited.verbatim is None:
            return ANYTHING
        holder, _, last = node.at().rpartition("/")
        name = last if holder.rpartition("/")[2] in _DEFINITIONS else None
        return Subschema(node.at(), partial(_read, node), name)

    def _entering(self, address: str, inherited: Inherited) -> Inherited:
        outer = (self._documents.root.address, *inherited.scope)
        taken = {name for each in outer for name in self._documents.dynamic_anchors(each)}
        if self._documents.dynamic_anchors(address).keys() <= taken:
            return inherited
        return replace(inherited, scope=(*inherited.scope, address))

    def _outermost(self, anchor: str, location: Location, inherited: Inherited) -> Location:
        """Return the first dynamic anchor of this name in scope, if the target is one."""
        addresses = (self._documents.root.address, *inherited.scope, location.address)
        anchored = [
            each[anchor]
            for each in map(self._documents.dynamic_anchors, addresses)
            if anchor in each
        ]
        return anchored[0] if anchored and anchored[-1].at == location.at else location

    def _check(self, location: Location) -> None:
        if self._documents.is_under_standard_keywords(location):
            return
        try:
            check_schema(location.value)
        except ConstraintError as error:
            raise ConstraintError(f"In {location.at}: {error.message}", hint=error.hint) from None


def _in_force(location: Location) -> dict[str, Json]:
    if not isinstance(location.value, dict):
        return {}
    if location.draft <= 7 and "$ref" in location.value:
        return {"$ref": location.value["$ref"]}
    return {
        name: value
        for name, value in location.value.items()
        if name in KEYWORDS and KEYWORDS[name].since <= location.draft
    }


def _read(node: SchemaNode) -> Shape:
    # The order of the parts is the order of an object's keys; `type` first keeps the rest small.
    names = sorted(node.keywords, key=lambda name: (name != "type", name != "properties"))
    parts = [read(node, name) for name in names if (read := KEYWORDS[name].read)]
    if (verbatim := node.inherited.verbatim) is not None:
        marked = (Strings(verbatim=verbatim), Numbers(verbatim=verbatim))
        parts.append(Atom((ALL_OBJECTS, ALL_ARRAYS, *marked, LITERALS), node.at("x-verbatim")))
    return intersection(*parts)
