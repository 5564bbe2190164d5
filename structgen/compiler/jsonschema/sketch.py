"""Describes a schema to the model: a short list of its fields, in the order of the grammar."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.text.exact_json import dumps

_DEEPEST = 6
_MOST_LINES = 200
_MOST_CHOICES = 200
_TYPE_ORDER = ("string", "integer", "number", "boolean", "array", "object", "null")
_FORMS = {"date": "YYYY-MM-DD", "time": "HH:MM:SSZ", "date-time": "YYYY-MM-DDTHH:MM:SSZ"}
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "formatMinimum": "from {}",
    "formatMaximum": "until {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
    "x-must-say": "must say {}",
    "x-never-say": "must not say {}",
}


class _Field(NamedTuple):
    path: tuple[str, ...]
    expected: Expectation
    is_optional: bool
    is_again: bool


def sketch(root: Expectation, *, with_choices: bool = True) -> str:
    """Return a heading, and a line for each field, indented under the field that holds it."""
    fields = _fields(root)
    lines = [_line(field, with_choices=with_choices) for field in fields[:_MOST_LINES]]
    kind, meaning = _kind(root), _description(root)
    heading = "JSON" if kind == "object" else f"a JSON {kind}"
    heading += f" ({meaning})" if meaning else ""
    more = ["- …"] if len(fields) > _MOST_LINES else []
    return "\n".join([f"{heading} with these fields:", *lines, *more]) if lines else f"{heading}."


def choices_by_field(root: Expectation) -> list[str]:
    """Return a line for each field with choices, for a sketch that was made without them."""
    return [
        f"{'.'.join(field.path)}: {', '.join(map(_plain, _choices(field.expected)))}"
        for field in _fields(root)[:_MOST_LINES]
        if field.expected.choices
    ]


def _fields(root: Expectation) -> list[_Field]:
    return list(islice(_fields_in(root, (), (_innermost(root).identity,)), _MOST_LINES + 1))


def _fields_in(
    holder: Expectation, path: tuple[str, ...], around: tuple[frozenset[int], ...]
) -> Iterator[_Field]:
    holder = _innermost(holder)
    for key in holder.keys:
        expected = holder.at(key)
        inner = _innermost(expected).identity
        is_again = bool(inner) and inner in around
        yield _Field((*path, key), expected, key not in holder.required, is_again)
        if len(path) < _DEEPEST and not is_again:
            yield from _fields_in(expected, (*path, key), (*around, inner))


def _line(field: _Field, *, with_choices: bool) -> str:
    """Return one field's line. A plain string needs no mention of its type."""
    kind = _kind(field.expected) if with_choices or not field.expected.choices else "string"
    remarks = [kind] * (kind != "string") + ["as above"] * field.is_again
    remarks += ["optional"] * field.is_optional
    line = f"{'  ' * (len(field.path) - 1)}- {field.path[-1]}"
    line += f" ({', '.join(remarks)})" if remarks else ""
    return ": ".join(filter(None, [line, _description(field.expected)]))


def _innermost(expected: Expectation) -> Expectation:
    """Step into the items of a list, since its fields are theirs."""
    for _ in range(_DEEPEST):
        if expected.keys or "array" not in expected.types:
            break
        expected = expected.at(0)
    return expected


def _kind(expected: Expectation, depth: int = 0) -> str:
    if expected.choices:
        return " | ".join(_choices(expected))
    types = [name for name in _TYPE_ORDER if name in expected.types]
    # Offered as a type like the others, null is taken for values that the text does give.
    absent = ["null if absent"] if len(types) > 1 and types[-1] == "null" else []
    types = types[: len(types) - len(absent)]
    names = [_list_of(expected, depth) if name == "array" else name for name in types]
    unstated = "object" if expected.keys else "value"
    return ", ".join([" | ".join(names) or unstated, *_details(expected), *absent])


def _choices(expected: Expectation) -> list[str]:
    choices = [dumps(choice) for choice in expected.choices]
    more = ["…"] if len(choices) > _MOST_CHOICES else []
    null = ["null"] if "null" in expected.types else []
    return list(dict.fromkeys(choices[:_MOST_CHOICES] + more + null))


def _plain(choice: str) -> str:
    """Return a choice without its quotes, unless they are needed to tell it from the next."""
    return choice if "," in choice or choice == '""' or '\\"' in choice else choice.strip('"')


def _list_of(expected: Expectation, depth: int) -> str:
    if depth == _DEEPEST:
        return "list"
    inner = _kind(expected.at(0), depth + 1)
    return f"list of {inner}s" if inner.isalpha() else f"list of [{inner}]"


def _details(expected: Expectation) -> Iterator[str]:
    for name in expected.stated("format")[:1]:
        yield f"as {_FORMS.get(name, name)}"
    for keyword, wording in _LIMITS.items():
        for limit in expected.stated(keyword)[:1]:
            if limit is not True and limit is not False:
                told = wording.format(limit if isinstance(limit, str) else dumps(limit))
                yield told.removesuffix("s") if limit == 1 else told


def _description(expected: Expectation) -> str:
    stated = (text for text in expected.stated("description") if isinstance(text, str))
    return " ".join(next(stated, "").split())
