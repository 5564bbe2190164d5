"""The language of the JSON numbers that keep to bounds and to `multipleOf`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.decimals import (
    FractionPlaces,
    Interval,
    decimals,
    integers,
    scientific,
)
from structgen.compiler.automata.dfa import Alphabet, Dfa, Mask, build_dfa
from structgen.compiler.automata.language import Language
from structgen.compiler.gbnf.tree import Expr, Literal, choice, optional, sequence
from structgen.text.charset import CharSet

_ALPHABET = Alphabet(map(CharSet.of, "0123456789.-"))
_DIGITS = [_ALPHABET.class_of(character) for character in "0123456789"]
_POINT, _MINUS = map(_ALPHABET.class_of, ".-")

_LARGEST_EXPONENT = 999
_LONGEST_FRACTION = 60
_MANTISSA_PLACES = 16  # A float has seventeen digits.
_SMALL, _LARGE = -5, 16  # Where Python starts to write an exponent; JavaScript starts further out.


class _Division(NamedTuple):
    """A state of long division.

    Trailing zeros are counted apart, so that a step of a million needs only seven states.
    """

    remainder: int
    zeros: int
    places: int | None


def in_units(step: Fraction) -> tuple[int, int]:
    """Return (n, p) such that the step is n / 10**p, with the least non-negative p."""
    places = 0
    while 10**places % step.denominator:
        places += 1
    return int(step * 10**places), places


def multiples_of(step: Fraction) -> Dfa:
    """Build the automaton that accepts, by long division, plain decimal multiples of `step`.

    It does not check that a number is well formed; the range that it is intersected with does.
    """
    units, free = in_units(step)
    tens = len(str(units)) - len(str(units).rstrip("0"))
    divisor = units // 10**tens

    def follow(state: _Division) -> Iterator[tuple[Mask, _Division]]:
        remainder, zeros, places = state
        if places is None:
            yield _MINUS, state
            yield _POINT, _Division(remainder, zeros, 0)
        elif places == free:
            yield _DIGITS[0], state
            return
        else:
            places += 1
        for value, mask in enumerate(_DIGITS):
            if value:
                yield mask, _Division((remainder * 10 ** (zeros + 1) + value) % divisor, 0, places)
            elif zeros < tens:
                yield mask, _Division(remainder, zeros + 1, places)
            else:
                yield mask, _Division(remainder * 10 % divisor, zeros, places)

    def accepts(state: _Division) -> bool:
        scaled = state.remainder * pow(10, free - (state.places or 0), divisor)
        return state.zeros == tens and scaled % divisor == 0

    return build_dfa(_ALPHABET, _Division(0, tens, None), follow, accepts)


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
    """Return every plain decimal spelling of the numbers that meet the conditions, and no others.

    `integer` asks for bare digits; a `multiple_of` of 1 also admits `3.0`. `max_digits` ends each
    run of digits that would otherwise be endless, and leaves out a needless negative zero.

    Spellings with an exponent are there as far as they can be judged cheaply. So do not subtract
    one result from another: invert the bounds, and use `not_multiple_of`.
    """
    step = None if multiple_of is None else _exact(multiple_of)
    avoided = [_exact(value) for value in not_multiple_of]
    if integer:
        step = Fraction(step.numerator if step else 1)
    units, free = in_units(step) if step else (1, None)
    if free is not None and free > _LONGEST_FRACTION:
        raise OverBudgetError

    def plain(interval: Interval) -> Expr:
        return (
            integers(interval, max_digits)
            if integer
            else decimals(interval, FractionPlaces(free, max_digits))
        )

    def with_exponent(interval: Interval) -> Expr:
        return choice(*_with_exponent(interval, step, avoided, max_digits))

    intervals = _intervals(low, high, negative_zero=max_digits is None)
    language = Language.from_expr(_signed(plain, *intervals))
    if step and units != 1:
        language &= Language.from_dfa(multiples_of(step))
    for other in avoided:
        language -= Language.from_dfa(multiples_of(other))
    return (
        language if integer else language | Language.from_expr(_signed(with_exponent, *intervals))
    )


def _exact(value: Decimal) -> Fraction:
    if abs(value.adjusted()) > _LARGEST_EXPONENT and value:
        raise OverBudgetError
    if len(f"{value:f}".partition(".")[2].strip("0")) > _LONGEST_FRACTION and value:
        raise OverBudgetError
    return Fraction(value)


def _intervals(
    low: Bound | None, high: Bound | None, *, negative_zero: bool
) -> tuple[Interval, Interval]:
    """Return the absolute values in range, of the numbers from zero up and from zero down."""
    up, down = Interval(Fraction(0), None), Interval(Fraction(0), None)
    if low:
        up &= Interval(_exact(low.value), None, with_low=low.inclusive)
        down &= Interval(Fraction(0), -_exact(low.value), with_high=low.inclusive)
    if high:
        up &= Interval(Fraction(0), _exact(high.value), with_high=high.inclusive)
        down &= Interval(-_exact(high.value), None, with_low=high.inclusive)
    if down.high == 0 and not negative_zero:
        down &= Interval(Fraction(0), None, with_low=False)
    return up, down


def _signed(spell: Callable[[Interval], Expr], up: Interval, down: Interval) -> Expr:
    if up == down:
        return sequence(optional(Literal("-")), spell(up))
    return choice(spell(up), sequence(Literal("-"), spell(down)))


def _with_exponent(
    interval: Interval, step: Fraction | None, avoided: list[Fraction], run: int | None
) -> Iterator[Expr]:
    most = 99 if run else _LARGEST_EXPONENT
    if avoided:
        # A positive number below a step is no multiple of it.
        interval &= Interval(Fraction(0), min(avoided), with_high=False)
    if step:
        yield from _multiples_with_exponent(interval, step, most, run)
    elif interval.high is None:
        yield scientific(interval, -most, most, FractionPlaces(None, run))
    else:
        yield scientific(interval, -most, _SMALL, FractionPlaces(None, run))
        yield scientific(interval, _LARGE, most, FractionPlaces(None, run))


def _multiples_with_exponent(
    interval: Interval, step: Fraction, most: int, run: int | None
) -> Iterator[Expr]:
    """Yield scientific spellings of multiples of a power of ten that the step divides."""
    units, free = in_units(step)
    power = next((n for n in range(units.bit_length()) if 10**n % units == 0), None)
    if power is None:
        return
    power -= free
    yield scientific(interval, _LARGE + max(power, 0), most, FractionPlaces(_MANTISSA_PLACES, run))
    for exponent in range(power, _SMALL + 1):
        yield scientific(interval, exponent, exponent, FractionPlaces(exponent - power, run))
