"""`structgen repair`: sloppy JSON from any model to a valid value."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.documents import EncodingOption
from structgen.cli.options.groups import LogOptions
from structgen.cli.reading import read_bytes
from structgen.text.decoding import decode_and_warn, read_text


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
    encoding: EncodingOption = None,
) -> None:
    """Mend sloppy JSON from any model into a value that fits a schema. Needs no model."""
    from structgen.api.repair import checked_schema, repair_json

    loaded = checked_schema(schema)
    for warning in loaded.warnings:
        console.notice(warning)
    if file and str(file) != "-":
        text = read_text(file, what="file", encoding=encoding)
    else:
        text = decode_and_warn(read_bytes(file, verb="repair"), "The input", encoding)
    result = repair_json(text, loaded, many=many, locale=locale)
    for change in result.changes:
        console.notice(change)
    for warning in result.warnings:  # Even with --quiet: part of the value may be missing.
        console.stderr().print(console.printable(f"warning: {warning}"), soft_wrap=True)
    console.emit_json(result.value, pretty=pretty)
