"""Photos and scans: their text by OCR, and their pictures."""

from collections.abc import Iterator

from structgen.documents.document import KeepImages
from structgen.documents.formats.parts import Page
from structgen.documents.ocr.recognition import NO_TEXT, recognise
from structgen.documents.pictures import load_pictures, page_image, set_up_pillow
from structgen.errors import InputError


def image_pages(data: bytes, ocr: str, images: KeepImages) -> Iterator[Page]:
    set_up_pillow()
    for picture in load_pictures(data):
        try:
            text = recognise(picture, ocr)
            unread = None if text else NO_TEXT
        except InputError as error:
            text, unread = "", str(error)
        if images is KeepImages.NONE:
            yield Page(text, unread)
        else:
            yield Page(text, image=page_image(picture, unread))
