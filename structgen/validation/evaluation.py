"""jsonschema, assembled with our keywords and our registry."""

import sys
from pathlib import Path

from jsonschema import Draft202012Validator, validators
from referencing.exceptions import Unresolvable

from structgen.errors import ConstraintError, StructgenError
from structgen.text.exact_json import Json, pointer
from structgen.validation.keywords import KEYWORDS
from structgen.validation.messages import describe
from structgen.validation.resources import exact, in_force, register
from structgen.validation.unevaluated import unevaluated_items, unevaluated_properties

_RECURSION_LIMIT = 4000  # A level of a recursive value takes about ten frames.

_AnyDraft = validators.create(
    meta_schema=Draft202012Validator.META_SCHEMA,
    validators={
        **KEYWORDS,
        "unevaluatedItems": unevaluated_items,
        "unevaluatedProperties": unevaluated_properties,
    },
    type_checker=Draft202012Validator.TYPE_CHECKER,
    applicable_validators=lambda schema: in_force(schema).items(),
)


class Evaluator:
    def __init__(self, schema: Json, base: Path | None) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        address, registry = register(schema, base)
        self._validator = _AnyDraft({"$ref": address}, registry=registry)

    def faults(self, value: Json) -> list[tuple[str, str]]:
        """A pointer and a message for each."""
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
