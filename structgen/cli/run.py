"""`structgen run`: one answer."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli import console
from structgen.cli.options import LogOptions, ModelOptions, Panel, TaskOptions, output_option
from structgen.errors import FailureKind, InputError, UsageError
from structgen.extraction.conversations import check_open
from structgen.records import Record

if TYPE_CHECKING:
    from structgen.extraction.task import Task

_documents, _prompt, _sampling = Panel("Documents"), Panel("Prompt"), Panel("Sampling")

_TEMPERATURE_FOR_MANY = 0.8


@dataclass(frozen=True)
class InputOptions:
    input: Annotated[
        Path | None, _documents("--input -i", "The document; else piped stdin.", metavar="FILE")
    ] = None
    no_stdin: Annotated[bool, _documents("--no-stdin", "Leave stdin alone.")] = False


@dataclass(frozen=True)
class AnswerOptions:
    output: Annotated[
        Path | None, output_option("--output -o", "Write the answer here.", metavar="FILE")
    ] = None
    pretty: Annotated[bool, output_option("--pretty", "Indent JSON, when piped too.")] = False
    details: Annotated[bool, output_option("--details", "Give the whole record.")] = False
    trace: Annotated[bool, output_option("--trace", "Show each step's leading tokens.")] = False
    stats: Annotated[bool, output_option("--stats", "Show tokens and speed.")] = False


def run(
    options: TaskOptions,
    models: ModelOptions,
    source: InputOptions,
    answers: AnswerOptions,
    log: LogOptions,
    prompt: Annotated[
        str | None, typer.Argument(help="The instruction; with no document, the text.")
    ] = None,
    count: Annotated[int, _sampling("--count", "Answers to draw, at 0.8 by default.", min=1)] = 1,
    show_prompt: Annotated[bool, _prompt("--show-prompt", "Print the prompt and stop.")] = False,
) -> None:
    """Give one answer that satisfies the constraint. This is the default command.

    \b
      structgen --schema 'name, age int' "Mira turned 31 in May."
      cat ad.txt | structgen --schema listing | jq .
      structgen --regex '[0-9]{4}' --input letter.pdf "In which year was this written?"
    """
    from structgen.cli.answers import Presenter, check_output
    from structgen.cli.single_document import read_document

    _refuse_file_name(prompt)
    task = options.build(prompt, usual_temperature=_TEMPERATURE_FOR_MANY if count > 1 else 0.0)
    if answers.output:
        check_output(answers.output, source.input, *options.files)
    presenter = Presenter(task, answers, count)
    with options.documents.reader() as reader:
        document = read_document(source.input, reader, use_stdin=not source.no_stdin)
    if document is None:
        _require_text(task)
    elif document.failure:
        presenter.show([Record(document.source, error=document.failure)])
    with models.load() as model:
        if show_prompt:
            console.emit(model.render(task, document), end="")
        else:
            presenter.run(model, document)


def _refuse_file_name(prompt: str | None) -> None:
    if prompt and os.path.isfile(prompt):  # noqa: PTH113 (Path.is_file fails on a long prompt)
        raise UsageError(
            f"The prompt {prompt!r} is the name of a file.",
            hint=f"To read that file, use --input {prompt}",
        )
    if prompt and "/" in prompt and os.path.isdir(prompt):  # noqa: PTH112
        raise UsageError(
            f"The prompt {prompt!r} is the name of a folder.",
            hint=f"To read its files, use `structgen batch {prompt}`.",
        )


def _require_text(task: "Task") -> None:
    if not task.prompt.strip() and task.messages:
        check_open(task.messages)
    elif not task.prompt.strip():
        raise InputError(
            "There is no text to work on.",
            hint="Give a prompt, pipe a document in, or use --input FILE.",
            kind=FailureKind.EMPTY,
        )
