"""Photos and scans: their text by OCR, and their pictures."""

import functools
from collections.abc import Iterator

from structgen.documents.document import KeepImages
from structgen.documents.formats.markup import STRUCK_OUT, Skipped
from structgen.documents.formats.parts import Page
from structgen.documents.layout.reading_order import PageArranger
from structgen.documents.ocr.recognition import recognise
from structgen.documents.ocr.tesseract import NO_TEXT
from structgen.documents.pictures import load_pictures, page_image, set_up_pillow
from structgen.errors import InputError
from structgen.records import Box


def image_pages(data: bytes, ocr: str, images: KeepImages) -> Iterator[Page]:
    """Yield each page of an image file."""
    set_up_pillow()
    arranger = PageArranger()
    for number, picture in enumerate(load_pictures(data), 1):
        skipped = Skipped()
        try:
            found, has_struck = recognise(picture, ocr, (0, 0, *picture.size))
            if has_struck:
                skipped.add_page(STRUCK_OUT, number)
            unread = None if found else NO_TEXT
        except InputError as error:
            found, unread = [], str(error)
        words = (each.word for each in found)
        text, boxes = arranger.arrange(words, functools.partial(_as_fractions, picture.size))
        if images is KeepImages.NONE:
            yield Page(text, unread, notes=skipped.notes(), boxes=boxes)
        else:
            yield Page(text, image=page_image(picture, unread), notes=skipped.notes(), boxes=boxes)


def _as_fractions(size: tuple[int, int], box: Box) -> Box:
    return box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]
