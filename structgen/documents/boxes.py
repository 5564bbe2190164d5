"""Where a document's words stand on its pages, so that a value can be shown in the original."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from structgen.records import Box

# A word's start and length in the text, its page, whether it is on the line of the word before,
# and its box in ten-thousandths of the page.
_WORD = struct.Struct("<IHI?4H")
_SCALE = 10_000
_LONGEST_WORD = 0xFFFF


class Region(NamedTuple):
    """A box on a page. Pages count from 1."""

    page: int
    box: Box


@dataclass(frozen=True)
class WordBoxes:
    """The box of each word of a text, in order, packed into 19 bytes a word."""

    data: bytes = field(default=b"", repr=False)

    @classmethod
    def of_page(cls, words: Iterable[tuple[int, int, bool, Box]]) -> Self:
        """Pack a page's words: each one's start and end, whether it continues a line, its box."""
        packed = []
        for start, end, follows, box in words:
            left, top, right, bottom = box
            if not (0 <= left <= right <= 1 and 0 <= top <= bottom <= 1):
                left, top, right, bottom = (1 if at > 1 else at if at > 0 else 0 for at in box)
            length = (end - start) & _LONGEST_WORD
            x0, y0, x1, y1 = left * _SCALE, top * _SCALE, right * _SCALE, bottom * _SCALE
            packed.append(_WORD.pack(start, length, 1, follows, int(x0), int(y0), int(x1), int(y1)))
        return cls(b"".join(packed))

    @classmethod
    def of_document(cls, pages: Iterable[tuple[int, "WordBoxes"]]) -> Self:
        """Join the pages' boxes. Each comes with the offset of its page's text in the whole."""
        return cls(
            b"".join(
                _WORD.pack(start + offset, length, number, follows, x0, y0, x1, y1)
                for number, (offset, page) in enumerate(pages, 1)
                for start, length, _, follows, x0, y0, x1, y1 in _WORD.iter_unpack(page.data)
            )
        )

    def __len__(self) -> int:
        return len(self.data) // _WORD.size

    def words(self) -> Iterator[tuple[int, int, Region]]:
        """Yield each word's start and end in the text, and its region."""
        return ((start, end, region) for start, end, _, region in self._unpacked(0))

    def locate(self, span: tuple[int, int]) -> list[Region]:
        """Return the regions of the words that a span of the text touches, one for each line."""
        regions: list[Region] = []
        first = bisect_right(range(len(self)), span[0], key=self._end_of)
        for start, _, follows, region in self._unpacked(first):
            if start >= span[1]:
                break
            if regions and follows:
                region = Region(region.page, enclosing([regions.pop().box, region.box]))
            regions.append(region)
        return regions

    def _unpacked(self, first: int) -> Iterator[tuple[int, int, bool, Region]]:
        rest = memoryview(self.data)[first * _WORD.size :]
        for start, length, page, follows, *box in _WORD.iter_unpack(rest):
            x0, y0, x1, y1 = (edge / _SCALE for edge in box)
            yield start, start + length, follows, Region(page, (x0, y0, x1, y1))

    def _end_of(self, index: int) -> int:
        start, length, *_ = _WORD.unpack_from(self.data, index * _WORD.size)
        return int(start + length)


def enclosing(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that holds them all."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def overlap(one: Box, other: Box) -> float:
    """Return the area that two boxes share."""
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return width * height if width > 0 and height > 0 else 0


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
