"""Finding the fonts whose text cannot be believed, because they misname the glyphs that they draw.

A glyph's shape betrays a wrong name in any language: a "p" that does not descend, an "e" as tall
as a capital, an "8" without holes. Such a font is only doubted here; OCR then settles it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from structgen.documents.formats.pdf import native
from structgen.documents.formats.pdf.characters import Font, PageCharacters, TextRun

UNMAPPED = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff\U000f0000-\U0010ffff]")
"""Matches what a font gives for a glyph that it does not name."""

_SHORT = frozenset("acemnorsuvwxzавгежзиклмнопстхчшыьэюяαεικνοπστυω")
_TALL = frozenset("bdhklABCDEFGHIKLMNOPRSTUVWXYZАБВГЕЖЗИКЛМНОПРСТХЧШЭЮЯ#%&?!")
_DESCENDING = frozenset("gpqyруγημρχ")
_BRACKETS = frozenset("()[]{}")
_LOW, _HIGH, _CENTRED = frozenset(".,_"), frozenset("'\"`^"), frozenset("-=~")
_OUTLINES = {"1": 1, "2": 1, "3": 1, "5": 1, "7": 1, "6": 2, "9": 2, "8": 3}
_ICON_FONT = re.compile("awesome|icon|symbol|ding|material|glyph|cmex|cmsy|math", re.IGNORECASE)
_SIGNS = ("So", "Sm", "Sk", "Cn")
_MANY_SIGNS = 8
_FEWEST_MISFITS = 3
_ENOUGH_GLYPHS = 40
_ENOUGH_WITHOUT_A_MAP = 8


class Trust(Enum):
    """What is known of a font's text."""

    ASSUMED = auto()
    DOUBTED = auto()
    CONFIRMED = auto()
    WRONG = auto()
    UNSETTLED = auto()


@dataclass
class FontEvidence:
    """What the pages so far show of one font. `shapes` has each glyph's top, bottom and width."""

    trust: Trust = Trust.ASSUMED
    is_icons: bool = False
    has_no_map: bool = False
    shapes: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    outlines: dict[str, int] = field(default_factory=dict)


class FontCheck:
    """Gathers evidence on the fonts of one document, a page at a time."""

    def __init__(self) -> None:
        self._fonts: dict[Font, FontEvidence] = {}

    def __getitem__(self, font: Font) -> FontEvidence:
        if font not in self._fonts:
            self._fonts[font] = FontEvidence(is_icons=bool(_ICON_FONT.search(font.name)))
        return self._fonts[font]

    def examine(self, runs: Sequence[TextRun], characters: PageCharacters) -> None:
        """Measure the glyphs that are new on this page, and doubt the fonts that they betray."""
        by_font = defaultdict(list)
        for run in runs:
            by_font[run.style.font].append(run)
        for font, used in by_font.items():
            evidence = self[font]
            is_open = evidence.trust is Trust.ASSUMED and len(evidence.shapes) < _ENOUGH_GLYPHS
            if is_open and not evidence.is_icons:
                for run in used:
                    if not run.style.angle and not evidence.shapes.keys() >= set(run.text):
                        _measure(run, characters, evidence)
                if _is_betrayed(evidence):
                    evidence.trust = Trust.DOUBTED


def _measure(run: TextRun, characters: PageCharacters, evidence: FontEvidence) -> None:
    size = run.style.size
    for index in range(run.start, run.end):
        character, box = characters.text[index], characters.box(index)
        # The letters of a ligature share its box.
        is_shared = any(
            characters.box(i) == box for i in (index - 1, index + 1) if run.start <= i < run.end
        )
        if character in evidence.shapes or is_shared or characters.items[index] != run.style.item:
            continue
        _, top, _, bottom = native.ink_box(characters.address, index)
        if top < bottom:
            heights = (run.baseline - top) / size, (run.baseline - bottom) / size
            evidence.shapes[character] = *heights, (box[2] - box[0]) / size
            evidence.has_no_map |= native.has_no_mapping(characters.address, index) == 1
        if character in _OUTLINES and (
            count := native.count_outlines(run.style.font.address, character)
        ):
            evidence.outlines[character] = count


def _is_betrayed(evidence: FontEvidence) -> bool:
    shapes = evidence.shapes
    tops = [top for character, (top, _, _) in shapes.items() if character.isalnum()]
    tallest = max(tops if any(map(str.isalnum, shapes.keys() & _TALL)) else [0.68, *tops])
    fits = [
        fit for name, shape in shapes.items() if (fit := _fits(name, *shape, tallest)) is not None
    ]
    misfits = fits.count(False)
    signs = sum(unicodedata.category(name) in _SIGNS and not name.isascii() for name in shapes)
    if signs >= max(_MANY_SIGNS, len(shapes) / 2):
        return True
    if evidence.has_no_map and (len(fits) < _ENOUGH_WITHOUT_A_MAP or misfits > 0.15 * len(fits)):
        return True
    wrong_digits = sum(count != _OUTLINES[digit] for digit, count in evidence.outlines.items())
    return misfits >= max(min(_FEWEST_MISFITS, 0.4 * len(fits)), 2, 0.25 * len(fits)) or (
        wrong_digits >= max(2, 0.3 * len(evidence.outlines))
    )


def _fits(character: str, top: float, bottom: float, width: float, tallest: float) -> bool | None:
    """Tell whether a glyph can be this character. Return None where shapes vary too much."""
    descends, is_tall = bottom < -0.1, top > 0.85 * tallest
    for group, fits in (
        (_SHORT, top > 0.25 and not is_tall and not descends),
        (_TALL, top > 0.78 * tallest and not descends),
        (_DESCENDING, descends and not is_tall),
        (_BRACKETS, bottom < -0.04),
        (_LOW, top < 0.3),
        (_HIGH, bottom > 0.15),
        (_CENTRED, bottom > 0.04),
    ):
        if character in group:
            return fits
    if unicodedata.east_asian_width(character) == "W" and character.isalpha():
        return width > 0.8
    if character.isupper() or re.fullmatch(
        "[A-Za-z][\u0300-\u030c]", unicodedata.normalize("NFD", character)
    ):
        return top > 0.78 * tallest
    return False if character.isalnum() and character.isascii() and top < 0.25 else None
