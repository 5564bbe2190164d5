"""Work is counted in steps, not seconds, so that a constraint compiles alike on every machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from structgen.errors import ConstraintError

STEPS = 300_000
"""About half a second of one core."""


class OverBudgetError(ConstraintError):
    """A language is too large to be written as rules."""

    def __init__(
        self,
        message: str = "The constraint needs more states than a grammar can hold.",
        *,
        hint: str | None = "Lower its counts and lengths, or split it into simpler parts.",
    ) -> None:
        super().__init__(message, hint=hint)


class Meter:
    """A running total of the steps that many operations spend.

    A meter never stops an operation, so a cached result does not depend on earlier work.
    """

    def __init__(self) -> None:
        self.steps = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _meter.set(self)
        try:
            yield
        finally:
            _meter.reset(token)


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


class Budget:
    """The steps that one operation may spend before it raises OverBudgetError."""

    __slots__ = ("_left", "_meter")

    def __init__(self, steps: int = STEPS) -> None:
        self._left = steps
        self._meter = _meter.get() or Meter()

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise OverBudgetError
        self._meter.steps += steps


def unlimited() -> Budget:
    """Return a budget that never runs out, for work that is linear in its input."""
    return Budget(1 << 62)
