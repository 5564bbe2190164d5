"""When a PDF page needs OCR, and how what OCR finds is put together with the page's own text."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pypdfium2 as pdfium

from structgen.documents.boxes import area, enclosing, overlap
from structgen.documents.formats.pdf import native
from structgen.documents.formats.pdf.characters import Font
from structgen.documents.formats.pdf.fonts import UNMAPPED, FontCheck, Trust
from structgen.documents.formats.pdf.graphics import PageGraphics
from structgen.documents.formats.pdf.text_layer import LayerWord
from structgen.documents.formats.pdf.visibility import draw, switched_off
from structgen.documents.layout.words import Word
from structgen.documents.ocr.tesseract import check_ocr
from structgen.errors import InputError
from structgen.records import Box
from structgen.text.locales import fold

if TYPE_CHECKING:
    from structgen.documents.ocr.recognition import RecognisedWord

_PIXELS_A_POINT = 300 / 72
_MOST_PIXELS = 20_000_000
_SHORT_STAMP, _LONG_STAMP = 200, 1500  # In characters.
_RECEIPT_SHARE, _SCANNED_SHARE, _SHEET_SHARE = 0.2, 0.3, 0.7  # Of the page.
_FEWEST_OUTLINES, _MANY_OUTLINES = 20, 100
_PAPER = 150  # The darkest grey that paper has, out of 255.
_MARGIN = 20  # In points.
_AGREEMENT = 0.6
_UNSETTLED = "OCR could not make out the text either."


@dataclass
class MendedText:
    """A page's words once its text layer has been checked.

    `is_replaced` says that OCR stands in for some of them. `doubt` says why some are missing or
    unchecked, and `has_icons` that only symbols are missing.
    """

    words: list[Word]
    is_replaced: bool = False
    doubt: str | None = None
    has_icons: bool = False


class PageScanner:
    """Runs OCR on the pages of one document, where their text layer is missing or wrong.

    `has_struck` is set whenever OCR leaves out struck-out words.
    """

    def __init__(self, language: str, fonts: FontCheck) -> None:
        self._language, self._fonts = language, fonts
        self.has_struck = False
        self._papers: dict[bytes, bool] = {}
        self._backgrounds: dict[bytes, list[RecognisedWord]] = {}

    def is_scan(self, page: pdfium.PdfPage, graphics: PageGraphics, stamp: int) -> bool:
        """Tell whether a page's text is in its pictures, given `stamp` characters of its own."""
        if not stamp:
            return bool(graphics.pictures) or graphics.count >= _FEWEST_OUTLINES
        share = sum(area(picture.box) for picture in graphics.pictures) / (area(graphics.box) or 1)
        if share > _SCANNED_SHARE and stamp <= _SHORT_STAMP:
            return True
        if share > (_RECEIPT_SHARE if stamp <= _LONG_STAMP else _SHEET_SHARE):
            key = _fingerprint(graphics)
            if key not in self._papers:
                self._papers[key] = _shows_paper(page, graphics)
            return self._papers[key]
        return stamp <= _LONG_STAMP and count_outlined_letters(graphics) >= max(
            _MANY_OUTLINES, stamp
        )

    def words_in_pictures(
        self, page: pdfium.PdfPage, graphics: PageGraphics, own: Sequence[Word]
    ) -> list[Word]:
        """Return the words that only the page's pictures hold. Raise InputError without OCR."""
        check_ocr(self._language)
        key = _fingerprint(graphics)
        if key not in self._backgrounds:
            with switched_off(graphics.texts):
                found = self._recognise(page, graphics, graphics.box)
            # Only the latest is kept: a letterhead or a slide's background recurs on each page.
            self._backgrounds = {key: found}
        index = _WordIndex(own)
        found = self._backgrounds[key]
        if own and sum(len(each.word.text) for each in found if each.is_sure) < 4:
            return []
        return [each.word for each in found if not index.under(each.word, 0.5)]

    def mended(
        self, page: pdfium.PdfPage, graphics: PageGraphics, layer: Sequence[LayerWord]
    ) -> MendedText:
        """Return the layer's words, with OCR in place of those that their fonts misname."""
        fonts = {run.style.font for each in layer for run in each.runs}
        doubted = {f for f in fonts if self._fonts[f].trust in (Trust.DOUBTED, Trust.WRONG)}
        unmapped = {each.word for each in layer if UNMAPPED.search(each.word.text)}
        unreadable = [each for each in layer if each.word in unmapped and not self._is_icon(each)]
        result = MendedText(
            [each.word for each in layer], has_icons=len(unreadable) < len(unmapped)
        )
        if doubted or unreadable:
            try:
                check_ocr(self._language)
                left, top, right, bottom = enclosing(word.box for word in result.words)
                place = left - _MARGIN, top - _MARGIN, right + _MARGIN, bottom + _MARGIN
                found = self._recognise(page, graphics, place)
                self._replace(result, layer, doubted, unreadable, found)
            except InputError as error:
                result.doubt = str(error)
        elif any(self._fonts[font].trust is Trust.UNSETTLED for font in fonts):
            result.doubt = _UNSETTLED
        for word in unmapped:
            word.text = UNMAPPED.sub("", word.text)
        result.words = [word for word in result.words if word.text]
        return result

    def _is_icon(self, each: LayerWord) -> bool:
        odd = (run for run in each.runs if UNMAPPED.search(run.text))
        return all(len(run.text) == 1 and self._fonts[run.style.font].is_icons for run in odd)

    def _replace(
        self,
        result: MendedText,
        layer: Sequence[LayerWord],
        doubted: set[Font],
        unreadable: Sequence[LayerWord],
        found: Sequence["RecognisedWord"],
    ) -> None:
        seen = _WordIndex([each.word for each in found])
        sure = {each.word for each in found if each.is_sure}
        wrong = set()
        for font in doubted:
            words = [each.word for each in layer if any(r.style.font == font for r in each.runs)]
            evidence = self._fonts[font]
            if evidence.trust is Trust.DOUBTED:
                evidence.trust = _verdict(words, seen, sure)
            if evidence.trust is Trust.WRONG:
                wrong.update(words)
            elif evidence.trust is Trust.UNSETTLED:
                result.doubt = _UNSETTLED
        for word, runs in unreadable:
            readings = seen.under(word)
            if len(word.text) == 1 and not any(r in sure and r.text.isalnum() for r in readings):
                result.has_icons = self._fonts[runs[0].style.font].is_icons = True
            elif readings:
                wrong.add(word)
            else:
                result.doubt = _UNSETTLED
        readings = list(dict.fromkeys(r for w in result.words if w in wrong for r in seen.under(w)))
        if 2 * len(wrong) > len(layer):
            right = _WordIndex([word for word in result.words if word not in wrong])
            readings = [e.word for e in found if e.word in readings or not right.under(e.word)]
        taken = _WordIndex(readings)
        kept = [word for word in result.words if word not in wrong and not taken.under(word, 0.5)]
        result.words, result.is_replaced = kept + readings, bool(wrong)

    def _recognise(
        self, page: pdfium.PdfPage, graphics: PageGraphics, place: Box
    ) -> list["RecognisedWord"]:
        from structgen.documents.ocr.recognition import recognise

        picture, place = draw(page, graphics, place, _PIXELS_A_POINT, _MOST_PIXELS)
        found = recognise(picture, self._language, place, -page.get_rotation() % 360)
        self.has_struck |= found.has_struck
        return found.words


class _WordIndex:
    """Words, for looking up by where they stand."""

    _CELL = 24

    def __init__(self, words: Sequence[Word]) -> None:
        self._cells: dict[int, list[Word]] = defaultdict(list)
        for word in words:
            for band in self._bands(word):
                self._cells[band].append(word)

    def under(self, word: Word, share: float = 0.3) -> list[Word]:
        """Return the words of the same angle that share this much of the smaller one's box."""
        near = dict.fromkeys(w for band in self._bands(word) for w in self._cells.get(band, ()))
        return [
            other
            for other in near
            if other.angle == word.angle
            and overlap(other.box, word.box) > share * min(area(other.box), area(word.box))
        ]

    def _bands(self, word: Word) -> range:
        return range(int(word.box[1] // self._CELL), int(word.box[3] // self._CELL) + 1)


def _verdict(words: Sequence[Word], seen: _WordIndex, sure: set[Word]) -> Trust:
    """Compare a font's words with what OCR is sure of, and its numbers by themselves too."""
    readings = [(word.text, seen.under(word)) for word in words]
    pairs = [
        (_folded(text), _folded("".join(word.text for word in read)))
        for text, read in readings
        if read and sure.issuperset(read)
    ]
    pairs = [(own, read) for own, read in pairs if read]
    if 2 * len(pairs) < sum(len(text) > 1 for text, _ in readings) or not pairs:
        return Trust.UNSETTLED
    for group in (pairs, [(own, read) for own, read in pairs if read.isdigit()]):
        if sum(bool(own) and own in read for own, read in group) < _AGREEMENT * len(group):
            return Trust.WRONG
    return Trust.CONFIRMED


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))


def count_outlined_letters(graphics: PageGraphics) -> int:
    """Count the small filled paths that have as many curves as a letter."""
    if len(graphics.marks) < _MANY_OUTLINES:
        return 0
    sizes = [native.count_segments(mark.item) for mark in graphics.marks if mark.fill]
    curved = [size for size in sizes if size > 14]
    return len(curved) if len(set(curved)) >= 8 else 0  # A chart's dots are all alike.


def _shows_paper(page: pdfium.PdfPage, graphics: PageGraphics) -> bool:
    """Tell a scanned sheet, which is light with a little dark ink, from a photograph."""
    place = enclosing(picture.box for picture in graphics.pictures)
    with switched_off(graphics.texts):
        shades = draw(page, graphics, place, 1, _MOST_PIXELS).picture.convert("L").histogram()
    return 0.75 < sum(shades[_PAPER:]) / sum(shades) < 1


def _fingerprint(graphics: PageGraphics) -> bytes:
    """Hash all that a page draws but its text."""
    digest = hashlib.sha256(repr([mark.box for mark in graphics.marks]).encode())
    digest.update(repr((graphics.box, graphics.count - len(graphics.texts))).encode())
    for picture in graphics.pictures:
        digest.update(repr(picture.box).encode() + native.picture_data(picture.item))
    return digest.digest()
