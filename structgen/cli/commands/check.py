"""`structgen check`: does a text satisfy the constraint?"""

import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.documents import EncodingOption, read_document
from structgen.cli.options.groups import LogOptions
from structgen.cli.options.task import require_option
from structgen.errors import InputError, InvalidAnswerError, UsageError
from structgen.extraction.requirements import Requirement, check_requirements, unmet
from structgen.text.decoding import cannot_open, decode_and_warn
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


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
    from structgen.cli.display.faults import explain

    constraint = dataclasses.replace(options, faithful=True).require()
    check_requirements(require or (), constraint)
    refusals = {}
    for text in _readings(_read(file), encoding):
        if (refusal := _refusal(constraint, text)) is None:
            if require:
                _check_logic(require, constraint.parse(text), document, encoding)
            console.notice("The text is valid.")
            return
        refusals[text] = refusal
    text, refusal = next(iter(refusals.items()))
    console.report(explain(constraint, text, refusal))
    raise typer.Exit(1)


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


def _refusal(constraint: "Constraint", text: str) -> InvalidAnswerError | None:
    from structgen.compiler.gbnf.match import mismatch

    # `parse` leaves such a grammar to llama.cpp, which has not seen this text.
    if constraint.names_tokens and mismatch(constraint.rules, text):
        return InvalidAnswerError("The text is not in the grammar.")
    try:
        constraint.parse(text)
    except InvalidAnswerError as error:
        return error
    return None


def _readings(data: bytes, encoding: str | None) -> list[str]:
    """List the texts to try: tidied first, then with its CR or final newline kept."""
    texts = [decode_and_warn(data, "The text", encoding)]
    with contextlib.suppress(UnicodeDecodeError):
        texts.append(data.decode("utf-8-sig"))
    shorter = [text.removesuffix("\r\n" if text.endswith("\r\n") else "\n") for text in texts]
    return list(dict.fromkeys(shorter + texts))


def _read(file: Path | None) -> bytes:
    if file and str(file) != "-":
        try:
            return file.read_bytes()
        except OSError as error:
            raise cannot_open(f"The file {file}", file, error) from None
    if sys.stdin is None or (sys.stdin.isatty() and not file):
        raise UsageError("There is nothing to check.", hint="Name a file, or pipe the text in.")
    return sys.stdin.buffer.read()
