"""Checks that a schema is well formed, and looks for mistakes that are legal.

JSON Schema ignores what it does not know, so a typo would silently drop a constraint. Real schemas
are full of private keywords, though, so only an evident mistake is an error, and the rest are
warnings. Validating against the metaschema would take a hundred times as long.
"""

import difflib
import functools
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, dumps, pointer, shown
from structgen.validation.drafts import (
    HOLDS_DATA,
    HOLDS_LIST,
    HOLDS_MAP,
    HOLDS_SCHEMA,
    Draft,
    draft_of,
    knows,
    subschemas,
)
from structgen.validation.formats import is_known_format, parse_datetime

_Steps = tuple[str | int, ...]
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_DATETIME_BOUNDS = (
    "formatMinimum",
    "formatMaximum",
    "formatExclusiveMinimum",
    "formatExclusiveMaximum",
)
_CONSTRAINING = (HOLDS_SCHEMA | HOLDS_LIST | HOLDS_MAP) | {
    *("type", "enum", "const", "required", "dependentRequired", "$ref", "$dynamicRef"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "formatMinimum", "formatMaximum"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    *("minProperties", "maxProperties", "x-must-say", "x-never-say", "x-verbatim"),
}
_KNOWN = (_CONSTRAINING | HOLDS_DATA) | {
    *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$recursiveRef"),
    *("$comment", "$vocabulary", "title", "description", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema", "nullable", "discriminator"),
    *("formatExclusiveMinimum", "formatExclusiveMaximum"),
}
_TYPE_ALIASES = {
    "string": ("str", "text", "char", "varchar"),
    "integer": ("int", "long", "int32", "int64"),
    "number": ("float", "double", "decimal", "num", "numeric"),
    "boolean": ("bool",),
    "array": ("list", "tuple", "set"),
    "object": ("dict", "map", "obj"),
    "null": ("none", "nil"),
}
_TYPE_BY_ALIAS = {
    alias: name for name, aliases in _TYPE_ALIASES.items() for alias in (name, *aliases)
}
_FORMATS = {"date": "date", "time": "time", "datetime": "date-time", "email": "email"}


def check_schema(schema: Json) -> list[str]:
    """Return a warning for each part of a schema that is legal but unlikely to be meant.

    Raises ConstraintError for an invalid schema or an evident mistake.
    """
    _refuse_example(schema)
    warnings: list[str] = []
    if constrains_nothing(schema) and schema.keys() & {"$defs", "definitions"}:
        warnings.append('The schema only holds definitions, so it allows anything. Add a "$ref".')
    pending: list[tuple[_Steps, Json, Draft]] = [((), schema, Draft.UNSTATED)]
    seen = set()
    while pending:
        steps, node, inherited = pending.pop()
        if isinstance(node, bool) or id(node) in seen:
            continue
        if not isinstance(node, dict):
            raise _invalid(steps, "a schema", node, _schema_hint(node))
        seen.add(id(node))
        draft = draft_of(node, inherited)
        _check_keywords(node, steps)
        warnings += _lint(node, steps, draft)
        pending += [(steps + more, each, draft) for more, each in subschemas(node)][::-1]
    return warnings


def constrains_nothing(schema: Json) -> bool:
    """Whether a schema is an object with no keyword that limits a value."""
    ignored = ("$defs", "definitions")
    return isinstance(schema, dict) and not (
        "$recursiveRef" in schema
        or _has_constraints({key: held for key, held in schema.items() if key not in ignored})
    )


def _has_constraints(schema: dict[str, Json]) -> bool:
    return any(_constrains(key, schema[key]) for key in _CONSTRAINING & schema.keys())


def _check_keywords(node: dict[str, Json], steps: _Steps) -> None:
    for keyword, held in node.items():
        if keyword in _EXPECTED:
            wording, fits = _EXPECTED[keyword]
            if not fits(held):
                raise _invalid((*steps, keyword), wording, held, _keyword_hint(keyword, held))
        elif keyword in _DATETIME_BOUNDS:
            kind = node.get("format")
            if kind not in ("date", "time", "date-time"):
                raise ConstraintError(
                    f"The schema is invalid: {pointer((*steps, keyword))} has nothing to bound.",
                    hint='Put "format": "date", "time" or "date-time" beside it.',
                )
            if not (isinstance(held, str) and parse_datetime(kind, held)):
                raise _invalid((*steps, keyword), f"a valid {kind}", held, None)


def _invalid(steps: _Steps, wording: str, found: Json, hint: str | None) -> ConstraintError:
    place = pointer(steps) or "it"
    return ConstraintError(
        f"The schema is invalid: {place} must be {wording}, not {shown(found)}.", hint=hint
    )


def _is_number(value: Json) -> bool:
    numeric = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return numeric and Decimal(value).is_finite()


def _is_count(value: Json) -> bool:
    return _is_number(value) and value >= 0 and value == Decimal(value).to_integral_value()


def _is_strings(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_map(value: Json) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in value)


def _is_types(value: Json) -> bool:
    names = value if isinstance(value, list) else [value]
    return bool(names) and all(name in _TYPES for name in names)


def _is_phrases(value: Json) -> bool:
    phrases = value if isinstance(value, list) else [value]
    return _is_strings(phrases) and all(phrase.strip() for phrase in phrases)


def _is_dependencies(value: Json) -> bool:
    return _is_map(value) and all(
        _is_strings(each) for each in value.values() if isinstance(each, list)
    )


_KINDS: list[tuple[str, Callable[[Json], bool], str]] = [
    ("one of " + ", ".join(_TYPES), _is_types, "type"),
    ("a number", _is_number, "minimum maximum"),
    (
        "a number",
        lambda value: isinstance(value, bool) or _is_number(value),
        "exclusiveMinimum exclusiveMaximum",
    ),
    ("a number above 0", lambda value: _is_number(value) and value > 0, "multipleOf"),
    (
        "a whole number, 0 or more",
        _is_count,
        "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains",
    ),
    (
        "a string",
        lambda value: isinstance(value, str),
        "pattern format $ref $dynamicRef $recursiveRef $anchor $dynamicAnchor",
    ),
    ("true or false", lambda value: isinstance(value, bool), "uniqueItems x-verbatim"),
    ("a list", lambda value: isinstance(value, list), "enum prefixItems"),
    (
        "a list of one or more schemas",
        lambda value: isinstance(value, list) and bool(value),
        "allOf anyOf oneOf",
    ),
    ("a list of property names", _is_strings, "required"),
    ("a phrase or a list of phrases", _is_phrases, "x-must-say x-never-say"),
    ("an object of names and schemas", _is_map, " ".join(HOLDS_MAP)),
    ("an object of schemas or lists of names", _is_dependencies, "dependencies"),
    (
        "an object of lists of names",
        lambda value: _is_map(value) and all(map(_is_strings, value.values())),
        "dependentRequired",
    ),
]
_EXPECTED = {
    keyword: (wording, fits) for wording, fits, keywords in _KINDS for keyword in keywords.split()
}


def _refuse_example(schema: Json) -> None:
    """Raise ConstraintError for an example document, or a bare map of fields, given as a schema."""
    if not isinstance(schema, dict) or "$schema" in schema or _has_constraints(schema):
        return
    strangers = [
        key for key in schema if key not in _KNOWN and not str(key).startswith(("x-", "$"))
    ]
    if not strangers or any(_swapped(str(key)) for key in strangers):
        return
    raise ConstraintError(
        f"This looks like an example or a list of fields, not a schema: {dumps(str(strangers[0]))} "
        "is no keyword, and nothing here constrains the answer.",
        hint=f"Did you mean {dumps(_inferred_object([schema]))}?",
    )


def _lint(node: dict[str, Json], steps: tuple[str | int, ...], draft: Draft) -> Iterator[str]:
    """Yield warnings about one subschema. Raises ConstraintError for an evident mistake."""
    for keyword in node:
        if keyword in _KNOWN:
            if not knows(draft, keyword):
                yield (
                    f"{pointer((*steps, keyword))} is ignored: the draft that $schema names does "
                    "not have it. Remove $schema, or name a later draft."
                )
        elif (meant := _resembled(str(keyword))) and meant not in node:
            message = f"{pointer((*steps, keyword))} is not a keyword of JSON Schema"
            if _swapped(keyword) and "$schema" not in node:
                raise ConstraintError(f"{message}.", hint=f'Did you mean "{meant}"?')
            yield f'{message}, so it is ignored. Did you mean "{meant}"?'
    if draft <= Draft.V7 and "$ref" in node:
        for keyword in sorted(_CONSTRAINING & node.keys() - {"$ref", "$defs", "definitions"}):
            yield (
                f"{pointer((*steps, keyword))} is ignored: up to draft 7, so is everything beside "
                "a $ref. Put the two in an allOf."
            )
    yield from _misspelt_required(node, steps)


def _schema_hint(found: Json) -> str | None:
    """Suggest a schema for a value that stands where a schema belongs."""
    if isinstance(found, list) and _are_words(found):
        return f"Did you mean {dumps({'enum': found[:3]})}?"
    return f"Did you mean {dumps(_inferred([found]))}?" if isinstance(found, str | list) else None


def _keyword_hint(keyword: str, held: Json) -> str | None:
    """Suggest a correction for a keyword whose value is of the wrong kind."""
    if keyword == "type":
        return _type_hint(held)
    if keyword == "required" and isinstance(held, bool):
        return 'List the name in the "required" of the object that holds this property.'
    if keyword in ("required", "enum") and isinstance(held, str):
        return f"Did you mean {dumps([word.strip() for word in held.split(',')])}?"
    if isinstance(held, str) and (held in ("true", "false") or held.lstrip("-").isdigit()):
        return f"Did you mean {held}, without the quotes?"
    return None


def _constrains(keyword: str, held: Json) -> bool:
    """Whether a key acts as a keyword. Documents have their own "type", "items" and "format"."""
    if keyword == "type":
        return isinstance(held, list) or _type_hint(held) is not None or held in list(_TYPE_ALIASES)
    if keyword == "items" and isinstance(held, list):
        schemas = (each for each in held if isinstance(each, dict) and each.keys() <= _KNOWN)
        return any(map(_has_constraints, schemas))
    return keyword != "format" or not isinstance(held, str) or is_known_format(held)


def _type_hint(held: Json) -> str | None:
    for name in held if isinstance(held, list) else [held]:
        if name is None:
            return 'Did you mean "null", in quotes?'
        if not isinstance(name, str) or name in _TYPE_ALIASES:
            continue
        if kind := _FORMATS.get(name.lower().replace("-", "")):
            return f'Did you mean "type": "string", "format": "{kind}"?'
        if meant := _TYPE_BY_ALIAS.get(name.lower()) or _closest(name.lower(), _TYPE_ALIASES, 0.75):
            return f'Did you mean "{meant}"?'
    return None


def _misspelt_required(node: dict[str, Json], steps: tuple[str | int, ...]) -> Iterator[str]:
    properties, required = node.get("properties", {}), node.get("required", ())
    for name in required:
        if name not in properties and (meant := _closest(name, properties.keys() - required)):
            yield (
                f"{pointer((*steps, 'required'))} names {dumps(name)}, which is not among the "
                f"properties. Did you mean {dumps(meant)}?"
            )


@functools.lru_cache(maxsize=4096)
def _resembled(word: str) -> str | None:
    if word.startswith(("_", "@", "/", "#")):  # Switched off on purpose, or JSON-LD.
        return None
    folded = {keyword.lower(): keyword for keyword in _CONSTRAINING - {"if", "not"}}
    return _swapped(word) or folded.get(_closest(word.lower(), folded) or "")


def _swapped(word: str) -> str | None:
    """Return the keyword that `word` is with two neighbouring letters exchanged, if any."""
    swaps = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1))
    return next((swap for swap in swaps if swap in _CONSTRAINING and len(swap) > 3), None)


def _closest(word: str, candidates: Iterable[str], cutoff: float = 0.85) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(candidates), 1, cutoff)), None)


def _are_words(values: list[Json]) -> bool:
    return bool(values) and all(isinstance(value, str) for value in values)


def _inferred(examples: list[Json]) -> Json:
    """Return a schema that the example values at one place all satisfy.

    An example may also be the name of a type or a schema, as in a bare map of fields.
    """
    given = [each for each in examples if each is not None]
    names = list(dict.fromkeys(_type_of(each) for each in given)) or ["string"]
    if "number" in names and "integer" in names:
        names.remove("integer")
    names += ["null"] * (len(given) < len(examples) and "null" not in names)
    schema: dict[str, Json] = {"type": names[0] if len(names) == 1 else names}
    if objects := [each for each in given if isinstance(each, dict)]:
        is_typed = objects[0].get("type") in list(_TYPE_ALIASES)
        if len(examples) == 1 and is_typed and objects[0].keys() <= _KNOWN:
            return objects[0]
        schema = _inferred_object(objects) | schema
    if items := [item for each in given if isinstance(each, list) for item in each]:
        schema["items"] = _inferred(items)
    if given and all(isinstance(each, str) and parse_datetime("date", each) for each in given):
        schema["format"] = "date"
    return schema


def _inferred_object(examples: list[dict[str, Json]]) -> dict[str, Json]:
    """Return the schema of some objects, in which a key that all of them have is required."""
    keys = dict.fromkeys(key for each in examples for key in each)
    return {
        "type": "object",
        "properties": {
            str(key): _inferred([each[key] for each in examples if key in each]) for key in keys
        },
        "required": [str(key) for key in keys if all(key in each for each in examples)],
    }


def _type_of(example: Json) -> str:
    if isinstance(example, str):
        # "text" and "map" are likelier to be data than the name of a type.
        is_type_name = example in (*_TYPES, "str", "int", "float", "bool", "list", "dict")
        return _TYPE_BY_ALIAS[example] if is_type_name else "string"
    names = {bool: "boolean", int: "integer", dict: "object", list: "array"}
    return names.get(type(example), "number")
