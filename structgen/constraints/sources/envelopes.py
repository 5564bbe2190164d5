"""Schemas as other tools keep them: inside a request or a tool, or in OpenAPI's dialect."""

from structgen.constraints.sources.rewriting import rewrite
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json

SCHEMA_KEYS = ("schema", "parameters", "inputSchema", "input_schema")
_SIGNS_OF_A_SCHEMA = {"$schema", "$ref", "properties", "items", "allOf", "anyOf", "oneOf", "enum"}
_MAY_REFUSE_NULL = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"}
_KEPT_OUTSIDE = {"$schema", "$id", "$defs", "definitions", "components", "title", "description"}


def unwrap(schema: Json) -> Json:
    """Plain JSON Schema from a `response_format`, a single tool, or a schema with `nullable`."""
    return translate_nullable(_opened(schema))


def translate_nullable(schema: Json) -> Json:
    return rewrite(schema, _admit_null)


def _opened(data: Json) -> Json:
    if _is_tools(data):
        if len(data) > 1:
            raise ConstraintError(
                f"This is a list of {len(data)} tools, not a schema.", hint="Give it to --tools."
            )
        return _opened(data[0])
    if not isinstance(data, dict) or _SIGNS_OF_A_SCHEMA & data.keys():
        return data
    kind = data.get("type")
    if kind == "json_object":
        return {"type": "object"}
    if kind not in (None, "json_schema", "function"):
        return data
    for key in ("response_format", "json_schema", "function", "tools"):
        if isinstance(data.get(key), dict) or (key == "tools" and _is_tools(data.get(key))):
            return _opened({"type": key, **data[key]} if key == "function" else data[key])
    contents = _contents(data)
    takes_nothing = contents is data and kind == "function"
    return {"type": "object", "additionalProperties": False} if takes_nothing else contents


def _contents(data: dict[str, Json]) -> Json:
    for key in SCHEMA_KEYS:
        if isinstance(data.get(key), dict):
            described = {"description": data["description"]} if data.get("description") else {}
            return described | data[key]
    return data


def _is_tools(data: Json) -> bool:
    return isinstance(data, list) and bool(data) and all(map(_is_tool, data))


def _is_tool(data: Json) -> bool:
    return isinstance(data, dict) and (
        data.get("type") == "function" or ("name" in data and _contents(data) is not data)
    )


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
