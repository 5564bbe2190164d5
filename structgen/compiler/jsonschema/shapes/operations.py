"""Intersection, difference and union of cases of any kind."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from structgen.compiler.jsonschema.shapes import containers, numbers, strings
from structgen.compiler.jsonschema.shapes.cases import (
    EVERY_CASE,
    Arrays,
    Case,
    Cases,
    Constants,
    Doubt,
    Doubts,
    Exclusion,
    Numbers,
    Objects,
    Scalar,
    Strings,
)

SomeCase = TypeVar("SomeCase", bound=Case)

_FREE = frozenset(case for case in EVERY_CASE if not isinstance(case, Constants))


def doubted(case: SomeCase, doubts: Iterable[Doubt]) -> SomeCase:
    every = tuple(dict.fromkeys((*case.doubts, *doubts)))
    return case if every == case.doubts else replace(case, doubts=every)


def meet(left: Case, right: Case) -> Case | None:
    """None where the two plainly share no value."""
    if isinstance(left, Constants):
        return _admitted(left, right)
    if isinstance(right, Constants):
        return _admitted(right, left)
    if type(left) is not type(right):
        return None
    if left is right or right in _FREE:
        return left
    if left in _FREE:
        return right
    match left, right:
        case Strings(), Strings():
            return strings.meet(left, right)
        case Numbers(), Numbers():
            return numbers.meet(left, right)
        case Arrays(), Arrays():
            return containers.meet_arrays(left, right)
        case Objects(), Objects():
            return containers.meet_objects(left, right)
    raise AssertionError("Both cases are of one kind.")


def subtract(left: Case, right: Case, at: str, languages: strings.Languages) -> Sequence[Case]:
    """For scalars. A doubted `right` holds too much to be taken away, so it is not."""
    shared = meet(left, right)
    if shared is None or (isinstance(shared, Strings) and languages.is_empty(shared)):
        return [left]
    if right.doubts:
        return [doubted(left, right.doubts)]
    if isinstance(shared, Constants):
        return _without(left, shared, at)
    assert isinstance(right, Strings | Numbers)
    others = (
        strings.outside(right, at) if isinstance(right, Strings) else numbers.outside(right, at)
    )
    return [piece for other in others if (piece := meet(left, other))]


def union(cases: Iterable[Case]) -> Cases:
    """The same values in fewer cases: constants join, and a free scalar takes in its kind."""
    distinct = dict.fromkeys(cases)
    if len(distinct) < 2:
        return tuple(distinct)
    free = {type(case) for case in distinct if case in _FREE} & {Strings, Numbers}
    kept: list[Case] = []
    values: dict[Doubts, dict[str, Scalar]] = {}
    for case in distinct:
        if isinstance(case, Constants):
            values.setdefault(case.doubts, {}).update(case.values)
        elif case in _FREE or type(case) not in free:
            kept.append(case)
    return (*kept, *(Constants(joined, doubts) for doubts, joined in values.items()))


def admits(case: Case, value: Scalar) -> bool:
    """For a case other than constants."""
    if isinstance(value, str):
        return isinstance(case, Strings) and strings.admits(case, value)
    return isinstance(value, Decimal) and isinstance(case, Numbers) and numbers.admits(case, value)


def _admitted(constants: Constants, other: Case) -> Constants | None:
    if isinstance(other, Constants):
        if constants.values.keys().isdisjoint(other.values.keys()):
            return None
        kept = {text: value for text, value in constants.values.items() if text in other.values}
    elif isinstance(other, Strings | Numbers):
        kept = {text: value for text, value in constants.values.items() if admits(other, value)}
    else:
        return None
    return Constants(kept, constants.doubts + other.doubts) if kept else None


def _without(case: Case, taken: Constants, at: str) -> Sequence[Case]:
    if isinstance(case, Strings):
        words = [value for value in taken.values.values() if isinstance(value, str)]
        return [strings.without(case, words, at)]
    if isinstance(case, Numbers):
        amounts = [value for value in taken.values.values() if isinstance(value, Decimal)]
        return numbers.without(case, amounts, at)
    assert isinstance(case, Constants)
    kept = {text: value for text, value in case.values.items() if text not in taken.values}
    return [Constants(kept, case.doubts)] if kept else []


def excluding(case: SomeCase, others: Iterable[Case], at: str) -> SomeCase:
    """An array or object case, less those of `others` that are of its kind.

    This only notes them: whether they overlap depends on entries that may contain themselves.
    """
    if isinstance(case, Arrays):
        arrays = [Exclusion(other, at) for other in others if isinstance(other, Arrays)]
        return replace(case, excluded=(*case.excluded, *arrays)) if arrays else case
    assert isinstance(case, Objects)
    objects = [Exclusion(other, at) for other in others if isinstance(other, Objects)]
    return replace(case, excluded=(*case.excluded, *objects)) if objects else case
