"""`structgen run`: one answer."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.display.answers import live_view, show_stats, show_trace
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.model import ModelOptions
from structgen.cli.options.output import check_output, write_output
from structgen.cli.options.task import TaskOptions
from structgen.cli.reading import read_document, stdin_belongs_to_a_loop
from structgen.documents.document import Document
from structgen.errors import (
    FailureKind,
    InputError,
    InvalidAnswerError,
    ModelError,
    StructgenError,
    UsageError,
)
from structgen.extraction.prompt.conversations import check_open
from structgen.extraction.session import Callbacks
from structgen.extraction.task import Task
from structgen.records import Failure, Record
from structgen.text import exact_json
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.api.model import Model

_documents, _prompt, _sampling = Panel("Documents"), Panel("Prompt"), Panel("Sampling")

_TEMPERATURE_FOR_MANY = 0.8
_ERRORS: dict[FailureKind, type[StructgenError]] = {
    **dict.fromkeys((FailureKind.UNREADABLE, FailureKind.EMPTY, FailureKind.TOO_LONG), InputError),
    FailureKind.SERVER: ModelError,
    FailureKind.INTERNAL: StructgenError,
}


@dataclass(frozen=True)
class InputOptions:
    input: Annotated[
        Path | None, _documents("--input -i", "The document; else piped stdin.", metavar="FILE")
    ] = None
    no_stdin: Annotated[
        bool, _documents("--no-stdin", "Do not read stdin, as in a shell loop.")
    ] = False


@dataclass(frozen=True)
class AnswerOptions:
    output: Annotated[
        Path | None, output_option("--output -o", "Write the answer here.", metavar="FILE")
    ] = None
    pretty: Annotated[bool, output_option("--pretty", "Indent JSON, when piped too.")] = False
    details: Annotated[
        bool, output_option("--details", "Print the whole record, with confidences.")
    ] = False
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
    count: Annotated[
        int, _sampling("--count", "Draw N answers, at temperature 0.8 by default.", min=1)
    ] = 1,
    show_prompt: Annotated[bool, _prompt("--show-prompt", "Print the prompt and stop.")] = False,
) -> None:
    """Give one answer that satisfies the constraint. This is the default command.

    \b
      structgen --schema 'name, age int' "Mira turned 31 in May."
      cat ad.txt | structgen --schema listing | jq .
      structgen --regex '[0-9]{4}' --input letter.pdf "In which year was this written?"
    """
    _refuse_file_name(prompt)
    task = options.build(
        prompt, models, usual_temperature=_TEMPERATURE_FOR_MANY if count > 1 else 0.0
    )
    if answers.output:
        check_output(answers.output, source.input, *options.files)
    presenter = _Presenter(task, answers, count)
    is_in_loop = bool(prompt) and source.input is None and stdin_belongs_to_a_loop()
    with options.documents.reader() as reader:
        document = read_document(source.input, reader, use_stdin=not source.no_stdin)
    if document is not None and is_in_loop:
        console.notice(
            "The rest of the shell's input became the document. In a `while read` loop that ends "
            "the loop, so add --no-stdin. If it is the document, say so with `--input -`."
        )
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


def _require_text(task: Task) -> None:
    if not task.prompt.strip() and task.messages:
        check_open(task.messages)
    elif not task.prompt.strip():
        raise InputError(
            "There is no text to work on.",
            hint="Give a prompt, pipe a document in, or use --input FILE.",
            kind=FailureKind.EMPTY,
        )


class _Presenter:
    """Draws the answers of one run, prints the valid ones, and raises for a failure."""

    def __init__(self, task: Task, options: AnswerOptions, count: int) -> None:
        self._task = task
        self._options = options
        self._count = count

    def run(self, model: "Model", document: Document | None) -> None:
        started = time.perf_counter()
        with live_view(wanted=self._count == 1 and not self._options.trace) as on_text:
            callbacks = Callbacks(on_text, show_trace if self._options.trace else None)
            records = list(model.draw(self._task, document, self._count, callbacks))
        if self._options.stats:
            show_stats(records, time.perf_counter() - started)
        self.show(records)

    def show(self, records: Sequence[Record]) -> None:
        """Print what is valid, then raise for the first failure."""
        for note in dict.fromkeys(note for record in records for note in record.notes):
            console.notice(note.message)
        if self._options.details:
            self._write([record.to_json() for record in records], as_json=True)
        elif values := [record.value for record in records if record.error is None]:
            constraint = self._task.constraint
            self._write(values, as_json=constraint is not None and constraint.is_json)
        if failures := [record.error for record in records if record.error]:
            raise _as_error(failures, len(records))

    def _write(self, values: Sequence[Json], *, as_json: bool) -> None:
        output, pretty = self._options.output, self._options.pretty
        if output is None and as_json:
            for value in values:
                console.emit_json(value, pretty=pretty)
            return
        texts = [
            exact_json.dumps(v, indent=2 if pretty else None) if as_json else v for v in values
        ]
        # An answer that must end in a newline keeps it, and gets no second one.
        text = "".join(each if each.endswith("\n") else f"{each}\n" for each in texts)
        if output is None:
            console.emit(text, end="")
        else:
            write_output(output, text, hint=f"The answer was:\n{text.rstrip()}")


def _as_error(failures: Sequence[Failure], count: int) -> StructgenError:
    first = failures[0]
    share = f"{len(failures)} of {count} answers failed. " if count > 1 else ""
    return _ERRORS.get(first.kind, InvalidAnswerError)(share + first.message)
