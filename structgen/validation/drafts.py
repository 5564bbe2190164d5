"""What the drafts of JSON Schema differ in, and where a schema keeps its subschemas."""

import re
from collections.abc import Iterator
from enum import IntEnum

from structgen.text.exact_json import Json


class Draft(IntEnum):
    V4 = 4
    V6 = 6
    V7 = 7
    V2019 = 2019
    V2020 = 2020
    UNSTATED = 9999
    """Read as 2020-12, together with the older spellings that do not clash with it."""


HOLDS_SCHEMA = frozenset(
    {"additionalItems", "additionalProperties", "contains", "else", "if", "items", "not"}
    | {"propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"}
)
HOLDS_LIST = frozenset({"allOf", "anyOf", "items", "oneOf", "prefixItems"})
HOLDS_MAP = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
HOLDS_DATA = frozenset({"const", "default", "enum", "example", "examples"})

_INTRODUCED = {
    **dict.fromkeys(["const", "contains", "propertyNames"], Draft.V6),
    "if": Draft.V7,
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "$recursiveRef"], Draft.V2019),
    **dict.fromkeys(["maxContains", "minContains"], Draft.V2019),
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], Draft.V2019),
    **dict.fromkeys(["$dynamicRef", "prefixItems"], Draft.V2020),
}
_DIALECT = re.compile(r"json-schema\.org/draft[-/]0?(4|6|7|2019|2020)\b")


def draft_of(schema: dict[str, Json], inherited: Draft) -> Draft:
    dialect = schema.get("$schema")
    named = _DIALECT.search(dialect) if isinstance(dialect, str) else None
    return Draft(int(named[1])) if named else inherited


def knows(draft: Draft, keyword: str) -> bool:
    """False for a keyword that only a later draft brought."""
    return draft >= _INTRODUCED.get(keyword, Draft.V4)


def subschemas(schema: dict[str, Json]) -> Iterator[tuple[tuple[str | int, ...], Json]]:
    """Whatever stands where a subschema belongs, each with the steps that lead to it."""
    for keyword, held in schema.items():
        if keyword in HOLDS_LIST and isinstance(held, list):
            yield from (((keyword, index), each) for index, each in enumerate(held))
        elif keyword in HOLDS_SCHEMA:
            yield (keyword,), held
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            for name, each in held.items():
                if keyword != "dependencies" or not isinstance(each, list):
                    yield (keyword, name), each
