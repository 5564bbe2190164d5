"""Shows a run's progress, and a batch's summary."""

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

_SECONDS_BETWEEN_LINES = 10
_ANSWERS_IN_RATE = 200


class ProgressDisplay:
    """Shows a bar on a terminal, and elsewhere a line now and then.

    Where the records themselves are printed on the terminal, they are the progress. `callback` is
    None with --quiet, which spares the run counting its documents.
    """

    def __init__(self, *, prints_records: bool) -> None:
        self.callback = None if console.verbosity.quiet else self._show
        self._is_silent = prints_records and sys.stdout.isatty()
        self._bar: RichProgress | None = None
        self._last = Progress()
        self._answer_times: deque[float] = deque(maxlen=_ANSWERS_IN_RATE + 1)
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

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
        if not before.is_started and sys.stderr.isatty() and not console.stderr().is_dumb_terminal:
            self._bar = new_bar()
            self._bar.add_task(self._status(), total=progress.total, completed=progress.done)
            self._bar.start()
        elif bar := self._bar:
            status = self._status()
            bar.update(
                bar.task_ids[0], total=progress.total, completed=progress.done, description=status
            )
        elif answered and now >= self._next_line:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            console.notice(self._status())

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


def new_bar() -> "RichProgress":
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as RichProgress

    return RichProgress(
        TimeElapsedColumn(),
        BarColumn(),
        TextColumn("{task.description}"),
        console=console.stderr(),
        transient=True,
        redirect_stdout=False,
    )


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
