"""Whether a shape has any finite value, and the graph of an array or object that has."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from structgen.compiler.jsonschema.layout.arrays import ArrayMachine, needs_unique
from structgen.compiler.jsonschema.layout.facts import Facts
from structgen.compiler.jsonschema.layout.graph import Graph, Machine, can_finish, explored
from structgen.compiler.jsonschema.layout.loosening import loosened
from structgen.compiler.jsonschema.layout.objects import ObjectMachine
from structgen.compiler.jsonschema.limits import TooMuchWorkError
from structgen.compiler.jsonschema.shapes.cases import Arrays, Case, Constants, Objects, Strings
from structgen.compiler.jsonschema.shapes.containers import item_at
from structgen.compiler.jsonschema.shapes.terms import Shape

Result = TypeVar("Result")


class Solver:
    """Judges shapes by the cases that `view` gives them, which may be fewer than they have."""

    def __init__(self, facts: Facts, view: Callable[[Shape], Sequence[Case]]) -> None:
        self.facts = facts
        self.cases = cache(view)
        self._known: dict[Shape, bool] = {}
        self._assumed_empty: dict[Shape, None] = {}

    def has(self, shape: Shape) -> bool:
        """A shape met again inside itself counts as empty there, since values are finite.

        Any verdict of empty that may rest on that is withdrawn if the shape proves to have a value.
        """
        if (known := self._known.get(shape)) is not None:
            return known
        if shape in self._assumed_empty:
            return False
        earlier = len(self._assumed_empty)
        self._assumed_empty[shape] = None
        cases = sorted(self.cases(shape), key=lambda case: isinstance(case, Arrays | Objects))
        for case in cases:
            if self.has_case(case):
                while len(self._assumed_empty) > earlier:
                    self._assumed_empty.popitem()
                self._known[shape] = True
                return True
        if not earlier:
            self._known |= dict.fromkeys(self._assumed_empty, False)
            self._assumed_empty.clear()
        return False

    def has_case(self, case: Case) -> bool:
        if isinstance(case, Arrays | Objects):
            return self._exactly_or_loosened(case, self._can_finish)
        if isinstance(case, Strings):
            return not self.facts.algebra.languages.is_empty(case)
        return not isinstance(case, Constants) or bool(case.values)

    def laid_out(self, case: Arrays | Objects) -> Graph | Arrays | None:
        """None if the case is empty. An array that is only counted needs no graph."""
        return self._exactly_or_loosened(case, self._lay_out)

    def graph_of_counted(self, case: Arrays) -> Graph | None:
        """Raises TooMuchWorkError for large counts."""
        return explored(self._machine(case))

    def _lay_out(self, case: Arrays | Objects) -> Graph | Arrays | None:
        if isinstance(case, Arrays) and _is_only_counted(case):
            return case if self._can_finish(case) else None
        return explored(self._machine(case))

    def _can_finish(self, case: Arrays | Objects) -> bool:
        if isinstance(case, Arrays) and _is_only_counted(case):
            needed = range(min(case.least, len(case.prefix) + 1))
            return all(self.has(item_at(case, index)) for index in needed)
        return can_finish(self._machine(case))

    def _machine(self, case: Arrays | Objects) -> Machine[Any]:
        if isinstance(case, Arrays):
            return ArrayMachine(case, self.facts, self.has)
        return ObjectMachine(case, self.facts, self.has)

    def _exactly_or_loosened(
        self, case: Arrays | Objects, use: Callable[[Arrays | Objects], Result]
    ) -> Result:
        while True:
            while case in self.facts.given_up:
                case = self.facts.given_up[case]
            try:
                return use(case)
            except TooMuchWorkError:
                self.facts.given_up[case] = loosened(case)


def _is_only_counted(case: Arrays) -> bool:
    return not (case.contains or case.excluded or needs_unique(case))
