"""The automaton of an array with `contains`, `uniqueItems` or exclusions, which need state."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from structgen.compiler.jsonschema.layout.analysis import ShapeAnalysis
from structgen.compiler.jsonschema.layout.graph import (
    ExclusionTracker,
    TrackedExclusion,
    Transition,
)
from structgen.compiler.jsonschema.limits import ContainerBudget
from structgen.compiler.jsonschema.shapes.operations import item_at
from structgen.compiler.jsonschema.shapes.scalars import Languages, canonical, list_numbers
from structgen.compiler.jsonschema.shapes.shape import (
    Arrays,
    Atom,
    Case,
    Constants,
    Contains,
    Numbers,
    Relaxation,
    Relaxations,
    Scalar,
    Shape,
    Strings,
)

NOT_FEW = "a grammar can keep items apart only if they come from a short list"
_MOST_LISTED = 64


class _ArrayState(NamedTuple):
    size: int
    found: tuple[int, ...]
    used: frozenset[str]
    alive: tuple[TrackedExclusion[Arrays], ...]


class ArrayMachine:
    """An array's automaton. Any call raises TooMuchWorkError once its budget is spent."""

    def __init__(
        self, case: Arrays, analysis: ShapeAnalysis, has_value: Callable[[Shape], bool]
    ) -> None:
        self._case, self._analysis, self._has_value = case, analysis, has_value
        self._work = ContainerBudget(analysis.algebra.work)
        self._tracker = ExclusionTracker(
            case, partial(analysis.are_disjoint, case), _relaxations_of_exclusion
        )
        cases = [case, *(exclusion.case for exclusion in self._tracker.every)]
        self._wanted = list(dict.fromkeys(wanted for each in cases for wanted in each.contains))
        self._counted = max(max(len(each.prefix), _threshold(each)) for each in cases)
        self._singles: dict[Shape, dict[str, Shape] | None] = {}
        self._relaxed = dict.fromkeys(self._tracker.relaxations)

    @property
    def start(self) -> _ArrayState | None:
        alive = self._tracker.still_open(self._tracker.every, lambda _: False)
        assert alive is not None
        return _ArrayState(0, (0,) * len(self._wanted), frozenset(), alive)

    @property
    def relaxations(self) -> Relaxations:
        """The keywords left to validation; complete once every state has been visited."""
        return (*self._case.relaxations, *self._relaxed)

    def is_final(self, state: _ArrayState) -> bool:
        alive = [exclusion for exclusion in state.alive if self._fits(exclusion.case, state)]
        clear = self._tracker.still_open(alive, lambda _: True) is not None
        return clear and self._fits(self._case, state)

    def transitions(self, state: _ArrayState) -> Iterator[Transition]:
        if self._case.most is not None and state.size >= self._case.most:
            return
        tests = {wanted.shape: wanted.at for wanted in self._wanted}
        tests |= {item_at(exclusion.case, state.size): exclusion.at for exclusion in state.alive}
        for item, used in self._unused(item_at(self._case, state.size), state.used):
            self._work.spend(2 + len(state.alive))
            for part, failed in self._analysis.divide(item, tests, self._has_value, self._work):
                if target := self._after(state, failed, used):
                    yield Transition(None, part, target)

    def _after(
        self, state: _ArrayState, failed: frozenset[Shape], used: frozenset[str]
    ) -> _ArrayState | None:
        found = tuple(
            min(count + (wanted.shape not in failed), _threshold(wanted))
            for wanted, count in zip(self._wanted, state.found, strict=True)
        )
        own = zip(self._case.contains, found, strict=False)
        if any(wanted.most is not None and count > wanted.most for wanted, count in own):
            return None
        fitting = [
            exclusion
            for exclusion in state.alive
            if item_at(exclusion.case, state.size) not in failed
        ]
        alive = self._tracker.still_open(fitting, lambda _: False)
        assert alive is not None
        return _ArrayState(min(state.size + 1, self._counted), found, used, alive)

    def _fits(self, case: Arrays, state: _ArrayState) -> bool:
        counts = ((each, state.found[self._wanted.index(each)]) for each in case.contains)
        return _within(case, state.size) and all(_within(each, count) for each, count in counts)

    def _unused(self, item: Shape, used: frozenset[str]) -> list[tuple[Shape, frozenset[str]]]:
        if not needs_unique(self._case):
            return [(item, used)]
        if item not in self._singles:
            self._singles[item] = self._one_by_one(item)
        if (singles := self._singles[item]) is None:
            self._relaxed.update(
                dict.fromkeys(Relaxation(at, NOT_FEW) for at in self._case.unique_at)
            )
            return [(item, used)]
        return [(single, used | {text}) for text, single in singles.items() if text not in used]

    def _one_by_one(self, item: Shape) -> dict[str, Shape] | None:
        singles: dict[str, Shape] = {}
        for case in self._analysis.algebra.cases(item):
            if (values := _listed(case, self._analysis.algebra.languages)) is None:
                return None
            for text, value in zip(map(canonical, values), values, strict=True):
                singles[text] = Atom((Constants({text: value}, case.relaxations),), "")
        return singles


def needs_unique(case: Arrays) -> bool:
    return bool(case.unique_at) and (case.most is None or case.most > 1)


def _listed(case: Case, languages: Languages) -> list[Scalar] | list[Decimal] | list[str] | None:
    if isinstance(case, Constants):
        return list(case.values.values())
    if isinstance(case, Numbers) and not case.verbatim:
        return list_numbers(case, _MOST_LISTED)
    if isinstance(case, Strings) and case.clauses and not case.verbatim:
        language, dropped = languages.of(case)
        return None if dropped else language.words(_MOST_LISTED)
    return None


def _relaxations_of_exclusion(case: Arrays, at: str) -> Relaxations:
    if needs_unique(case):
        return (*case.relaxations, Relaxation(at, "a grammar cannot require two items to be equal"))
    return case.relaxations


def _threshold(limits: Arrays | Contains) -> int:
    return limits.least if limits.most is None else limits.most + 1


def _within(limits: Arrays | Contains, count: int) -> bool:
    return count >= limits.least and (limits.most is None or count <= limits.most)
