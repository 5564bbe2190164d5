"""Cutting a long text into overlapping chunks, at the best borders that there are."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from structgen.errors import FailureKind, InputError, option

_BORDERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\f\s*",
        r"\n[^\S\n]*\n\s*",
        r"\n",
        r"[.!?][\"'”’)]*\s+|[。！？]",
        r"\s+",
    )
)
_LEAST_FILL = 0.6  # A good border is worth this much shorter a chunk.
_OVERLAP = 0.2  # At most; it begins at a border.
_TOLERANCE = 0.1
_FIRST_GUESS = 8000
_SHORTEST = 16


@dataclass(frozen=True)
class Chunk:
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def split(text: str, fits: Callable[[str], bool]) -> list[Chunk]:
    """Cut a text into chunks that each fit, and together hold all but the space at its ends.

    `fits` may be costly: it is called a few times for each chunk.
    """
    if fits(text):
        return [Chunk(0, text)]
    chunks: list[Chunk] = []
    start, covered, room = 0, 0, min(_FIRST_GUESS, len(text) // 2 + 1)
    while covered < len(text):
        room = _room(text, start, fits, room)
        end = _end(text, start, room)
        # Text may take more tokens for being cut shorter.
        if end < start + room and not fits(text[start:end]):
            end = start + room
        if end <= covered:  # Dense text follows, which leaves no room for an overlap.
            start = covered
            continue
        if text[covered:end].strip():
            chunks.append(Chunk(start, text[start:end]))
        start, covered = _overlap_start(text, start, end), end
    return chunks


def _room(text: str, start: int, fits: Callable[[str], bool], guess: int) -> int:
    """Find a length that fits from `start`, and is nearly the greatest that does."""
    left = len(text) - start
    fitting, too_long = 0, left + 1
    length, stride = min(guess, left), 1 + _TOLERANCE
    while True:
        if fits(text[start : start + length]):
            fitting = length
        else:
            too_long = length
        if too_long <= min(_SHORTEST, left):
            raise InputError(
                "The prompt leaves no room for even a piece of the document.",
                hint=f"Raise {option('ctx_size')}, or shorten the prompt or its examples.",
                kind=FailureKind.TOO_LONG,
            )
        if fitting == left or (too_long <= left and too_long <= fitting * (1 + _TOLERANCE) + 1):
            return fitting
        if not fitting:
            length = max(1, int(too_long / stride))
        elif too_long > left:
            length = min(left, int(fitting * stride) + 1)
        else:
            length = (fitting + too_long) // 2
        stride *= stride


def _end(text: str, start: int, room: int) -> int:
    limit = start + room
    if limit < len(text):
        for border in _BORDERS:
            if found := list(border.finditer(text, start + int(room * _LEAST_FILL), limit)):
                return found[-1].end()
    return limit


def _overlap_start(text: str, start: int, end: int) -> int:
    earliest = end - int((end - start) * _OVERLAP)
    # A page's border is a paragraph's too, and the first of either gives the most overlap.
    for border in _BORDERS[1:]:
        found = border.search(text, earliest, end)
        if found and end - found.end() >= (end - earliest) / 4:
            return found.end()
    return earliest
