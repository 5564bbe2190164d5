"""Tool definitions: read from OpenAI's or MCP's lists, and joined into one schema of answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from structgen.compiler.jsonschema import limits
from structgen.constraints.sources.envelopes import GEMINI_TOOL_KEYS, SCHEMA_KEYS
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, dumps, pointer
from structgen.validation import check_schema
from structgen.validation.drafts import (
    Draft,
    draft_of,
    rewrite,
    translate_gemini,
    translate_nullable,
)

_LIST_HINT = (
    'Give a list such as [{"name": …, "parameters": {…}}], or the result of MCP\'s tools/list.'
)
_ADDRESS_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef", "$id")
_EMPTY_SCHEMA_KEYS = {"type", "$schema", "title", "description", "required"}
_BESIDE_A_REFERENCE = {"$schema", "$defs", "definitions", "components"}


@dataclass(frozen=True)
class Tool:
    """One tool. Its `parameters` are a JSON Schema with references and a draft of its own."""

    name: str
    description: str
    parameters: Json


def read_tools(data: Json) -> tuple[Tool, ...]:
    """Read a list of tools in any known form. Raises ConstraintError, which names the tool."""
    tools = tuple(_tool(number, entry) for number, entry in enumerate(_entries(data), 1))
    if not tools:
        raise ConstraintError("There are no tools in the list.", hint=_LIST_HINT)
    name, count = Counter(tool.name for tool in tools).most_common(1)[0]
    if count > 1:
        raise ConstraintError(f"{count} tools are named {name}.", hint="Give each its own name.")
    return tools


def _entries(data: Json, *, is_last_page: bool = True) -> list[Json]:
    if isinstance(data, list | tuple):
        if not (data and all(map(_envelope_key, data))):
            return list(data)
        pages = enumerate(data, 1)
        return [entry for n, page in pages for entry in _entries(page, is_last_page=n == len(data))]
    if key := _envelope_key(data):
        if data.get("nextCursor") and is_last_page:
            raise ConstraintError(
                "This is only part of an MCP server's tools: it ends with a nextCursor.",
                hint="Fetch the other pages and give them all as one list, or remove nextCursor.",
            )
        return _entries(data[key], is_last_page=is_last_page)
    if isinstance(data, dict) and ("name" in data or "function" in data):
        return [data]
    raise ConstraintError("This is not a list of tools.", hint=_LIST_HINT)


def _envelope_key(data: Json) -> str | None:
    """Return the key under which an object holds tools, or None if it is not such an object."""
    if not isinstance(data, dict) or "name" in data or "function" in data:
        return None
    return next(
        (key for key in ("result", "tools", "functions", *GEMINI_TOOL_KEYS) if key in data), None
    )


def _tool(number: int, entry: Json) -> Tool:
    if not isinstance(entry, dict):
        raise ConstraintError(f"Tool {number} is not an object.", hint=_LIST_HINT)
    if (kind := entry.get("type", "function")) != "function":
        raise ConstraintError(
            f"Tool {number} is of type {kind}, and only a function has arguments to write.",
            hint="Leave it out.",
        )
    fields = entry["function"] if isinstance(entry.get("function"), dict) else entry
    name, description = fields.get("name"), fields.get("description") or fields.get("title")
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise ConstraintError(f"Tool {number} has no usable name.", hint=_LIST_HINT)
    try:
        parameters = _parameters(fields)
    except ConstraintError as error:
        raise ConstraintError(f"In the tool {name}: {error.message}", hint=error.hint) from None
    return Tool(name, description if isinstance(description, str) else "", parameters)


def _parameters(fields: dict[str, Json]) -> Json:
    stated = (fields[key] for key in SCHEMA_KEYS if fields.get(key) is not None)
    schema = next(stated, {"type": "object", "additionalProperties": False})
    if not isinstance(schema, dict):
        raise ConstraintError("Its parameters are not a JSON Schema object.", hint=_LIST_HINT)
    limits.check_size(schema)
    check_schema(schema := translate_nullable(translate_gemini(schema)))
    if "object" not in (types := schema.get("type", "object")):
        raise ConstraintError(
            f"Its parameters are of type {types}, but arguments are always an object.",
            hint="Put the value under a property.",
        )
    return schema


def answer_schema(tools: Sequence[Tool], most_calls: int, reply: Json) -> Json:
    """Return one JSON Schema for all that the model may write: some calls, or a reply.

    `reply` is the schema of a reply, or None where the model must call a tool.
    """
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
    """Prepare a tool's schema for `$defs`, with an `$id` so that `#` still means that schema."""
    draft = draft_of(schema, Draft.UNSTATED)
    if draft <= Draft.V7 and "$ref" in schema:  # These drafts would ignore the address beside it.
        kept = {key: held for key, held in schema.items() if key in _BESIDE_A_REFERENCE}
        schema = {**kept, "allOf": [{"$ref": schema["$ref"]}]}
    schema = {**schema, "type": "object"}
    if schema.keys() <= _EMPTY_SCHEMA_KEYS:  # How MCP servers say that a tool takes no arguments.
        return {**schema, "properties": {}}
    text = dumps(schema)
    if not any(f'"{keyword}":' in text for keyword in _ADDRESS_KEYWORDS):
        return schema
    identifier = "id" if draft == Draft.V4 else "$id"
    return {**_without_own_address(schema, identifier), identifier: f"tool-{position}"}


def _without_own_address(schema: Json, identifier: str) -> Json:
    """Make a schema's references to its own `$id` relative, since two tools may share an `$id`."""
    own = str(schema.get(identifier, "")).rstrip("#")

    def relative(node: dict[str, Json]) -> Json:
        address, _, fragment = str(node.get("$ref", "")).partition("#")
        return {**node, "$ref": f"#{fragment}"} if own and address == own else node

    return rewrite(schema, relative)
