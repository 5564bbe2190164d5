"""Evaluates a shape into a union of cases, one level deep."""

from collections.abc import Sequence

from structgen.compiler.jsonschema.limits import WorkBudget
from structgen.compiler.jsonschema.shapes.operations import (
    excluding,
    intersect,
    named_keys,
    relaxed,
    subtract,
    union,
    value_at,
)
from structgen.compiler.jsonschema.shapes.scalars import Languages
from structgen.compiler.jsonschema.shapes.shape import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    EVERY_CASE,
    AllOf,
    AnyOf,
    Arrays,
    Atom,
    Case,
    Cases,
    Constants,
    Not,
    Numbers,
    Objects,
    OneOf,
    Relaxation,
    Shape,
    Strings,
    Subschema,
)
from structgen.errors import ConstraintError

TOO_INTRICATE = "it combines with the keywords around it in too many ways"
_MOST_CASES = 24
_MOST_PAIRS = 2048
_MOST_CONTAINERS = 400
_KINDS = ({Objects}, {Arrays}, {Strings, Numbers, Constants})


class _CircularError(ConstraintError):
    """A schema refers to itself without stepping into an object or array."""


class Algebra:
    """Evaluates shapes. A result is exact, or is a superset that carries a relaxation."""

    def __init__(self, work: WorkBudget) -> None:
        self.work = work
        self.languages = Languages(work)
        self._cases: dict[Shape, Cases] = {}
        self._intersections: dict[tuple[Cases, Shape, bool], Cases] = {}
        self._open: set[Subschema] = set()
        self._is_looking_inside = False

    def begin_again(self) -> None:
        """Forget the work spent and an earlier document's languages, but keep the cases."""
        self.work.begin_again()
        self.languages = Languages(self.work)

    def cases(self, shape: Shape) -> Cases:
        if isinstance(shape, Atom):
            return shape.cases
        if (known := self._cases.get(shape)) is None:
            self.work.spend()
            known = self._cases[shape] = self._work_out(shape)
        return known

    def _work_out(self, shape: Subschema | AllOf | AnyOf | OneOf | Not) -> Cases:
        match shape:
            case Subschema():
                return self._subschema(shape)
            case AllOf():
                return self._all_of(shape.parts)
            case AnyOf():
                return union([case for part in shape.parts for case in self.cases(part)])
            case OneOf():
                return self._one_of(shape)
            case Not():
                return self._subtract(EVERY_CASE, self.cases(shape.part), shape.at)

    def _subschema(self, shape: Subschema) -> Cases:
        if shape in self._open:
            raise _CircularError(
                f"The schema at {shape.at or 'the root'} refers to itself with no object or array "
                "in between, so it never says what a value is.",
                hint="Put the reference under properties or items, or remove it.",
            )
        self._open.add(shape)
        try:
            return self.cases(shape.body)
        finally:
            self._open.remove(shape)

    def _all_of(self, parts: Sequence[Shape]) -> Cases:
        cases = EVERY_CASE
        for part in parts:
            if not isinstance(part, Not):
                # Dividing a value by many tests makes intersections that begin alike.
                key = (cases, part, self._is_looking_inside)
                if key not in self._intersections:
                    self._intersections[key] = self._intersect(
                        cases, self.cases(part), _blamed(part)
                    )
                cases = self._intersections[key]
        for part in parts:
            if isinstance(part, Not):
                cases = self._subtract(cases, self.cases(part.part), part.at)
        return cases

    def _one_of(self, shape: OneOf) -> Cases:
        branches = [self.cases(part) for part in shape.parts]
        every = [case for branch in branches for case in branch]
        containers = sum(isinstance(case, Arrays | Objects) for case in every)
        if len(every) > _MOST_PAIRS or containers > _MOST_CONTAINERS or self.work.is_running_out:
            return union([relaxed(case, [Relaxation(shape.at, TOO_INTRICATE)]) for case in every])
        alone: list[Case] = []
        start = 0
        for branch in branches:
            alone += self._subtract(branch, every[:start] + every[start + len(branch) :], shape.at)
            start += len(branch)
        return union(alone)

    def _subtract(self, cases: Cases, others: Sequence[Case], at: str) -> Cases:
        kept: list[Case] = []
        for case in cases:
            self.work.spend(1 + len(others) // 16)
            if not isinstance(case, Arrays | Objects):
                kept += self._subtract_scalars(case, others, at)
            elif all(_may_leave_some(case, other) for other in others):
                kept.append(excluding(case, others, at))
        return union(kept)

    def _subtract_scalars(self, case: Case, others: Sequence[Case], at: str) -> Sequence[Case]:
        pieces: Sequence[Case] = [case]
        for other in others:
            if isinstance(other, Arrays | Objects):
                continue
            if len(pieces) > _MOST_CASES:
                return [relaxed(piece, [Relaxation(at, TOO_INTRICATE)]) for piece in pieces]
            pieces = [
                rest for piece in pieces for rest in subtract(piece, other, at, self.languages)
            ]
        return pieces

    def _intersect(self, left: Cases, right: Cases, at: str) -> Cases:
        if left is EVERY_CASE:
            return right
        if len(left) * len(right) > _MOST_CASES and min(len(left), len(right)) > 1:
            return self._intersect_unions(left, right, at)
        return self._product(left, right)

    def _product(self, left: Sequence[Case], right: Sequence[Case]) -> Cases:
        self.work.spend(len(left) * len(right) // 8)
        shared = [case for one in left for other in right if (case := intersect(one, other))]
        if len(shared) > 1:
            shared = [case for case in shared if not self._lacks_required(case)]
        return union(shared)

    def _intersect_unions(self, left: Cases, right: Cases, at: str) -> Cases:
        """Intersect two unions; if their product is large, the second becomes a condition."""
        shared: list[Case] = []
        for kinds in _KINDS:
            mine = [case for case in left if type(case) in kinds]
            theirs = [case for case in right if type(case) in kinds]
            if min(len(mine), len(theirs)) < 2 or len(mine) * len(theirs) <= _MOST_PAIRS:
                product = self._product(mine, theirs)
                if len(product) <= max(_MOST_CASES, len(mine) + len(theirs)):
                    shared += product
                    continue
            shared += _on_condition(mine, theirs, at)
        return tuple(shared)

    def _lacks_required(self, case: Case) -> bool:
        """Whether a required key of an object evidently has no value.

        The test is cheap, and keeps a series of `if`s on one key from doubling the cases at each.
        """
        if not isinstance(case, Objects) or self._is_looking_inside:
            return False
        joint = (value_at(case, key) for key in case.required)
        self._is_looking_inside = True
        try:
            return any(isinstance(value, AllOf) and not self.cases(value) for value in joint)
        except _CircularError:
            return False
        finally:
            self._is_looking_inside = False


def _may_leave_some(case: Case, other: Case) -> bool:
    if (
        not isinstance(other, Arrays | Objects)
        or type(other) is not type(case)
        or other.relaxations
    ):
        return True
    return not (other.is_free or other is case)


def _on_condition(cases: Sequence[Case], options: Sequence[Case], at: str) -> list[Case]:
    """Return `cases` less the values that are in none of `options`."""
    if isinstance(options[0], Arrays):
        return [excluding(case, [excluding(ALL_ARRAYS, options, at)], at) for case in cases]
    objects = [option for option in options if isinstance(option, Objects)]
    if not objects:
        return [relaxed(case, [Relaxation(at, TOO_INTRICATE)]) for case in cases]
    keys = tuple(key for option in objects for key in named_keys(option))
    declared_at = tuple(at for option in objects for at in option.declared_at)
    mention = Objects(declared_at=declared_at, mentioned=keys)
    condition = excluding(mention, [excluding(ALL_OBJECTS, objects, at)], at)
    return [shared for case in cases if (shared := intersect(case, condition))]


def _blamed(shape: Shape) -> str:
    return _blamed(shape.parts[0]) if isinstance(shape, AllOf) else shape.at
