"""A page's characters, and their runs: the parts of a word that are set in one style."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pypdfium2 as pdfium

from structgen.documents.formats.markup import Script, scripted
from structgen.documents.formats.pdf import native
from structgen.documents.formats.symbols import symbol_text
from structgen.documents.layout.words import turned
from structgen.records import Box

_ABSORBED = "\uffff"  # Stands for an accent that has joined its letter.
_WORD = re.compile("[^ \t\r\n\xa0\u2000-\u200b\u202f\u3000\uffff]+")
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚°˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030a\u030b\u030c"
        "\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[{re.escape(''.join(_ACCENTS))}\u0300-\u036f]")
_HYPHEN = re.compile("[\x02\xad\ufffe]")
_DIGITS = re.compile("[0-9]+")
_SCRIPT_HEIGHTS = 0.3, 0.5  # Of a small digit's ink, in font sizes.
_SIGN_REACH, _ACCENT_REACH = 4, 150  # In characters.
_KERNING = 0.1  # In font sizes.
_MOST_TILT = 8  # In degrees. The text over a scan follows the tilt of its paper.


class Font(NamedTuple):
    """A font of the document, by PDFium's address for it and by its name."""

    address: int
    name: str

    @property
    def family(self) -> str:
        return re.split("[,-](?!\\d)", self.name.rpartition("+")[2])[0]


class Style(NamedTuple):
    """How one text object is set. `size` is in points of the page, and `angle` in degrees."""

    item: int
    font: Font
    size: float
    angle: int


class TextRun:
    """Characters `start` to `end` of the page, all in one style.

    `left`, `right` and `baseline` are in the text's own axes.
    `space` is the width of the space character that follows it, if there is just one.
    """

    __slots__ = ("baseline", "box", "end", "left", "right", "space", "start", "style", "text")

    def __init__(self, characters: "PageCharacters", start: int, end: int) -> None:
        self.start, self.end, self.text = start, end, characters.text[start:end]
        self.style = style = characters.style_at(start)
        x, y = native.origin(characters.address, start)
        edges = characters.edges
        left, right = min(edges[4 * start : 4 * end : 4]), max(edges[4 * start + 2 : 4 * end : 4])
        self.space = 0.0
        if style.angle:
            top, bottom = (
                max(edges[4 * start + 1 : 4 * end : 4]),
                min(edges[4 * start + 3 : 4 * end : 4]),
            )
            self.box = left, -top, right, -bottom
            self.baseline = turned(x, y, style.angle)[1]
            along = [
                *characters.extent(start, style.angle),
                *characters.extent(end - 1, style.angle),
            ]
            self.left, self.right = min(along), max(along)
        else:
            self.box = left, y - 0.85 * style.size, right, y + 0.25 * style.size
            self.left, self.right, self.baseline = left, right, y
            if characters.text[end : end + 1] == " " != characters.text[end + 1 : end + 2]:
                self.space = edges[4 * end + 2] - edges[4 * end]


class PageCharacters:
    """The characters of a page in PDFium's order, with accents joined to their letters."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self._text_page = page.get_textpage()
        self.address = native.address(self._text_page)
        count = self._text_page.count_chars()
        self.edges = native.loose_boxes(self.address, count)
        self.items = native.text_objects(self.address, count)
        self._styles: dict[int, Style] = {}
        self._fonts: dict[int, Font] = {}
        self._line_ends: set[int] = set()
        self.text = self._mended(native.text_of(self.address, count))

    def runs(self) -> list[TextRun]:
        """Return the runs in order."""
        runs, items = [], self.items
        for word in _WORD.finditer(self.text):
            start, end = word.span()
            if items[start] != items[end - 1] or self._line_ends:
                for border in self._borders(start, end):
                    runs.append(TextRun(self, start, border))
                    start = border
            runs.append(TextRun(self, start, end))
        return runs

    def parts(self, run: TextRun, keeps: Callable[[int], bool]) -> list[TextRun]:
        """Return the stretches of a run whose characters pass the test."""
        marks = "".join("x" if keeps(index) else " " for index in range(run.start, run.end))
        if " " not in marks:
            return [run]
        spans = (found.span() for found in re.finditer("x+", marks))
        return [TextRun(self, run.start + start, run.start + end) for start, end in spans]

    def box(self, index: int) -> Box:
        """Return the space that a character takes up, which is more than its ink."""
        left, top, right, bottom = self.edges[4 * index : 4 * index + 4]
        return left, -top, right, -bottom

    def extent(self, index: int, angle: int) -> tuple[float, float]:
        """Return where a character begins and ends, along text that runs at `angle`."""
        left, top, right, bottom = self.box(index)
        along = [turned(x, y, angle)[0] for x in (left, right) for y in (top, bottom)]
        return min(along), max(along)

    def has_space_between(self, one: TextRun, other: TextRun) -> bool:
        """Tell a space that was typed from one that PDFium made up, or from none."""
        return any(
            self.text[index].isspace() and not native.is_generated(self.address, index)
            for index in range(one.end, other.start)
        )

    def are_consecutive(self, one: TextRun, other: TextRun) -> bool:
        """Tell whether two runs that touch are one word, with at most an accent between them."""
        between = self.text[one.end : other.start]
        if between == "\r\n":  # PDFium sometimes sees a new line where letters are only kerned.
            return other.left - one.right < _KERNING * one.style.size
        return not between or (_ABSORBED in between and not self.has_space_between(one, other))

    def style_at(self, index: int) -> Style:
        item = self.items[index]
        if (style := self._styles.get(item)) is None:
            style = self._styles[item] = self._read_style(index)
        return style

    def _read_style(self, index: int) -> Style:
        a, b, c, d = native.text_matrix(self.address, index)
        size = native.font_size(self.address, index)
        size, angle = _size_and_angle(size, a, b, c, d)
        address = native.font_of(self.items[index]) or 0
        if address not in self._fonts:
            self._fonts[address] = Font(address, native.font_name(address))
        if not self._fonts[address].name:
            size = self._size_of_drawn_font(index, size)
        return Style(self.items[index], self._fonts[address], size, angle)

    def _size_of_drawn_font(self, index: int, stated: float) -> float:
        """Judge a Type 3 font's size by its glyphs' reach, since it may have any scale."""
        near = (
            at for at in range(index, index + 40) if self.items[at : at + 1] == [self.items[index]]
        )
        reach = max(max(box[2] - box[0], box[3] - box[1]) for box in map(self.box, near))
        return stated if reach / 2.5 < stated < reach * 12 else max(reach * 1.2, 0.01)

    def _borders(self, start: int, end: int) -> Iterator[int]:
        """Yield the places inside a word where its style changes, or its text jumps."""
        items, edges = self.items, self.edges
        for index in range(start + 1, end):
            if index in self._line_ends:
                yield index
            elif items[index] != items[index - 1]:
                _, top, right, bottom, left, next_top, _, next_bottom = edges[
                    4 * index - 4 : 4 * index + 4
                ]
                height = top - bottom
                is_level = abs(top - next_top) + abs(bottom - next_bottom) < 0.01 * height
                if not (is_level and -0.2 * height < left - right < 0.15 * height):
                    yield index

    def _mended(self, text: str) -> str:
        """Spell each character as it looks: hyphens, separate accents, and raised digits."""
        letters = list(text)
        for found in _HYPHEN.finditer(text):
            if found[0] == "\xad" or native.is_hyphen(self.address, found.start()):
                letters[found.start()] = "-"
                self._line_ends.update([found.end()] * (found[0] != "\xad"))
        for found in _ACCENT.finditer(text):
            if (base := self._letter_under(found.start(), letters)) is not None:
                pair = letters[base].replace("ı", "i") + _ACCENTS.get(found[0], found[0])
                if len(composed := unicodedata.normalize("NFC", pair)) == 1:
                    letters[base], letters[found.start()] = composed, _ABSORBED
        for index, script in self._scripted_digits(text):
            letters[index] = scripted(text[index], script)
        return "".join(letters)

    def _scripted_digits(self, text: str) -> Iterator[tuple[int, Script]]:
        """Find a font's own raised and lowered digits, which it names as if they were plain.

        They are narrower than its others, so only one digit of each width is measured.
        """
        edges, known = self.edges, dict[int, Script]()

        def script_at(index: int) -> Script:
            width = int(20 * (edges[4 * index + 2] - edges[4 * index]))
            if width not in known:
                known[width] = self._script_of_digit(index)
            return known[width]

        for number in _DIGITS.finditer(text):
            start, end = number.span()
            if not (script_at(start) is script_at(end - 1) is Script.NORMAL):
                yield from ((index, self._script_of_digit(index)) for index in range(start, end))

    def _script_of_digit(self, index: int) -> Script:
        if not self.items[index] or (style := self.style_at(index)).angle:
            return Script.NORMAL
        _, top, _, bottom = native.ink_box(self.address, index)
        rise = (native.origin(self.address, index)[1] - bottom) / style.size
        if not _SCRIPT_HEIGHTS[0] < (bottom - top) / style.size < _SCRIPT_HEIGHTS[1]:
            return Script.NORMAL
        return Script.SUPER if rise > 0.2 else Script.SUB if rise < -0.06 else Script.NORMAL

    def _letter_under(self, accent: int, letters: list[str]) -> int | None:
        if not self.items[accent]:
            return None
        _, _, size, angle = self.style_at(accent)
        left, top, right, bottom = native.ink_box(self.address, accent)
        along, down = turned((left + right) / 2, (top + bottom) / 2, angle)
        # An accent that is also a sign, such as ^, is common in code, and never far from a letter.
        reach = _SIGN_REACH if letters[accent] in "`^~°" else _ACCENT_REACH
        steps = (accent + side * step for step in range(1, reach) for side in (1, -1))
        for index in (at for at in steps if 0 <= at < len(letters)):
            if letters[index].isalpha() and letters[index] not in _ACCENTS:
                start, end = self.extent(index, angle)
                baseline = turned(*native.origin(self.address, index), angle)[1]
                margin = (end - start) / 10
                if start + margin < along < end - margin and -0.35 < (baseline - down) / size < 1.1:
                    return index
        return None


@functools.lru_cache(maxsize=256)
def _size_and_angle(size: float, a: float, b: float, c: float, d: float) -> tuple[float, int]:
    """Return how large and how turned a font of this size is under a text matrix."""
    degrees = math.degrees(math.atan2(-b * size, a * size))
    quarter = round(degrees / 90) * 90
    angle = quarter if abs(degrees - quarter) < _MOST_TILT else round(degrees / 5) * 5
    return max(abs(size * (a * d - b * c)) / (math.hypot(a, b) or 1), 0.01), angle % 360


def shown_text(run: TextRun) -> str:
    """Return a run's text, in which the codes of a symbol font are spelled as they look."""
    name = run.style.font.family
    # PDFium knows the Symbol font's letters itself, unless they come with private codes.
    if name.startswith("Symbol") and run.text.isprintable():
        return run.text
    return symbol_text(run.text, name)
