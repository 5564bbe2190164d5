"""Asking for every key, with null for what the text lacks, and leaving those nulls out afterwards.

A model that may skip a key seldom does. One that must write the key has a real choice to make
between a value and null.
"""

from collections.abc import Iterator

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.text.exact_json import Json
from structgen.text.json_values import JsonPath, leaves, pruned

_MOST_OPTIONAL_KEYS = 32  # In one object. Beyond that, the nulls would be most of the answer.
_TIE_KEYS_TOGETHER = {
    *("allOf", "not", "if", "contains", "patternProperties"),
    *("dependentRequired", "dependentSchemas", "dependencies", "minProperties", "maxProperties"),
    *("propertyNames", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"),
}
_BY_NAME = ("properties", "$defs", "definitions")
_DEFINITIONS = ("#/$defs/", "#/definitions/")


def has_independent_keys(schema: Json) -> bool:
    """Tell whether each key of each object can be given or left out without regard to the rest."""
    return all(map(_is_plain, _subschemas(schema)))


def every_key_schema(schema: Json) -> Json:
    """Return the schema with each optional key required and nullable.

    A schema in which keys depend on each other is returned as it is.
    """
    return _every_key(schema) if has_independent_keys(schema) else schema


def with_every_key(value: Json, expected: Expectation) -> Json:
    """Return an answer as it is written under `every_key_schema`: in order, and with nulls."""
    if isinstance(value, list):
        return [with_every_key(item, expected.at(index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    expected = branch_for(value, expected)
    declared = expected.keys
    is_few = len(set(declared) - expected.required) <= _MOST_OPTIONAL_KEYS
    keys = [key for key in dict.fromkeys([*declared, *value]) if is_few or key in value]
    return {key: with_every_key(value.get(key), expected.at(key)) for key in keys}


def branch_for(value: dict[str, Json], expected: Expectation) -> Expectation:
    """Return the alternative of a union that an object fits best, whose keys it is written with."""
    given = {key: inner for key, inner in value.items() if inner is not None}

    def misfit(branch: Expectation) -> tuple[bool, int, int, int]:
        choices = {key: branch.at(key).choices for key in given}
        return (
            bool(branch.types) and "object" not in branch.types,
            sum(bool(listed) and given[key] not in listed for key, listed in choices.items()),
            len(given.keys() - set(branch.keys)),
            len(branch.required - value.keys()),
        )

    branches = expected.alternatives()
    return min(branches, key=misfit) if len(branches) > 1 else expected


def without_added_nulls(value: Json, expected: Expectation) -> Json:
    return pruned(value, added_nulls(value, expected))[0]


def added_nulls(value: Json, expected: Expectation) -> set[JsonPath]:
    """Return the paths of the nulls that stand for a key left out, under the original schema."""
    found: set[JsonPath] = set()
    if isinstance(value, dict) and any(leaf is None for _, leaf in leaves(value)):
        expected = branch_for(value, expected)
        for key, inner in value.items():
            if inner is not None:
                found |= {(key, *path) for path in added_nulls(inner, expected.at(key))}
            elif key not in expected.required and "null" not in expected.at(key).types:
                found.add((key,))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            found |= {(index, *path) for path in added_nulls(item, expected.at(index))}
    return found


def nullable(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _every_key(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword in schema.keys() & _BY_NAME:
        copy[keyword] = {name: _every_key(inner) for name, inner in schema[keyword].items()}
    if "items" in schema:
        copy["items"] = _every_key(schema["items"])
    if "anyOf" in schema:
        copy["anyOf"] = [_every_key(branch) for branch in schema["anyOf"]]
    required = schema.get("required", [])
    optional = [key for key in schema.get("properties", ()) if key not in required]
    if 0 < len(optional) <= _MOST_OPTIONAL_KEYS:
        copy["properties"] |= {key: nullable(copy["properties"][key]) for key in optional}
        copy["required"] = [*required, *optional]
    return copy


def _subschemas(schema: Json) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        named = (inner for keyword in _BY_NAME for inner in schema.get(keyword, {}).values())
        for inner in (*named, schema.get("items"), *schema.get("anyOf", ())):
            yield from _subschemas(inner)


def _is_plain(schema: Json) -> bool:
    if not isinstance(schema.get("required", []), list):
        return False
    if "$ref" in schema:
        return (
            "properties" not in schema
            and schema["$ref"].startswith(_DEFINITIONS)
            and (schema["$ref"].count("/") == 2)
        )
    is_object = "properties" in schema or "required" in schema
    if is_object and schema.keys() & {"anyOf", "enum", "const"}:
        return False
    lists_options = all(
        isinstance(each, dict) and "const" in each for each in schema.get("oneOf", ())
    )
    return lists_options and not schema.keys() & _TIE_KEYS_TOGETHER
