"""Keeps a batch's table up to date while the batch is under review."""

import threading
import time
from pathlib import Path

from structgen.batch.export.formats import refresh_output
from structgen.batch.export.output import OutputInUseError
from structgen.errors import StructgenError

_QUIET_SECONDS = 2.0
_RETRY_SECONDS = 5.0
# A long table takes seconds to write, and the page's requests share the processor with that.
_REST_FOR_EACH_SECOND = 10


class TableWriter:
    """Writes the batch's table anew once the changes pause, so that it needs no second command.

    While it cannot, `warning` says why. The changes are in the store all the same.
    """

    def __init__(self, store: Path) -> None:
        self.path = store.with_suffix("")
        self.warning: str | None = None
        self._store = store
        self._due: float | None = None
        self._rests_until = 0.0
        self._is_closed = False
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def mark_stale(self, delay: float = _QUIET_SECONDS) -> None:
        with self._condition:
            self._due = time.monotonic() + delay
            self._condition.notify()

    def close(self) -> None:
        """Write what is still due, and stop."""
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.join()
        if self._due is not None:
            self._write()

    def _run(self) -> None:
        while self._wait_until_due():
            began = time.thread_time()
            self._write()
            rest = _REST_FOR_EACH_SECOND * (time.thread_time() - began)
            self._rests_until = time.monotonic() + rest

    def _wait_until_due(self) -> bool:
        with self._condition:
            while not self._is_closed:
                due = self._due and max(self._due, self._rests_until)
                left = None if due is None else due - time.monotonic()
                if left is not None and left <= 0:
                    self._due = None
                    return True
                self._condition.wait(left)
            return False

    def _write(self) -> None:
        try:
            refresh_output(self._store)
        except OutputInUseError:
            self.warning = None  # A running batch writes the changes with its own.
            self.mark_stale(_RETRY_SECONDS)
        except StructgenError as error:
            self.warning = (
                f"Your changes are saved, but {self.path.name} lacks the latest. {error.message} "
                f"If you have edited it, `structgen correct {self.path}` keeps those edits too."
            )
            self.mark_stale(_RETRY_SECONDS)
        else:
            self.warning = None
