"""Intersection and difference of number cases."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from structgen.compiler.automata.numerals import Bound
from structgen.compiler.jsonschema.shapes.cases import Numbers

_PLACES_TO_TRY = 64


def meet(left: Numbers, right: Numbers) -> Numbers | None:
    lows = [bound for bound in (left.low, right.low) if bound]
    highs = [bound for bound in (left.high, right.high) if bound]
    case = Numbers(
        max(lows, key=lambda bound: (bound.value, not bound.inclusive), default=None),
        min(highs, key=lambda bound: (bound.value, bound.inclusive), default=None),
        _common_multiple(left.step, right.step),
        tuple(dict.fromkeys(left.off_steps + right.off_steps)),
        left.integer or right.integer,
        left.bounds_at + right.bounds_at,
        left.steps_at + right.steps_at,
        left.type_at + right.type_at,
        right.verbatim if left.verbatim is None else left.verbatim,
        left.doubts + right.doubts,
    )
    return None if _is_empty(case) else case


def outside(case: Numbers, at: str) -> Iterator[Numbers]:
    """Cases that together hold every number that `case` does not."""
    if case.low:
        yield Numbers(high=Bound(case.low.value, not case.low.inclusive), bounds_at=(at,))
    if case.high:
        yield Numbers(low=Bound(case.high.value, not case.high.inclusive), bounds_at=(at,))
    if case.step:
        yield Numbers(off_steps=(case.step,), steps_at=(at,))
    for step in case.off_steps:
        yield Numbers(step=step, steps_at=(at,))


def without(case: Numbers, values: Iterable[Decimal], at: str) -> list[Numbers]:
    holes = [Bound(value, False) for value in sorted(values) if admits(case, value)]
    if not holes:
        return [case]
    gaps = zip([case.low, *holes], [*holes, case.high], strict=True)
    blamed = (*case.bounds_at, at)
    pieces = (replace(case, low=low, high=high, bounds_at=blamed) for low, high in gaps)
    return [piece for piece in pieces if not _is_empty(piece)]


def admits(case: Numbers, value: Decimal | Fraction) -> bool:
    low, high = case.low, case.high
    if low and (value < low.value or (value == low.value and not low.inclusive)):
        return False
    if high and (value > high.value or (value == high.value and not high.inclusive)):
        return False
    if case.step and not _divides(case.step, value):
        return False
    return not any(_divides(step, value) for step in case.off_steps)


def listed(case: Numbers, limit: int) -> list[Decimal] | None:
    """Every number of the case, or None where there may be more than `limit`."""
    if not (case.low and case.high):
        return None
    if case.low.value >= case.high.value:
        return [case.low.value] if admits(case, case.low.value) else []
    if not case.step:
        return None
    first = math.ceil(Fraction(case.low.value) / Fraction(case.step))
    last = math.floor(Fraction(case.high.value) / Fraction(case.step))
    if last - first >= limit:
        return None
    multiples = (_times(case.step, factor) for factor in range(first, last + 1))
    return [value for value in multiples if admits(case, value)]


def _is_empty(case: Numbers) -> bool:
    if case.step and any(_divides(step, case.step) for step in case.off_steps):
        return True
    return listed(case, _PLACES_TO_TRY) == []


def _divides(step: Decimal, value: Decimal | Fraction) -> bool:
    return Fraction(value) % Fraction(step) == 0


def _common_multiple(first: Decimal | None, second: Decimal | None) -> Decimal | None:
    if first is None or second is None:
        return first or second
    return _times(first, (Fraction(second) / Fraction(first)).numerator)


def _times(step: Decimal, factor: int) -> Decimal:
    """Exactly: Decimal's own product rounds to 28 digits."""
    _, digits, exponent = step.as_tuple()
    return Decimal(f"{int(''.join(map(str, digits))) * factor}e{exponent}")
