"""How `run` shows its answers, and ends when it has none."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.cli import console
from structgen.documents.document import Document
from structgen.errors import (
    FailureKind,
    InputError,
    InvalidAnswerError,
    ModelError,
    OutputError,
    StructgenError,
    UsageError,
)
from structgen.extraction.inquiry import Audience
from structgen.extraction.task import Task
from structgen.records import Failure, Record, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.api.model import Model
    from structgen.cli.run import AnswerOptions

_ERRORS: dict[FailureKind, type[StructgenError]] = {
    **dict.fromkeys((FailureKind.UNREADABLE, FailureKind.EMPTY, FailureKind.TOO_LONG), InputError),
    FailureKind.SERVER: ModelError,
    FailureKind.INTERNAL: StructgenError,
}
_LIVE_LINES = 6


class Presenter:
    def __init__(self, task: Task, options: "AnswerOptions", count: int) -> None:
        self._task = task
        self._options = options
        self._count = count

    def run(self, model: "Model", document: Document | None) -> None:
        from structgen.cli.trace import show_trace

        started = time.perf_counter()
        with _live_view(wanted=self._count == 1 and not self._options.trace) as on_text:
            audience = Audience(on_text, show_trace if self._options.trace else None)
            records = list(model.draw(self._task, document, self._count, audience))
        if self._options.stats:
            _show_stats(records, time.perf_counter() - started)
        self.show(records)

    def show(self, records: Sequence[Record]) -> None:
        """Prints what is valid, then raises for the first failure."""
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


def write_output(output: Path, text: str, *, hint: str | None = None) -> None:
    try:
        output.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise OutputError(f"Cannot write {output}: {error.strerror}.", hint=hint) from error


def check_output(output: Path, *sources: Path | None) -> None:
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise OutputError(
            f"Cannot write {output}.", hint="Name a file in a folder that you can write."
        )
    for source in filter(None, sources):
        if source.exists() and output.exists() and output.samefile(source):
            raise UsageError(
                f"--output would replace the input, {source}.", hint="Name another file."
            )


def _as_error(failures: Sequence[Failure], count: int) -> StructgenError:
    first = failures[0]
    share = f"{len(failures)} of {count} answers failed. " if count > 1 else ""
    return _ERRORS.get(first.kind, InvalidAnswerError)(share + first.message)


def _show_stats(records: Sequence[Record], seconds: float) -> None:
    usage = sum((record.usage for record in records), Usage())
    print(
        f"{usage.prompt_tokens:,} prompt tokens and {usage.output_tokens:,} written in "
        f"{seconds:.2f} s ({usage.output_tokens / seconds:.1f} a second); "
        f"attempts: {usage.attempts}",
        file=sys.stderr,
    )


@contextmanager
def _live_view(*, wanted: bool) -> Iterator[Callable[[str], None] | None]:
    """On a terminal, the end of the answer as it grows. It leaves nothing behind."""
    if not wanted or not sys.stderr.isatty() or console.loudness.quiet or console.loudness.verbose:
        yield None
        return
    from rich.live import Live
    from rich.text import Text

    screen = console.stderr()

    def tail(text: str) -> Text:
        lines = console.printable(text[-screen.width * _LIVE_LINES :]).split("\n")
        return Text("\n".join(lines[-_LIVE_LINES:]), style="dim")

    with Live(tail("Reading…"), console=screen, transient=True, redirect_stdout=False) as live:
        yield lambda text: live.update(tail(text))
