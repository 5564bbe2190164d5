"""How far a run has got, as a progress callback is told it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structgen.batch.summary import BatchSummary


@dataclass(frozen=True)
class Progress:
    """The state of a run, as a progress callback is told it.

    Of the `done` documents, the model `answered` some in this run, and `failed` counts the
    failures among those. `total` is an estimate, known once the model is ready, and None for an
    endless input. A batch's last report has its `summary`, also when it was stopped early.
    """

    done: int = 0
    answered: int = 0
    failed: int = 0
    total: int | None = None
    is_started: bool = False
    summary: "BatchSummary | None" = None


ProgressCallback = Callable[[Progress], None]


class ProgressTracker:
    """Counts a run's documents from any thread, and calls the callback for one at a time."""

    def __init__(self, callback: ProgressCallback | None = None) -> None:
        self._callback = callback
        self._lock = threading.Lock()
        self._state = Progress()

    def start(self, count: Callable[[], int | None]) -> None:
        """Report that the model is ready. Counting takes a pass over the input, so it is lazy."""
        if self._callback:
            total = count()
            self._update(lambda state: replace(state, total=total, is_started=True))

    def advance(self, *, answered: int = 0, failed: int = 0, skipped: int = 0) -> None:
        """Count documents. The `failed` are among the `answered`; the `skipped` need no model."""

        def advanced(state: Progress) -> Progress:
            done = state.done + answered + skipped
            return replace(
                state,
                done=done,
                answered=state.answered + answered,
                failed=state.failed + failed,
                total=state.total and max(state.total, done),
            )

        if answered or skipped:
            self._update(advanced)

    def finish(self, summary: "BatchSummary") -> None:
        self._update(lambda state: replace(state, summary=summary))

    def _update(self, change: Callable[[Progress], Progress]) -> None:
        if self._callback:
            with self._lock:
                self._state = change(self._state)
                self._callback(self._state)
