"""Expands the shorthand, such as `vendor, total float: amount due, tags str[]`, to a schema.

It extends the schema language of simonw/llm, and refuses what that one would misread.
"""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from structgen.errors import ConstraintError
from structgen.text.exact_json import Json

_ALIASES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES: dict[str, Json] = {
    **{alias: {"type": name} for alias, name in _ALIASES.items()},
    **{name: {"type": name} for name in _ALIASES.values()},
    "date": {"type": "string", "format": "date"},
}
_DEEPEST = 30
_MARKS = r"(?P<marks>(?:[ \t]*(?:\?|\[\]))*)"
_NAME = r"(?P<name>[^\s?\[\]|{}\"]+)"
_HEAD = re.compile(rf"{_NAME}\s*(?P<type>.*?){_MARKS}")
_NESTED = re.compile(r"\s*(?P<name>[^\s?\[\]|{}\",:]+)[ \t]*\{")
_BRACKETED = re.compile(
    rf"\s*(?P<name>[^\s?\[\]|{{}}\",:(]+)[ \t]*\((?P<type>[^()\n]*\|[^()\n]*)\)"
    rf"{_MARKS}(?=[ \t]*(?:[:,\r\n]|$))"
)
_TAIL = re.compile(rf"{_MARKS}\s*,?\s*(?::(?P<description>.*))?", re.DOTALL)
_FORM = "A field is NAME [TYPE] [: DESCRIPTION], as in 'total float: amount due'."
_NESTING = "Write 'seller {name, city}', 'items {name, amount float}[]' or 'tags (a|b|c)[]'."
_COMMAS = "If it belongs to a description, put each field on a line of its own."


class _Field(NamedTuple):
    name: str
    schema: Json
    marks: str
    description: str


def expand(text: str) -> tuple[Json, tuple[str, ...]]:
    """Return the schema, and a warning for each field that may be the tail of a description."""
    warnings: list[str] = []
    return _object(text, warnings, depth=0), tuple(warnings)


def _object(text: str, warnings: list[str], depth: int) -> Json:
    """Expand a list of fields, all required. Newlines separate them, or else commas do."""
    if depth > _DEEPEST:
        raise ConstraintError(f"The schema is nested more than {_DEEPEST} levels deep.")
    pieces = list(_split(text, "\n"))
    by_comma = len(pieces) == 1
    properties: dict[str, Json] = {}
    after_description = False
    for piece in filter(None, map(str.strip, _split(text, ",") if by_comma else pieces)):
        name, schema, marks, description = _field(piece, warnings, depth, after_description)
        if name in properties:
            raise ConstraintError(f'The schema names the field "{name}" twice.')
        for mark in re.findall(r"\?+|\[\]", marks):
            schema = {"type": "array", "items": schema} if mark == "[]" else _or_null(schema)
        properties[name] = schema | ({"description": description} if description else {})
        after_description = bool(description) and by_comma
    if not properties:
        where = "A pair of braces in the schema" if depth else "The schema"
        raise ConstraintError(f"{where} names no field.", hint=_FORM)
    return {"type": "object", "properties": properties, "required": list(properties)}


def _split(text: str, separator: str) -> Iterator[str]:
    """Split fields at a separator, except inside the brackets that follow a field's name."""
    start = position = 0
    breaks = re.compile(r"[,\n]")
    while True:
        if nested := _NESTED.match(text, position):
            position = _closing_brace(text, nested) + 1
        elif bracketed := _BRACKETED.match(text, position):
            position = bracketed.end()
        found = breaks.search(text, position)
        if found is None:
            yield text[start:]
            return
        position = found.end()
        if found[0] == separator:
            yield text[start : found.start()]
            start = position


def _closing_brace(text: str, opening: re.Match[str]) -> int:
    depth = 1
    for brace in re.finditer("[{}]", text[opening.end() :]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return opening.end() + brace.start()
    raise ConstraintError(
        f'The {{ after "{opening["name"]}" in the schema is never closed.', hint=_NESTING
    )


def _field(piece: str, warnings: list[str], depth: int, may_be_prose: bool) -> _Field:
    if nested := _NESTED.match(piece):
        end = _closing_brace(piece, nested)
        schema = _object(piece[nested.end() : end], warnings, depth + 1)
        return _with_tail(nested["name"], schema, piece[end + 1 :])
    if bracketed := _BRACKETED.match(piece):
        schema = _choices(bracketed["name"], bracketed["type"])
        return _with_tail(bracketed["name"], schema, piece[bracketed.start("marks") :])
    head, _, description = (part.strip() for part in piece.partition(":"))
    head = head.removesuffix(",")
    parts = _HEAD.fullmatch(head)
    if not parts:
        raise ConstraintError(f'"{head}" in the schema does not start with a name.', hint=_FORM)
    if "," in head:
        raise _several_fields(head)
    name = parts["name"]
    if may_be_prose and piece == name:
        warnings.append(f'"{name}" is taken as a field of the schema. {_COMMAS}')
    if description.startswith("{") and not parts["type"]:
        warnings.append(f'What follows "{name}:" is taken as its description. {_NESTING}')
    schema = _typed(name, parts["type"] or "str", may_be_prose)
    return _Field(name, schema, parts["marks"], description)


def _with_tail(name: str, schema: Json, rest: str) -> _Field:
    """Complete a field with the marks and the description that follow its closing bracket."""
    if tail := _TAIL.fullmatch(rest):
        return _Field(name, schema, tail["marks"], (tail["description"] or "").strip())
    if "," in rest.partition(":")[0]:
        raise _several_fields(f"{name} …{rest}")
    raise ConstraintError(
        f'"{rest.strip()}" cannot follow the brackets of the field "{name}".', hint=_NESTING
    )


def _several_fields(line: str) -> ConstraintError:
    return ConstraintError(
        f'The line "{line}" of the schema holds several fields.',
        hint="Separate the fields either all by commas or all by newlines.",
    )


def _typed(name: str, kind: str, may_be_prose: bool) -> Json:
    is_enclosed = kind[0] + kind[-1] in ("[]", "{}")
    is_unbalanced = any(kind.count(a) != kind.count(b) for a, b in ("()", "[]", "{}"))
    if "|" in kind and not (is_enclosed or is_unbalanced):
        return _choices(name, kind)
    if kind in _TYPES:
        return dict(_TYPES[kind])
    raise ConstraintError(
        f'The field "{name}" has the unknown type "{kind}".',
        hint=_type_hint(name, kind) + (f" {_COMMAS}" if may_be_prose else ""),
    )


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
    if re.search(r"[(){}\[\]]", kind):
        return _NESTING
    if close := difflib.get_close_matches(kind.lower(), _TYPES, 1, 0.75):
        return f'Did you mean "{close[0]}"?'
    return (
        "The types are str, int, float, bool, date, choices such as a|b and fields in braces; ? "
        f"allows null and [] makes a list. A name has no spaces: write {name}_{kind.split()[0]}."
    )
