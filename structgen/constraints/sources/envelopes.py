"""Takes a schema out of another tool's request or tool definition, or puts it in a list."""

from structgen.errors import ConstraintError, option
from structgen.text.exact_json import Json
from structgen.validation.drafts import (
    Draft,
    draft_of,
    rewrite,
    translate_gemini,
    translate_nullable,
)

SCHEMA_KEYS = ("schema", "parameters", "inputSchema", "input_schema", "parametersJsonSchema")
GEMINI_TOOL_KEYS = ("functionDeclarations", "function_declarations")
_ANSWER_KEYS = ("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema")
_ENVELOPES = ("response_format", "json_schema", "function", "generationConfig", "generation_config")
_SIGNS_OF_A_SCHEMA = {"$schema", "$ref", "properties", "items", "allOf", "anyOf", "oneOf", "enum"}
_DEFINITIONS = ("$defs", "definitions")


def unwrap(schema: Json) -> Json:
    """Return plain JSON Schema for a request, one tool, or OpenAPI's or Gemini's dialect."""
    return translate_nullable(translate_gemini(opened(schema)))


def opened(data: Json) -> Json:
    """Return the schema inside a request or a tool, or else `data` itself."""
    if _is_tools(data):
        if len(data) > 1:
            raise ConstraintError(
                f"This is a list of {len(data)} tools, not a schema.",
                hint=f"Give it to {option('Constraint.from_tools', '--tools')}.",
            )
        return opened(data[0])
    if not isinstance(data, dict) or _SIGNS_OF_A_SCHEMA & data.keys():
        return data
    if "swagger" in data:  # Its `parameters` are no tool's.
        return data
    kind = data.get("type")
    if kind == "json_object":
        return {"type": "object"}
    if kind not in (None, "json_schema", "function"):
        return data
    for key in (*_ENVELOPES, "tools", *GEMINI_TOOL_KEYS):
        if isinstance(data.get(key), dict) or (key not in _ENVELOPES and _is_tools(data.get(key))):
            return opened({"type": key, **data[key]} if key == "function" else data[key])
    contents = _contents(data)
    takes_nothing = contents is data and kind == "function"
    return {"type": "object", "additionalProperties": False} if takes_nothing else contents


def _contents(data: dict[str, Json]) -> Json:
    for key in SCHEMA_KEYS if "name" in data else SCHEMA_KEYS + _ANSWER_KEYS:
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


def list_of(schema: Json) -> Json:
    """Return the schema of a list of values of `schema`, with its references still working."""
    if not isinstance(schema, dict):
        return {"type": "array", "items": schema}
    identifier = "id" if draft_of(schema, Draft.UNSTATED) == Draft.V4 else "$id"

    def is_own_resource(node: dict[str, Json]) -> bool:
        address = node.get(identifier)
        return node is not schema and isinstance(address, str) and address[:1] not in ("", "#")

    def repoint(node: dict[str, Json]) -> Json:
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(node.get(keyword), str):
                node[keyword] = _into_items(node[keyword], str(schema.get(identifier, "")))
        if node.get("$recursiveRef") == "#":
            del node["$recursiveRef"]
            node["allOf"] = [*node.get("allOf", ()), {"$ref": "#/items"}]
        return node

    item = rewrite(schema, repoint, skip=is_own_resource)
    outer = {key: item.pop(key) for key in ("$schema", identifier, *_DEFINITIONS) if key in item}
    return {**outer, "type": "array", "items": item}


def _into_items(reference: str, own_address: str) -> str:
    address, _, fragment = reference.partition("#")
    own_address = own_address.rstrip("#")
    is_own = address in ("", own_address, own_address.rpartition("/")[2])
    is_pointer = fragment[:1] in ("", "/")
    if is_own and is_pointer and fragment[1:].partition("/")[0] not in _DEFINITIONS:
        return f"{address}#/items{fragment}"
    return reference
