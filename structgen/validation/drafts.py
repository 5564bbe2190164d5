"""How the dialects of JSON Schema differ, and how to walk and rewrite a schema's subschemas."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, loads

HOLDS_SCHEMA = frozenset(
    {"additionalItems", "additionalProperties", "contains", "else", "if", "items", "not"}
    | {"propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"}
)
HOLDS_LIST = frozenset({"allOf", "anyOf", "items", "oneOf", "prefixItems"})
HOLDS_MAP = frozenset(
    {"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)
HOLDS_DATA = frozenset({"const", "default", "enum", "example", "examples"})
_GEMINI_TYPES = ("STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")
_GEMINI_COUNTS = {
    f"{end}{what}" for end in ("min", "max") for what in ("Items", "Length", "Properties")
}
_DIALECT = re.compile(r"json-schema\.org/draft[-/]0?(4|6|7|2019|2020)\b")
_MAY_REFUSE_NULL = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"}
_KEPT_OUTSIDE = {"$schema", "$id", "$defs", "definitions", "components", "title", "description"}


class Draft(IntEnum):
    V4 = 4
    V6 = 6
    V7 = 7
    V2019 = 2019
    V2020 = 2020
    UNSTATED = 9999
    """Read as 2020-12, together with the older spellings that do not clash with it."""


_INTRODUCED = {
    **dict.fromkeys(["const", "contains", "propertyNames"], Draft.V6),
    "if": Draft.V7,
    **dict.fromkeys(["dependentRequired", "dependentSchemas", "$recursiveRef"], Draft.V2019),
    **dict.fromkeys(["maxContains", "minContains"], Draft.V2019),
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], Draft.V2019),
    **dict.fromkeys(["$dynamicRef", "prefixItems"], Draft.V2020),
}


def draft_of(schema: dict[str, Json], inherited: Draft) -> Draft:
    dialect = schema.get("$schema")
    named = _DIALECT.search(dialect) if isinstance(dialect, str) else None
    return Draft(int(named[1])) if named else inherited


def knows(draft: Draft, keyword: str) -> bool:
    """Whether a draft has a keyword; false for one that only a later draft brought."""
    return draft >= _INTRODUCED.get(keyword, Draft.V4)


def subschemas(schema: dict[str, Json]) -> Iterator[tuple[tuple[str | int, ...], Json]]:
    """Yield whatever stands where a subschema belongs, with the steps that lead to it."""
    for keyword, held in schema.items():
        if keyword in HOLDS_LIST and isinstance(held, list):
            yield from (((keyword, index), each) for index, each in enumerate(held))
        elif keyword in HOLDS_SCHEMA:
            yield (keyword,), held
        elif keyword in HOLDS_MAP and isinstance(held, dict):
            for name, each in held.items():
                if keyword != "dependencies" or not isinstance(each, list):
                    yield (keyword, name), each


def rewrite(
    schema: Json,
    change: Callable[[dict[str, Json]], Json],
    skip: Callable[[dict[str, Json]], bool] = lambda _: False,
) -> Json:
    """Return a copy of a schema with `change` applied to each subschema, innermost first.

    Unknown keywords are entered too, since OpenAPI keeps schemas under them.
    """

    def visit(node: Json) -> Json:
        if isinstance(node, list):
            return [visit(each) for each in node]
        if not isinstance(node, dict) or skip(node):
            return node
        return change({keyword: visit_keyword(keyword, held) for keyword, held in node.items()})

    def visit_keyword(keyword: str, held: Json) -> Json:
        if (keyword in HOLDS_MAP or keyword == "defs") and isinstance(held, dict):  # Gemini's.
            return {name: visit(each) for name, each in held.items()}
        return held if keyword in HOLDS_DATA else visit(held)

    try:
        return visit(schema)
    except RecursionError:
        raise ConstraintError("The schema is nested too deeply.") from None


def translate_nullable(schema: Json) -> Json:
    """Return a schema with OpenAPI's `nullable: true` written as standard JSON Schema."""
    return rewrite(schema, _admit_null)


def _admit_null(node: dict[str, Json]) -> Json:
    if node.get("nullable") is not True:
        return node
    del node["nullable"]
    if _MAY_REFUSE_NULL & node.keys():
        outside = {key: node.pop(key) for key in list(node) if key in _KEPT_OUTSIDE}
        return outside | {"anyOf": [node, {"type": "null"}]}
    if "type" in node:
        types = node["type"] if isinstance(node["type"], list) else [node["type"]]
        node["type"] = types if "null" in types else [*types, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


def translate_gemini(schema: Json) -> Json:
    """Return a schema in Gemini's dialect as standard JSON Schema, and any other as it is.

    The dialect is known by its upper-case types. Its Python SDK also writes keywords in snake case
    and unset ones as null, and its REST API writes counts as strings.
    """
    return translate_nullable(rewrite(schema, _from_gemini)) if _is_gemini(schema) else schema


def _is_gemini(schema: Json) -> bool:
    """Look for an upper-case type at any depth, since people mix the two spellings."""
    pending, seen = [schema], set()
    while pending:
        if isinstance(node := pending.pop(), dict) and id(node) not in seen:
            seen.add(id(node))
            if any(name in _GEMINI_TYPES for name in _listed(node.get("type", node.get("type_")))):
                return True
            pending += _listed(node.get("any_of", []))
            pending += (each for _, each in subschemas(node))
    return False


def _listed(held: Json) -> list[Json]:
    return held if isinstance(held, list) else [held]


def _from_gemini(given: dict[str, Json]) -> Json:
    node = {
        _standard_keyword(str(keyword)): held
        for keyword, held in given.items()
        if held is not None or keyword == "const"
    }
    if node.get("type") == "TYPE_UNSPECIFIED":
        del node["type"]
    elif "type" in node:
        names = [name.lower() if name in _GEMINI_TYPES else name for name in _listed(node["type"])]
        node["type"] = names if isinstance(node["type"], list) else names[0]
    if isinstance(node.get("$ref"), str):
        node["$ref"] = re.sub("^#/defs/", "#/$defs/", node["$ref"])
    for keyword in _GEMINI_COUNTS & node.keys():
        node[keyword] = _as_number(node[keyword])
    if node.get("format") == "enum":
        del node["format"]
    if node.get("type") in ("integer", "number") and isinstance(node.get("enum"), list):
        node["enum"] = [_as_number(each) for each in node["enum"]]
    order, properties = node.pop("propertyOrdering", None), node.get("properties")
    if isinstance(order, list) and isinstance(properties, dict):
        first = [key for key in order if isinstance(key, str) and key in properties]
        node["properties"] = dict.fromkeys(first) | properties
    return node


def _standard_keyword(keyword: str) -> str:
    """Respell a keyword of Gemini's, such as `min_items`, `type_` or `ref`."""
    if keyword in ("ref", "defs"):
        return f"${keyword}"
    return re.sub("_(.?)", lambda letter: letter[1].upper(), keyword)


def _as_number(value: Json) -> Json:
    is_numeral = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value)
    return loads(value) if is_numeral else value
