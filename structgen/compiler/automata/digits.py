"""Expressions for the decimal spellings of the magnitudes in a range."""

from dataclasses import dataclass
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


def digit(first: int = 0, last: int = 9) -> Expr:
    return chars(CharSet.of_ranges([(ord("0") + first, ord("0") + last)]))


_DIGIT, _ZERO = digit(), Literal("0")


def whole_numbers(low: int, high: int | None, longest: int | None = None) -> Expr:
    """From `low` to `high` with no leading zero. With no `high`, up to `longest` digits."""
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
    """A long number is cut in half, not digit by digit, so that groups never nest deeply."""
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


class Edge(NamedTuple):
    """A bound on the digits after the point, which has no trailing zero."""

    digits: str
    inclusive: bool

    def after(self, count: int) -> "Edge":
        return Edge(self.digits[count:], self.inclusive)


FROM_ZERO = Edge("", True)


@dataclass(frozen=True, slots=True)
class Places:
    """After the point: only zeros beyond the first `free` digits, and no run longer than `run`."""

    free: int | None
    run: int | None

    def after(self, count: int) -> "Places":
        return Places(self.free and max(0, self.free - count), self.run)


def fraction(low: Edge, high: Edge | None, places: Places) -> Expr:
    """The point and its digits, which may be left out where zero is in range.

    Where only some places are free, the edges must be inclusive and must fit in them.
    """
    return _maybe(sequence(Literal("."), _some_digits(low, high, places)), low, high)


def _holds_zero(low: Edge, high: Edge | None) -> bool:
    return low == FROM_ZERO and high != Edge("", False)


def _maybe(digits: Expr, low: Edge, high: Edge | None) -> Expr:
    if not _holds_zero(low, high):
        return digits
    return repeat(digits.item, 0, digits.most) if isinstance(digits, Repeat) else optional(digits)


def _some_digits(low: Edge, high: Edge | None, places: Places) -> Expr:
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


def _digits(low: Edge, high: Edge | None, places: Places, skipped: int) -> Expr:
    low, high = low.after(skipped), high and high.after(skipped)
    return _maybe(_some_digits(low, high, places.after(skipped)), low, high)


def _from_nearly_zero(low: Edge, places: Places) -> Expr | None:
    """The cases with no upper edge that need no choice at each digit."""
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


def _zeros(edge: Edge) -> int:
    return len(edge.digits) - len(edge.digits.lstrip("0"))
