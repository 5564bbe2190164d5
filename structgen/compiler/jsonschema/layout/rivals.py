"""The cases that a value must stay out of, followed while its entries are written.

A rival is alive while the entries so far fit it. It may have rivals of its own, which excuse a
value from it: that is how a union is held as a condition.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic

from structgen.compiler.jsonschema.shapes.cases import Container, Doubt, Doubts


@dataclass(frozen=True, eq=False)
class Rival(Generic[Container]):
    case: Container
    at: str
    excuses: "tuple[Rival[Container], ...]"


class Rivals(Generic[Container]):
    """Those of a case. One that cannot be followed exactly is given up, and leaves its doubts."""

    def __init__(
        self,
        case: Container,
        is_apart: Callable[[Container], bool],
        doubts_of: Callable[[Container, str], Doubts],
    ) -> None:
        self._is_apart: Callable[[Container], bool] = is_apart
        self.doubts: list[Doubt] = []
        self._outermost: list[Rival[Container]] = []
        self.every: list[Rival[Container]] = []
        for rival in self._overlapping(case):
            family = list(_family(rival))
            if doubts := [doubt for each in family for doubt in doubts_of(each.case, each.at)]:
                self.doubts += doubts
            else:
                self._outermost.append(rival)
                self.every += family

    def still_open(
        self, alive: Iterable[Rival[Container]], is_met: Callable[[Rival[Container]], bool]
    ) -> tuple[Rival[Container], ...] | None:
        """The rivals that still matter; None if the value is bound to be in one.

        `is_met` says that no further entry can take the value out of a rival's own case.
        """
        living = set(alive)
        undecided: list[Rival[Container]] = []

        def holds(rival: Rival[Container]) -> bool:
            if rival not in living:
                return False
            before = len(undecided)
            if any(map(holds, rival.excuses)):
                del undecided[before:]
                return False
            if len(undecided) == before and is_met(rival):
                return True
            undecided.append(rival)
            return False

        return None if living and any(map(holds, self._outermost)) else tuple(undecided)

    def _overlapping(self, case: Container) -> tuple[Rival[Container], ...]:
        return tuple(
            Rival(each.case, each.at, self._overlapping(each.case))
            for each in case.excluded
            if not self._is_apart(each.case)
        )


def _family(rival: Rival[Container]) -> Iterator[Rival[Container]]:
    yield rival
    for excuse in rival.excuses:
        yield from _family(excuse)
