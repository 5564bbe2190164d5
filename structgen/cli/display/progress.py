"""Shows the progress of a batch, an evaluation or a training run, and a batch's summary."""

import sys
import time
from collections import deque
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self

from structgen.batch.progress import Progress
from structgen.batch.summary import BatchSummary, counted
from structgen.cli.display import console

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

    from structgen.learning.report import TrainingProgress

_ANSWERS_IN_RATE = 200


class _Meter:
    """Shows a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, seconds_between_lines: float) -> None:
        self._bar: RichProgress | None = None
        self._seconds_between_lines = seconds_between_lines
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._erase()

    def _draw(self, status: str, done: int, total: int | None, *, is_news: bool = True) -> None:
        if sys.stderr.isatty() and not console.stderr().is_dumb_terminal:
            bar = self._bar = self._bar or _started_bar()
            bar.update(bar.task_ids[0], description=status, completed=done, total=total)
        elif is_news and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + self._seconds_between_lines
            console.notice(status)

    def _erase(self) -> None:
        if self._bar:
            self._bar.stop()


class TrainingDisplay(_Meter):
    """Shows how far training has got, its loss, and how long it will take."""

    def __init__(self) -> None:
        super().__init__(seconds_between_lines=30)

    def show(self, progress: "TrainingProgress") -> None:
        left = timedelta(seconds=round(progress.seconds_left))
        status = f"Step {progress.step:,}/{progress.steps:,}, loss {progress.loss:.3f}, {left} left"
        if progress.step == progress.steps:
            self._erase()
            console.notice(status)
        elif not console.verbosity.quiet:
            self._draw(status, progress.step, progress.steps)


class ProgressDisplay(_Meter):
    """Shows how many documents are done, and how fast they go.

    Where the records themselves are printed on the terminal, they are the progress. `callback` is
    None with --quiet, which spares the run counting its documents.
    """

    def __init__(self, *, prints_records: bool) -> None:
        super().__init__(seconds_between_lines=10)
        self.callback = None if console.verbosity.quiet else self._show
        self._is_silent = prints_records and sys.stdout.isatty()
        self._last = Progress()
        self._answer_times: deque[float] = deque(maxlen=_ANSWERS_IN_RATE + 1)

    @property
    def summary(self) -> BatchSummary | None:
        return self._last.summary

    def summarize(self, output: Path | None) -> None:
        """Say what the output holds, if the run got as far as writing it."""
        if self.summary:
            _summarize(self.summary, str(output or "all"))

    def _show(self, progress: Progress) -> None:
        before, self._last = self._last, progress
        if self._is_silent or not progress.is_started:
            return
        now, answered = time.monotonic(), progress.answered - before.answered
        self._answer_times.extend([now] * (answered if before.is_started else 1))
        self._draw(self._status(), progress.done, progress.total, is_news=answered > 0)

    def _status(self) -> str:
        done, total, times = self._last.done, self._last.total, self._answer_times
        parts = [f"{done:,}/{total:,} done" if total else f"{done:,} done"]
        if self._last.failed:
            parts.append(f"{self._last.failed:,} failed")
        if seconds := times[-1] - times[0]:
            rate = (len(times) - 1) / seconds
            parts.append(f"{rate:,.1f} a second" if rate >= 1 else f"{1 / rate:,.1f} s each")
            if total:
                parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
        return ", ".join(parts)


def _started_bar() -> "RichProgress":
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as RichProgress

    bar = RichProgress(
        TimeElapsedColumn(),
        BarColumn(),
        TextColumn("{task.description}"),
        console=console.stderr(),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar


def _summarize(summary: BatchSummary, place: str) -> None:
    failed = summary.failures.total()
    console.notice(
        f"{counted(summary.finished, 'document')} in {place}: {summary.finished - failed:,} valid, "
        f"{failed:,} failed. The model answered {summary.answered:,} in this run."
    )
    for kind, number in summary.failures.most_common():
        console.notice(f"  {kind}: {number:,}")
        for source, message in summary.examples[kind]:
            console.notice("    " + " ".join(f"{source}: {message}".split()))
        if more := number - len(summary.examples[kind]):
            console.notice(f"    and {more:,} more")
    for warning in summary.warnings:
        console.notice(warning)
