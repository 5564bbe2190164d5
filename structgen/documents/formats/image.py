"""Photos and scans: their text by OCR, and their pictures."""

from collections.abc import Iterator

from structgen.documents.formats import Page
from structgen.documents.images import Images
from structgen.documents.ocr import NO_TEXT, recognise
from structgen.documents.pictures import load_pictures, page_image
from structgen.errors import InputError


def image_pages(data: bytes, ocr: str, images: Images) -> Iterator[Page]:
    for picture in load_pictures(data):
        try:
            text = recognise(picture, ocr)
            unread = None if text else NO_TEXT
        except InputError as error:
            text, unread = "", str(error)
        if images is Images.NONE:
            yield Page(text, unread)
        else:
            yield Page(text, image=page_image(picture, unread))
