"""The text in a picture, by Tesseract."""

import io
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter, ImageStat

from structgen.documents.layout import Box, arrange
from structgen.documents.ocr.tesseract import check_ocr, run_tesseract

NO_TEXT = "OCR found no text in the picture."

_SURE = 70  # Of Tesseract's confidence in a word, out of 100.
_SMALL_PIXELS = 1_000_000
_LONGEST_SIDE = 30_000  # Tesseract refuses 32,768.
_PAPER_GRID, _PAPER_WINDOW = 200, 15
_DARKEST_PAPER = 80
_UNSPACED = "[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]"


class _Word(NamedTuple):
    box: Box
    line: tuple[str, ...]
    confidence: float


def recognise(picture: Image.Image, language: str) -> str:
    """Return a picture's text. A page that reads badly is also tried on its sides and head."""
    check_ocr(language)
    picture = _prepared(picture)
    best = _words(picture, language)
    for degrees in (270, 90, 180):
        if best and 2 * _legible(best) > sum(len(word.box.text) for word in best):
            break
        best = max(best, _words(picture.rotate(degrees, expand=True), language), key=_legible)
    if not _legible(best):
        return ""
    # Tesseract puts spaces between the characters of scripts that have none.
    return re.sub(f"(?<={_UNSPACED}) (?={_UNSPACED})", "", arrange(_levelled(best)))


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


def _words(picture: Image.Image, language: str) -> list[_Word]:
    file = io.BytesIO()
    picture.save(file, "PPM")
    # As one block: Tesseract's own search for columns can drop all the prices of a receipt.
    options = ("-l", language, "--psm", "6", "-c", "tessedit_create_tsv=1")
    words = []
    for row in run_tesseract("stdin", "stdout", *options, picture=file.getvalue()).split("\n")[1:]:
        cells = row.split("\t")
        if len(cells) == 12 and (text := cells[11].strip()) and not _is_speck(text, cells[10]):
            left, top, width, height = map(int, cells[6:10])
            box = Box(text, left, top, left + width, top + height)
            words.append(_Word(box, tuple(cells[2:5]), float(cells[10])))
    return words


def _is_speck(text: str, confidence: str) -> bool:
    """Rules, dust and the gap between columns come out as lone strokes."""
    return not text.strip("_|" if float(confidence) >= _SURE else "_|~=—‘’.,:;")


def _legible(words: list[_Word]) -> int:
    """Count the characters of the horizontal words that Tesseract is sure of."""
    sure = (word.box for word in words if word.confidence >= _SURE)
    return sum(len(box.text) for box in sure if box.right - box.left > 0.8 * box.height)


def _levelled(words: list[_Word]) -> Iterator[Box]:
    """Take out the page's tilt, and give the words of a line one height."""
    lines: dict[tuple[str, ...], list[Box]] = defaultdict(list)
    for word in words:
        lines[word.line].append(word.box)
    slope = _slope(list(lines.values()))
    for line in lines.values():
        middle = statistics.median(box.middle - slope * (box.left + box.right) / 2 for box in line)
        half = 0.7 * statistics.median(box.height for box in line)
        yield from (box._replace(top=middle - half, bottom=middle + half) for box in line)


def _slope(lines: list[list[Box]]) -> float:
    ends = [(line[0], line[-1]) for line in lines if line[-1].left > line[0].right]
    slopes = [
        2 * (last.middle - first.middle) / (last.left + last.right - first.left - first.right)
        for first, last in ends
    ]
    return statistics.median(slopes) if slopes else 0
