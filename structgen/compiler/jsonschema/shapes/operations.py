"""Intersection, difference and union of cases of any type.

The entries of arrays and objects are combined as shapes, but not evaluated.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from structgen.compiler.jsonschema.shapes.scalars import (
    Languages,
    admits_number,
    admits_string,
    intersect_numbers,
    intersect_strings,
    numbers_outside,
    numbers_without,
    strings_outside,
    strings_without,
)
from structgen.compiler.jsonschema.shapes.shape import (
    ANYTHING,
    EVERY_CASE,
    Arrays,
    Case,
    Cases,
    Constants,
    Exclusion,
    Numbers,
    Objects,
    Relaxation,
    Relaxations,
    Scalar,
    Shape,
    Strings,
    intersection,
    lower_limit,
)

SomeCase = TypeVar("SomeCase", bound=Case)
_FREE = frozenset(case for case in EVERY_CASE if not isinstance(case, Constants))


def item_at(case: Arrays, index: int) -> Shape:
    """Return the shape of an array's item at one index."""
    return case.prefix[index] if index < len(case.prefix) else case.rest or ANYTHING


def value_at(case: Objects, key: str) -> Shape:
    """Return the shape of an object's value under one key."""
    own = case.properties.get(key, ANYTHING)
    ruled = [rule.value for rule in case.key_rules if rule.covers(key)]
    return intersection(own, *ruled) if ruled else own


def named_keys(case: Objects) -> list[str]:
    """Return an object's keys in the order written: the declared ones, then those only named."""
    return list(dict.fromkeys([*case.properties, *case.required, *case.mentioned]))


def _intersect_arrays(left: Arrays, right: Arrays) -> Arrays | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    if most is not None and most < least:
        return None
    places = range(max(len(left.prefix), len(right.prefix)))
    return Arrays(
        tuple(intersection(item_at(left, index), item_at(right, index)) for index in places),
        intersection(left.rest, right.rest) if left.rest or right.rest else None,
        least,
        most,
        tuple(dict.fromkeys(left.contains + right.contains)),
        left.unique_at + right.unique_at,
        tuple(dict.fromkeys(left.excluded + right.excluded)),
        left.relaxations + right.relaxations,
    )


def _intersect_objects(left: Objects, right: Objects) -> Objects | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    required = tuple(dict.fromkeys(left.required + right.required))
    if most is not None and most < max(least, len(required)):
        return None
    properties = {**left.properties, **right.properties}
    for key in left.properties.keys() & right.properties.keys():
        properties[key] = intersection(left.properties[key], right.properties[key])
    return Objects(
        properties,
        required,
        tuple(dict.fromkeys(left.key_rules + right.key_rules)),
        tuple(dict.fromkeys(left.names + right.names)),
        least,
        most,
        left.least_at if least == left.least else right.least_at,
        left.most_at if most == left.most else right.most_at,
        tuple(dict.fromkeys(left.declared_at + right.declared_at)),
        left.mentioned + right.mentioned,
        tuple(dict.fromkeys(left.excluded + right.excluded)),
        left.relaxations + right.relaxations,
    )


def relaxed(case: SomeCase, relaxations: Iterable[Relaxation]) -> SomeCase:
    """Return a case with these relaxations added to its own."""
    every = tuple(dict.fromkeys((*case.relaxations, *relaxations)))
    return case if every == case.relaxations else replace(case, relaxations=every)


def intersect(left: Case, right: Case) -> Case | None:
    """Return the values that two cases share, or None if they evidently share none."""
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
            return intersect_strings(left, right)
        case Numbers(), Numbers():
            return intersect_numbers(left, right)
        case Arrays(), Arrays():
            return _intersect_arrays(left, right)
        case Objects(), Objects():
            return _intersect_objects(left, right)
    raise AssertionError("Both cases are of one kind.")


def subtract(left: Case, right: Case, at: str, languages: Languages) -> Sequence[Case]:
    """Subtract one scalar case from another.

    A relaxed `right` contains too much to be taken away, so its relaxations pass to the result
    instead.
    """
    shared = intersect(left, right)
    if shared is None or (isinstance(shared, Strings) and languages.is_empty(shared)):
        return [left]
    if right.relaxations:
        return [relaxed(left, right.relaxations)]
    if isinstance(shared, Constants):
        return _without(left, shared, at)
    assert isinstance(right, Strings | Numbers)
    others = (
        strings_outside(right, at) if isinstance(right, Strings) else numbers_outside(right, at)
    )
    return [piece for other in others if (piece := intersect(left, other))]


def union(cases: Iterable[Case]) -> Cases:
    """Return the same values in fewer cases: constants merge, and a free type absorbs its cases."""
    distinct = dict.fromkeys(cases)
    if len(distinct) < 2:
        return tuple(distinct)
    free = {type(case) for case in distinct if case in _FREE} & {Strings, Numbers}
    kept: list[Case] = []
    values: dict[Relaxations, dict[str, Scalar]] = {}
    for case in distinct:
        if isinstance(case, Constants):
            values.setdefault(case.relaxations, {}).update(case.values)
        elif case in _FREE or type(case) not in free:
            kept.append(case)
    return (*kept, *(Constants(joined, relaxations) for relaxations, joined in values.items()))


def admits(case: Case, value: Scalar) -> bool:
    """Whether a case of strings or numbers contains a scalar."""
    if isinstance(value, str):
        return isinstance(case, Strings) and admits_string(case, value)
    return isinstance(value, Decimal) and isinstance(case, Numbers) and admits_number(case, value)


def _admitted(constants: Constants, other: Case) -> Constants | None:
    if isinstance(other, Constants):
        if constants.values.keys().isdisjoint(other.values.keys()):
            return None
        kept = {text: value for text, value in constants.values.items() if text in other.values}
    elif isinstance(other, Strings | Numbers):
        kept = {text: value for text, value in constants.values.items() if admits(other, value)}
    else:
        return None
    return Constants(kept, constants.relaxations + other.relaxations) if kept else None


def _without(case: Case, taken: Constants, at: str) -> Sequence[Case]:
    if isinstance(case, Strings):
        words = [value for value in taken.values.values() if isinstance(value, str)]
        return [strings_without(case, words, at)]
    if isinstance(case, Numbers):
        amounts = [value for value in taken.values.values() if isinstance(value, Decimal)]
        return numbers_without(case, amounts, at)
    assert isinstance(case, Constants)
    kept = {text: value for text, value in case.values.items() if text not in taken.values}
    return [Constants(kept, case.relaxations)] if kept else []


def excluding(case: SomeCase, others: Iterable[Case], at: str) -> SomeCase:
    """Return an array or object case less those of `others` that have its type.

    They are only recorded here: whether they overlap depends on entries that may contain
    themselves.
    """
    if isinstance(case, Arrays):
        arrays = [Exclusion(other, at) for other in others if isinstance(other, Arrays)]
        return replace(case, excluded=(*case.excluded, *arrays)) if arrays else case
    assert isinstance(case, Objects)
    objects = [Exclusion(other, at) for other in others if isinstance(other, Objects)]
    return replace(case, excluded=(*case.excluded, *objects)) if objects else case
