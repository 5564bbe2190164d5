"""Shows how far training has got, its loss, and how long it will take."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from structgen.cli.display import console
from structgen.cli.display.progress import new_bar
from structgen.learning.report import TrainingProgress

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

_SECONDS_BETWEEN_LINES = 30


class TrainingDisplay:
    """Shows a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._bar: RichProgress | None = None
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, progress: TrainingProgress) -> None:
        left, is_last = (
            timedelta(seconds=round(progress.seconds_left)),
            progress.step == progress.steps,
        )
        status = f"Step {progress.step:,}/{progress.steps:,}, loss {progress.loss:.3f}, {left} left"
        if console.verbosity.quiet:
            return
        if not self._bar and sys.stderr.isatty() and not console.stderr().is_dumb_terminal:
            self._bar = new_bar()
            self._bar.add_task(status, total=progress.steps)
            self._bar.start()
        if self._bar and not is_last:
            self._bar.update(self._bar.task_ids[0], completed=progress.step, description=status)
        elif is_last or time.monotonic() >= self._next_line:
            self.__exit__()
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            console.notice(status)
