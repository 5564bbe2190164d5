"""Shapes: formulas over sets of JSON values, worked out only when somebody looks inside.

Being lazy is what lets a shape contain itself. Formulas that are written alike are equal, so the
intersection of two recursive shapes comes back to itself and ends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from structgen.compiler.jsonschema.shapes.cases import EVERY_CASE, Case, Cases


@dataclass(frozen=True, eq=False)
class Known:
    """What one keyword allows."""

    cases: Cases
    at: str


@dataclass(eq=False)
class Subschema:
    """A schema object, read on first use. It has a `name` if references lead to it."""

    at: str
    read: Callable[[], Shape]
    name: str | None = None

    @cached_property
    def body(self) -> Shape:
        return self.read()


@dataclass(frozen=True)
class AllOf:
    parts: tuple[Shape, ...]


@dataclass(frozen=True, eq=False)
class AnyOf:
    parts: tuple[Shape, ...]
    at: str


@dataclass(frozen=True, eq=False)
class OneOf:
    parts: tuple[Shape, ...]
    at: str


@dataclass(frozen=True)
class Not:
    part: Shape
    at: str = field(compare=False)


Shape: TypeAlias = Known | Subschema | AllOf | AnyOf | OneOf | Not

ANYTHING = Known(EVERY_CASE, "")
NOTHING = Known((), "")


def both(*shapes: Shape | None) -> Shape:
    """The values that all of these hold. None holds every value."""
    parts: dict[Shape, None] = {}
    for shape in shapes:
        if isinstance(shape, AllOf):
            parts.update(dict.fromkeys(shape.parts))
        elif shape is not None and shape is not ANYTHING:
            parts[shape] = None
    if len(parts) > 1:
        return AllOf(tuple(parts))
    return next(iter(parts), ANYTHING)


def conjuncts(shape: Shape) -> Iterator[Known | AnyOf | OneOf | Not]:
    """The keywords that must all hold, through `allOf` and references."""
    if isinstance(shape, Subschema):
        yield from conjuncts(shape.body)
    elif isinstance(shape, AllOf):
        for part in shape.parts:
            yield from conjuncts(part)
    else:
        yield shape


def is_nothing(shape: Shape) -> bool:
    """Whether it is, or is joined with, the schema `false`."""
    parts = shape.parts if isinstance(shape, AllOf) else (shape,)
    return any(isinstance(part, Known) and not part.cases for part in parts)


def negation(shape: Shape, at: str) -> Shape:
    if isinstance(shape, Not):
        return shape.part
    return Not(shape, at)


def of_kind(case: Case, at: str) -> Known:
    """A keyword limits the values of one kind, and lets every other kind through."""
    return Known(tuple(case if type(free) is type(case) else free for free in EVERY_CASE), at)
