"""Characters that an automaton treats alike form a class; a set of classes is a bit mask."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias, TypeVar

from structgen.compiler.automata.budget import Budget
from structgen.text.charset import ANY, CharSet

Mask: TypeAlias = int
T = TypeVar("T")


class Alphabet:
    """The coarsest classes of which each of the given sets is a union."""

    def __init__(self, sets: Iterable[CharSet]) -> None:
        distinct = list(dict.fromkeys([ANY, *sets]))
        classes = _classes(distinct)
        Budget().spend(sum(owners.bit_count() for owners in classes))
        self.classes = [CharSet(tuple(ranges)) for ranges in classes.values()]
        self.everything: Mask = (1 << len(classes)) - 1
        masks = [0] * len(distinct)
        for number, owners in enumerate(classes):
            for owner in indexes(owners):
                masks[owner] |= 1 << number
        self._masks = dict(zip(distinct, masks, strict=True))
        self._members: dict[Mask, CharSet] = {}
        starts = sorted(
            (low, number) for number, ranges in enumerate(classes.values()) for low, _ in ranges
        )
        self._starts = [low for low, _ in starts]
        self._numbers = [number for _, number in starts]

    def mask(self, members: CharSet) -> Mask:
        """`members` is one of the sets that the alphabet was made from."""
        return self._masks[members]

    def class_of(self, character: str) -> Mask:
        """Zero for a lone surrogate."""
        if "\ud800" <= character <= "\udfff":
            return 0
        return 1 << self._numbers[bisect_right(self._starts, ord(character)) - 1]

    def members(self, mask: Mask) -> CharSet:
        if mask not in self._members:
            parts = (self.classes[number].ranges for number in indexes(mask))
            self._members[mask] = CharSet.of_ranges(span for part in parts for span in part)
        return self._members[mask]


def _classes(sets: list[CharSet]) -> dict[int, list[tuple[int, int]]]:
    """The ranges of each class, by the sets that hold it. The first set holds all that count."""
    flips: defaultdict[int, int] = defaultdict(int)
    for number, members in enumerate(sets):
        for low, high in members.ranges:
            flips[low] ^= 1 << number
            flips[high + 1] ^= 1 << number
    classes: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    owners = 0
    for low, after in pairwise(sorted(flips)):
        owners ^= flips[low]
        if owners & 1:
            classes[owners].append((low, after - 1))
    return classes


def indexes(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def disjoint(groups: Iterable[tuple[Mask, list[T]]]) -> list[tuple[Mask, list[T]]]:
    """Cuts overlapping masks apart. Each piece has the items of every mask that covered it."""
    pieces: list[tuple[Mask, list[T]]] = []
    covered = 0
    for mask, items in groups:
        if mask & covered:
            for index, (piece, held) in enumerate(pieces[:]):
                if shared := piece & mask:
                    pieces[index] = (shared, held + items)
                    if shared != piece:
                        pieces.append((piece ^ shared, held))
        if fresh := mask & ~covered:
            pieces.append((fresh, items))
        covered |= mask
    return pieces
