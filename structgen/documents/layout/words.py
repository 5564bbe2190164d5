"""Words with positions, and the phrases and rows that they make."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from structgen.records import Box

WIDEST_SPACE = 0.95
"""A wider gap, in heights of the text, separates two phrases."""
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_SAME_ROW = 0.45
_LONGEST_UNIT = 5
_NAME = re.compile(r"[^\W\d_]+")
_DIGIT = re.compile(r"\d")


class Word:
    """A word's text and place. `box` is where it stands on the page, with y running downward.

    `left`, `right` and `middle` are in axes turned by `angle` degrees, so that the text runs to the
    right; `height` is about its font's size. `space` is the widest gap after it that is an
    ordinary space, `wall` is the next vertical rule, and `order` is its turn in being drawn.
    """

    __slots__ = (
        "angle", "box", "height", "left", "middle", "order", "right", "space", "text", "wall",
    )  # fmt: skip

    def __init__(
        self,
        text: str,
        box: Box,
        angle: int,
        left: float,
        right: float,
        middle: float,
        height: float,
    ) -> None:
        self.text, self.box, self.angle = text, box, angle
        self.left, self.right, self.middle, self.height = left, right, middle, height
        self.space, self.wall, self.order = WIDEST_SPACE * height, math.inf, 0


class Phrase:
    """Words that follow one another on a line with no wide gap, held from left to right."""

    __slots__ = ("height", "left", "middle", "right", "text", "words")

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.text = " ".join([word.text for word in words])
        self.left, self.right = words[0].left, words[-1].right
        typical = words[len(words) // 2]
        self.middle, self.height = typical.middle, typical.height

    @property
    def is_number(self) -> bool:
        """Amounts, dates and quantities count, with a currency or a unit: "EUR 12", "3 kg"."""
        if not (names := _NAME.findall(self.text)):
            return _DIGIT.search(self.text) is not None
        if len(names) > 1 or len(names[0]) > _LONGEST_UNIT or f"{names[0]}:" in self.text:
            return False
        digits = len(_DIGIT.findall(self.text))
        return digits > 0 and len(names[0]) <= digits + 2

    def in_reading_order(self) -> Sequence[Word]:
        if self.text.isascii() or not RIGHT_TO_LEFT.search(self.text):
            return self.words
        return sorted(self.words, key=attrgetter("order"))


_Placed = TypeVar("_Placed", Word, Phrase)
Line = list[Phrase]
"""The phrases that stand level with one another, from left to right."""
Token = Word | str
"""A part of the text: a word, or what separates two."""


def turned(x: float, y: float, angle: int) -> tuple[float, float]:
    """Return a point of the page in the axes of text that runs at `angle` degrees."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos + y * sin, y * cos - x * sin


def phrases_of(words: Iterable[Word]) -> list[Phrase]:
    """Join the words that stand together, in whatever order they were drawn."""
    phrases = []
    for level in _levels(words):
        run = [level[0]]
        for word in level[1:]:
            last = run[-1]
            gap = word.left - last.right
            height = word.height if word.height > last.height else last.height
            if not -height / 2 < gap < WIDEST_SPACE * height or word.left > last.wall:
                phrases.append(Phrase(run))
                run = []
            run.append(word)
        phrases.append(Phrase(run))
    return phrases


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    return list(_levels(phrases))


def _levels(items: Iterable[_Placed]) -> Iterator[list[_Placed]]:
    level: list[_Placed] = []
    for item in sorted(items, key=attrgetter("middle")):
        drop = item.middle - level[0].middle if level else 0
        if drop and drop > _SAME_ROW * min(item.height, level[0].height):
            yield sorted(level, key=attrgetter("left"))
            level = []
        level.append(item)
    if level:
        yield sorted(level, key=attrgetter("left"))


def gap_between(above: Line, below: Line) -> float:
    """Return the blank space between two lines, in heights of the lower one's text."""
    upper, lower = above[0], below[0]
    return (lower.middle - upper.middle - (lower.height + upper.height) / 2) / lower.height


def reads_leftward(phrases: Iterable[Phrase]) -> bool:
    text = "".join([phrase.text for phrase in phrases])
    if text.isascii() or not (leftward := len(RIGHT_TO_LEFT.findall(text))):
        return False
    return 2 * leftward > sum(map(str.isalpha, text))


def spaced(words: Iterable[Word]) -> list[Token]:
    """Return the words with a space between each two."""
    return [token for word in words for token in (" ", word)][1:]


def line_tokens(line: Line, wide_gap: str = "\t") -> list[Token]:
    """Return a line as it is read, with `wide_gap` between its phrases."""
    tokens: list[Token] = []
    for phrase in line[::-1] if len(line) > 1 and reads_leftward(line) else line:
        tokens += [wide_gap, *spaced(phrase.in_reading_order())]
    return tokens[1:]
