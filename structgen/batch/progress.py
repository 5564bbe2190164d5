"""How far a run has got, and the summary of a finished batch."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from structgen.errors import FailureKind
from structgen.records import Record

_EXAMPLES_OF_A_KIND = 3


@dataclass
class BatchSummary:
    """What an output holds.

    `finished` counts its documents, failures included, and `answered` those that the model
    answered in this run. `waiting` documents have been read but not answered yet. `examples` has
    the source and message of the first few failures of each kind.
    """

    finished: int = 0
    answered: int = 0
    waiting: int = 0
    failures: Counter[FailureKind] = field(default_factory=Counter)
    examples: dict[FailureKind, list[tuple[str, str]]] = field(default_factory=dict)
    corrections: int = 0
    warnings: list[str] = field(default_factory=list)

    def add(self, record: Record) -> None:
        self.finished += 1
        if record.error:
            self.failures[record.error.kind] += 1
            examples = self.examples.setdefault(record.error.kind, [])
            if len(examples) < _EXAMPLES_OF_A_KIND:
                examples.append((record.source, record.error.message))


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
    summary: BatchSummary | None = None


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

    def finish(self, summary: BatchSummary) -> None:
        self._update(lambda state: replace(state, summary=summary))

    def _update(self, change: Callable[[Progress], Progress]) -> None:
        if self._callback:
            with self._lock:
                self._state = change(self._state)
                self._callback(self._state)
