"""Sets of JSON values: shapes, and the cases that a shape is a union of.

A *case* is a set of values of one type. It contains every value that it should, and no others
unless it has `relaxations`, which name the keywords that it leaves to validation.

A *shape* is a formula over cases, evaluated only when something looks inside it. That is what lets
a shape contain itself. Formulas that are written alike are equal, so the intersection of two
recursive shapes comes back to itself and ends.

`at` is always a JSON Pointer to a keyword of the schema.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import Bound

Scalar: TypeAlias = bool | Decimal | str | None


class Relaxation(NamedTuple):
    """A keyword that is left to validation, and why."""

    at: str
    reason: str


Relaxations: TypeAlias = tuple[Relaxation, ...]


@dataclass(frozen=True, eq=False)
class Constants:
    """A finite set of scalars, keyed by canonical JSON text, in which 1.0 is 1 and true is not."""

    values: Mapping[str, Scalar]
    relaxations: Relaxations = ()


class Clause(NamedTuple):
    """A condition that a string is in a language or, without `inside`, is not.

    A `partial` language lacks a few rare texts that its keyword allows.
    """

    language: Language
    at: str
    inside: bool = True
    partial: bool = False


@dataclass(frozen=True, eq=False)
class Strings:
    """Strings from `least` to `most` characters long that meet every clause.

    `verbatim` is the value of `x-verbatim`, if the schema gives one.
    """

    least: int = 0
    most: int | None = None
    least_at: str = ""
    most_at: str = ""
    clauses: tuple[Clause, ...] = ()
    is_date: bool = False
    verbatim: bool | None = None
    relaxations: Relaxations = ()

    @property
    def is_free(self) -> bool:
        return not (self.least or self.most is not None or self.clauses)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Numbers between two bounds that are multiples of `step` and of none of `off_steps`.

    `integer` means that the type is integer, whose step is 1.
    """

    low: Bound | None = None
    high: Bound | None = None
    step: Decimal | None = None
    off_steps: tuple[Decimal, ...] = ()
    integer: bool = False
    bounds_at: tuple[str, ...] = ()
    steps_at: tuple[str, ...] = ()
    type_at: tuple[str, ...] = ()
    verbatim: bool | None = None
    relaxations: Relaxations = ()

    @property
    def is_free(self) -> bool:
        return not (self.low or self.high or self.step or self.off_steps)


Container = TypeVar("Container", "Arrays", "Objects")


@dataclass(frozen=True, eq=False)
class Exclusion(Generic[Container]):
    """A case that is subtracted from another. To multiply these out would be exponential."""

    case: Container
    at: str


class Contains(NamedTuple):
    """A condition that from `least` to `most` items of an array have a shape."""

    shape: Shape
    least: int
    most: int | None
    at: str


@dataclass(frozen=True, eq=False)
class Arrays:
    """Arrays whose first items have the shapes in `prefix`, and the others `rest`, if it is set."""

    prefix: tuple[Shape, ...] = ()
    rest: Shape | None = None
    least: int = 0
    most: int | None = None
    contains: tuple[Contains, ...] = ()
    unique_at: tuple[str, ...] = ()
    excluded: tuple[Exclusion[Arrays], ...] = ()
    relaxations: Relaxations = ()

    @property
    def is_free(self) -> bool:
        counted = self.least or self.most is not None or self.contains
        return not (counted or self.prefix or self.rest or self.unique_at or self.excluded)


class KeyRule(NamedTuple):
    """A shape for the value of each key that matches one of `patterns`.

    Without `inside`, it is for the keys that match none of them. It never covers a key in `exempt`.
    """

    patterns: tuple[Language, ...]
    inside: bool
    exempt: frozenset[str]
    value: Shape
    at: str

    def covers(self, key: str) -> bool:
        if key in self.exempt:
            return False
        is_matched = bool(self.patterns) and any(key in pattern for pattern in self.patterns)
        return is_matched == self.inside


class PropertyNames(NamedTuple):
    """A condition that every key of an object, as a string, has a shape."""

    shape: Shape
    at: str


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects with limits on their keys and values.

    `declared_at` and `mentioned` limit nothing; they tell narrowing what the author expects. The
    first points to the keywords that list keys, and the second has the keys that a condition needs.
    """

    properties: Mapping[str, Shape] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    key_rules: tuple[KeyRule, ...] = ()
    names: tuple[PropertyNames, ...] = ()
    least: int = 0
    most: int | None = None
    least_at: str = ""
    most_at: str = ""
    declared_at: tuple[str, ...] = ()
    mentioned: tuple[str, ...] = ()
    excluded: tuple[Exclusion[Objects], ...] = ()
    relaxations: Relaxations = ()

    @property
    def is_free(self) -> bool:
        keyed = self.properties or self.required or self.key_rules or self.names
        return not (keyed or self.least or self.most is not None or self.excluded)


Case: TypeAlias = Constants | Strings | Numbers | Arrays | Objects
Cases: TypeAlias = tuple[Case, ...]

LITERALS = Constants({"true": True, "false": False, "null": None})
ALL_STRINGS, ALL_NUMBERS, ALL_ARRAYS, ALL_OBJECTS = Strings(), Numbers(), Arrays(), Objects()
EVERY_CASE: Cases = (ALL_OBJECTS, ALL_ARRAYS, ALL_STRINGS, ALL_NUMBERS, LITERALS)


def lower_limit(first: int | None, second: int | None) -> int | None:
    """Return the stricter of two maximums, where None is no limit."""
    if first is None or second is None:
        return second if first is None else first
    return min(first, second)


@dataclass(frozen=True, eq=False)
class Atom:
    """The cases that one keyword allows."""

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

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Shapes are the keys of every cache, and an intersection may have dozens of parts."""
        return hash(self.parts)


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


Shape: TypeAlias = Atom | Subschema | AllOf | AnyOf | OneOf | Not

ANYTHING = Atom(EVERY_CASE, "")
NOTHING = Atom((), "")


def intersection(*shapes: Shape | None) -> Shape:
    """Return the shape of the values that are in all of `shapes`. None stands for any value."""
    parts: dict[Shape, None] = {}
    for shape in shapes:
        if isinstance(shape, AllOf):
            parts.update(dict.fromkeys(shape.parts))
        elif shape is not None and shape is not ANYTHING:
            parts[shape] = None
    if len(parts) > 1:
        return AllOf(tuple(parts))
    return next(iter(parts), ANYTHING)


def conjuncts(shape: Shape) -> Iterator[Atom | AnyOf | OneOf | Not]:
    """Yield the keywords of a shape that must all hold, through `allOf` and references."""
    if isinstance(shape, Subschema):
        yield from conjuncts(shape.body)
    elif isinstance(shape, AllOf):
        for part in shape.parts:
            yield from conjuncts(part)
    else:
        yield shape


def is_nothing(shape: Shape) -> bool:
    """Whether a shape is the schema `false`, or an intersection with it."""
    if isinstance(shape, AllOf):
        return any(map(is_nothing, shape.parts))
    return isinstance(shape, Atom) and not shape.cases


def negation(shape: Shape, at: str) -> Shape:
    if isinstance(shape, Not):
        return shape.part
    return Not(shape, at)


def of_kind(case: Case, at: str) -> Atom:
    """Return the shape of a keyword that limits values of one type and allows all others."""
    return Atom(tuple(case if type(free) is type(case) else free for free in EVERY_CASE), at)
