"""The words in a picture and their places, by Tesseract."""

import io
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from structgen.documents.boxes import enclosing
from structgen.documents.formats.markup import Script, checkbox, scripted
from structgen.documents.layout.words import Word, turned
from structgen.documents.ocr.retouching import Pixels, erase, erase_grid, find_marks, raised_end
from structgen.documents.ocr.tesseract import check_ocr, run_tesseract
from structgen.records import Box

_SURE = 70  # Of Tesseract's confidence in a word, out of 100.
_SMALL_PIXELS = 1_000_000
_LONGEST_SIDE = 30_000  # Tesseract refuses 32,768.
_PAPER_GRID, _PAPER_WINDOW = 200, 15
_DARKEST_PAPER = 80
_SLIP, _MOST_RAISED = 32, 100  # The height in pixels at which a raised digit is read.
_DIGIT = re.compile("[0-9]")
_UNALPHABETIC = re.compile("[\u0590-\u1cff\u2e80-\ud7ff]")
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")


class RecognisedWord(NamedTuple):
    """A word that OCR found, and whether Tesseract is sure of it."""

    word: Word
    is_sure: bool


class Recognition(NamedTuple):
    """The words of a picture, and whether others were left out because they are struck out."""

    words: list[RecognisedWord]
    has_struck: bool = False


class _Found(NamedTuple):
    """A word as Tesseract reports it. `box` is in pixels, and `line` identifies its line."""

    text: str
    box: Pixels
    line: tuple[str, ...]
    is_sure: bool
    wall: float = math.inf

    @property
    def centre(self) -> tuple[float, float]:
        return (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]


class _Reading(NamedTuple):
    """What Tesseract found in the picture once it was turned by `angle` and rid of its `walls`."""

    angle: int
    picture: Image.Image
    walls: list[Pixels]
    words: list[_Found]


def recognise(picture: Image.Image, language: str, place: Box, angle: int = 0) -> Recognition:
    """Return the words of a picture that fills `place` on its page, in that page's units.

    The text is expected to run at `angle` degrees, clockwise. If it reads badly so, the picture is
    also tried on its sides and upside down.
    """
    check_ocr(language)
    picture = _prepared(picture)
    readings = []
    for turn in (0, 270, 90, 180):
        upright = picture.rotate(angle + turn, expand=True)
        walls = erase_grid(upright)
        readings.append(_Reading((angle + turn) % 360, upright, walls, _words(upright, language)))
        best = max(readings, key=lambda reading: _legible(reading.words))
        if 2 * _legible(best.words) > sum(len(word.text) for word in best.words):
            break
    if not _legible(best.words):
        return Recognition([])
    words, has_struck = _second_reading(best.picture, best.words, language)
    words = [_walled(word, best.walls) for word in words]
    return Recognition(list(_on_page(words, best.angle, picture.size, place)), has_struck)


def _second_reading(
    picture: Image.Image, words: list[_Found], language: str
) -> tuple[list[_Found], bool]:
    """Read the picture again without its marks, if it has any, and put in what they mean."""
    # Chinese and Arabic letters have long bars and boxes of their own.
    is_alphabetic = not _UNALPHABETIC.search("".join(word.text for word in words))
    sure = [word.box for word in words if word.is_sure]
    strikes, boxes = find_marks(picture, sure) if is_alphabetic else ([], [])
    for box in [*strikes, *(box for box, _ in boxes)]:
        erase(picture, box)
    raised = _raised_digits(picture, words, language)
    if not (raised or strikes or boxes):
        return words, False
    for box in raised:
        erase(picture, box)
    words = _words(picture, language)
    for box, digits in raised.items():
        before = (at for at, w in enumerate(words) if _is_level(w, box) and w.box[0] < box[0])
        if (at := max(before, key=lambda at: words[at].box[0], default=None)) is not None:
            words[at] = words[at]._replace(text=words[at].text + scripted(digits, Script.SUPER))
    for box, is_ticked in boxes:
        if line := next((word.line for word in words if _is_level(word, box)), None):
            words.append(_Found(checkbox(is_ticked), box, line, is_sure=True))
    return words, bool(strikes)


def _raised_digits(picture: Image.Image, words: list[_Found], language: str) -> dict[Pixels, str]:
    """Read the raised ends of numbers by themselves, each enlarged and set on a line of its own."""
    numbers = (word for word in words if _DIGIT.search(word.text))
    boxes = [box for word in numbers if (box := raised_end(picture, word.box))][:_MOST_RAISED]
    if not boxes:
        return {}
    sheet = Image.new("L", (10 * _SLIP, 2 * _SLIP * (len(boxes) + 1)), 255)
    for index, box in enumerate(boxes):
        slip = ImageOps.contain(picture.crop(box), (8 * _SLIP, _SLIP), Image.Resampling.LANCZOS)
        sheet.paste(slip, (_SLIP, 2 * _SLIP * index + _SLIP))
    found = (word for word in _words(sheet, language) if re.fullmatch("[1-9][0-9]*|00", word.text))
    return {
        boxes[at]: w.text for w in found if (at := int(w.centre[1] // (2 * _SLIP))) < len(boxes)
    }


def _is_level(word: _Found, box: Pixels) -> bool:
    return word.box[1] < box[3] and box[1] < word.centre[1] + word.height / 4


def _walled(word: _Found, walls: list[Pixels]) -> _Found:
    beside = (wall for wall in walls if wall[1] < word.centre[1] < wall[3])
    return word._replace(wall=min((w[0] for w in beside if w[2] > word.box[2]), default=math.inf))


def _prepared(picture: Image.Image) -> Image.Image:
    grey = _evenly_lit(picture.convert("L"))
    if grey.width * grey.height < _SMALL_PIXELS:  # A screenshot's letters are too few pixels high.
        grey = grey.resize((grey.width * 2, grey.height * 2), Image.Resampling.LANCZOS)
    grey.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return grey


def _evenly_lit(grey: Image.Image) -> Image.Image:
    """Lighten each part until its paper is white, since Tesseract takes a shadow for ink."""
    coarse = grey.reduce(max(1, max(grey.size) // _PAPER_GRID))
    if ImageStat.Stat(coarse).median[0] < _DARKEST_PAPER:  # Light letters on a dark screen.
        return ImageOps.invert(grey)
    paper = coarse.filter(ImageFilter.RankFilter(_PAPER_WINDOW, _PAPER_WINDOW**2 * 4 // 5))
    shadow = ImageChops.invert(paper).resize(grey.size, Image.Resampling.BILINEAR)
    return ImageChops.add(grey, shadow)


def _words(picture: Image.Image, language: str) -> list[_Found]:
    file = io.BytesIO()
    picture.save(file, "PPM")
    # As one block: Tesseract's own search for columns can drop all the prices of a receipt.
    options = ("-l", language, "--psm", "6", "-c", "tessedit_create_tsv=1")
    words: list[_Found] = []
    for row in run_tesseract("stdin", "stdout", *options, picture=file.getvalue()).split("\n")[1:]:
        cells = row.split("\t")
        if len(cells) == 12 and (text := cells[11].strip()) and not _is_speck(text, cells[10]):
            left, top, width, height = map(int, cells[6:10])
            box = (left, top, left + width, top + height)
            word = _Found(text, box, tuple(cells[2:5]), float(cells[10]) >= _SURE)
            if words and _is_one_word(words[-1], word):
                last = words.pop()
                box = last.box[0], min(last.box[1], top), box[2], max(last.box[3], box[3])
                word = word._replace(text=last.text + text, box=box)
            words.append(word)
    return words


def _is_one_word(last: _Found, word: _Found) -> bool:
    """Tesseract puts spaces between the characters of scripts that have none."""
    is_near = last.line == word.line and word.box[0] - last.box[2] < word.height
    return is_near and bool(_UNSPACED.match(last.text[-1] + word.text[0]))


def _is_speck(text: str, confidence: str) -> bool:
    """Rules, dust and the gap between columns come out as lone strokes."""
    return not text.strip("_|" if float(confidence) >= _SURE else "_|~=—‘’.,:;")


def _legible(words: list[_Found]) -> int:
    """Count the characters of the horizontal words that Tesseract is sure of."""
    sure = (word for word in words if word.is_sure)
    return sum(len(word.text) for word in sure if word.box[2] - word.box[0] > 0.8 * word.height)


def _on_page(
    words: list[_Found], angle: int, size: tuple[int, int], place: Box
) -> Iterator[RecognisedWord]:
    """Place the words on the page, take out its tilt, and give the words of a line one height."""
    scale = (place[2] - place[0]) / size[0]
    # The picture that Tesseract saw has the axes of the text, but for its scale and origin.
    corners = [turned(x, y, angle) for x in place[::2] for y in place[1::2]]
    left, top = map(min, zip(*corners, strict=True))
    lines: dict[tuple[str, ...], list[_Found]] = defaultdict(list)
    for word in words:
        lines[word.line].append(word)
    slope = _slope(list(lines.values()))
    for line in lines.values():
        middle = statistics.median(word.centre[1] - slope * word.centre[0] for word in line)
        height = 1.4 * statistics.median(max(word.height, 1) for word in line)
        for text, (x0, y0, x1, y1), _, is_sure, wall in line:
            start, end = left + x0 * scale, left + x1 * scale
            ends = turned(start, top + y0 * scale, -angle), turned(end, top + y1 * scale, -angle)
            box = enclosing((x, y, x, y) for x, y in ends)
            placed = Word(text, box, angle, start, end, top + middle * scale, height * scale)
            placed.wall = left + wall * scale
            yield RecognisedWord(placed, is_sure)


def _slope(lines: list[list[_Found]]) -> float:
    ends = [(line[0].centre, line[-1].centre) for line in lines if line[-1].box[0] > line[0].box[2]]
    slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in ends]
    return statistics.median(slopes) if slopes else 0
