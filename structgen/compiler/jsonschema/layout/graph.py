"""An array or object as a finite automaton whose symbols are its entries.

The automaton also tracks exclusions: the cases that the value must stay out of.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.shapes.shape import Container, Relaxation, Relaxations, Shape

State: TypeAlias = Hashable
Own = TypeVar("Own", bound=Hashable)


class OtherKeys(NamedTuple):
    """The keys that are in a language and are not among `named`."""

    language: Language
    named: tuple[str, ...]


class Transition(NamedTuple):
    """One entry. An array item has no `key`; with no `value`, an optional key is skipped."""

    key: str | OtherKeys | None
    value: Shape | None
    target: State


class EntryMachine(Protocol[Own]):
    """An automaton that is built lazily, and whose only loops lead from a state to itself.

    `start` is None if it evidently accepts nothing.
    """

    @property
    def start(self) -> Own | None: ...

    @property
    def relaxations(self) -> Relaxations: ...

    def transitions(self, state: Own) -> Iterator[Transition]: ...

    def is_final(self, state: Own) -> bool: ...


class EntryGraph(NamedTuple):
    """An automaton in full. Every state can reach a final one, and follows its successors."""

    transitions: dict[State, list[Transition]]
    finals: set[State]
    relaxations: Relaxations

    @property
    def start(self) -> State:
        return next(reversed(self.transitions))


def can_finish(machine: EntryMachine[State]) -> bool:
    """Whether a machine accepts anything. An optional entry is examined only if it must be."""
    if (start := machine.start) is None:
        return False
    seen: set[State] = set()
    pending = [iter([Transition(None, None, start)])]
    while pending:
        if (transition := next(pending[-1], None)) is None:
            pending.pop()
        elif transition.target not in seen:
            if machine.is_final(transition.target):
                return True
            seen.add(transition.target)
            pending.append(machine.transitions(transition.target))
    return False


def explored(machine: EntryMachine[State]) -> EntryGraph | None:
    """Return the whole graph of a machine, or None if it accepts nothing."""
    if (start := machine.start) is None:
        return None
    found = {start: list(machine.transitions(start))}
    live: dict[State, list[Transition]] = {}
    finals = set()
    pending = [(start, iter(found[start]))]
    while pending:
        state, unvisited = pending[-1]
        if (transition := next(unvisited, None)) is None:
            pending.pop()
            if machine.is_final(state):
                finals.add(state)
            if state in finals or any(transition.target in live for transition in found[state]):
                live[state] = [m for m in found[state] if m.target in live or m.target == state]
        elif transition.target not in found:
            found[transition.target] = list(machine.transitions(transition.target))
            pending.append((transition.target, iter(found[transition.target])))
    return EntryGraph(live, finals, machine.relaxations) if start in live else None


@dataclass(frozen=True, eq=False)
class TrackedExclusion(Generic[Container]):
    """A case that the value must stay out of. It is alive while the entries so far fit it.

    A value that is in one of its `exceptions` is not excluded. That is how a union is enforced as a
    condition.
    """

    case: Container
    at: str
    exceptions: "tuple[TrackedExclusion[Container], ...]"


class ExclusionTracker(Generic[Container]):
    """Tracks the exclusions of a case. One that cannot be tracked exactly is relaxed."""

    def __init__(
        self,
        case: Container,
        is_disjoint: Callable[[Container], bool],
        relaxations_of: Callable[[Container, str], Relaxations],
    ) -> None:
        self._is_disjoint: Callable[[Container], bool] = is_disjoint
        self.relaxations: list[Relaxation] = []
        self._outermost: list[TrackedExclusion[Container]] = []
        self.every: list[TrackedExclusion[Container]] = []
        for exclusion in self._overlapping(case):
            family = list(_with_exceptions(exclusion))
            if relaxations := [
                relaxation for each in family for relaxation in relaxations_of(each.case, each.at)
            ]:
                self.relaxations += relaxations
            else:
                self._outermost.append(exclusion)
                self.every += family

    def still_open(
        self,
        alive: Iterable[TrackedExclusion[Container]],
        is_met: Callable[[TrackedExclusion[Container]], bool],
    ) -> tuple[TrackedExclusion[Container], ...] | None:
        """Return the exclusions that are undecided, or None if the value must end up in one.

        `is_met` says that no further entry can take the value out of an exclusion's own case.
        """
        living = set(alive)
        undecided: list[TrackedExclusion[Container]] = []

        def holds(exclusion: TrackedExclusion[Container]) -> bool:
            if exclusion not in living:
                return False
            before = len(undecided)
            if any(map(holds, exclusion.exceptions)):
                del undecided[before:]
                return False
            if len(undecided) == before and is_met(exclusion):
                return True
            undecided.append(exclusion)
            return False

        return None if living and any(map(holds, self._outermost)) else tuple(undecided)

    def _overlapping(self, case: Container) -> tuple[TrackedExclusion[Container], ...]:
        return tuple(
            TrackedExclusion(each.case, each.at, self._overlapping(each.case))
            for each in case.excluded
            if not self._is_disjoint(each.case)
        )


def _with_exceptions(
    exclusion: TrackedExclusion[Container],
) -> Iterator[TrackedExclusion[Container]]:
    yield exclusion
    for exception in exclusion.exceptions:
        yield from _with_exceptions(exception)
