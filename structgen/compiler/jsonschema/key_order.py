"""The order of keys across the branches of a schema, which a faithful grammar also admits.

Each case has its keys in its own branch's order. But a value may have keys from several branches,
and "the schema's order" is then the one in which they first appear anywhere in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from structgen.compiler.jsonschema.shapes.algebra import Algebra
from structgen.compiler.jsonschema.shapes.cases import Case, Objects
from structgen.compiler.jsonschema.shapes.containers import named_keys
from structgen.compiler.jsonschema.shapes.terms import ANYTHING, Known, Not, Shape, Subschema

_MOST_PLACES = 2000


def in_schema_order(algebra: Algebra, shape: Shape) -> Sequence[Case]:
    cases = algebra.cases(shape)
    objects = [case for case in cases if isinstance(case, Objects) and not case.is_free]
    if not objects:
        return cases
    listings = list(_listings(shape, set()))
    declared = (key for listing in listings for key in listing.properties)
    order = list(dict.fromkeys([*declared, *(key for each in listings for key in each.required)]))
    with_foreign = len(objects) * len(order) <= _MOST_PLACES
    return [each for case in cases for each in _orders(case, order, with_foreign)]


def _orders(case: Case, order: list[str], with_foreign: bool) -> list[Case]:
    if not isinstance(case, Objects) or case.is_free:
        return [case]
    own, listed = dict.fromkeys(named_keys(case)), set(order)
    keys = [key for key in order if with_foreign or key in own]
    if keys == list(own)[: len(keys)]:
        return [case]
    reordered = replace(case, properties={**dict.fromkeys(keys, ANYTHING), **case.properties})
    agrees = [key for key in keys if key in own] == [key for key in own if key in listed]
    return [reordered] if agrees else [case, reordered]


def _listings(shape: Shape, seen: set[Shape]) -> Iterator[Objects]:
    if shape in seen or isinstance(shape, Not):
        return
    seen.add(shape)
    if isinstance(shape, Known):
        yield from (case for case in shape.cases if isinstance(case, Objects))
    else:
        for part in (shape.body,) if isinstance(shape, Subschema) else shape.parts:
            yield from _listings(part, seen)
