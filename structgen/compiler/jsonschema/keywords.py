"""The keywords that limit a value. The compiler, `--explain` and docs/schemas.md all follow this.

Any other keyword is an annotation.
"""

from collections.abc import Callable
from typing import NamedTuple

from structgen.compiler.jsonschema.reading import containers, logic, scalars
from structgen.compiler.jsonschema.reading.node import Node
from structgen.compiler.jsonschema.reading.unevaluated import unevaluated
from structgen.compiler.jsonschema.shapes.terms import Shape


class Keyword(NamedTuple):
    """`since` is the first draft that has it. One that has a `leader` is read with that keyword."""

    read: Callable[[Node, str], Shape] | None
    since: int = 4
    leader: str | None = None


KEYWORDS: dict[str, Keyword] = {
    "type": Keyword(scalars.of_type),
    "enum": Keyword(scalars.listed),
    "const": Keyword(scalars.listed, since=6),
    "minimum": Keyword(scalars.bound),
    "maximum": Keyword(scalars.bound),
    "exclusiveMinimum": Keyword(scalars.bound),
    "exclusiveMaximum": Keyword(scalars.bound),
    "multipleOf": Keyword(scalars.multiple),
    "minLength": Keyword(scalars.length),
    "maxLength": Keyword(scalars.length),
    "pattern": Keyword(scalars.pattern),
    "format": Keyword(scalars.text_format),
    "formatMinimum": Keyword(scalars.moment_bound),
    "formatMaximum": Keyword(scalars.moment_bound),
    "formatExclusiveMinimum": Keyword(scalars.moment_bound),
    "formatExclusiveMaximum": Keyword(scalars.moment_bound),
    "x-must-say": Keyword(scalars.phrases),
    "x-never-say": Keyword(scalars.phrases),
    "items": Keyword(containers.items),
    "prefixItems": Keyword(containers.items, since=2020),
    "additionalItems": Keyword(containers.items),
    "unevaluatedItems": Keyword(unevaluated, since=2019),
    "minItems": Keyword(containers.item_count),
    "maxItems": Keyword(containers.item_count),
    "contains": Keyword(containers.contains, since=6),
    "minContains": Keyword(None, since=2019, leader="contains"),
    "maxContains": Keyword(None, since=2019, leader="contains"),
    "uniqueItems": Keyword(containers.unique),
    "properties": Keyword(containers.properties),
    "required": Keyword(containers.required),
    "patternProperties": Keyword(containers.pattern_properties),
    "additionalProperties": Keyword(containers.additional_properties),
    "unevaluatedProperties": Keyword(unevaluated, since=2019),
    "propertyNames": Keyword(containers.property_names, since=6),
    "minProperties": Keyword(containers.property_count),
    "maxProperties": Keyword(containers.property_count),
    "dependencies": Keyword(logic.dependencies),
    "dependentRequired": Keyword(logic.dependencies, since=2019),
    "dependentSchemas": Keyword(logic.dependencies, since=2019),
    "allOf": Keyword(logic.combination),
    "anyOf": Keyword(logic.combination),
    "oneOf": Keyword(logic.combination),
    "not": Keyword(logic.complement),
    "if": Keyword(logic.conditional, since=7),
    "then": Keyword(None, since=7, leader="if"),
    "else": Keyword(None, since=7, leader="if"),
    "$ref": Keyword(logic.reference),
    "$dynamicRef": Keyword(logic.reference, since=2020),
    "$recursiveRef": Keyword(logic.reference, since=2019),
}
