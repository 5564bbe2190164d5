"""Where a document's words stand on its pages, so that a value can be shown in the original."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from structgen.records import Box

# A word's start and length in the text, its page, and its box in ten-thousandths of the page.
_WORD = struct.Struct("<IHI4H")
_SCALE = 10_000
_LONGEST_WORD = 0xFFFF


class Region(NamedTuple):
    """A box on a page. Pages count from 1."""

    page: int
    box: Box


@dataclass(frozen=True)
class WordBoxes:
    """The box of each word of a text, in order, packed into 18 bytes a word."""

    data: bytes = field(default=b"", repr=False)

    @classmethod
    def of_page(cls, words: Iterable[tuple[int, int, Box]]) -> Self:
        """Pack one page's words, each given by its start and end in the text and its box."""
        packed = []
        for start, end, box in words:
            left, top, right, bottom = box
            if not (0 <= left <= right <= 1 and 0 <= top <= bottom <= 1):
                left, top, right, bottom = (1 if at > 1 else at if at > 0 else 0 for at in box)
            length = (end - start) & _LONGEST_WORD
            x0, y0, x1, y1 = left * _SCALE, top * _SCALE, right * _SCALE, bottom * _SCALE
            packed.append(_WORD.pack(start, length, 1, int(x0), int(y0), int(x1), int(y1)))
        return cls(b"".join(packed))

    @classmethod
    def of_document(cls, pages: Iterable[tuple[int, "WordBoxes"]]) -> Self:
        """Join the pages' boxes. Each comes with the offset of its page's text in the whole."""
        return cls(
            b"".join(
                _WORD.pack(start + offset, length, number, x0, y0, x1, y1)
                for number, (offset, page) in enumerate(pages, 1)
                for start, length, _, x0, y0, x1, y1 in _WORD.iter_unpack(page.data)
            )
        )

    def __len__(self) -> int:
        return len(self.data) // _WORD.size

    def words(self, first: int = 0) -> Iterator[tuple[int, int, Region]]:
        """Yield each word's start and end in the text, and its region."""
        for start, length, page, *box in _WORD.iter_unpack(
            memoryview(self.data)[first * _WORD.size :]
        ):
            x0, y0, x1, y1 = (edge / _SCALE for edge in box)
            yield start, start + length, Region(page, (x0, y0, x1, y1))

    def locate(self, span: tuple[int, int]) -> list[Region]:
        """Return the regions of the words that a span of the text touches, one for each line."""
        regions: list[Region] = []
        first = bisect_right(range(len(self)), span[0], key=self._end_of)
        for start, _, region in self.words(first):
            if start >= span[1]:
                break
            if regions and _share_a_line(regions[-1], region):
                region = Region(region.page, enclosing([regions.pop().box, region.box]))
            regions.append(region)
        return regions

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


def _share_a_line(one: Region, other: Region) -> bool:
    left, top, right, bottom = one.box
    is_level = top < (other.box[1] + other.box[3]) / 2 < bottom
    # Words that run up or down the page make a line of about one width.
    is_in_file = left < (other.box[0] + other.box[2]) / 2 < right
    is_in_file &= other.box[2] - other.box[0] < 2 * (right - left)
    return one.page == other.page and (is_level or (is_in_file and right - left < bottom - top))
