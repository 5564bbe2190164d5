"""The words in a picture and their places, by Tesseract."""

import io
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter, ImageStat

from structgen.documents.boxes import enclosing
from structgen.documents.layout.words import Word, turned
from structgen.documents.ocr.tesseract import check_ocr, run_tesseract
from structgen.records import Box

_SURE = 70  # Of Tesseract's confidence in a word, out of 100.
_SMALL_PIXELS = 1_000_000
_LONGEST_SIDE = 30_000  # Tesseract refuses 32,768.
_PAPER_GRID, _PAPER_WINDOW = 200, 15
_DARKEST_PAPER = 80
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]{2}")


class RecognisedWord(NamedTuple):
    """A word that OCR found, and whether Tesseract is sure of it."""

    word: Word
    is_sure: bool


class _Found(NamedTuple):
    """A word as Tesseract reports it. `box` is in pixels, and `line` identifies its line."""

    text: str
    box: Box
    line: tuple[str, ...]
    is_sure: bool

    @property
    def centre(self) -> tuple[float, float]:
        return (self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]


def recognise(
    picture: Image.Image, language: str, place: Box, angle: int = 0
) -> list[RecognisedWord]:
    """Return the words of a picture that fills `place` on its page, in that page's units.

    The text is expected to run at `angle` degrees, clockwise. If it reads badly so, the picture is
    also tried on its sides and upside down.
    """
    check_ocr(language)
    picture = _prepared(picture)
    readings: dict[int, list[_Found]] = {}
    for turn in (0, 270, 90, 180):
        degrees = (angle + turn) % 360
        readings[degrees] = _words(picture.rotate(degrees, expand=True), language)
        best = max(readings, key=lambda each: _legible(readings[each]))
        if 2 * _legible(readings[best]) > sum(len(word.text) for word in readings[best]):
            break
    if not _legible(readings[best]):
        return []
    return list(_on_page(readings[best], best, picture.size, place))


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
        return grey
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
                word = word._replace(text=last.text + text, box=enclosing([last.box, box]))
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
        for text, (x0, y0, x1, y1), _, is_sure in line:
            start, end = left + x0 * scale, left + x1 * scale
            ends = turned(start, top + y0 * scale, -angle), turned(end, top + y1 * scale, -angle)
            box = enclosing((x, y, x, y) for x, y in ends)
            placed = Word(text, box, angle, start, end, top + middle * scale, height * scale)
            yield RecognisedWord(placed, is_sure)


def _slope(lines: list[list[_Found]]) -> float:
    ends = [(line[0].centre, line[-1].centre) for line in lines if line[-1].box[0] > line[0].box[2]]
    slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in ends]
    return statistics.median(slopes) if slopes else 0
