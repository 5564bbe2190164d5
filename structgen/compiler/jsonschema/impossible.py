"""Why a shape has no value."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from structgen.compiler.jsonschema.layout.solver import Solver
from structgen.compiler.jsonschema.shapes.cases import Arrays, Case, Objects
from structgen.compiler.jsonschema.shapes.containers import item_at, value_at
from structgen.compiler.jsonschema.shapes.terms import (
    AllOf,
    AnyOf,
    Not,
    OneOf,
    Shape,
    both,
    conjuncts,
)
from structgen.text.exact_json import Json, dumps, pointer

_MOST_KEYWORDS = 40
_LONGEST_VALUE = 40


class Culprit(NamedTuple):
    """The innermost required entry that has no value. `field` points into the answer."""

    field: str
    shape: Shape
    is_endless: bool


def culprit(root: Shape, solver: Solver) -> Culprit:
    steps: list[str | int] = []
    shape, seen = root, set()
    while shape not in seen:
        seen.add(shape)
        required = (entry for case in solver.cases(shape)[:1] for entry in _required(case))
        lacking = next((entry for entry in required if not solver.has(entry[1])), None)
        if lacking is None:
            return Culprit(pointer(steps), shape, False)
        steps.append(lacking[0])
        shape = lacking[1]
    return Culprit(pointer(steps), shape, True)


def reason(found: Culprit, solver: Solver, values: Mapping[str, Json]) -> str:
    """`values` has the value of each keyword by its pointer."""
    if found.is_endless:
        return "it must always hold another value like itself, without end"
    keywords = _conflict(list(dict.fromkeys(conjuncts(found.shape))), solver)
    named = list(dict.fromkeys(_described(keyword, values) for keyword in keywords))
    if len(named) > 1:
        together = "both" if len(named) == 2 else "all"
        return f"{', '.join(named[:-1])} and {named[-1]} cannot {together} hold"
    if isinstance(keywords[0], OneOf):
        return f"no value matches exactly one branch of {named[0]}"
    return f"{named[0]} allows no value"


def _required(case: Case) -> Iterator[tuple[str | int, Shape]]:
    if isinstance(case, Objects):
        yield from ((key, value_at(case, key)) for key in case.required)
    elif isinstance(case, Arrays):
        needed = range(min(case.least, len(case.prefix) + 1))
        yield from ((index, item_at(case, index)) for index in needed)


def _conflict(keywords: list[Shape], solver: Solver) -> list[Shape]:
    """Those of `keywords` without which there would be a value."""
    for keyword in keywords[::-1][:_MOST_KEYWORDS]:
        others = [other for other in keywords if other is not keyword]
        if not solver.has(both(*others)):
            keywords = others
    return keywords


def _described(keyword: Shape, values: Mapping[str, Json]) -> str:
    assert not isinstance(keyword, AllOf)
    if keyword.at not in values or isinstance(keyword, AnyOf | OneOf | Not):
        return keyword.at or "the schema false"
    text = dumps(values[keyword.at])
    return f"{keyword.at} ({text})" if len(text) <= _LONGEST_VALUE else keyword.at
