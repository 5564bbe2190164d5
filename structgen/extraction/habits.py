"""What a field's examples show of its values: how they look, and where in a document they stand."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from structgen.extraction.grounding import Span

_EDGE = ""
_SYMBOL = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_LAST_WORD = re.compile(r"([^\W\d]+)[\W\d]*\Z")
_CUE_REACH = 30
_LONG_NUMBER = 5
# Nats for a value that is e times too long or short, and for one a whole document out of place.
_PER_LENGTH, _PER_DISTANCE = 2.0, 3.0
_SHORT_SHAPE = 3  # Symbols. A longer value has more chances to differ, so each counts for less.
_HOPELESS = 12.0


class Tally(Counter[str]):
    def surprise(self, seen: str) -> float:
        """In nats, beyond that of the commonest."""
        return math.log((max(self.values(), default=0) + 0.5) / (self[seen] + 0.5))


class Habit:
    """`shown` pairs each example's text with the spans at which the value stands in it."""

    def __init__(self, shown: Sequence[tuple[str, Sequence[Span]]]) -> None:
        lengths = [spans[0][1] - spans[0][0] for _, spans in shown]
        depths = [start / len(text) for text, spans in shown for start, _ in spans]
        self._lengths, self._depths = (min(lengths), max(lengths)), (min(depths), max(depths))
        self._befores, self._afters, self._cues = Tally(), Tally(), Tally()
        self._followers: dict[str, Tally] = defaultdict(Tally)
        shapes = [[*map(_symbol, _SYMBOL.findall(text, *spans[0]))] for text, spans in shown]
        self._per_shape = math.sqrt(_SHORT_SHAPE / max(_SHORT_SHAPE, fmean(map(len, shapes))))
        for (text, spans), shape in zip(shown, shapes, strict=True):
            self._befores.update({_neighbour(text, start - 1) for start, _ in spans})
            self._afters.update({_neighbour(text, end) for _, end in spans})
            self._cues.update({_cue(text, start) for start, _ in spans})
            for before, after in set(pairwise([_EDGE, *shape, _EDGE])):
                self._followers[before][after] += 1

    def costs_from(self, text: str, start: int) -> Iterator[tuple[int, float]]:
        """For each end that a value starting here could have, how unlike the examples it is."""
        cost = self._befores.surprise(_neighbour(text, start - 1))
        cost += self._cues.surprise(_cue(text, start))
        cost += _PER_DISTANCE * _outside(start / len(text), self._depths)
        last, lengths = _EDGE, [math.log(length) for length in self._lengths]
        for piece in _SYMBOL.finditer(text, start):
            symbol = _symbol(piece[0])
            cost += self._per_shape * self._followers[last].surprise(symbol)
            last, end = symbol, piece.end()
            if not piece[0].isspace():
                ending = self._afters.surprise(_neighbour(text, end))
                ending += self._per_shape * self._followers[last].surprise(_EDGE)
                yield end, cost + ending + _PER_LENGTH * _outside(math.log(end - start), lengths)
            if cost > _HOPELESS or end - start > 3 * self._lengths[1]:
                return


def _outside(value: float, bounds: Iterable[float]) -> float:
    low, high = bounds
    return max(low - value, value - high, 0)


def _neighbour(text: str, at: int) -> str:
    if not 0 <= at < len(text) or text[at] in "\r\n":
        return "line"
    return "space" if text[at].isspace() else "other"


def _cue(text: str, start: int) -> str:
    """The word before, as `total` is before `Total: 12.50`."""
    found = _LAST_WORD.search(text, max(0, start - _CUE_REACH), start)
    return found[1].casefold() if found else ""


def _symbol(piece: str) -> str:
    if piece.isdigit():
        return "9" if len(piece) < _LONG_NUMBER else "99999"
    if piece.isspace():
        return " "
    return ("A" if piece[0].isupper() else "a") if piece[0].isalpha() else piece
