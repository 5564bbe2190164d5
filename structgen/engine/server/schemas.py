"""A constraint as the JSON Schema that a server is sent."""

from typing import TYPE_CHECKING

from structgen.text import exact_json
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

WRAPPER_KEY = "answer"

_DEFINITIONS = ("$defs", "definitions")
# Under these, one object's keys may be declared in several places.
_SPREADING = ("allOf", "oneOf", "if", "dependencies", "dependentSchemas", "patternProperties")


def schema_for(constraint: "Constraint") -> Json:
    """None where no schema says anything of it."""
    if constraint.kind == "schema":
        return closed(constraint)
    if constraint.kind == "choices":
        return {"type": "string", "enum": constraint.choices}
    if constraint.pattern is not None:
        return {"type": "string", "pattern": f"^(?:{constraint.pattern})$"}
    return None


def closed(constraint: "Constraint") -> Json:
    """With no undeclared keys, as in our own grammar, and as a strict `response_format` needs."""
    text = exact_json.dumps(constraint.schema)
    if constraint.faithful or any(f'"{keyword}":' in text for keyword in _SPREADING):
        return constraint.schema
    return _closed(constraint.schema)


def as_object(schema: Json) -> Json:
    """`response_format` takes only an object, so any other value goes inside one."""
    if isinstance(schema, dict) and schema.get("type") == "object":
        return schema
    inner = dict(schema) if isinstance(schema, dict) else {}
    inner.pop("$schema", None)
    definitions = {name: inner.pop(name) for name in _DEFINITIONS if name in inner}
    wrapper = {"type": "object", "properties": {WRAPPER_KEY: inner}, "required": [WRAPPER_KEY]}
    return {**wrapper, "additionalProperties": False, **definitions}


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
