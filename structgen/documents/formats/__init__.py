"""One module for each kind of file. All but `plain` run in the reader's worker process."""

from collections.abc import Iterator
from dataclasses import dataclass

from structgen.documents.images import Images, PageImage
from structgen.documents.kinds import Kind


@dataclass(frozen=True)
class Page:
    """`unread` says why the page's text, or some of it, could not be had."""

    text: str
    unread: str | None = None
    image: PageImage | None = None


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes
    charset: str | None = None


def parts_of(
    kind: Kind, data: bytes, charset: str | None, ocr: str, images: Images = Images.NONE
) -> Iterator[Page | Attachment]:
    """Loads only the library that this kind needs."""
    match kind:
        case Kind.PDF:
            from structgen.documents.formats.pdf import pdf_pages

            yield from pdf_pages(data, ocr, images)
        case Kind.IMAGE:
            from structgen.documents.formats.image import image_pages

            yield from image_pages(data, ocr, images)
        case Kind.WORKBOOK:
            from structgen.documents.formats.workbook import workbook_pages

            yield from workbook_pages(data)
        case Kind.DOCX:
            from structgen.documents.formats.docx import docx_text

            yield Page(docx_text(data))
        case Kind.HTML:
            from structgen.documents.formats.html import html_text

            yield Page(html_text(data, charset))
        case Kind.MAIL:
            from structgen.documents.formats.mail import mail_parts

            yield from mail_parts(data)
