"""Runs jsonschema with our keywords and registry, and rewords its errors.

The messages are short and plain, for a person or for a model that must try again.
"""

from collections.abc import Sequence
from pathlib import Path

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing.exceptions import Unresolvable

from structgen.errors import ConstraintError, StructgenError
from structgen.text.exact_json import Json, pointer, shown
from structgen.validation.keywords import (
    KEYWORDS,
    PlainError,
)
from structgen.validation.registry import exact, in_force, register

_MOST_LISTED = 12
_TYPES = {"array": "a list", "integer": "an integer", "null": "null", "object": "an object"}
_COMPARISONS = {
    "const": "",
    "minimum": "at least ",
    "maximum": "at most ",
    "exclusiveMinimum": "more than ",
    "exclusiveMaximum": "less than ",
}
_COUNTED = {"Length": "character", "Items": "item", "Properties": "key"}
_AnyDraft = validators.create(
    meta_schema=Draft202012Validator.META_SCHEMA,
    validators=KEYWORDS,
    type_checker=Draft202012Validator.TYPE_CHECKER,
    applicable_validators=lambda schema: in_force(schema).items(),
)


class SchemaEvaluator:
    """Validates values against one schema, in the current process."""

    def __init__(self, schema: Json, base: Path | None) -> None:
        address, registry = register(schema, base)
        self._validator = _AnyDraft({"$ref": address}, registry=registry)

    def faults(self, value: Json) -> list[tuple[str, str]]:
        """Return a JSON Pointer and a message for each way in which a value is invalid."""
        try:
            described = [describe(error) for error in self._validator.iter_errors(exact(value))]
        except Unresolvable as error:
            raise _broken_reference(error) from None
        return list(dict.fromkeys((pointer(path), message) for path, message in described))


def _broken_reference(error: Unresolvable) -> ConstraintError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, StructgenError):
        cause = cause.__cause__
    return ConstraintError(
        f"The schema's reference to {getattr(error, 'anchor', error.ref)} leads nowhere.",
        hint=str(cause or "A reference may reach into the schema or a file beside it."),
    )


def describe(error: ValidationError) -> tuple[Sequence[str | int], str]:
    """Return the path to the invalid value, and what that value must be."""
    if not error.context:
        return error.absolute_path, error.message if isinstance(error, PlainError) else _reword(
            error
        )
    # The alternatives that took the value's type and failed further in are the ones meant.
    near = [each for each in error.context if each.path or each.validator != "type"]
    if not near:
        names = [name for each in error.context for name in _listed(each.validator_value)]
        return error.absolute_path, _wrong_type(names, error.instance)
    meant = [each for each in near if not _is_wrong_tag(each)] or near
    by_path: dict[tuple[str | int, ...], list[str]] = {}
    for path, message in map(describe, meant):
        by_path.setdefault(tuple(path), []).append(message)
    deepest = max(by_path, key=len)
    return deepest, "; or ".join(list(dict.fromkeys(by_path[deepest]))[:_MOST_LISTED])


def _is_wrong_tag(error: ValidationError) -> bool:
    wanted: Json = error.validator_value
    fixed = error.validator == "const" or (error.validator == "enum" and len(wanted) == 1)
    return fixed and len(error.path) == 1


def _reword(error: ValidationError) -> str:
    keyword = str(error.validator)
    wanted: Json = error.validator_value
    value: Json = error.instance
    if keyword == "type":
        return _wrong_type(_listed(wanted), value)
    if keyword == "enum":
        return f"must be one of {_series(wanted)}, not {shown(value)}"
    if keyword in _COMPARISONS:
        return f"must be {_COMPARISONS[keyword]}{shown(wanted)}, not {shown(value)}"
    if keyword[3:] in _COUNTED and keyword.startswith(("min", "max")):
        limit = "at least" if keyword.startswith("min") else "at most"
        unit = _COUNTED[keyword[3:]] + ("" if wanted == 1 else "s")
        return f"must have {limit} {wanted} {unit}, not {len(value)}"
    if keyword == "required":
        return _missing(wanted, value)
    if keyword in ("dependencies", "dependentRequired"):
        return " and ".join(
            f"{_missing(needed, value)}, since it has {shown(key)}"
            for key, needed in wanted.items()
            if key in value and isinstance(needed, list) and not value.keys() >= set(needed)
        )
    if keyword in ("items", "additionalItems"):
        return "has too many items"
    return f"must not hold {shown(value)}"


def _listed(names: Json) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _wrong_type(names: list[str], value: Json) -> str:
    kinds = " or ".join(_TYPES.get(name, f"a {name}") for name in dict.fromkeys(names))
    return f"must be {kinds}, not {shown(value)}"


def _missing(keys: list[str], value: Json) -> str:
    absent = [key for key in keys if key not in value]
    return f"must have the key{'s' * (len(absent) > 1)} {_series(absent)}"


def _series(values: list[Json]) -> str:
    more = len(values) - _MOST_LISTED
    return ", ".join(map(shown, values[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")
