"""`structgen repair`: sloppy JSON from any model to a valid value."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions
from structgen.errors import FailureKind, InputError, InvalidAnswerError, UsageError
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.sources import LoadedSchema


def repair(
    log: LogOptions,
    file: Annotated[
        Path | None, typer.Argument(help="A model's reply. Without it, stdin.", metavar="[FILE]")
    ] = None,
    schema: Annotated[
        str | None,
        typer.Option("--schema", help="What the value must fit, as for `run`.", metavar="SCHEMA"),
    ] = None,
    many: Annotated[bool, typer.Option("--many", help="A list of values of the schema.")] = False,
    locale: Annotated[
        str | None, typer.Option(help="How to read 1.234 and 03/04/2026, such as de_DE.")
    ] = None,
    pretty: Annotated[bool, typer.Option("--pretty", help="Indent the JSON.")] = False,
) -> None:
    """Mend sloppy JSON from any model into a value that fits a schema. Needs no model."""
    from structgen.constraints.sources import list_of
    from structgen.repair import repair as repaired
    from structgen.text.locales import find_locale

    if locale:
        find_locale(locale)
    loaded = _load(schema)
    wanted = list_of(loaded.schema) if many else loaded.schema
    result = repaired(_read(file), wanted, base=loaded.base, locale=locale)
    if loaded.model_class:
        _run_validators(loaded.model_class, result.value, many=many)
    for change in result.changes:
        console.notice(change)
    for warning in result.warnings:  # Even with --quiet: part of the value may be missing.
        console.stderr().print(console.printable(f"warning: {warning}"), soft_wrap=True)
    console.emit_json(result.value, pretty=pretty)


def _load(argument: str | None) -> "LoadedSchema":
    from structgen.constraints.sources import LoadedSchema, load_schema
    from structgen.repair.references import check_references
    from structgen.validation import check_schema

    loaded = LoadedSchema(True) if argument is None else load_schema(argument)
    for warning in (*loaded.warnings, *check_schema(loaded.schema)):
        console.notice(warning)
    check_references(loaded.schema, loaded.base)
    return loaded


def _read(file: Path | None) -> str:
    from structgen.text.decoding import decode, read_text

    if file and str(file) != "-":
        text = read_text(file, what="file")
    elif sys.stdin is None or sys.stdin.isatty():
        raise UsageError("There is nothing to repair.", hint="Name a file, or pipe the text in.")
    else:
        text = decode(sys.stdin.buffer.read())
    if not text.strip():
        raise InputError("The text to repair is empty.", kind=FailureKind.EMPTY)
    return text


def _run_validators(model_class: type, value: Json, *, many: bool) -> None:
    from structgen.repair import RepairError
    from structgen.validation.validator import ClassCheck

    try:
        ClassCheck(model_class, many).instance(value)
    except InvalidAnswerError as error:
        raise RepairError(f"The JSON does not pass {model_class.__name__}: {error}") from None
