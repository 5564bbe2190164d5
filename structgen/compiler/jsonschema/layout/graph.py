"""An array or object as a finite machine over its entries."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.shapes.cases import Doubts
from structgen.compiler.jsonschema.shapes.terms import Shape

State: TypeAlias = Hashable
Own = TypeVar("Own", bound=Hashable)


class OtherKeys(NamedTuple):
    """The keys of a language, less those in `named`."""

    language: Language
    named: tuple[str, ...]


class Move(NamedTuple):
    """One entry. An item has no `key`. With no `value`, it passes over a key that is left out."""

    key: str | OtherKeys | None
    value: Shape | None
    target: State


class Machine(Protocol[Own]):
    """Its only loops lead from a state to itself. `start` is None if it plainly has no value."""

    @property
    def start(self) -> Own | None: ...

    @property
    def doubts(self) -> Doubts: ...

    def moves(self, state: Own) -> Iterator[Move]: ...

    def is_final(self, state: Own) -> bool: ...


class Graph(NamedTuple):
    """Every state lies on a way to a final one, and comes after all that it leads to."""

    moves: dict[State, list[Move]]
    finals: set[State]
    doubts: Doubts

    @property
    def start(self) -> State:
        return next(reversed(self.moves))


def can_finish(machine: Machine[State]) -> bool:
    """Depth first and lazily, so that an optional entry is looked into only if it must be."""
    if (start := machine.start) is None:
        return False
    seen: set[State] = set()
    pending = [iter([Move(None, None, start)])]
    while pending:
        if (move := next(pending[-1], None)) is None:
            pending.pop()
        elif move.target not in seen:
            if machine.is_final(move.target):
                return True
            seen.add(move.target)
            pending.append(machine.moves(move.target))
    return False


def explored(machine: Machine[State]) -> Graph | None:
    """None if no way leads to an end."""
    if (start := machine.start) is None:
        return None
    found = {start: list(machine.moves(start))}
    live: dict[State, list[Move]] = {}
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
    return Graph(live, finals, machine.doubts) if start in live else None
