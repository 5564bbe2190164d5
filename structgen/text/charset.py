"""Sets of characters, as sorted ranges of code points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_LAST = 0x10FFFF


@dataclass(frozen=True, slots=True, order=True)
class CharSet:
    """A set of characters. Its `ranges` are inclusive, sorted, and neither overlap nor touch."""

    ranges: tuple[tuple[int, int], ...] = ()

    @staticmethod
    def of(characters: Iterable[str]) -> CharSet:
        return CharSet.of_ranges((ord(character), ord(character)) for character in characters)

    @staticmethod
    def between(first: str, last: str) -> CharSet:
        return CharSet.of_ranges([(ord(first), ord(last))])

    @staticmethod
    def of_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
        merged: list[tuple[int, int]] = []
        for low, high in sorted(ranges):
            if merged and low <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
            elif low <= high:
                merged.append((low, high))
        return CharSet(tuple(merged))

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __len__(self) -> int:
        return sum(high - low + 1 for low, high in self.ranges)

    def __iter__(self) -> Iterator[str]:
        return (chr(code) for low, high in self.ranges for code in range(low, high + 1))

    def __contains__(self, character: str) -> bool:
        code = ord(character)
        index = bisect_right(self.ranges, (code, _LAST)) - 1
        return index >= 0 and code <= self.ranges[index][1]

    def __or__(self, other: CharSet) -> CharSet:
        return CharSet.of_ranges(self.ranges + other.ranges)

    def __and__(self, other: CharSet) -> CharSet:
        mine, theirs, shared = self.ranges, other.ranges, []
        left = right = 0
        while left < len(mine) and right < len(theirs):
            low = max(mine[left][0], theirs[right][0])
            high = min(mine[left][1], theirs[right][1])
            if low <= high:
                shared.append((low, high))
            if high == mine[left][1]:
                left += 1
            else:
                right += 1
        return CharSet(tuple(shared))

    def __sub__(self, other: CharSet) -> CharSet:
        lows = [0, *(high + 1 for _, high in other.ranges)]
        highs = [*(low - 1 for low, _ in other.ranges), _LAST]
        gaps = tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)
        return self & CharSet(gaps)

    def __invert__(self) -> CharSet:
        return ANY - self


ANY = CharSet(((0, 0xD7FF), (0xE000, _LAST)))
"""Every character that UTF-8 can hold, which leaves out the surrogates."""
