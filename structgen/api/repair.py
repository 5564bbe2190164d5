"""Repairing another model's reply, as `structgen repair` does."""

from dataclasses import replace
from os import PathLike, fspath

from structgen.constraints.sources import LoadedSchema, list_of, load_schema
from structgen.constraints.sources.classes import schema_of
from structgen.errors import FailureKind, InputError, InvalidAnswerError
from structgen.repair import Repaired, RepairError, repair
from structgen.repair.references import check_references
from structgen.text.exact_json import Json
from structgen.text.locales import find_locale
from structgen.validation import check_schema
from structgen.validation.drafts import translate_gemini
from structgen.validation.validator import ClassCheck


def repair_json(
    text: str, schema: Json = None, *, many: bool = False, locale: str | None = None
) -> Repaired:
    """Find the JSON in a model's reply, and mend it into a value that fits the schema.

    `schema` is a JSON Schema, a Pydantic class, or anything that `--schema` takes. Without one,
    only the syntax is mended. Raises RepairError where no single valid value can be had.
    """
    if locale:
        find_locale(locale)
    loaded = schema if isinstance(schema, LoadedSchema) else checked_schema(schema)
    if not text.strip():
        raise InputError("The text to repair is empty.", kind=FailureKind.EMPTY)
    wanted = list_of(loaded.schema) if many else loaded.schema
    repaired = repair(text, wanted, base=loaded.base, locale=locale)
    if model_class := loaded.model_class:
        try:
            ClassCheck(model_class, many).instance(repaired.value)
        except InvalidAnswerError as error:
            raise RepairError(f"The JSON does not pass {model_class.__name__}: {error}") from None
    return repaired


def checked_schema(schema: Json) -> LoadedSchema:
    """Load a schema in any form that `repair_json` takes, and raise for a fault in it."""
    if isinstance(schema, str | PathLike):
        loaded = load_schema(fspath(schema))
    elif isinstance(schema, type):
        loaded = LoadedSchema(schema_of(schema), model_class=schema)
    else:
        loaded = LoadedSchema(True if schema is None else translate_gemini(schema))
    warnings = (*loaded.warnings, *check_schema(loaded.schema))
    check_references(loaded.schema, loaded.base)
    return replace(loaded, warnings=warnings)
