"""Regular expressions for the decimal spellings of the non-negative numbers in an interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from structgen.compiler.automata.expressions import shared_length
from structgen.compiler.gbnf.tree import (
    NEVER,
    Expr,
    Literal,
    Repeat,
    chars,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.text.charset import CharSet

_SHORT = 20

_E = chars(CharSet.of("eE"))


def digit(first: int = 0, last: int = 9) -> Expr:
    return chars(CharSet.of_ranges([(ord("0") + first, ord("0") + last)]))


_DIGIT, _ZERO = digit(), Literal("0")


def whole_numbers(low: int, high: int | None, longest: int | None = None) -> Expr:
    """Match the integers from `low` to `high`, written with no leading zero.

    With no `high`, a number may have up to `longest` digits.
    """
    if high is not None and low > high:
        return NEVER
    if low == 0 and (high is None or high > 9):
        return choice(_ZERO, whole_numbers(1, high, longest))
    first, last = str(low), "" if high is None else str(high)
    if len(first) == len(last):
        return _of_one_width(first, last)
    options = []
    fewest, most = len(first), len(last) or (longest and max(longest, len(first) + 1))
    if low != 10 ** (fewest - 1):
        options.append(_of_one_width(first, "9" * fewest))
        fewest += 1
    ragged = bool(last.strip("9"))
    options.append(sequence(digit(1), repeat(_DIGIT, fewest - 1, most and most - 1 - ragged)))
    if ragged:
        options.append(_of_one_width("1".ljust(len(last), "0"), last))
    return choice(*options)


def _of_one_width(low: str, high: str) -> Expr:
    """Match the digit strings from `low` to `high`, which have the same length.

    A long number is cut in half, not digit by digit, so that groups never nest deeply.
    """
    if low > high:
        return NEVER
    if shared := shared_length(low, high):
        return sequence(Literal(low[:shared]), _of_one_width(low[shared:], high[shared:]))
    if not low.strip("0") and not high.strip("9"):
        return repeat(_DIGIT, len(low), len(low))
    if len(low) == 1:
        return digit(int(low), int(high))
    cut = 1 if len(low) <= _SHORT else len(low) // 2
    zeros, nines = "0" * (len(low) - cut), "9" * (len(low) - cut)
    first = int(low[:cut]) + (low[cut:] != zeros)
    last = int(high[:cut]) - (high[cut:] != nines)
    heads = _of_one_width(f"{first:0{cut}}", f"{last:0{cut}}") if first <= last else NEVER
    return choice(
        NEVER if low[cut:] == zeros else _of_one_width(low, low[:cut] + nines),
        sequence(heads, repeat(_DIGIT, len(zeros), len(zeros))),
        NEVER if high[cut:] == nines else _of_one_width(high[:cut] + zeros, high),
    )


class FractionBound(NamedTuple):
    """A bound on the digits after the point, written with no trailing zero."""

    digits: str
    inclusive: bool

    def after(self, count: int) -> FractionBound:
        return FractionBound(self.digits[count:], self.inclusive)


FROM_ZERO = FractionBound("", True)


@dataclass(frozen=True, slots=True)
class FractionPlaces:
    """Limits on the digits after the point.

    Only zeros may follow the first `free` digits, and no repeat of digits is longer than `run`.
    """

    free: int | None
    run: int | None

    def after(self, count: int) -> FractionPlaces:
        return FractionPlaces(self.free and max(0, self.free - count), self.run)


def fraction(low: FractionBound, high: FractionBound | None, places: FractionPlaces) -> Expr:
    """Match the point and the digits after it; both are optional where zero is in range.

    If `places.free` is set, the bounds must be inclusive and must fit in that many digits.
    """
    return _maybe(sequence(Literal("."), _some_digits(low, high, places)), low, high)


def _holds_zero(low: FractionBound, high: FractionBound | None) -> bool:
    return low == FROM_ZERO and high != FractionBound("", False)


def _maybe(digits: Expr, low: FractionBound, high: FractionBound | None) -> Expr:
    if not _holds_zero(low, high):
        return digits
    return repeat(digits.item, 0, digits.most) if isinstance(digits, Repeat) else optional(digits)


def _some_digits(low: FractionBound, high: FractionBound | None, places: FractionPlaces) -> Expr:
    if (high and not high.digits) or places.free == 0:
        return repeat(_ZERO, 1, places.run) if _holds_zero(low, high) else NEVER
    if high and places.free and high.digits == "9" * places.free:
        high = None
    if high is None and (shortcut := _from_nearly_zero(low, places)):
        return shortcut
    if high and (zeros := min(_zeros(low) if low.digits else len(high.digits), _zeros(high))) > 1:
        rest = sequence(Literal("0" * zeros), _digits(low, high, places, zeros))
        return choice(repeat(_ZERO, 1, zeros - 1), rest) if low == FROM_ZERO else rest
    first, last = int(low.digits[:1] or 0), int(high.digits[0]) if high else 9
    if first == last:
        return sequence(digit(first, first), _digits(low, high, places, 1))
    below, above = low.after(1) != FROM_ZERO, high is not None
    return choice(
        sequence(digit(first, first), _digits(low, None, places, 1)) if below else NEVER,
        sequence(digit(first + below, last - above), _digits(FROM_ZERO, None, places, 1)),
        sequence(digit(last, last), _digits(FROM_ZERO, high, places, 1)) if above else NEVER,
    )


def _digits(
    low: FractionBound, high: FractionBound | None, places: FractionPlaces, skipped: int
) -> Expr:
    low, high = low.after(skipped), high and high.after(skipped)
    return _maybe(_some_digits(low, high, places.after(skipped)), low, high)


def _from_nearly_zero(low: FractionBound, places: FractionPlaces) -> Expr | None:
    """Return a short expression for a range with no upper bound, if the lower one allows it."""
    if places.free is not None:
        padded = sequence(repeat(_DIGIT, 1, places.free), repeat(_ZERO, 0, places.run))
        return padded if low == FROM_ZERO else None
    if low == FROM_ZERO:
        return repeat(_DIGIT, 1, places.run)
    above = sequence(digit(1), repeat(_DIGIT, 0, places.run))
    if not low.digits:
        return sequence(repeat(_ZERO, 0, places.run), above)
    if (zeros := _zeros(low)) > 1:
        exact = sequence(Literal("0" * zeros), _digits(low, None, places, zeros))
        return choice(sequence(repeat(_ZERO, 0, zeros - 1), above), exact)
    return None


def _zeros(bound: FractionBound) -> int:
    return len(bound.digits) - len(bound.digits.lstrip("0"))


@dataclass(frozen=True, slots=True)
class Interval:
    """The numbers from a non-negative `low` up to `high`, or without end. Both are decimals."""

    low: Fraction
    high: Fraction | None
    with_low: bool = True
    with_high: bool = True

    def __bool__(self) -> bool:
        if self.high is None or self.low < self.high:
            return True
        return self.low == self.high and self.with_low and self.with_high

    def __and__(self, other: Interval) -> Interval:
        low, without_low = max((interval.low, not interval.with_low) for interval in (self, other))
        highs = [
            (interval.high, interval.with_high)
            for interval in (self, other)
            if interval.high is not None
        ]
        high, with_high = min(highs, default=(None, True))
        return Interval(low, high, not without_low, with_high)

    def rounded_in(self, places: int) -> Interval:
        """Shrink the interval to its first and last numbers with `places` decimal places."""
        unit = Fraction(1, 10**places)
        low = math.ceil(self.low / unit) if self.with_low else self.low // unit + 1
        if self.high is None:
            return Interval(low * unit, None)
        high = self.high // unit if self.with_high else math.ceil(self.high / unit) - 1
        return Interval(low * unit, high * unit)

    def mantissas(self, exponent: int) -> Interval:
        unit = Fraction(10) ** exponent
        high = None if self.high is None else self.high / unit
        return Interval(self.low / unit, high, self.with_low, self.with_high) & _MANTISSAS


_MANTISSAS = Interval(Fraction(1), Fraction(10), with_high=False)


def integers(interval: Interval, longest: int | None) -> Expr:
    interval = interval.rounded_in(0)
    if not interval:
        return NEVER
    return whole_numbers(
        int(interval.low), None if interval.high is None else int(interval.high), longest
    )


def decimals(interval: Interval, places: FractionPlaces) -> Expr:
    if places.free is not None:
        interval = interval.rounded_in(places.free)
    if not interval:
        return NEVER
    first, low = _split(interval.low, interval.with_low)
    last, high = (
        (None, None) if interval.high is None else _split(interval.high, interval.with_high)
    )
    if last is not None and high == FractionBound("", False):
        last, high = last - 1, None
    elif high and places.free is not None and high.digits == "9" * places.free:
        high = None
    if first == last:
        return sequence(Literal(str(first)), fraction(low, high, places))
    below, above = low != FROM_ZERO, high is not None
    between = whole_numbers(first + below, last and last - above, places.run)
    return choice(
        sequence(Literal(str(first)), fraction(low, None, places)) if below else NEVER,
        sequence(between, fraction(FROM_ZERO, None, places)),
        sequence(Literal(str(last)), fraction(FROM_ZERO, high, places)) if above else NEVER,
    )


def _split(value: Fraction, inclusive: bool) -> tuple[int, FractionBound]:
    whole, part = divmod(value, 1)
    width = part.denominator.bit_length()
    return whole, FractionBound(f"{int(part * 10**width):0{width}}".rstrip("0"), inclusive)


def scientific(interval: Interval, least: int, most: int, places: FractionPlaces) -> Expr:
    """Match the interval as one digit, a fraction, and an exponent from `least` to `most`."""
    if not interval or interval.high == 0:
        return NEVER
    least = max(least, _exponent(interval.low)) if interval.low else least
    most = min(most, _exponent(interval.high)) if interval.high else most
    options = []
    for end in dict.fromkeys((least, most) if least <= most else ()):
        if interval.mantissas(end) != _MANTISSAS:
            options.append(
                sequence(decimals(interval.mantissas(end), places), _exponents(end, end))
            )
            least, most = least + (end == least), most - (end == most)
    return choice(sequence(decimals(_MANTISSAS, places), _exponents(least, most)), *options)


def _exponent(value: Fraction) -> int:
    guess = len(str(value.numerator)) - len(str(value.denominator))
    return guess - (Fraction(10) ** guess > value)


def _exponents(least: int, most: int) -> Expr:
    if least == -most < 0 and not str(most).strip("9"):
        signs = optional(chars(CharSet.of("+-")))
        return sequence(_E, signs, repeat(digit(), 1, len(str(most))))
    positive = sequence(optional(Literal("+")), _padded(max(least, 0), most))
    negative = sequence(Literal("-"), _padded(max(-most, 1), -least))
    return sequence(_E, choice(positive, negative))


def _padded(least: int, most: int) -> Expr:
    """Match an exponent with an optional leading zero, as C and Python write it: `1e-07`."""
    padded = sequence(optional(Literal("0")), whole_numbers(least, min(most, 9)))
    return choice(padded, whole_numbers(max(least, 10), most))
