"""An array or object as a finite machine over its entries."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.shapes.shape import Container, Relaxation, Relaxations, Shape

State: TypeAlias = Hashable
Own = TypeVar("Own", bound=Hashable)


class OtherKeys(NamedTuple):
    """The keys of a language, less those in `named`."""

    language: Language
    named: tuple[str, ...]


class Transition(NamedTuple):
    """One entry. An item has no `key`. With no `value`, it passes over a key that is left out."""

    key: str | OtherKeys | None
    value: Shape | None
    target: State


class EntryMachine(Protocol[Own]):
    """Its only loops lead from a state to itself. `start` is None if it plainly has no value."""

    @property
    def start(self) -> Own | None: ...

    @property
    def doubts(self) -> Relaxations: ...

    def moves(self, state: Own) -> Iterator[Transition]: ...

    def is_final(self, state: Own) -> bool: ...


class EntryGraph(NamedTuple):
    """Every state lies on a way to a final one, and comes after all that it leads to."""

    moves: dict[State, list[Transition]]
    finals: set[State]
    doubts: Relaxations

    @property
    def start(self) -> State:
        return next(reversed(self.moves))


def can_finish(machine: EntryMachine[State]) -> bool:
    """Depth first and lazily, so that an optional entry is looked into only if it must be."""
    if (start := machine.start) is None:
        return False
    seen: set[State] = set()
    pending = [iter([Transition(None, None, start)])]
    while pending:
        if (move := next(pending[-1], None)) is None:
            pending.pop()
        elif move.target not in seen:
            if machine.is_final(move.target):
                return True
            seen.add(move.target)
            pending.append(machine.moves(move.target))
    return False


def explored(machine: EntryMachine[State]) -> EntryGraph | None:
    """None if no way leads to an end."""
    if (start := machine.start) is None:
        return None
    found = {start: list(machine.moves(start))}
    live: dict[State, list[Transition]] = {}
    finals = set()
    pending = [(start, iter(found[start]))]
    while pending:
        state, unvisited = pending[-1]
        if (move := next(unvisited, None)) is None:
            pending.pop()
            if machine.is_final(state):
                finals.add(state)
            if state in finals or any(move.target in live for move in found[state]):
                live[state] = [m for m in found[state] if m.target in live or m.target == state]
        elif move.target not in found:
            found[move.target] = list(machine.moves(move.target))
            pending.append((move.target, iter(found[move.target])))
    return EntryGraph(live, finals, machine.doubts) if start in live else None


@dataclass(frozen=True, eq=False)
class TrackedExclusion(Generic[Container]):
    case: Container
    at: str
    excuses: "tuple[TrackedExclusion[Container], ...]"


class ExclusionTracker(Generic[Container]):
    """Those of a case. One that cannot be followed exactly is given up, and leaves its doubts."""

    def __init__(
        self,
        case: Container,
        is_apart: Callable[[Container], bool],
        doubts_of: Callable[[Container, str], Relaxations],
    ) -> None:
        self._is_apart: Callable[[Container], bool] = is_apart
        self.doubts: list[Relaxation] = []
        self._outermost: list[TrackedExclusion[Container]] = []
        self.every: list[TrackedExclusion[Container]] = []
        for rival in self._overlapping(case):
            family = list(_family(rival))
            if doubts := [doubt for each in family for doubt in doubts_of(each.case, each.at)]:
                self.doubts += doubts
            else:
                self._outermost.append(rival)
                self.every += family

    def still_open(
        self,
        alive: Iterable[TrackedExclusion[Container]],
        is_met: Callable[[TrackedExclusion[Container]], bool],
    ) -> tuple[TrackedExclusion[Container], ...] | None:
        """The rivals that still matter; None if the value is bound to be in one.

        `is_met` says that no further entry can take the value out of a rival's own case.
        """
        living = set(alive)
        undecided: list[TrackedExclusion[Container]] = []

        def holds(rival: TrackedExclusion[Container]) -> bool:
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

    def _overlapping(self, case: Container) -> tuple[TrackedExclusion[Container], ...]:
        return tuple(
            TrackedExclusion(each.case, each.at, self._overlapping(each.case))
            for each in case.excluded
            if not self._is_apart(each.case)
        )


def _family(rival: TrackedExclusion[Container]) -> Iterator[TrackedExclusion[Container]]:
    yield rival
    for excuse in rival.excuses:
        yield from _family(excuse)
