"""Notices, the first-run question and progress bars, for whoever is at the terminal."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from structgen.cli.display import console
from structgen.models.interaction import Interaction, Report

_TERMINAL = Path("/dev/tty")


class TerminalInteraction(Interaction):
    def notice(self, message: str) -> None:
        console.notice(message)

    def choose(self, question: str, options: Mapping[str, str]) -> str | None:
        """Ask on the terminal, since stdin may be the document. Enter takes the first option."""
        if not sys.stderr.isatty() or console.verbosity.quiet or not _in_foreground():
            return None
        screen = console.stderr()
        screen.print(question)
        for name, description in options.items():
            screen.print(f"  {name:<9}{description}")
        names = list(options)
        with _TERMINAL.open(encoding="utf-8", errors="replace") as keyboard:
            while True:
                screen.print(f"Model [{names[0]}]: ", end="")
                if not (line := keyboard.readline()):
                    raise KeyboardInterrupt
                typed = line.strip().lower()
                if chosen := [name for name in names if name.startswith(typed)]:
                    return chosen[0]

    @contextmanager
    def progress(self, label: str) -> Iterator[Report]:
        if console.verbosity.quiet or not sys.stderr.isatty():
            console.notice(label)
            yield lambda done, total: None
            return
        from rich import progress, table

        one_line = table.Column(no_wrap=True, max_width=max(20, console.stderr().width - 34))
        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False, table_column=one_line),
            progress.BarColumn(),
            progress.DownloadColumn(table_column=table.Column(no_wrap=True)),
            progress.TimeRemainingColumn(),
            console=console.stderr(),
            transient=True,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(console.printable(label), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)


def _in_foreground() -> bool:
    """Say whether this job has a terminal's keyboard. Any other would wait for ever."""
    try:
        with _TERMINAL.open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
