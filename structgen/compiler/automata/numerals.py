"""The JSON spellings of the numbers in a range."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.digits import Places
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.magnitudes import Span, decimals, integers, scientific
from structgen.compiler.automata.multiples import in_units, multiples_of
from structgen.compiler.gbnf.tree import Expr, Literal, choice, optional, sequence

_LARGEST_EXPONENT = 999
_LONGEST_FRACTION = 60
_MANTISSA_PLACES = 16  # A float has seventeen digits.
_SMALL, _LARGE = -5, 16  # Where Python starts to write an exponent; JavaScript starts further out.


@dataclass(frozen=True, slots=True)
class Bound:
    value: Decimal
    inclusive: bool


@lru_cache(maxsize=512)
def numerals(
    low: Bound | None,
    high: Bound | None,
    *,
    multiple_of: Decimal | None = None,
    not_multiple_of: tuple[Decimal, ...] = (),
    integer: bool = False,
    max_digits: int | None = None,
) -> Language:
    """Never a number outside the conditions, and every plain decimal spelling of one inside.

    `integer` asks for bare digits; a `multiple_of` of 1 also admits `3.0`. `max_digits` ends each
    run of digits that would otherwise be endless, and leaves out a needless negative zero.

    Spellings with an exponent are there as far as they can be judged cheaply. So do not subtract
    one result from another: turn the bounds over, and use `not_multiple_of`.
    """
    step = None if multiple_of is None else _exact(multiple_of)
    avoided = [_exact(value) for value in not_multiple_of]
    if integer:
        step = Fraction(step.numerator if step else 1)
    units, free = in_units(step) if step else (1, None)
    if free is not None and free > _LONGEST_FRACTION:
        raise OverBudgetError

    def plain(span: Span) -> Expr:
        return integers(span, max_digits) if integer else decimals(span, Places(free, max_digits))

    def with_exponent(span: Span) -> Expr:
        return choice(*_with_exponent(span, step, avoided, max_digits))

    spans = _spans(low, high, negative_zero=max_digits is None)
    language = Language.from_expr(_signed(plain, *spans))
    if step and units != 1:
        language &= Language.from_dfa(multiples_of(step))
    for other in avoided:
        language -= Language.from_dfa(multiples_of(other))
    return language if integer else language | Language.from_expr(_signed(with_exponent, *spans))


def _exact(value: Decimal) -> Fraction:
    if abs(value.adjusted()) > _LARGEST_EXPONENT and value:
        raise OverBudgetError
    if len(f"{value:f}".partition(".")[2].strip("0")) > _LONGEST_FRACTION and value:
        raise OverBudgetError
    return Fraction(value)


def _spans(low: Bound | None, high: Bound | None, *, negative_zero: bool) -> tuple[Span, Span]:
    """The magnitudes of the numbers from zero up, and of those from zero down."""
    up, down = Span(Fraction(0), None), Span(Fraction(0), None)
    if low:
        up &= Span(_exact(low.value), None, with_low=low.inclusive)
        down &= Span(Fraction(0), -_exact(low.value), with_high=low.inclusive)
    if high:
        up &= Span(Fraction(0), _exact(high.value), with_high=high.inclusive)
        down &= Span(-_exact(high.value), None, with_low=high.inclusive)
    if down.high == 0 and not negative_zero:
        down &= Span(Fraction(0), None, with_low=False)
    return up, down


def _signed(spell: Callable[[Span], Expr], up: Span, down: Span) -> Expr:
    if up == down:
        return sequence(optional(Literal("-")), spell(up))
    return choice(spell(up), sequence(Literal("-"), spell(down)))


def _with_exponent(
    span: Span, step: Fraction | None, avoided: list[Fraction], run: int | None
) -> Iterator[Expr]:
    most = 99 if run else _LARGEST_EXPONENT
    if avoided:
        # A positive number below a step is no multiple of it.
        span &= Span(Fraction(0), min(avoided), with_high=False)
    if step:
        yield from _multiples_with_exponent(span, step, most, run)
    elif span.high is None:
        yield scientific(span, -most, most, Places(None, run))
    else:
        yield scientific(span, -most, _SMALL, Places(None, run))
        yield scientific(span, _LARGE, most, Places(None, run))


def _multiples_with_exponent(
    span: Span, step: Fraction, most: int, run: int | None
) -> Iterator[Expr]:
    """Those that are multiples of a power of ten that is itself a multiple of the step."""
    units, free = in_units(step)
    power = next((n for n in range(units.bit_length()) if 10**n % units == 0), None)
    if power is None:
        return
    power -= free
    yield scientific(span, _LARGE + max(power, 0), most, Places(_MANTISSA_PLACES, run))
    for exponent in range(power, _SMALL + 1):
        yield scientific(span, exponent, exponent, Places(exponent - power, run))
