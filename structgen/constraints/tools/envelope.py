"""One JSON Schema for all that the model may write: some calls, or a reply."""

from collections.abc import Sequence
from urllib.parse import quote

from structgen.constraints.tools.listing import Tool
from structgen.text.exact_json import Json, dumps, pointer
from structgen.validation.drafts import Draft, draft_of, rewrite

_PLACE_BOUND = ("$ref", "$dynamicRef", "$recursiveRef", "$id")
_SAYING_NOTHING = {"type", "$schema", "title", "description", "required"}
_BESIDE_A_REFERENCE = {"$schema", "$defs", "definitions", "components"}


def envelope(tools: Sequence[Tool], most_calls: int, reply: Json) -> Json:
    """`reply` is the schema of a reply, or None where there may be none."""
    branches = []
    if tools:
        call = _either([_call(tool) for tool in tools])
        calls = {"type": "array", "items": call, "minItems": 1, "maxItems": most_calls}
        branches.append(_closed(calls=calls))
    if reply is not None:
        branches.append(_closed(reply=reply))
    definitions = {tool.name: _embedded(tool.parameters, at) for at, tool in enumerate(tools)}
    return {**_either(branches), "$defs": definitions}


def _call(tool: Tool) -> Json:
    reference = "#" + quote(pointer(["$defs", tool.name]), safe="/$~")
    return _closed(name={"const": tool.name}, arguments={"$ref": reference})


def _either(branches: list[Json]) -> Json:
    return {"anyOf": branches} if len(branches) > 1 else branches[0]


def _closed(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _embedded(schema: Json, position: int) -> Json:
    """With an address of its own, `#` in a schema goes on meaning that schema."""
    draft = draft_of(schema, Draft.UNSTATED)
    if draft <= Draft.V7 and "$ref" in schema:  # These drafts would ignore the address beside it.
        kept = {key: held for key, held in schema.items() if key in _BESIDE_A_REFERENCE}
        schema = {**kept, "allOf": [{"$ref": schema["$ref"]}]}
    schema = {**schema, "type": "object"}
    if schema.keys() <= _SAYING_NOTHING:  # How MCP servers say that a tool takes no arguments.
        return {**schema, "properties": {}}
    text = dumps(schema)
    if not any(f'"{keyword}":' in text for keyword in _PLACE_BOUND):
        return schema
    identifier = "id" if draft == Draft.V4 else "$id"
    return {**_without_own_address(schema, identifier), identifier: f"tool-{position}"}


def _without_own_address(schema: Json, identifier: str) -> Json:
    """Two tools may claim the same one."""
    own = str(schema.get(identifier, "")).rstrip("#")

    def relative(node: dict[str, Json]) -> Json:
        address, _, fragment = str(node.get("$ref", "")).partition("#")
        return {**node, "$ref": f"#{fragment}"} if own and address == own else node

    return rewrite(schema, relative)
