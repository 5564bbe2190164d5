"""A list of tools, in any of the shapes that OpenAI and MCP keep one in."""

from collections import Counter
from dataclasses import dataclass

from structgen.compiler.jsonschema import limits
from structgen.constraints.sources.envelopes import SCHEMA_KEYS
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json
from structgen.validation import check_schema
from structgen.validation.drafts import translate_nullable

_SHAPES = (
    'Give a list such as [{"name": …, "parameters": {…}}], or the result of MCP\'s tools/list.'
)


@dataclass(frozen=True)
class Tool:
    """`parameters` is a JSON Schema of its own: its references and its draft are no other's."""

    name: str
    description: str
    parameters: Json


def read_tools(data: Json) -> tuple[Tool, ...]:
    """Raises ConstraintError, which names the tool."""
    tools = tuple(_tool(number, entry) for number, entry in enumerate(_entries(data), 1))
    if not tools:
        raise ConstraintError("There are no tools in the list.", hint=_SHAPES)
    name, count = Counter(tool.name for tool in tools).most_common(1)[0]
    if count > 1:
        raise ConstraintError(f"{count} tools are named {name}.", hint="Give each its own name.")
    return tools


def _entries(data: Json) -> list[Json]:
    if isinstance(data, list | tuple):
        return list(data)
    if isinstance(data, dict):
        if "name" in data or "function" in data:
            return [data]
        for key in ("result", "tools", "functions"):
            if key in data:
                return _entries(data[key])
    raise ConstraintError("This is not a list of tools.", hint=_SHAPES)


def _tool(number: int, entry: Json) -> Tool:
    if not isinstance(entry, dict):
        raise ConstraintError(f"Tool {number} is not an object.", hint=_SHAPES)
    if (kind := entry.get("type", "function")) != "function":
        raise ConstraintError(
            f"Tool {number} is of type {kind}, and only a function has arguments to write.",
            hint="Leave it out.",
        )
    fields = entry["function"] if isinstance(entry.get("function"), dict) else entry
    name, description = fields.get("name"), fields.get("description") or fields.get("title")
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise ConstraintError(f"Tool {number} has no usable name.", hint=_SHAPES)
    try:
        parameters = _parameters(fields)
    except ConstraintError as error:
        raise ConstraintError(f"In the tool {name}: {error.message}", hint=error.hint) from None
    return Tool(name, description if isinstance(description, str) else "", parameters)


def _parameters(fields: dict[str, Json]) -> Json:
    stated = (fields[key] for key in SCHEMA_KEYS if fields.get(key) is not None)
    schema = next(stated, {"type": "object", "additionalProperties": False})
    if not isinstance(schema, dict):
        raise ConstraintError("Its parameters are not a JSON Schema object.", hint=_SHAPES)
    limits.check_size(schema)
    check_schema(schema := translate_nullable(schema))
    if "object" not in (types := schema.get("type", "object")):
        raise ConstraintError(
            f"Its parameters are of type {types}, but arguments are always an object.",
            hint="Put the value under a property.",
        )
    return schema
