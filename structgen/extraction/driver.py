"""Keeps an engine full: works join as others finish, while their documents are read ahead."""

import queue
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Generic, TypeVar

from structgen.engine.protocol import Completion, Engine
from structgen.extraction.session import Work

Item = TypeVar("Item")
Result = TypeVar("Result")

# An idle engine sizes its context to the documents that it has, so it lets a few gather first.
_GATHERING_SECONDS = 0.02


class Feed(Generic[Item]):
    """Pulls items on a thread, since the next may be slow to read or not yet written."""

    def __init__(self, items: Iterable[Item], ahead: int) -> None:
        self.error: BaseException | None = None
        self.is_spent = False
        self._queue: queue.SimpleQueue[tuple[Item, ...]] = queue.SimpleQueue()
        self._places = threading.Semaphore(len(items) + 1 if isinstance(items, Sequence) else ahead)
        self._closed = False
        if isinstance(items, Sequence):
            self._pull(items)
        else:
            threading.Thread(target=self._pull, args=(items,), daemon=True).start()

    def take(self, most: int, *, wait: bool) -> Iterator[Item]:
        """Those that are ready. With `wait`, at least one unless there are no more."""
        for taken in range(most):
            try:
                found = self._queue.get(wait, _GATHERING_SECONDS if taken else None)
            except queue.Empty:
                return
            self._places.release()
            self.is_spent = not found
            if self.is_spent:
                return
            yield found[0]

    def close(self) -> None:
        self._closed = True
        self._places.release()

    def _pull(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                self._places.acquire()
                if self._closed:
                    break
                self._queue.put((item,))
        except BaseException as error:
            self.error = error
        self._queue.put(())


def as_completed(engine: Engine, works: Iterable[Work[Result]]) -> Iterator[tuple[int, Result]]:
    """Each work's position and result. If `works` raises, those before it are finished first."""
    feed, positions = Feed(works, engine.capacity), count()
    pending: dict[int, tuple[int, Work[Result]]] = {}

    def advance(
        position: int, work: Work[Result], answer: Completion | None
    ) -> list[tuple[int, Result]]:
        try:
            request = next(work) if answer is None else work.send(answer)
        except StopIteration as finish:
            return [(position, finish.value)]
        pending[engine.submit(request, follow_up=answer is not None)] = position, work
        return []

    try:
        while pending or not feed.is_spent:
            if not feed.is_spent:
                for work in feed.take(engine.capacity - len(pending), wait=not pending):
                    yield from advance(next(positions), work, None)
            for ticket, answer in engine.poll() if pending else ():
                yield from advance(*pending.pop(ticket), answer)
        if feed.error:
            raise feed.error
    finally:
        feed.close()
        for ticket in pending:
            engine.cancel(ticket)


def in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    early: dict[int, Result] = {}
    due = 0
    for position, result in results:
        early[position] = result
        while due in early:
            yield early.pop(due)
            due += 1
