"""Describes a schema to the model: a short list of its fields, in the order of the grammar."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.text.exact_json import Json, dumps

_DEEPEST = 6
_MOST_LINES = 200
_MOST_CHOICES = 200
_MOST_KINDS = 8
_MOST_EXAMPLES = 3
_LONGEST_EXAMPLE = 60
_LARGEST_SAFE_INTEGER = 2**53 - 1  # Zod bounds every integer by it.
_TYPE_ORDER = ("string", "integer", "number", "boolean", "array", "object", "null")
_ANY_ZONE = ", with a time zone only if one is given"
_FORMS = {
    "date": "YYYY-MM-DD",
    "time": "HH:MM:SSZ",
    "date-time": "YYYY-MM-DDTHH:MM:SSZ",
    "time-local": "HH:MM:SS",
    "date-time-local": "YYYY-MM-DDTHH:MM:SS",
    "iso-time": f"HH:MM:SS{_ANY_ZONE}",
    "iso-date-time": f"YYYY-MM-DDTHH:MM:SS{_ANY_ZONE}",
    **dict.fromkeys(("duration", "iso-duration"), "an ISO 8601 duration"),
}
_MAY_BE_NULL = ", null if absent"
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "formatMinimum": "from {}",
    "formatExclusiveMinimum": "after {}",
    "formatMaximum": "until {}",
    "formatExclusiveMaximum": "before {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
    "pattern": "matching {}",
    "x-must-say": "must say {}",
    "x-never-say": "must not say {}",
}
# OpenAPI's tools and VS Code describe an enum's values in a list or map beside it.
_ENUM_DESCRIPTIONS = ("x-enum-descriptions", "x-enumDescriptions", "enumDescriptions")


def sketch(root: Expectation, *, with_choices: bool = True, marks_absence: bool = True) -> str:
    """Return a heading, and a line for each field, indented under the field that holds it.

    Without `marks_absence`, no line says that a top-level field is optional or may be null.
    """
    whole, rows = _Value.of(root), _rows(root)
    rows = [row._replace(marks_absence=marks_absence or row.level > 0) for row in rows]
    lines = [line for row in rows[:_MOST_LINES] for line in row.lines(with_choices=with_choices)]
    kind, meaning = whole.kind(with_choices=True), whole.description(None)
    heading = "JSON" if kind == "object" else f"a JSON {kind}"
    heading += f" ({meaning})" if meaning else ""
    more = ["- …"] if len(rows) > _MOST_LINES else []
    heading += " with these fields:" if lines else "."
    return "\n".join([heading, *whole.legend(""), *lines, *more])


def choices_by_field(root: Expectation) -> list[str]:
    """Return the choices of each field, with their meanings, for a sketch made without them."""
    entries = []
    for row in _rows(root)[:_MOST_LINES]:
        if row.value and (listed := row.value.innermost.deferred_choices):
            heading = f"{'.'.join(row.path)}: {', '.join(map(_plain, listed))}"
            entries.append("\n".join([heading, *row.value.legend("  ")]))
    return list(dict.fromkeys(entries))


@dataclass(frozen=True)
class _Value:
    """What is expected at one place: as a `whole`, in `common`, and in each alternative."""

    whole: Expectation
    common: Expectation
    alternatives: list[Expectation]
    depth: int

    @staticmethod
    def of(expected: Expectation, depth: int = 0) -> "_Value":
        return _Value(expected, expected.common, expected.alternatives(), depth)

    @staticmethod
    def of_any(expected: Expectation, depth: int) -> "_Value":
        """Take the subschemas at a place as alternatives, as those of `then` and `else` are."""
        branches = [each for part in expected.separately() for each in part.alternatives()]
        return _Value(expected, Expectation(()), branches or [expected], depth)

    @cached_property
    def non_null(self) -> list[Expectation]:
        return [each for each in self.alternatives if _types(each) != ["null"]]

    @cached_property
    def items(self) -> "_Value | None":
        """The items, if the value can only be a list of like items."""
        if len(self.non_null) != 1 or self.depth >= _DEEPEST:
            return None
        [only] = self.non_null
        is_list = "array" in _types(only) and not _tuple_length(only) and not _choices(only)
        return _Value.of(only.at(0), self.depth + 1) if is_list else None

    @property
    def innermost(self) -> "_Value":
        return self.items.innermost if self.items else self

    @cached_property
    def choices(self) -> list[str]:
        """Every value as JSON text, if all of them are listed."""
        if not self.non_null or not all(map(_choices, self.non_null)):
            return []
        listed = [text for each in self.alternatives for text in _choices(each) or ["null"]]
        listed = list(dict.fromkeys(listed))
        return listed[:_MOST_CHOICES] + ["…"] * (len(listed) > _MOST_CHOICES)

    @property
    def deferred_choices(self) -> list[str]:
        """The choices that `choices_by_field` tells. A constant stays beside its field."""
        return self.choices if len(self.choices) > 1 else []

    def kind(self, *, with_choices: bool) -> str:
        """Name the value's type and limits, such as "integer, at least 1"."""
        if self.choices:
            is_told = with_choices or not self.deferred_choices
            return " | ".join(self.choices) if is_told else "string"
        if self.depth > _DEEPEST:
            return "value"
        shown = self.non_null[:_MOST_KINDS] if len(self.non_null) > 1 else self.non_null
        kinds = list(dict.fromkeys(self._kind_of(each, with_choices) for each in shown))
        if len(kinds) > 1:
            kinds = [f"[{kind}]" if ", " in kind else kind for kind in kinds]
        # Offered as a type like the others, null is taken for values that the text does give.
        absent = _MAY_BE_NULL * any("null" in _types(each) for each in self.alternatives)
        return " | ".join(kinds) + absent if kinds else "null"

    def description(self, key: str | None) -> str:
        """Join what the schema says of the value, and of its items if it is a list."""
        told = self.non_null[0] if len(self.non_null) == 1 else self.common
        texts = _texts(told.stated("description")) or self._titles(key)
        if self.items and (each := self.items.description(key or "")) and each not in texts:
            texts.append(f"Each item: {each}")
        return _sentences(texts)

    def samples(self) -> Iterator[str]:
        """Yield the value's examples and its default."""
        told = self.non_null[0] if len(self.non_null) == 1 else self.common
        lists = (each for each in told.stated("examples") if isinstance(each, list))
        examples = _short([*(value for each in lists for value in each), *told.stated("example")])
        if examples and not self.choices:
            yield f"such as {' or '.join(examples[:_MOST_EXAMPLES])}"
        if len(self.choices) != 1:
            yield from (f"{value} by default" for value in _short(told.stated("default"))[:1])

    def legend(self, indent: str) -> list[str]:
        """Return a line for each of the choices that the schema describes."""
        value, lines = self.innermost, []
        for each in value.alternatives[:_MOST_CHOICES]:
            listed = _choices(each) or ["null"] * (_types(each) == ["null"])
            meanings = {dumps(choice): text for choice, text in _enum_descriptions(each)}
            lines += [(_plain(text), meanings[text]) for text in listed if text in meanings]
            if listed and (len(value.non_null) > 1 or listed == ["null"]):
                label = ", ".join(map(_plain, listed[:_MOST_CHOICES]))
                titles = _texts(each.direct.stated("title")) if len(listed) == 1 else []
                titles = [title for title in titles if _folded(title) not in ("", _folded(label))]
                lines.append((label, _sentences([*titles, *value.own_descriptions(each)])))
        return [f"{indent}{label} = {text}" for label, text in lines[:_MOST_CHOICES] if text]

    def own_descriptions(self, alternative: Expectation) -> list[str]:
        """Return the descriptions that one alternative has and the others do not share."""
        shared = _texts(self.common.stated("description"))
        return [text for text in _texts(alternative.stated("description")) if text not in shared]

    def _titles(self, key: str | None) -> list[str]:
        """Return a title that a person wrote. Generators title a part by its key or its class."""
        if key is None:
            return [title for title in _texts(self.common.stated("title")) if " " in title][:1]
        titles = _texts(self.whole.direct.stated("title"))
        return [title for title in titles if _folded(title) != _folded(key)][:1]

    def _kind_of(self, alternative: Expectation, with_choices: bool) -> str:
        if listed := _choices(alternative):
            return " | ".join(listed[:_MOST_CHOICES])
        types = [name for name in _types(alternative) if name != "null"]
        names = [self._type_name(name, alternative, with_choices) for name in types]
        kind = ", ".join([" | ".join(names) or "value", *_limits(alternative)])
        is_told_elsewhere = len(self.non_null) == 1 or alternative.keys
        meaning = "" if is_told_elsewhere else _sentences(self.own_descriptions(alternative))
        return f"{kind} ({meaning})" if meaning else kind

    def _type_name(self, name: str, alternative: Expectation, with_choices: bool) -> str:
        if name == "object":
            return self._object_name(alternative)
        if name != "array":
            return name
        if length := _tuple_length(alternative):
            items = (self.inner(alternative.at(index)) for index in range(length))
            return f"list of [{'; then '.join(item.summary() for item in items)}]"
        if self.items:
            return f"list of {_plural(self.items.kind(with_choices=with_choices))}"
        return f"list of {_plural(self.inner(alternative.at(0)).summary())}"

    def _object_name(self, alternative: Expectation) -> str:
        """Name an object, with the keys and values that it may have beyond its fields."""
        values = self.inner(alternative.at(_unlisted_key(alternative))).summary()
        keys = self.inner(alternative.under("propertyNames")).summary()
        if patterns := [key for each in alternative.stated("patternProperties") for key in each]:
            keys = f"string, matching {' or '.join(patterns)}"
        if values == "value" and keys in ("value", "string"):
            return "object"
        keys = "keys" if keys in ("value", "string") else f"keys [{keys}]"
        return f"object that maps {'other ' * bool(alternative.keys)}{keys} to {_plural(values)}"

    def inner(self, expected: Expectation) -> "_Value":
        # Tuples, maps and unions branch, so each counts as several levels of the bound on depth.
        return _Value.of(expected, self.depth + _DEEPEST // 2)

    def summary(self) -> str:
        """Return the kind and the description of a value that has no line of its own."""
        kind, meaning = self.kind(with_choices=True), self.description("")
        return f"{kind}: {meaning}" if meaning and self.depth <= _DEEPEST else kind


class _Row(NamedTuple):
    """A field, or with no `value` a heading over the fields of one alternative."""

    level: int
    label: str
    path: tuple[str, ...] = ()
    value: _Value | None = None
    remarks: tuple[str, ...] = ()
    marks_absence: bool = True

    def lines(self, *, with_choices: bool) -> list[str]:
        indent = "  " * self.level
        if self.value is None:
            return [f"{indent}{self.label}:"]
        kind, stated = self.value.kind(with_choices=with_choices), self.remarks
        if not self.marks_absence:
            kind = kind.removesuffix(_MAY_BE_NULL)
            stated = tuple(remark for remark in stated if remark != "optional")
        # A plain string needs no mention of its type.
        remarks = [*[kind] * (kind != "string"), *self.value.samples(), *stated]
        line = f"{indent}- {self.label}" + (f" ({', '.join(remarks)})" if remarks else "")
        line = ": ".join(filter(None, [line, self.value.description(self.label)]))
        is_deferred = not with_choices and self.value.innermost.deferred_choices
        return [line] if is_deferred else [line, *self.value.legend(f"{indent}  ")]


class _Position(NamedTuple):
    """Where a walk stands. `around` identifies the objects that it is inside, which may recur."""

    level: int = 0
    path: tuple[str, ...] = ()
    around: tuple[frozenset[int], ...] = ()


def _rows(root: Expectation) -> list[_Row]:
    return list(islice(_rows_in(_Value.of(root), _Position()), _MOST_LINES + 1))


def _rows_in(value: _Value, position: _Position) -> Iterator[_Row]:
    """Yield the fields of a value, or of the objects in it if it is a list or a map."""
    value = value.innermost
    if value.depth > _DEEPEST or len(position.path) > _DEEPEST or _recurs(value, position):
        return
    position = position._replace(around=(*position.around, value.whole.identity))
    yield from _object_rows(value, position)
    for each in value.non_null[:_MOST_KINDS]:
        if length := _tuple_length(each):
            for index in range(length):
                rows = _rows_in(value.inner(each.at(index)), _indented(position))
                yield from _headed(_Row(position.level, f"item {index + 1}"), rows)
        elif not each.keys:
            step = 0 if "array" in _types(each) else _unlisted_key(each)
            if (inner := each.at(step)).identity:
                yield from _rows_in(value.inner(inner), position)


def _object_rows(value: _Value, position: _Position) -> Iterator[_Row]:
    objects = [each for each in value.non_null if each.keys]
    declared = {key for keys in value.common.stated("properties") for key in keys}
    told = {key for each in objects for key in each.keys}
    if len({each.identity for each in objects}) > 1:
        yield from _fields(value.common, value.common.keys, value.common.required, position)
        for index, each in enumerate(objects):
            own = [key for key in each.keys if key not in declared or _adds_to(key, each, value)]
            meaning = _sentences(value.own_descriptions(each))
            label = ("or" if index else "either") + (f" ({meaning})" if meaning else "")
            yield _Row(position.level, label if own else f"{label} no more fields")
            yield from _fields(each, own, each.required, _indented(position))
    elif objects:
        required = set.intersection(*(each.required for each in objects))
        keys = dict.fromkeys(key for each in objects for key in each.keys)
        yield from _fields(objects[0], keys, required, position)
    for key in (key for key in value.whole.keys if key not in told):
        yield from _field(key, _Value.of_any(value.whole.at(key), 0), True, position)


def _adds_to(key: str, alternative: Expectation, value: _Value) -> bool:
    """Whether an alternative says more of a shared field, as it does of a union's tag."""
    count = sum(key in keys for keys in alternative.stated("properties"))
    return count > sum(key in keys for keys in value.common.stated("properties"))


def _fields(
    holder: Expectation, keys: Iterable[str], required: set[str], position: _Position
) -> Iterator[_Row]:
    for key in keys:
        if not (expected := holder.at(key)).is_forbidden:
            yield from _field(key, _Value.of(expected), key not in required, position)


def _field(key: str, value: _Value, is_optional: bool, position: _Position) -> Iterator[_Row]:
    path = (*position.path, key)
    remarks = ["as above"] * _recurs(value.innermost, position) + ["optional"] * is_optional
    yield _Row(position.level, key, path, value, tuple(remarks))
    yield from _rows_in(value, _indented(position)._replace(path=path))


def _recurs(value: _Value, position: _Position) -> bool:
    return bool(value.whole.identity) and value.whole.identity in position.around


def _indented(position: _Position) -> _Position:
    return position._replace(level=position.level + 1)


def _headed(heading: _Row, rows: Iterator[_Row]) -> Iterator[_Row]:
    if first := next(rows, None):
        yield from (heading, first)
        yield from rows


def _types(alternative: Expectation) -> list[str]:
    """Return the types that an alternative allows, or that its keywords imply."""
    allowed = [
        {each} if isinstance(each, str) else set(each) for each in alternative.stated("type")
    ]
    if not allowed:
        implied = {"object"} if alternative.keys else alternative.types
        is_list = alternative.stated("items") or alternative.stated("prefixItems")
        allowed = [implied or ({"array"} if is_list else set())]
    if any("integer" in each for each in allowed):
        allowed = [each | {"integer"} if "number" in each else each for each in allowed]
    return [name for name in _TYPE_ORDER if all(name in each for each in allowed)]


def _choices(alternative: Expectation) -> list[str]:
    """Return, as JSON text, the values that all of an alternative's `enum`s and `const`s list."""
    lists = [*alternative.stated("enum"), *([each] for each in alternative.stated("const"))]
    texts = [dict.fromkeys(map(dumps, each)) for each in lists]
    return [text for text in texts[0] if all(text in each for each in texts)] if texts else []


def _enum_descriptions(alternative: Expectation) -> Iterator[tuple[Json, str]]:
    for values in alternative.stated("enum")[:1]:
        for given in (each for key in _ENUM_DESCRIPTIONS for each in alternative.stated(key)):
            if isinstance(given, dict):
                given = [
                    given.get(each if isinstance(each, str) else dumps(each)) for each in values
                ]
            for value, text in zip(values, given if isinstance(given, list) else (), strict=False):
                yield value, _sentences(_texts([text]))


def _tuple_length(alternative: Expectation) -> int:
    listings = alternative.stated("prefixItems") + alternative.stated("items")
    return max((len(each) for each in listings if isinstance(each, list)), default=0)


def _unlisted_key(alternative: Expectation) -> str:
    return "?" + "".join(alternative.keys)


def _limits(alternative: Expectation) -> Iterator[str]:
    """Yield the format and the limits, less those that a generator adds to every such value."""
    types = _types(alternative)
    is_text = not types or "string" in types
    formats = alternative.stated("format")[:1] if is_text else []
    yield from (f"as {_FORMS.get(name, name)}" for name in formats)
    for keyword, wording in _LIMITS.items():
        if not is_text and keyword in ("minLength", "maxLength", "pattern"):
            continue
        if keyword in ("minimum", "maximum"):  # Draft 4 makes a bound exclusive with a flag.
            exclusive = f"exclusive{keyword.capitalize()}"
            is_exclusive = any(flag is True for flag in alternative.stated(exclusive))
            wording = _LIMITS[exclusive] if is_exclusive else wording
        limits = (each for each in alternative.stated(keyword) if not _is_noise(keyword, each))
        for limit in {dumps(each): each for each in limits}.values():
            if keyword == "pattern" and formats and len(limit) > _LONGEST_EXAMPLE:
                continue  # Zod spells each format out as a pattern.
            if keyword.endswith("Items") and limit == _tuple_length(alternative):
                continue
            told = wording.format(limit if isinstance(limit, str) else dumps(limit))
            yield told.removesuffix("s") if limit == 1 else told
    if any(alternative.stated("uniqueItems")):
        yield "no repeats"


def _is_noise(keyword: str, limit: Json) -> bool:
    if keyword in ("minimum", "maximum"):
        return bool(abs(limit) >= _LARGEST_SAFE_INTEGER)
    return isinstance(limit, bool)


def _plural(kind: str) -> str:
    return f"{kind}s" if kind.isalpha() else f"[{kind}]"


def _plain(choice: str) -> str:
    """Return a choice without its quotes, unless they are needed to tell it from the next."""
    return choice if "," in choice or choice == '""' or '\\"' in choice else choice.strip('"')


def _short(values: Iterable[Json]) -> list[str]:
    """Return, as JSON text, those of the values that say something in a few characters."""
    texts = (dumps(value) for value in values if value not in (None, "", [], {}))
    return list(dict.fromkeys(text for text in texts if len(text) <= _LONGEST_EXAMPLE))


def _texts(stated: Iterable[Json]) -> list[str]:
    """Return the distinct texts among a keyword's values, each on one line."""
    texts = (" ".join(text.split()) for text in stated if isinstance(text, str))
    return list(dict.fromkeys(filter(None, texts)))


def _sentences(texts: list[str]) -> str:
    return " ".join(
        [text if text[-1] in ".!?。" else f"{text}." for text in texts[:-1]] + texts[-1:]
    )


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
