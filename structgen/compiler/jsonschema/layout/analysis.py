"""Quick tests on shapes that never follow a recursive reference to its end."""

from collections.abc import Callable, Iterator, Mapping

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.jsonschema.limits import ContainerBudget
from structgen.compiler.jsonschema.shapes.algebra import Algebra
from structgen.compiler.jsonschema.shapes.operations import item_at, value_at
from structgen.compiler.jsonschema.shapes.shape import (
    ANYTHING,
    Arrays,
    Case,
    Constants,
    Objects,
    Relaxation,
    Relaxations,
    Shape,
    Strings,
    intersection,
    negation,
)

_LEVELS = 4


class ShapeAnalysis:
    """Tests shapes for emptiness and overlap, and remembers the answers for every solver."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.loosened_cases: dict[Case, Arrays | Objects] = {}
        """The superset that replaces each case that proved too costly, so that all tests agree."""
        self._empty: dict[tuple[Shape, int], bool] = {}
        self._texts: dict[Shape, tuple[Language, Relaxations]] = {}

    def is_surely_empty(self, shape: Shape, levels: int = _LEVELS) -> bool:
        """Whether a few levels of required entries prove a shape empty. False proves nothing."""
        if (known := self._empty.get((shape, levels))) is None:
            cases = self.algebra.cases(shape)
            known = all(self._is_surely_empty_case(case, levels) for case in cases)
            self._empty[shape, levels] = known
        return known

    def are_disjoint(self, left: Case, right: Case) -> bool:
        """Whether two array cases, or two object cases, evidently share no value."""
        assert isinstance(left, Arrays | Objects) and isinstance(right, Arrays | Objects)
        self.algebra.work.spend()
        if any(a.most is not None and a.most < b.least for a, b in ((left, right), (right, left))):
            return True
        return any(map(self.is_surely_empty, _demanded(left, right)))

    def divide(
        self,
        value: Shape,
        tests: Mapping[Shape, str],
        has_value: Callable[[Shape], bool],
        work: ContainerBudget,
    ) -> list[tuple[Shape, frozenset[Shape]]]:
        """Split `value` into parts that each wholly pass or fail every test.

        Each part comes with the tests that it fails, and empty parts are left out. `tests` maps
        each test to the keyword that it is for.
        """
        parts: list[tuple[Shape, frozenset[Shape]]] = [(value, frozenset())]
        for test, at in tests.items():
            if test is not ANYTHING:
                work.spend(len(parts))
                parts = [cut for part in parts for cut in self._cut(*part, test, at, has_value)]
        return [(part, failed) for part, failed in parts if has_value(part)]

    def texts(self, shape: Shape, at: str) -> tuple[Language, Relaxations]:
        """Return the strings of a shape as one language."""
        if shape not in self._texts:
            try:
                self._texts[shape] = self._joined_texts(shape)
            except OverBudgetError:
                self._texts[shape] = (
                    Language.anything(),
                    (Relaxation(at, "it needs too many rules"),),
                )
        return self._texts[shape]

    def _joined_texts(self, shape: Shape) -> tuple[Language, Relaxations]:
        every, relaxations = Language.nothing(), list[Relaxation]()
        for case in self.algebra.cases(shape):
            if isinstance(case, Strings):
                language, dropped = self.algebra.languages.of(case)
                every |= language
                relaxations += case.relaxations + dropped
            elif isinstance(case, Constants):
                every |= Language.of(each for each in case.values.values() if isinstance(each, str))
                relaxations += case.relaxations
        return every, tuple(relaxations)

    def _cut(
        self,
        part: Shape,
        failed: frozenset[Shape],
        test: Shape,
        at: str,
        has_value: Callable[[Shape], bool],
    ) -> list[tuple[Shape, frozenset[Shape]]]:
        passing, failing = intersection(part, test), intersection(part, negation(test, at))
        if passing == part:
            return [(part, failed)]
        if self.is_surely_empty(passing):
            return [(part, failed | {test})]
        if self.is_surely_empty(failing):
            return [(part, failed)]
        halves = [(passing, failed), (failing, failed | {test})]
        return [half for half in halves if has_value(half[0])]

    def _is_surely_empty_case(self, case: Case, levels: int) -> bool:
        if isinstance(case, Strings):
            return self.algebra.languages.is_empty(case)
        if not levels or not isinstance(case, Arrays | Objects):
            return False
        return any(self.is_surely_empty(entry, levels - 1) for entry in _demanded(case, case))


def _demanded(left: Case, right: Case) -> Iterator[Shape]:
    """Yield the shapes of the entries that a value of both cases must have."""
    if isinstance(left, Objects) and isinstance(right, Objects):
        for key in dict.fromkeys(left.required + right.required):
            yield intersection(value_at(left, key), value_at(right, key))
    elif isinstance(left, Arrays) and isinstance(right, Arrays):
        distinct = max(len(left.prefix), len(right.prefix)) + 1
        for index in range(min(max(left.least, right.least), distinct)):
            yield intersection(item_at(left, index), item_at(right, index))
