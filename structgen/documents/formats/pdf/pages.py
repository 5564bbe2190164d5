"""A PDF, page by page: the text that it shows, and OCR where that is missing or wrong."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from structgen.documents import limits
from structgen.documents.boxes import area
from structgen.documents.document import KeepImages
from structgen.documents.file_types import locked
from structgen.documents.formats.markup import HIDDEN, STRUCK_OUT, Skipped, listed
from structgen.documents.formats.parts import Page
from structgen.documents.formats.pdf import marks
from structgen.documents.formats.pdf.annotations import Annotations, take_annotations, xfa_text
from structgen.documents.formats.pdf.bidi import in_logical_order
from structgen.documents.formats.pdf.characters import shown_text
from structgen.documents.formats.pdf.fonts import FontCheck
from structgen.documents.formats.pdf.graphics import PageGraphics
from structgen.documents.formats.pdf.scans import PageScanner, count_outlined_letters
from structgen.documents.formats.pdf.text_layer import LayerWord, drawn_once, words_of
from structgen.documents.formats.pdf.visibility import VisibilityCheck
from structgen.documents.formats.symbols import is_symbol_font
from structgen.documents.layout.reading_order import PageArranger
from structgen.documents.layout.words import Word
from structgen.documents.ocr.tesseract import NO_TEXT
from structgen.errors import InputError
from structgen.records import Box, Note, NoteKind

_LOGO_SHARE = 0.05  # Of the page; a larger picture may hold something that matters.
_FEWEST_TRANSCRIBED = 200
_XFA_ADVICE = "Print it to a new PDF from Adobe Reader to have its pages read."


def open_pdf(data: bytes) -> pdfium.PdfDocument:
    """Open a PDF with its form. Raise InputError if it is locked or damaged."""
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
    """Yield each page. The notes on the whole document come with the last."""
    with open_pdf(data) as document:
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            yield _xfa_page(document)
            return
        reader = _PageReader(document, ocr, is_shown=images is KeepImages.OF_ALL)
        for number in range(1, len(document) + 1):
            try:
                page, is_scan = reader.read(number)
                if images is KeepImages.OF_ALL or (is_scan and images is KeepImages.OF_SCANS):
                    page = _with_image(page, data, number)
            except pdfium.PdfiumError:
                page = Page("", unread="The page is damaged.")
            yield reader.as_last(page) if number == len(document) else page


def _xfa_page(document: pdfium.PdfDocument) -> Page:
    """Such a form's pages only say that it needs Adobe's viewer, so its data stands for them."""
    if not (text := xfa_text(document)):
        raise InputError("The PDF is an XFA form with nothing entered in it.", hint=_XFA_ADVICE)
    message = "The PDF is an XFA form. Only the names and values of its fields were read."
    return Page(text, notes=(Note(NoteKind.SKIPPED, f"{message} {_XFA_ADVICE}"),))


def _with_image(read: Page, data: bytes, number: int) -> Page:
    from structgen.documents.pictures import page_image, render

    with open_pdf(data) as untouched:  # Reading a page hides its annotations.
        picture = render(untouched[number - 1], most_pixels=limits.SHOWN_PIXELS)
    return replace(read, unread=None, image=page_image(picture, read.unread))


class _PageReader:
    """Reads one document's pages in turn, and gathers the notes on all of them.

    If every page `is_shown` to a vision model, no picture is left out.
    """

    def __init__(self, document: pdfium.PdfDocument, ocr: str, *, is_shown: bool) -> None:
        self._document, self._is_shown = document, is_shown
        self._visibility, self._fonts = VisibilityCheck(), FontCheck()
        self._scanner, self._arranger = PageScanner(ocr, self._fonts), PageArranger()
        self._skipped = Skipped()
        self._replaced: list[str] = []
        self._doubted: dict[str, list[str]] = {}
        self._has_fields = False

    def read(self, number: int) -> tuple[Page, bool]:
        """Return a page, and whether its picture says more than its text layer."""
        page = self._document[number - 1]
        try:
            annotations = take_annotations(page, self._skipped)
            self._has_fields |= annotations.has_fields
            # A stamp's or a note's appearance is no part of the page's text until it is flattened.
            if annotations.must_flatten:
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
                page.close()
                page = self._document[number - 1]
            graphics = PageGraphics(page)
            words, unread, is_scan = self._words(page, number, graphics, annotations)
            if self._scanner.has_struck:
                self._scanner.has_struck = False
                self._skipped.add_page(STRUCK_OUT, number)
            as_fractions = functools.partial(_as_fractions, graphics.box, page.get_rotation())
            text, boxes = self._arranger.arrange(words, as_fractions)
            return Page(text, unread, boxes=boxes), is_scan
        finally:
            page.close()

    def as_last(self, page: Page) -> Page:
        """Add what concerns the whole document to its last page."""
        for index in range(self._document.count_attachments()):
            self._skipped.add("An attached file", self._document.get_attachment(index).get_name())
        notes = list(self._skipped.notes())
        if self._replaced:
            message = (
                f"Some fonts misname their letters, so OCR read that text{listed(self._replaced)}."
            )
            notes.append(Note(NoteKind.OCR, message))
        for cause, pages in self._doubted.items():
            message = f"Some fonts misname their letters, so text may be wrong{listed(pages)}."
            notes.append(Note(NoteKind.OCR, f"{message} {cause}"))
        is_xfa = self._document.get_formtype() == raw.FORMTYPE_XFA_FOREGROUND
        if is_xfa and not self._has_fields:
            texts = filter(None, (page.text, xfa_text(self._document)))
            page = replace(page, text="\n\n".join(texts))
            message = "The PDF is an XFA form, and its pages may only stand in for it."
            notes.append(Note(NoteKind.SKIPPED, f"{message} {_XFA_ADVICE}"))
        return replace(page, notes=tuple(notes))

    def _words(
        self, page: pdfium.PdfPage, number: int, graphics: PageGraphics, annotations: Annotations
    ) -> tuple[list[Word], str | None, bool]:
        """Return the page's words, why some could not be had, and whether it is a scan."""
        graphics.horizontals += annotations.strikes
        layer, transcribed = self._text_layer(page, number, graphics)
        mended = self._scanner.mended(page, graphics, layer)
        words = mended.words + annotations.words
        if mended.doubt and not words:
            return [], f"Its fonts do not name their letters. {mended.doubt}", True
        if mended.doubt:
            self._doubted.setdefault(mended.doubt, []).append(f"page {number}")
        self._replaced += [f"page {number}"] * mended.is_replaced
        if mended.has_icons:
            self._skipped.add_page("A symbol that its font does not name", number)
        own = sum(len(word.text) + 1 for word in words)
        is_misnamed = bool(mended.doubt) or mended.is_replaced
        if transcribed < _FEWEST_TRANSCRIBED and self._scanner.is_scan(page, graphics, own):
            try:
                found = self._scanner.words_in_pictures(page, graphics, words)
            except InputError as error:
                return words, str(error), True
            is_scan = own <= _FEWEST_TRANSCRIBED or len(found) > len(words) / 4
            return words + found, None if words or found else NO_TEXT, is_scan or is_misnamed
        has_picture = any(area(p.box) > _LOGO_SHARE * area(graphics.box) for p in graphics.pictures)
        if (has_picture or count_outlined_letters(graphics)) and not (
            transcribed or self._is_shown
        ):
            self._skipped.add_page("A picture", number)
        marks.set_walls(words, graphics)
        return marks.with_checkboxes(words, graphics), None, is_misnamed

    def _text_layer(
        self, page: pdfium.PdfPage, number: int, graphics: PageGraphics
    ) -> tuple[list[LayerWord], int]:
        """Return the words that the page shows, and how many characters only transcribe a scan."""
        characters, runs, has_hidden, transcribed = self._visibility.visible(page, graphics)
        if has_hidden:
            self._skipped.add_page(HIDDEN, number)
        runs = marks.without_struck(
            drawn_once(runs, characters), characters, graphics, self._skipped
        )
        if not transcribed:
            self._fonts.examine(runs, characters)
        symbolic = {
            font for font in {run.style.font for run in runs} if is_symbol_font(font.family)
        }
        for run in runs if symbolic else ():
            if run.style.font in symbolic:
                run.text = shown_text(run)
        runs = in_logical_order(marks.with_fractions(runs, graphics), characters)
        return list(words_of(runs, characters)), transcribed


def _as_fractions(page: Box, rotation: int, box: Box) -> Box:
    """Return a box as fractions of the page, which is shown turned clockwise by `rotation`."""
    width, height = page[2] - page[0] or 1, page[3] - page[1] or 1
    left, right = (box[0] - page[0]) / width, (box[2] - page[0]) / width
    top, bottom = (box[1] - page[1]) / height, (box[3] - page[1]) / height
    for _ in range(rotation // 90):
        left, top, right, bottom = 1 - bottom, left, 1 - top, right
    return left, top, right, bottom
