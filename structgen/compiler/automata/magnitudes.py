"""Ranges of non-negative numbers, and their spellings with and without an exponent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from structgen.compiler.automata.digits import (
    FROM_ZERO,
    Edge,
    Places,
    digit,
    fraction,
    whole_numbers,
)
from structgen.compiler.gbnf.tree import (
    NEVER,
    Expr,
    Literal,
    chars,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.text.charset import CharSet

_E = chars(CharSet.of("eE"))


@dataclass(frozen=True, slots=True)
class Span:
    """From `low`, which is not negative, up to `high` or without end. Both are decimals."""

    low: Fraction
    high: Fraction | None
    with_low: bool = True
    with_high: bool = True

    def __bool__(self) -> bool:
        if self.high is None or self.low < self.high:
            return True
        return self.low == self.high and self.with_low and self.with_high

    def __and__(self, other: Span) -> Span:
        low, without_low = max((span.low, not span.with_low) for span in (self, other))
        highs = [(span.high, span.with_high) for span in (self, other) if span.high is not None]
        high, with_high = min(highs, default=(None, True))
        return Span(low, high, not without_low, with_high)

    def rounded_in(self, places: int) -> Span:
        """From its first multiple of ten to the minus `places`, to its last."""
        unit = Fraction(1, 10**places)
        low = math.ceil(self.low / unit) if self.with_low else self.low // unit + 1
        if self.high is None:
            return Span(low * unit, None)
        high = self.high // unit if self.with_high else math.ceil(self.high / unit) - 1
        return Span(low * unit, high * unit)

    def mantissas(self, exponent: int) -> Span:
        unit = Fraction(10) ** exponent
        high = None if self.high is None else self.high / unit
        return Span(self.low / unit, high, self.with_low, self.with_high) & _MANTISSAS


_MANTISSAS = Span(Fraction(1), Fraction(10), with_high=False)


def integers(span: Span, longest: int | None) -> Expr:
    span = span.rounded_in(0)
    if not span:
        return NEVER
    return whole_numbers(int(span.low), None if span.high is None else int(span.high), longest)


def decimals(span: Span, places: Places) -> Expr:
    if places.free is not None:
        span = span.rounded_in(places.free)
    if not span:
        return NEVER
    first, low = _split(span.low, span.with_low)
    last, high = (None, None) if span.high is None else _split(span.high, span.with_high)
    if last is not None and high == Edge("", False):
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


def _split(value: Fraction, inclusive: bool) -> tuple[int, Edge]:
    whole, part = divmod(value, 1)
    width = part.denominator.bit_length()
    return whole, Edge(f"{int(part * 10**width):0{width}}".rstrip("0"), inclusive)


def scientific(span: Span, least: int, most: int, places: Places) -> Expr:
    """With one digit before the point, and an exponent from `least` to `most`."""
    if not span or span.high == 0:
        return NEVER
    least = max(least, _exponent(span.low)) if span.low else least
    most = min(most, _exponent(span.high)) if span.high else most
    options = []
    for end in dict.fromkeys((least, most) if least <= most else ()):
        if span.mantissas(end) != _MANTISSAS:
            options.append(sequence(decimals(span.mantissas(end), places), _exponents(end, end)))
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
    """C and Python write two digits at least: `1e-07`."""
    padded = sequence(optional(Literal("0")), whole_numbers(least, min(most, 9)))
    return choice(padded, whole_numbers(max(least, 10), most))
