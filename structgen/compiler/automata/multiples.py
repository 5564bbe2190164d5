"""The automaton that does long division: plain decimals that are multiples of a step."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from structgen.compiler.automata.alphabet import Alphabet, Mask
from structgen.compiler.automata.dfa import Dfa, crawl
from structgen.text.charset import CharSet

_ALPHABET = Alphabet(map(CharSet.of, "0123456789.-"))
_DIGITS = [_ALPHABET.class_of(character) for character in "0123456789"]
_POINT, _MINUS = map(_ALPHABET.class_of, ".-")


class _Division(NamedTuple):
    """Trailing zeros are held back, so that a step of a million takes seven states."""

    remainder: int
    zeros: int
    places: int | None


def in_units(step: Fraction) -> tuple[int, int]:
    """(n, p) such that the step is n / 10**p, with the least p that is not negative."""
    places = 0
    while 10**places % step.denominator:
        places += 1
    return int(step * 10**places), places


def multiples_of(step: Fraction) -> Dfa:
    """Leaves it to the range that it is joined with to see that the number is well formed."""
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

    return crawl(_ALPHABET, _Division(0, tens, None), follow, accepts)
