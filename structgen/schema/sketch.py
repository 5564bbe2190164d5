"""A schema as the model is shown it: short, in the order of the grammar, with what it means."""

from collections.abc import Iterator
from pathlib import Path

from structgen.schema.expectations import Expectation
from structgen.text.exact_json import Json, dumps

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


def sketch(schema: Json, base: Path | None = None) -> str:
    """What the whole is, then a line for each field, indented under the field that holds it."""
    root = Expectation.of(schema, base)
    lines = list(_first(_field_lines(root, 0, (_innermost(root).identity,)), _MOST_LINES))
    meaning = _description(root)
    heading = f"a JSON {_kind(root)}{f' ({meaning})' if meaning else ''}"
    if not lines:
        return f"{heading}."
    return "\n".join([f"{heading} with these fields:", *lines])


def _first(lines: Iterator[str], count: int) -> Iterator[str]:
    for number, line in enumerate(lines):
        if number == count:
            yield "- …"
            return
        yield line


def _field_lines(
    holder: Expectation, depth: int, around: tuple[frozenset[int], ...]
) -> Iterator[str]:
    holder = _innermost(holder)
    for key in holder.keys:
        field = holder.at(key)
        optional = "" if key in holder.required else ", optional"
        meaning = _description(field)
        inner = _innermost(field).identity
        is_again = bool(inner) and inner in around
        kind = f"{_kind(field)}{', as above' if is_again else ''}"
        yield f"{'  ' * depth}- {key} ({kind}{optional}){f': {meaning}' if meaning else ''}"
        if depth < _DEEPEST and not is_again:
            yield from _field_lines(field, depth + 1, (*around, inner))


def _innermost(expected: Expectation) -> Expectation:
    """A list's fields are those of its items."""
    for _ in range(_DEEPEST):
        if expected.keys or "array" not in expected.types:
            break
        expected = expected.at(0)
    return expected


def _kind(expected: Expectation, depth: int = 0) -> str:
    choices = [dumps(choice) for choice in expected.choices]
    if choices:
        more = ["…"] if len(choices) > _MOST_CHOICES else []
        null = ["null"] if "null" in expected.types else []
        return " | ".join(dict.fromkeys(choices[:_MOST_CHOICES] + more + null))
    types = [name for name in _TYPE_ORDER if name in expected.types]
    names = [_list_of(expected, depth) if name == "array" else name for name in types]
    unstated = "object" if expected.keys else "value"
    return ", ".join([" | ".join(names) or unstated, *_details(expected)])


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
                yield wording.format(limit if isinstance(limit, str) else dumps(limit))


def _description(expected: Expectation) -> str:
    stated = (text for text in expected.stated("description") if isinstance(text, str))
    return " ".join(next(stated, "").split())
