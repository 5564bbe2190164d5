"""Which worker gets which document, so that each is finished once though workers die."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

MOST_LOSSES = 3

WorkResult = tuple[int, bytes | None]
"""An order's number and its result, which is None if it was given up."""


@dataclass(eq=False)
class WorkItem:
    """`losses` counts the workers that died with it."""

    number: int
    payload: bytes
    losses: int = 0

    @property
    def goes_alone(self) -> bool:
        """Its last chance is with no others, so that only the culprit is given up."""
        return self.losses >= MOST_LOSSES - 1


InFlight = dict[int, WorkItem]
"""What one worker holds, by number."""


class Dispatcher:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has_orders = threading.Condition(self._lock)
        self._has_outcomes = threading.Condition(self._lock)
        self._waiting: deque[WorkItem] = deque()
        self._outcomes: list[WorkResult] = []

    def add(self, orders: Iterable[WorkItem]) -> None:
        with self._lock:
            self._waiting.extend(orders)
            self._has_orders.notify(len(self._waiting))

    def take(self, hand: InFlight, most: int, seconds: float) -> list[WorkItem]:
        """Fills the hand, and gives what is new in it. An empty one waits for orders."""
        taken = []
        with self._lock:
            self._has_orders.wait_for(lambda: hand or self._waiting, seconds)
            while self._waiting and len(hand) < most and self._may_join(hand):
                order = self._waiting.popleft()
                hand[order.number] = order
                taken.append(order)
        return taken

    def finish(self, hand: InFlight, outcomes: Iterable[WorkResult]) -> None:
        with self._lock:
            for outcome in outcomes:
                del hand[outcome[0]]
                self._outcomes.append(outcome)
                self._has_outcomes.notify()

    def give_back(self, hand: InFlight, *, has_died: bool) -> None:
        """They go first, since ordered output may be waiting for them."""
        with self._lock:
            while hand:
                _, order = hand.popitem()
                order.losses += has_died
                if order.losses < MOST_LOSSES:
                    self._waiting.appendleft(order)
                else:
                    self._outcomes.append((order.number, None))
            self._has_orders.notify_all()

    def collect(self, seconds: float) -> list[WorkResult]:
        with self._lock:
            self._has_outcomes.wait_for(lambda: self._outcomes, seconds)
            outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def _may_join(self, hand: InFlight) -> bool:
        return not hand or not (self._waiting[0].goes_alone or next(iter(hand.values())).goes_alone)
