"""Rewrites a schema or a grammar for servers that take only part of JSON Schema or of GBNF."""

import re
from collections.abc import Iterator

from structgen.constraints.constraint import Constraint
from structgen.constraints.text import ChoicesConstraint
from structgen.text import exact_json
from structgen.text.exact_json import Json

WRAPPER_KEY = "answer"

_DEFINITIONS = ("$defs", "definitions")
# Under these, one object's keys may be declared in several places.
_COMBINING = ("allOf", "oneOf", "if", "dependencies", "dependentSchemas", "patternProperties")
_INTO_THE_ROOT = re.compile(r"#($|/(?!\$defs/|definitions/))")

_STRICT_KEYWORDS = {
    *("type", "description", "title", "enum", "const", "pattern", "minItems", "maxItems"),
    *("multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_STRICT_FORMATS = {
    *("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
}
_TYPE_NAMES = {str: "string", bool: "boolean", type(None): "null"}

_GBNF_PIECE = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[0-9,]*\}|(?P<name>[\w-]+)')
_GBNF_ESCAPE = re.compile(r"\\x(?P<byte>\w\w)(?P<run>[0-9A-Fa-f]*)|\\(?P<code>u\w{4}|U\w{8})|\\.")


def schema_for(constraint: Constraint) -> Json:
    """Return the constraint as a JSON Schema, or None if no schema can express it."""
    if constraint.is_json:
        return closed(constraint)
    if isinstance(constraint, ChoicesConstraint):
        return {"type": "string", "enum": constraint.choices}
    if constraint.pattern is not None:
        return {"type": "string", "pattern": f"^(?:{constraint.pattern})$"}
    return None


def closed(constraint: Constraint) -> Json:
    """Return the schema with undeclared keys forbidden, as they are in our own grammar."""
    text = exact_json.dumps(constraint.schema)
    if constraint.faithful or any(f'"{keyword}":' in text for keyword in _COMBINING):
        return constraint.schema
    return _closed(constraint.schema)


def as_object(schema: Json) -> Json:
    """Wrap a schema for any other value in an object, which is all that `response_format` takes."""
    if isinstance(schema, dict) and schema.get("type") == "object":
        return schema
    original = dict(schema) if isinstance(schema, dict) else {}
    original.pop("$schema", None)
    inner = _repointed(original)
    is_recursive = inner != original
    definitions = {name: inner.pop(name) for name in _DEFINITIONS if name in inner}
    if is_recursive:
        definitions["$defs"] = {**definitions.get("$defs", {}), "the-answer": inner}
        inner = {"$ref": "#/$defs/the-answer"}
    wrapper = {"type": "object", "properties": {WRAPPER_KEY: inner}, "required": [WRAPPER_KEY]}
    return {**wrapper, "additionalProperties": False, **definitions}


def strict_subset(schema: Json) -> Json:
    """Return the schema as OpenAI's strict mode takes it, or None if it cannot be said there.

    Every key becomes required, and an optional one may be null instead. Keywords that strict mode
    refuses are left out, which is safe because every answer is validated against the original.
    """
    try:
        return _strict(schema, schema)
    except _NotStrictError:
        return None


def without_added_nulls(value: Json, schema: Json, root: Json) -> Json:
    """Undo `strict_subset` in an answer: leave out each null that stands for an absent key."""
    branches = list(_branches(schema, root))
    if isinstance(value, list):
        items = {"anyOf": [branch["items"] for branch in branches if "items" in branch]}
        return [without_added_nulls(item, items, root) for item in value]
    if not isinstance(value, dict):
        return value
    owners = [branch for branch in branches if branch.get("properties", {}).keys() == value.keys()]
    kept = {}
    for key, item in value.items():
        declared = {"anyOf": [owner["properties"][key] for owner in owners]}
        is_optional = any(key not in owner.get("required", ()) for owner in owners)
        if item is not None or not is_optional or _allows_null(declared, root):
            kept[key] = without_added_nulls(item, declared, root)
    return kept


def portable_gbnf(gbnf: str) -> str:
    """Respell a grammar so that xgrammar and llguidance, vLLM's back ends, read it as we do.

    xgrammar lets `\\x` run on over any hex digits, and llguidance garbles `\\u` and `\\U`. Neither
    takes a name that starts with a digit, and llguidance takes a rule `start` for a sign of Lark.
    """

    def escape(found: re.Match[str]) -> str:
        if found["byte"]:
            return f"\\x{found['byte']}" + "".join(f"\\x{ord(digit):02X}" for digit in found["run"])
        return chr(int(found["code"][1:], 16)) if found["code"] else found[0]

    def piece(found: re.Match[str]) -> str:
        if name := found["name"]:
            return name if name == "root" else f"r-{name}"
        return _GBNF_ESCAPE.sub(escape, found[0])

    return _GBNF_PIECE.sub(piece, gbnf)


class _NotStrictError(Exception):
    """The schema allows values, such as objects with any keys, that strict mode cannot."""


def _strict(schema: Json, root: Json) -> Json:
    if not isinstance(schema, dict) or {"prefixItems", "patternProperties"} & schema.keys():
        raise _NotStrictError
    result: dict[str, Json] = {
        name: {key: _strict(inner, root) for key, inner in schema[name].items()}
        for name in _DEFINITIONS
        if name in schema
    }
    if "properties" not in schema:
        if "$ref" in schema:
            return {**result, "$ref": schema["$ref"]}
        if options := _options(schema):
            return {**result, "anyOf": [_strict(option, root) for option in options]}
    elif "$ref" in schema or "allOf" in schema:
        raise _NotStrictError
    result |= {name: value for name, value in schema.items() if name in _STRICT_KEYWORDS}
    if schema.get("format") in _STRICT_FORMATS:
        result["format"] = schema["format"]
    if not (types := _types(schema)):
        raise _NotStrictError
    result["type"] = types if len(types) > 1 else types[0]
    if "array" in types:
        result["items"] = _strict(schema.get("items"), root)
    return result | _strict_object(schema, root) if "object" in types else result


def _strict_object(schema: Json, root: Json) -> dict[str, Json]:
    if not schema.get("properties"):
        raise _NotStrictError
    properties = {key: _strict(inner, root) for key, inner in schema["properties"].items()}
    for key in properties.keys() - set(schema.get("required", ())):
        if not _allows_null(schema["properties"][key], root):
            properties[key] = {"anyOf": [properties[key], {"type": "null"}]}
    return {"properties": properties, "required": list(properties), "additionalProperties": False}


def _options(schema: Json) -> list[Json]:
    only = schema.get("allOf", ())
    return list(schema.get("anyOf") or schema.get("oneOf") or (only if len(only) == 1 else ()))


def _types(schema: Json) -> list[str]:
    """List the types that a schema names, or else those that its other keywords imply."""
    if named := schema.get("type"):
        return [named] if isinstance(named, str) else list(named)
    if "properties" in schema or "items" in schema:
        return ["object" if "properties" in schema else "array"]
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    if any(isinstance(value, dict | list) for value in values):
        return []
    return sorted({_TYPE_NAMES.get(type(value), "number") for value in values})


def _allows_null(schema: Json, root: Json) -> bool:
    return any(
        "null" in _types(branch) and None in branch.get("enum", [None])
        for branch in _branches(schema, root)
    )


def _branches(schema: Json, root: Json, seen: tuple[str, ...] = ()) -> Iterator[Json]:
    """Yield the schemas that a value may follow, through local references and unions."""
    if not isinstance(schema, dict):
        return
    if "properties" in schema:
        yield schema
    elif reference := schema.get("$ref"):
        target = root
        for step in reference.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target.get(key) if isinstance(target, dict) else None
        if reference not in seen:
            yield from _branches(target, root, (*seen, reference))
    elif options := _options(schema):
        for option in options:
            yield from _branches(option, root, seen)
    else:
        yield schema


def _repointed(schema: Json) -> Json:
    """Make the references into a schema's root point at where `as_object` puts that root."""
    if isinstance(schema, list):
        return [_repointed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: _repointed(value) for key, value in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and _INTO_THE_ROOT.match(reference):
        result["$ref"] = f"#/$defs/the-answer{reference[1:]}"
    return result


def _closed(schema: Json) -> Json:
    if not isinstance(schema, dict) or ("properties" in schema and {"anyOf", "$ref"} & set(schema)):
        return schema
    result = dict(schema)
    for name in {"properties", *_DEFINITIONS} & set(schema):
        result[name] = {key: _closed(inner) for key, inner in schema[name].items()}
    if "items" in schema:
        result["items"] = _closed(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [_closed(branch) for branch in schema["anyOf"]]
    declared = set(schema.get("properties", ()))
    if declared and declared >= set(schema.get("required", ())) and "minProperties" not in schema:
        result.setdefault("additionalProperties", False)
    return result
