"""A PDF, page by page: its text where it has some, and OCR where it is a scan."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from structgen.documents import limits
from structgen.documents.document import KeepImages
from structgen.documents.file_types import locked
from structgen.documents.formats.parts import Page
from structgen.documents.layout import Box, arrange
from structgen.documents.ocr.tesseract import check_ocr
from structgen.errors import InputError

_LINE_END_HYPHENS = {0x02: "-", 0xAD: "-", 0xFFFE: "-"}
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_LONGEST_STAMP = 200
_SCANNED_SHARE = 0.3
_FEWEST_OUTLINES = 20


def open_pdf(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked("PDF") from None
        raise InputError(
            "The PDF is damaged or incomplete.", hint="Save or download it again."
        ) from None
    document.init_forms()
    return document


def pdf_pages(data: bytes, ocr: str, images: KeepImages) -> Iterator[Page]:
    with open_pdf(data) as document:
        for index in range(len(document)):
            try:
                yield _read(_with_fields_drawn(document, index), ocr, images)
            except pdfium.PdfiumError:
                yield Page("", unread="The page is damaged.")


def _with_fields_drawn(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """What was typed into a form is no part of the page's text until it is flattened."""
    page = document[index]
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[index]


def _read(page: pdfium.PdfPage, ocr: str, images: KeepImages) -> Page:
    try:
        drawn = _drawn_text(page.get_textpage())
        text = _UNMAPPED.sub("", drawn)
        is_garbled = 2 * len(text) < len(drawn)  # The fonts do not say which characters they show.
        is_scan = is_garbled or _is_picture(page, text)
        read = _scanned(page, "" if is_garbled else text, ocr) if is_scan else Page(text)
        is_shown = images is KeepImages.OF_ALL or (is_scan and images is KeepImages.OF_SCANS)
        return _with_image(read, page) if is_shown else read
    finally:
        page.close()


def _with_image(read: Page, page: pdfium.PdfPage) -> Page:
    from structgen.documents.pictures import page_image, render

    picture = render(page, most_pixels=limits.SHOWN_PIXELS)
    return Page(read.text, image=page_image(picture, read.unread))


def _is_picture(page: pdfium.PdfPage, text: str) -> bool:
    """A scan may carry a little real text: a page number, or the stamp of the scanning app."""
    if len(text) > _LONGEST_STAMP:
        return False
    objects = list(page.get_objects())
    images = [item.get_bounds() for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not text.strip():
        return bool(images) or len(objects) >= _FEWEST_OUTLINES
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    return bool(covered > _SCANNED_SHARE * page.get_width() * page.get_height())


def _scanned(page: pdfium.PdfPage, stamp: str, ocr: str) -> Page:
    from structgen.documents.ocr.recognition import NO_TEXT, recognise
    from structgen.documents.pictures import render

    try:
        check_ocr(ocr)
        text = recognise(render(page), ocr)
    except InputError as error:
        return Page(stamp, unread=str(error))
    if len(text) > 1.2 * len(stamp):  # Otherwise the page's own text was all, and is exact.
        return Page(text)
    return Page(stamp, unread=None if stamp else NO_TEXT)


def _drawn_text(characters: pdfium.PdfTextPage) -> str:
    """Text set at another angle, such as a note up the margin, follows the main text."""
    by_angle: dict[int, list[Box]] = defaultdict(list)
    for text, first, last in _words(characters):
        degrees = round(math.degrees(raw.FPDFText_GetCharAngle(characters, first)) / 30) * 30 % 360
        by_angle[degrees].append(_box(characters, text, (first, last), math.radians(degrees)))
    groups = sorted(by_angle.values(), key=len, reverse=True)
    return "\n\n".join(map(arrange, groups)).translate(_LIGATURES)


def _words(characters: pdfium.PdfTextPage) -> Iterator[tuple[str, int, int]]:
    codes = (raw.FPDFText_GetUnicode(characters, i) for i in range(characters.count_chars()))
    text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
    for word in re.finditer(r"[^\s\x02\ufffe]+[\x02\ufffe]?", text):
        yield word[0].translate(_LINE_END_HYPHENS), word.start(), word.end() - 1


def _box(characters: pdfium.PdfTextPage, text: str, ends: tuple[int, int], angle: float) -> Box:
    """Return a word's box, in axes turned so that text runs to the right and lines go down."""
    cos, sin = math.cos(angle), math.sin(angle)
    boxes = [characters.get_charbox(index, loose=True) for index in ends]
    corners = [(x, y) for x0, y0, x1, y1 in boxes for x, y in ((x0, y0), (x1, y1))]
    along = [x * cos - y * sin for x, y in corners]
    down = [-x * sin - y * cos for x, y in corners[:2]]
    return Box(text, min(along), min(down), max(along), max(down))
