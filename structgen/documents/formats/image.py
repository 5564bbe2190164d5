"""Photos and scans, through OCR."""

from collections.abc import Iterator

from structgen.documents.formats import Page
from structgen.documents.ocr import NO_TEXT, recognise
from structgen.documents.pictures import load_pictures


def image_pages(data: bytes, ocr: str) -> Iterator[Page]:
    for picture in load_pictures(data):
        text = recognise(picture, ocr)
        yield Page(text, unread=None if text else NO_TEXT)
