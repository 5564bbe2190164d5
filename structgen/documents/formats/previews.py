"""Pages of a PDF or an image drawn on demand, for a person to check values against.

Both functions run in the reader's child process, which is why they yield their one result.
"""

from collections.abc import Iterator
from itertools import islice

from structgen.documents.document import PageImage
from structgen.documents.file_types import FileType
from structgen.errors import InputError

_DPI = 150
_MOST_PIXELS = 4_000_000


def page_sizes(kind: FileType, data: bytes) -> Iterator[list[tuple[float, float]]]:
    """Yield the width and height of every page, as it is shown."""
    from structgen.documents import pictures
    from structgen.documents.formats.pdf.pages import open_pdf

    if kind is FileType.PDF:
        with open_pdf(data) as document:
            yield [document.get_page_size(index) for index in range(len(document))]
    else:
        pictures.set_up_pillow()
        yield [picture.size for picture in pictures.load_pictures(data, _MOST_PIXELS)]


def page_preview(kind: FileType, data: bytes, number: int) -> Iterator[PageImage]:
    """Yield the picture of one page. Pages count from 1."""
    from structgen.documents import pictures
    from structgen.documents.formats.pdf.pages import open_pdf

    picture = None
    if kind is FileType.PDF:
        with open_pdf(data) as document:
            if 0 < number <= len(document):
                picture = pictures.render(document[number - 1], _DPI, _MOST_PIXELS)
    elif number > 0:
        pictures.set_up_pillow()
        picture = next(islice(pictures.load_pictures(data, _MOST_PIXELS), number - 1, None), None)
    if picture is None:
        raise InputError(f"The {kind.value} has no page {number}.")
    yield pictures.compressed(picture)
