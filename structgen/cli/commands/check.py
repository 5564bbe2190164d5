"""`structgen check`: does a text satisfy the constraint?"""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.documents import EncodingOption
from structgen.cli.options.groups import LogOptions
from structgen.cli.options.task import require_option
from structgen.cli.reading import read_bytes, read_document
from structgen.errors import InputError, InvalidAnswerError, UsageError
from structgen.extraction.requirements import Requirement, check_requirements, unmet
from structgen.text.exact_json import Json


def check(
    options: ConstraintOptions,
    log: LogOptions,
    file: Annotated[
        Path | None, typer.Argument(help="The text. Without it, stdin.", metavar="[FILE]")
    ] = None,
    require: Annotated[list[Requirement] | None, require_option] = None,
    document: Annotated[
        Path | None, typer.Option("--input", "-i", help="The document, for $text in --require.")
    ] = None,
    encoding: EncodingOption = None,
) -> None:
    """Say whether a text satisfies the constraint, and if not, where it fails. Needs no model.

    Exits with 0 for yes and 1 for no. One newline at the end is forgiven.

    \b
      structgen check --schema invoice answer.json
      echo '2 * (3 + 4)' | structgen check --grammar arithmetic
    """
    from structgen.api.answers import check_saved_answer
    from structgen.cli.display.faults import explain

    constraint = dataclasses.replace(options, faithful=True).require()
    check_requirements(require or (), constraint)
    text, refusal = check_saved_answer(constraint, read_bytes(file, verb="check"), encoding)
    if refusal:
        console.report(explain(constraint, text, refusal))
        raise typer.Exit(1)
    if require:
        _check_logic(require, constraint.parse(text), document, encoding)
    console.notice("The text is valid.")


def _check_logic(
    requirements: list[Requirement], value: Json, document: Path | None, encoding: str | None
) -> None:
    from structgen.documents.reader import DocumentReader

    with DocumentReader(encoding=encoding) as reader:
        found = read_document(document, reader, use_stdin=False)
    if found and found.failure:
        raise InputError(f"{document}: {found.failure.message}")
    if not found and any("$text" in each.expression for each in requirements):
        raise UsageError("A requirement looks at $text.", hint="Give the document with --input.")
    if messages := unmet(requirements, value, found.text if found else ""):
        console.report(InvalidAnswerError(" ".join(messages)))
        raise typer.Exit(1)
