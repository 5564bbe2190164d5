"""How a batch is getting on, and what it came to."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from structgen.batch.progress import BatchSummary, Progress
from structgen.cli.display import console

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10
_ANSWERS_IN_RATE = 200


class BatchProgress(Progress):
    """A bar on a terminal, and elsewhere a line now and then.

    Where the records themselves are printed on the terminal, they are the progress.
    """

    def __init__(self, *, prints_records: bool) -> None:
        self._is_silent = console.loudness.quiet or (prints_records and sys.stdout.isatty())
        self._lock = threading.Lock()
        self._bar: Progress | None = None
        self._total: int | None = None
        self._done = self._failed = 0
        self._moments: deque[float] = deque(maxlen=_ANSWERS_IN_RATE + 1)
        self._next_line = 0.0

    def start(self, count: Callable[[], int | None]) -> None:
        if self._is_silent:
            return
        self._total = count()
        self._moments.append(time.monotonic())
        if sys.stderr.isatty() and not console.stderr().is_dumb_terminal:
            self._bar = _new_bar()
            self._bar.add_task(self._status(), total=self._total, completed=self._done)
            self._bar.start()

    def advance(self, *, answered: int = 0, failed: int = 0, skipped: int = 0) -> None:
        if self._is_silent:
            return
        now = time.monotonic()
        with self._lock:
            self._done += answered + skipped
            self._failed += failed
            self._total = self._total and max(self._total, self._done)
            self._moments.extend([now] * answered)
            if bar := self._bar:
                status = self._status()
                bar.update(
                    bar.task_ids[0], total=self._total, completed=self._done, description=status
                )
            elif answered and now >= self._next_line:
                self._next_line = now + _SECONDS_BETWEEN_LINES
                console.notice(self._status())

    def warn(self, message: str) -> None:
        console.notice(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def _status(self) -> str:
        parts = [f"{self._done:,}/{self._total:,} done" if self._total else f"{self._done:,} done"]
        if self._failed:
            parts.append(f"{self._failed:,} failed")
        if seconds := self._moments[-1] - self._moments[0]:
            rate = (len(self._moments) - 1) / seconds
            parts.append(f"{rate:,.1f} a second" if rate >= 1 else f"{1 / rate:,.1f} s each")
            if self._total:
                parts.append(f"{timedelta(seconds=round((self._total - self._done) / rate))} left")
        return ", ".join(parts)


def _new_bar() -> "Progress":
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TimeElapsedColumn(),
        BarColumn(),
        TextColumn("{task.description}"),
        console=console.stderr(),
        transient=True,
        redirect_stdout=False,
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def summarize(tally: BatchSummary, place: str) -> None:
    failed = tally.failures.total()
    console.notice(
        f"{counted(tally.finished, 'document')} in {place}: {tally.finished - failed:,} valid, "
        f"{failed:,} failed. The model answered {tally.answered:,} in this run."
    )
    for kind, number in tally.failures.most_common():
        console.notice(f"  {kind}: {number:,}")
        for source, message in tally.examples[kind]:
            console.notice("    " + " ".join(f"{source}: {message}".split()))
        if more := number - len(tally.examples[kind]):
            console.notice(f"    and {more:,} more")
