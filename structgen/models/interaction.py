"""The notices, questions and progress bars that fetching a model shows to the user."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Report = Callable[[int, int | None], None]
"""A progress callback, which takes the bytes done so far and the total if it is known."""


class Interaction:
    """A user interface that only logs, as suits a library call. The command line overrides it."""

    def notice(self, message: str) -> None:
        """Show the user one line."""
        logging.getLogger("structgen").info("%s", message)

    def choose(self, question: str, options: Mapping[str, str]) -> str | None:
        """Ask for one key of `options`, or return None when nobody is there to ask."""
        return None

    @contextmanager
    def progress(self, label: str) -> Iterator[Report]:
        """Show the progress of a long step while the block runs."""
        self.notice(label)
        yield lambda done, total: None


def format_size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.{int(size < 10 * scale)}f} {unit}"
    return f"{size} bytes"
