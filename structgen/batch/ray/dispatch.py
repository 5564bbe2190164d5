"""Which worker gets which document, so that each is finished once though workers die."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

MOST_LOSSES = 3

WorkResult = tuple[int, bytes | None]
"""A work item's number and its pickled result, which is None if the item was given up."""


@dataclass(eq=False)
class WorkItem:
    """A pickled document on its way to a worker. `losses` counts the workers that died with it."""

    number: int
    payload: bytes
    losses: int = 0

    @property
    def goes_alone(self) -> bool:
        """Whether this is its last try, made alone so that only the culprit is given up."""
        return self.losses >= MOST_LOSSES - 1


InFlight = dict[int, WorkItem]
"""The items that one worker has, by number."""


class Dispatcher:
    """A queue of work items and of their results, for any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has_items = threading.Condition(self._lock)
        self._has_results = threading.Condition(self._lock)
        self._waiting: deque[WorkItem] = deque()
        self._results: list[WorkResult] = []

    def add(self, items: Iterable[WorkItem]) -> None:
        with self._lock:
            self._waiting.extend(items)
            self._has_items.notify(len(self._waiting))

    def take(self, in_flight: InFlight, most: int, seconds: float) -> list[WorkItem]:
        """Top up a worker's items and return the new ones. An idle worker waits for some."""
        taken = []
        with self._lock:
            self._has_items.wait_for(lambda: in_flight or self._waiting, seconds)
            while self._waiting and len(in_flight) < most and self._may_join(in_flight):
                item = self._waiting.popleft()
                in_flight[item.number] = item
                taken.append(item)
        return taken

    def finish(self, in_flight: InFlight, results: Iterable[WorkResult]) -> None:
        with self._lock:
            for result in results:
                del in_flight[result[0]]
                self._results.append(result)
                self._has_results.notify()

    def give_back(self, in_flight: InFlight, *, has_died: bool) -> None:
        """Requeue a worker's items at the front, since ordered output may be waiting for them."""
        with self._lock:
            while in_flight:
                _, item = in_flight.popitem()
                item.losses += has_died
                if item.losses < MOST_LOSSES:
                    self._waiting.appendleft(item)
                else:
                    self._results.append((item.number, None))
            self._has_items.notify_all()

    def collect(self, seconds: float) -> list[WorkResult]:
        with self._lock:
            self._has_results.wait_for(lambda: self._results, seconds)
            results, self._results = self._results, []
        return results

    def _may_join(self, in_flight: InFlight) -> bool:
        return not in_flight or not (
            self._waiting[0].goes_alone or next(iter(in_flight.values())).goes_alone
        )
