"""Expands the shorthand, such as `vendor, total float: amount due, tags str[]`, to a schema.

It extends the schema language of simonw/llm, and refuses what that one would misread.
"""

import difflib
import re

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json

_ALIASES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES: dict[str, Json] = {
    **{alias: {"type": name} for alias, name in _ALIASES.items()},
    **{name: {"type": name} for name in _ALIASES.values()},
    "date": {"type": "string", "format": "date"},
}
_HEAD = re.compile(r"(?P<name>[^\s?\[\]|{}\"]+)\s*(?P<type>.*?)\s*(?P<marks>(?:\?|\[\])*)")
_FORM = "A field is NAME [TYPE] [: DESCRIPTION], as in 'total float: amount due'."
_COMMAS = "If it belongs to a description, put each field on a line of its own."


def expand(text: str) -> tuple[Json, tuple[str, ...]]:
    """Return the schema, and a warning for each field that may be the tail of a description.

    Fields are split on newlines if there are any, or else on commas. All are required.
    """
    pieces = text.splitlines() if "\n" in text else text.split(",")
    properties: dict[str, Json] = {}
    warnings = []
    after_description = False
    for piece in filter(None, map(str.strip, pieces)):
        head, _, description = (part.strip() for part in piece.partition(":"))
        name, field = _field(head, may_be_prose=after_description)
        if after_description and piece == name:
            warnings.append(f'"{name}" is taken as a field of the schema. {_COMMAS}')
        if name in properties:
            raise ConstraintError(f'The schema names the field "{name}" twice.')
        properties[name] = field | ({"description": description} if description else {})
        after_description = bool(description) and "\n" not in text
    if not properties:
        raise ConstraintError("The schema names no field.", hint=_FORM)
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema, tuple(warnings)


def _field(head: str, *, may_be_prose: bool) -> tuple[str, Json]:
    parts = _HEAD.fullmatch(head.removesuffix(","))
    if not parts:
        raise ConstraintError(f'"{head}" in the schema does not start with a name.', hint=_FORM)
    if "," in head.removesuffix(","):
        raise ConstraintError(
            f'The line "{head}" of the schema holds several fields.',
            hint="Separate the fields either all by commas or all by newlines.",
        )
    name, kind = parts["name"], parts["type"] or "str"
    if "|" in kind:
        field = _choices(name, kind)
    elif kind in _TYPES:
        field = dict(_TYPES[kind])
    else:
        raise ConstraintError(
            f'The field "{name}" has the unknown type "{kind}".',
            hint=_type_hint(name, kind) + (f" {_COMMAS}" if may_be_prose else ""),
        )
    for mark in re.findall(r"\?+|\[\]", parts["marks"]):
        field = {"type": "array", "items": field} if mark == "[]" else _or_null(field)
    return name, field


def _choices(name: str, kind: str) -> Json:
    choices = list(dict.fromkeys(choice.strip() for choice in kind.split("|")))
    if "" in choices:
        raise ConstraintError(f'The field "{name}" has an empty choice in "{kind}".')
    if all(choice in _TYPES or choice in ("null", "None") for choice in choices):
        raise ConstraintError(
            f'The field "{name}" has types where its choices should be: "{kind}".',
            hint="A ? allows null, as in 'age int?'. Any other union needs a JSON Schema.",
        )
    return {"type": "string", "enum": choices}


def _or_null(field: Json) -> Json:
    choices = {"enum": [*field["enum"], None]} if "enum" in field else {}
    return field | {"type": [field["type"], "null"]} | choices


def _type_hint(name: str, kind: str) -> str:
    if close := difflib.get_close_matches(kind.lower(), _TYPES, 1, 0.75):
        return f'Did you mean "{close[0]}"?'
    return (
        "The types are str, int, float, bool, date and choices such as a|b; ? allows null and [] "
        f"makes a list. A name has no spaces: write {name}_{kind.split()[0]}."
    )
