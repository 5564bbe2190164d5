"""The driver: it keeps an engine full of documents, while the next ones are read ahead."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, count
from typing import Generic, TypeVar

from structgen.engine.protocol import Completion, Engine
from structgen.extraction.session import Work

Item = TypeVar("Item")
Result = TypeVar("Result")

# An idle engine sizes its context to the documents that it has, so it lets a few gather first.
_GATHERING_SECONDS = 0.02


def as_completed(engine: Engine, works: Iterable[Work[Result]]) -> Iterator[tuple[int, Result]]:
    """Run the works on the engine, and yield each one's position and result as it finishes."""
    waiting: dict[int, tuple[int, Work[Result]]] = {}
    parked: dict[int, Work[Result]] = {}

    def advance(
        position: int, work: Work[Result], completion: Completion | None
    ) -> list[tuple[int, Result]]:
        try:
            request = next(work) if completion is None else work.send(completion)
        except StopIteration as finish:
            return [(position, finish.value)]
        if request is None:
            parked[position] = work
        else:
            waiting[engine.submit(request, follow_up=completion is not None)] = position, work
        return []

    def exchange(new: Mapping[int, Work[Result]]) -> Iterator[list[tuple[int, Result]]]:
        resumed = {position: parked.pop(position) for position in list(parked)}
        for position, work in (resumed | dict(new)).items():
            yield advance(position, work, None)
        for ticket, completion in engine.poll() if waiting else ():
            yield advance(*waiting.pop(ticket), completion)

    try:
        with closing(feed_loop(works, exchange, window=engine.capacity)) as groups:
            for position, _, result in chain.from_iterable(groups):
                yield position, result
    finally:
        for ticket in waiting:
            engine.cancel(ticket)


def feed_loop(
    items: Iterable[Item],
    exchange: Callable[[Mapping[int, Item]], Iterable[Iterable[tuple[int, Result]]]],
    *,
    window: int,
    idle_window: int | None = None,
) -> Generator[list[tuple[int, Item, Result]], None, None]:
    """Keep up to `window` items in progress, and yield groups of position, item and result.

    `exchange` is given the new items by position, and yields the results that are ready, in
    groups. When nothing is in progress, the loop waits for at most `idle_window` items. If `items`
    raises, the items before the error are finished first.
    """
    prefetcher, positions = _Prefetcher(items, window), count()
    pending: dict[int, Item] = {}
    try:
        while pending or not prefetcher.is_spent:
            room = window - len(pending) if pending else idle_window or window
            new = {next(positions): item for item in prefetcher.take(room, wait=not pending)}
            pending |= new
            for group in exchange(new):
                yield [(position, pending.pop(position), result) for position, result in group]
        if prefetcher.error:
            raise prefetcher.error
    finally:
        prefetcher.close()


def in_order(results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """Yield results by position, each as soon as all those before it have come."""
    early: dict[int, Result] = {}
    due = 0
    for position, result in results:
        early[position] = result
        while due in early:
            yield early.pop(due)
            due += 1


class _Prefetcher(Generic[Item]):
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
        """Yield the items that are ready. With `wait`, at least one unless there are no more."""
        for taken in range(0 if self.is_spent else most):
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
