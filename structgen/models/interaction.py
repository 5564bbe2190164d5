"""What finding a model may have to tell or ask a person."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Report = Callable[[int, int | None], None]
"""Takes the bytes done so far, and the total where it is known."""


class Interaction:
    """Says nothing and asks nothing, as suits a library call. A front end overrides it."""

    def notice(self, message: str) -> None:
        """Tells the person one line."""

    def choose(self, question: str, options: Mapping[str, str]) -> str | None:
        """One key of `options`, whose values describe them; None when nobody is there to ask."""
        return None

    @contextmanager
    def progress(self, label: str) -> Iterator[Report]:
        """Shows a long step for as long as the block runs."""
        yield lambda done, total: None


def format_size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.{int(size < 10 * scale)}f} {unit}"
    return f"{size} bytes"
