"""Intersection, difference and membership for constants, numbers and strings."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.numerals import Bound
from structgen.compiler.jsonschema.limits import LONGEST_NUMBER, WorkBudget
from structgen.compiler.jsonschema.shapes.shape import (
    NOTHING,
    Arrays,
    Atom,
    Case,
    Clause,
    Constants,
    KeyRule,
    Numbers,
    Objects,
    Relaxation,
    Relaxations,
    Scalar,
    Strings,
    lower_limit,
)
from structgen.errors import ConstraintError
from structgen.text.exact_json import Json, dumps

_PLACES_TO_TRY = 64
_RARE_FORMS = "it rules out a format whose rarest forms the grammar does not know"
_TOO_LARGE = "together with the other limits on this string, it needs too many rules"


def exact(number: float | Decimal, at: str) -> Decimal:
    """Return a number as a Decimal. A float is the shortest decimal that reads back as it."""
    value = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
    if not value.is_finite() or max(abs(value.adjusted()), len(value.as_tuple().digits)) > (
        LONGEST_NUMBER
    ):
        raise ConstraintError(
            f"The number at {at} is not finite or has more than {LONGEST_NUMBER} digits.",
            hint="Use a smaller number, or remove the keyword.",
        )
    return value


def canonical(value: Scalar) -> str:
    """Return the one JSON text that stands for a scalar: no exponent, and no needless zero."""
    if not isinstance(value, Decimal):
        return dumps(value)
    digits = format(value, "f") if value else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def constants(values: Iterable[Scalar]) -> Constants:
    return Constants({canonical(value): value for value in values})


def one_of_values(values: Iterable[Json], at: str) -> Atom:
    """Return the shape that has exactly these values, as `enum` and `const` do."""
    scalars: list[Scalar] = []
    containers: list[Case] = []
    for value in values:
        if isinstance(value, dict):
            members = {key: one_of_values([member], at) for key, member in value.items()}
            no_others = KeyRule((), False, frozenset(value), NOTHING, at)
            containers.append(Objects(members, tuple(value), (no_others,)))
        elif isinstance(value, list | tuple):
            items = tuple(one_of_values([item], at) for item in value)
            containers.append(Arrays(items, least=len(items), most=len(items)))
        else:
            is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
            scalars.append(exact(value, at) if is_number else value)
    return Atom((constants(scalars), *containers) if scalars else tuple(containers), at)


def intersect_numbers(left: Numbers, right: Numbers) -> Numbers | None:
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
        left.relaxations + right.relaxations,
    )
    return None if _is_empty(case) else case


def numbers_outside(case: Numbers, at: str) -> Iterator[Numbers]:
    """Yield cases that together contain every number that `case` does not."""
    if case.low:
        yield Numbers(high=Bound(case.low.value, not case.low.inclusive), bounds_at=(at,))
    if case.high:
        yield Numbers(low=Bound(case.high.value, not case.high.inclusive), bounds_at=(at,))
    if case.step:
        yield Numbers(off_steps=(case.step,), steps_at=(at,))
    for step in case.off_steps:
        yield Numbers(step=step, steps_at=(at,))


def numbers_without(case: Numbers, values: Iterable[Decimal], at: str) -> list[Numbers]:
    holes = [Bound(value, False) for value in sorted(values) if admits_number(case, value)]
    if not holes:
        return [case]
    gaps = zip([case.low, *holes], [*holes, case.high], strict=True)
    blamed = (*case.bounds_at, at)
    pieces = (replace(case, low=low, high=high, bounds_at=blamed) for low, high in gaps)
    return [piece for piece in pieces if not _is_empty(piece)]


def admits_number(case: Numbers, value: Decimal | Fraction) -> bool:
    low, high = case.low, case.high
    if low and (value < low.value or (value == low.value and not low.inclusive)):
        return False
    if high and (value > high.value or (value == high.value and not high.inclusive)):
        return False
    if case.step and not _divides(case.step, value):
        return False
    return not any(_divides(step, value) for step in case.off_steps)


def list_numbers(case: Numbers, limit: int) -> list[Decimal] | None:
    """Return every number of a case, or None if there may be more than `limit`."""
    if not (case.low and case.high):
        return None
    if case.low.value >= case.high.value:
        return [case.low.value] if admits_number(case, case.low.value) else []
    if not case.step:
        return None
    first = math.ceil(Fraction(case.low.value) / Fraction(case.step))
    last = math.floor(Fraction(case.high.value) / Fraction(case.step))
    if last - first >= limit:
        return None
    multiples = (_times(case.step, factor) for factor in range(first, last + 1))
    return [value for value in multiples if admits_number(case, value)]


def _is_empty(case: Numbers) -> bool:
    if case.step and any(_divides(step, case.step) for step in case.off_steps):
        return True
    return list_numbers(case, _PLACES_TO_TRY) == []


def _divides(step: Decimal, value: Decimal | Fraction) -> bool:
    return Fraction(value) % Fraction(step) == 0


def _common_multiple(first: Decimal | None, second: Decimal | None) -> Decimal | None:
    if first is None or second is None:
        return first or second
    return _times(first, (Fraction(second) / Fraction(first)).numerator)


def _times(step: Decimal, factor: int) -> Decimal:
    """Multiply exactly; Decimal's own product rounds to 28 digits."""
    _, digits, exponent = step.as_tuple()
    return Decimal(f"{int(''.join(map(str, digits))) * factor}e{exponent}")


def intersect_strings(left: Strings, right: Strings) -> Strings | None:
    least, most = max(left.least, right.least), lower_limit(left.most, right.most)
    if most is not None and most < least:
        return None
    return Strings(
        least,
        most,
        left.least_at if least == left.least else right.least_at,
        left.most_at if most == left.most else right.most_at,
        tuple(dict.fromkeys(left.clauses + right.clauses)),
        left.is_date or right.is_date,
        right.verbatim if left.verbatim is None else left.verbatim,
        left.relaxations + right.relaxations,
    )


def strings_outside(case: Strings, at: str) -> Iterator[Strings]:
    """Yield cases that together contain every string that `case` does not."""
    if case.least:
        yield Strings(most=case.least - 1, most_at=at)
    if case.most is not None:
        yield Strings(least=case.most + 1, least_at=at)
    for clause in case.clauses:
        relaxations = (Relaxation(at, _RARE_FORMS),) if clause.partial else ()
        yield Strings(
            clauses=(Clause(clause.language, at, not clause.inside),), relaxations=relaxations
        )


def strings_without(case: Strings, words: Iterable[str], at: str) -> Strings:
    inside = [word for word in words if admits_string(case, word)]
    if not inside:
        return case
    return replace(case, clauses=(*case.clauses, Clause(Language.of(inside), at, inside=False)))


def admits_string(case: Strings, text: str) -> bool:
    if len(text) < case.least or (case.most is not None and len(text) > case.most):
        return False
    return all((text in clause.language) == clause.inside for clause in case.clauses)


class Languages:
    """Builds the regular language of each string case, within the budget for strings."""

    def __init__(self, work: WorkBudget) -> None:
        self._work = work
        self._parts: dict[tuple[Language, Language, bool], Language | None] = {}

    def is_empty(self, case: Strings) -> bool:
        return bool(case.clauses) and self.of(case)[0].is_empty()

    def of(self, case: Strings) -> tuple[Language, Relaxations]:
        """Return a case's language, and the limits too costly to keep. Lengths go first."""
        language, dropped = Language.anything(), []
        for clause in case.clauses:
            if (part := self._part(language, clause.language, clause.inside)) is None:
                dropped.append(clause.at)
            else:
                language = part
        part = self._part(language, Language.of_lengths(case.least, case.most))
        if part is None and case.most is not None:
            dropped.append(case.most_at)
            part = self._part(language, Language.of_lengths(case.least, None))
        if part is None:
            dropped.append(case.least_at)
        return part or language, tuple(Relaxation(at, _TOO_LARGE) for at in dropped)

    def _part(self, language: Language, other: Language, inside: bool = True) -> Language | None:
        """Return the part of `language` inside or outside `other`; None if it costs too much."""
        if inside and Language.anything() in (language, other):
            return other if language is Language.anything() else language
        key = (language, other, inside)
        if key not in self._parts:
            if self._work.is_running_out or self._work.strings.is_spent:
                return None
            try:
                with self._work.strings.running():
                    self._parts[key] = language & other if inside else language - other
            except OverBudgetError:
                self._parts[key] = None
        return self._parts[key]
