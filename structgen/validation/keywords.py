"""The check of each keyword: jsonschema's own where that is right, and ours where it is not."""

from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

from jsonschema import Draft7Validator, Draft201909Validator, Draft202012Validator, ValidationError
from referencing.jsonschema import DRAFT202012, lookup_recursive_ref

from structgen.text.exact_json import Json, shown
from structgen.validation import patterns
from structgen.validation.drafts import Draft
from structgen.validation.formats import compare_datetimes, conforms
from structgen.validation.patterns import phrase_faults
from structgen.validation.registry import DraftSchema, in_force

Errors: TypeAlias = Iterator[ValidationError]
Cursor: TypeAlias = Any
"""jsonschema's validator, standing at one subschema. Its protocol leaves out `descend`."""

_STOCK = Draft202012Validator.VALIDATORS
_TUPLES = Draft201909Validator.VALIDATORS


class PlainError(ValidationError):
    """A validation error whose message needs no rewording."""


def _holds(cursor: Cursor, value: Json, schema: Json) -> bool:
    """Whether a value is valid under a subschema."""
    return next(cursor.descend(value, schema), None) is None


def _is_declared(key: str, schema: Json) -> bool:
    return key in schema.get("properties", ()) or any(
        patterns.occurs(pattern, key) for pattern in schema.get("patternProperties", ())
    )


def _check_extra_key(cursor: Cursor, extra: Json, value: Json, key: str) -> Errors:
    if extra is False:
        yield PlainError(f"must not have the key {shown(key)}")
    else:
        yield from cursor.descend(value[key], extra, path=key)


def _type(cursor: Cursor, types: Json, value: Json, schema: DraftSchema) -> Errors:
    names = [types] if isinstance(types, str) else types
    whole = isinstance(value, Decimal) and value == value.to_integral_value()
    if whole and "integer" in names and schema.draft > Draft.V4:
        return
    yield from _STOCK["type"](cursor, types, value, schema)


def _bound(keyword: str, exclusive: str) -> Callable[..., Errors]:
    """Make the check of a bound. In draft 4, a flag beside it makes it exclusive."""

    def check(cursor: Cursor, limit: Json, value: Json, schema: DraftSchema) -> Errors:
        meant = exclusive if schema.get(exclusive) is True else keyword
        if not isinstance(limit, bool):
            for error in _STOCK[meant](cursor, limit, value, schema):
                error.validator = meant
                yield error

    return check


def _multiple_of(cursor: Cursor, step: Json, value: Json, schema: DraftSchema) -> Errors:
    if cursor.is_type(value, "number") and not _divides(Decimal(step), Decimal(value)):
        yield PlainError(f"must be a multiple of {shown(step)}, not {shown(value)}")


def _divides(step: Decimal, value: Decimal) -> bool:
    """Whether `value` is a multiple of `step`: exactly, and quickly even for 1e999999999."""
    (divisor, step_exponent), (digits, exponent) = _split(step), _split(value)
    shift = exponent - step_exponent
    if shift >= 0:
        return digits * pow(10, shift, divisor) % divisor == 0
    return digits == 0 or (-shift < digits.bit_length() and digits % (divisor * 10**-shift) == 0)


def _split(number: Decimal) -> tuple[int, int]:
    _, digits, exponent = number.as_tuple()
    return int(Decimal((0, digits, 0))), int(exponent)


def _pattern(cursor: Cursor, pattern: str, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, str) and not patterns.occurs(pattern, value):
        yield PlainError(f"must match the pattern {pattern}, and {shown(value)} does not")


def _format(cursor: Cursor, name: str, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, str) and not conforms(value, name):
        yield PlainError(f"must be a valid {name}, not {shown(value)}")


def _datetime_bound(wording: str, allowed: set[int]) -> Callable[..., Errors]:
    def check(cursor: Cursor, limit: str, value: Json, schema: DraftSchema) -> Errors:
        if isinstance(value, str):
            order = compare_datetimes(schema.get("format"), value, limit)
            if order is not None and order not in allowed:
                yield PlainError(f"must be {wording.format(limit)}, not {shown(value)}")

    return check


def _phrases(*, wanted: bool) -> Callable[..., Errors]:
    def check(cursor: Cursor, phrases: Json, value: Json, schema: DraftSchema) -> Errors:
        if isinstance(value, str):
            listed = [phrases] if isinstance(phrases, str) else phrases
            yield from map(PlainError, phrase_faults(value, listed, wanted=wanted))

    return check


def _items(cursor: Cursor, items: Json, value: Json, schema: DraftSchema) -> Errors:
    stock = _TUPLES if isinstance(items, list) else _STOCK
    yield from stock["items"](cursor, items, value, in_force(schema))


def _additional_items(cursor: Cursor, extra: Json, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(schema.get("items"), list):
        yield from _TUPLES["additionalItems"](cursor, extra, value, schema)


def _contains(cursor: Cursor, wanted: Json, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, list):
        count = sum(_holds(cursor, item, wanted) for item in value)
        least = in_force(schema).get("minContains", 1)
        most = in_force(schema).get("maxContains", count)
        if not least <= count <= most:
            limit = f"at least {least}" if count < least else f"at most {most}"
            yield PlainError(f"must have {limit} of its items match {shown(wanted)}, not {count}")


def _unique_items(cursor: Cursor, unique: bool, value: Json, schema: DraftSchema) -> Errors:
    if unique and isinstance(value, list):
        seen = set()
        for item in value:
            if (identity := _identity(item)) in seen:
                yield PlainError(f"must not repeat the item {shown(item)}")
            seen.add(identity)


def _identity(value: Json) -> Hashable:
    """Return a key that is equal for equal JSON values: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _identity(each)) for key, each in value.items())
    if isinstance(value, list):
        return list, tuple(map(_identity, value))
    return isinstance(value, bool), value


def _properties(cursor: Cursor, schemas: Json, value: Json, schema: DraftSchema) -> Errors:
    """Check a union's tag first, so that a wrong branch fails at once, for the right reason."""
    tags = {key: each for key, each in schemas.items() if _is_tag(each)}
    yield from _STOCK["properties"](cursor, tags | schemas, value, schema)


def _is_tag(schema: Json) -> bool:
    return isinstance(schema, dict) and ("const" in schema or len(schema.get("enum", ())) == 1)


def _pattern_properties(cursor: Cursor, schemas: Json, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, dict):
        for pattern, subschema in schemas.items():
            for key in value:
                if patterns.occurs(pattern, key):
                    yield from cursor.descend(value[key], subschema, path=key)


def _additional_properties(cursor: Cursor, extra: Json, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, dict):
        for key in value:
            if not _is_declared(key, schema):
                yield from _check_extra_key(cursor, extra, value, key)


def _property_names(cursor: Cursor, names: Json, value: Json, schema: DraftSchema) -> Errors:
    if isinstance(value, dict):
        for key in value:
            if not _holds(cursor, key, names):
                yield PlainError(
                    f"must not have the key {shown(key)}: keys must match {shown(names)}"
                )


def _alternatives(*, exclusive: bool) -> Callable[..., Errors]:
    """Make the check of `anyOf` or `oneOf`, which leaves a branch at its first error.

    jsonschema's own reads on, which is exponential in a tree.
    """

    def check(cursor: Cursor, branches: Json, value: Json, schema: DraftSchema) -> Errors:
        faults = []
        for branch in branches:
            if fault := next(cursor.descend(value, branch), None):
                faults.append(fault)
            elif not exclusive:
                return
        matched = len(branches) - len(faults)
        if matched == 0:
            yield ValidationError("no alternative matches", context=faults)
        elif matched > 1:
            yield PlainError(f"must match exactly one of its alternatives, not {matched}")

    return check


# jsonschema's own `not` and `if` overlook an `$id` on their subschema.
def _not(cursor: Cursor, banned: Json, value: Json, schema: DraftSchema) -> Errors:
    if _holds(cursor, value, banned):
        yield PlainError(
            "is not allowed" if banned in (True, {}) else f"must not match {shown(banned)}"
        )


def _if(cursor: Cursor, condition: Json, value: Json, schema: DraftSchema) -> Errors:
    branch = "then" if _holds(cursor, value, condition) else "else"
    yield from cursor.descend(value, schema.get(branch, True))


def _unevaluated_properties(cursor: Cursor, extra: Json, value: Json, schema: Json) -> Errors:
    """Check `unevaluatedProperties`, for which jsonschema would use Python's `re`."""
    if not isinstance(value, dict):
        return
    left = list(value)
    for applied in _applied(cursor, value):
        keywords = in_force(applied.schema)
        if "additionalProperties" in keywords or (
            "unevaluatedProperties" in keywords and applied is not cursor
        ):
            return
        left = [key for key in left if not _is_declared(key, keywords)]
    for key in left:
        yield from _check_extra_key(cursor, extra, value, key)


def _unevaluated_items(cursor: Cursor, extra: Json, value: Json, schema: Json) -> Errors:
    if not isinstance(value, list):
        return
    left = list(range(len(value)))
    for applied in _applied(cursor, value):
        keywords = in_force(applied.schema)
        if "unevaluatedItems" in keywords and applied is not cursor:
            return
        covered = _items_covered(keywords, len(value))
        left = [index for index in left if index >= covered]
        if "contains" in keywords and schema.draft >= Draft.V2020:
            left = [i for i in left if not _holds(applied, value[i], keywords["contains"])]
    for index in left:
        yield from cursor.descend(value[index], extra, path=index)


def _items_covered(keywords: Json, length: int) -> int:
    if "items" not in keywords:
        return len(keywords.get("prefixItems", ()))
    if isinstance(keywords["items"], list) and "additionalItems" not in keywords:
        return len(keywords["items"])
    return length


def _applied(cursor: Cursor, value: Json) -> Iterator[Cursor]:
    """Yield the cursor, and one at each subschema that it applies to this same value."""
    if not isinstance(cursor.schema, dict):
        return
    yield cursor
    keywords = in_force(cursor.schema)
    resolver = cursor._resolver  # jsonschema gives a keyword no public way to follow a reference.
    targets = [resolver.lookup(keywords[key]) for key in ("$ref", "$dynamicRef") if key in keywords]
    if "$recursiveRef" in keywords:
        targets.append(lookup_recursive_ref(resolver))
    for target in targets:
        yield from _applied(cursor.evolve(schema=target.contents, _resolver=target.resolver), value)
    for branch in _branches_taken(cursor, keywords, value):
        inner = resolver.in_subresource(DRAFT202012.create_resource(branch))
        yield from _applied(cursor.evolve(schema=branch, _resolver=inner), value)


def _branches_taken(cursor: Cursor, keywords: Json, value: Json) -> Iterator[Json]:
    yield from keywords.get("allOf", ())
    for branch in (*keywords.get("anyOf", ()), *keywords.get("oneOf", ())):
        if _holds(cursor, value, branch):
            yield branch
    if "if" in keywords:
        taken = ("if", "then") if _holds(cursor, value, keywords["if"]) else ("else",)
        yield from (keywords[name] for name in taken if name in keywords)
    if isinstance(value, dict):
        for keyword in ("dependentSchemas", "dependencies"):
            for key, branch in keywords.get(keyword, {}).items():
                if key in value and isinstance(branch, dict):
                    yield branch


KEYWORDS: dict[str, Callable[..., Errors]] = {
    **_STOCK,
    "$recursiveRef": _TUPLES["$recursiveRef"],
    "dependencies": Draft7Validator.VALIDATORS["dependencies"],
    "type": _type,
    "minimum": _bound("minimum", "exclusiveMinimum"),
    "maximum": _bound("maximum", "exclusiveMaximum"),
    "exclusiveMinimum": _bound("exclusiveMinimum", "exclusiveMinimum"),
    "exclusiveMaximum": _bound("exclusiveMaximum", "exclusiveMaximum"),
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "format": _format,
    "formatMinimum": _datetime_bound("{} or later", {0, 1}),
    "formatMaximum": _datetime_bound("{} or earlier", {-1, 0}),
    "formatExclusiveMinimum": _datetime_bound("later than {}", {1}),
    "formatExclusiveMaximum": _datetime_bound("earlier than {}", {-1}),
    "x-must-say": _phrases(wanted=True),
    "x-never-say": _phrases(wanted=False),
    "items": _items,
    "additionalItems": _additional_items,
    "contains": _contains,
    "uniqueItems": _unique_items,
    "properties": _properties,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "propertyNames": _property_names,
    "anyOf": _alternatives(exclusive=False),
    "oneOf": _alternatives(exclusive=True),
    "not": _not,
    "if": _if,
    "unevaluatedItems": _unevaluated_items,
    "unevaluatedProperties": _unevaluated_properties,
}
