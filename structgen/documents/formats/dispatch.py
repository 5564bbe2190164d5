"""Parsers run in another process, a step at a time, so that no file can crash or hang a batch."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from structgen.documents import limits
from structgen.documents.document import KeepImages
from structgen.documents.file_types import FileType
from structgen.documents.formats.parts import Attachment, Page
from structgen.errors import InputError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError

Step = TypeVar("Step")

_AGAIN = "Save or download it again."
_in_progress: Iterator[Any] = iter(())  # In the worker's process only.


def parts_of(
    kind: FileType, data: bytes, charset: str | None, ocr: str, images: KeepImages = KeepImages.NONE
) -> Iterator[Page | Attachment]:
    """Loads only the library that this kind needs."""
    match kind:
        case FileType.PDF:
            from structgen.documents.formats.pdf import pdf_pages

            yield from pdf_pages(data, ocr, images)
        case FileType.IMAGE:
            from structgen.documents.formats.image import image_pages

            yield from image_pages(data, ocr, images)
        case FileType.WORKBOOK:
            from structgen.documents.formats.workbook import workbook_pages

            yield from workbook_pages(data)
        case FileType.DOCX:
            from structgen.documents.formats.docx import docx_text

            yield Page(docx_text(data))
        case FileType.HTML:
            from structgen.documents.formats.html import html_text

            yield Page(html_text(data, charset))
        case FileType.MAIL:
            from structgen.documents.formats.mail import mail_parts

            yield from mail_parts(data)


def parse_isolated(
    worker: IsolatedProcess,
    kind: FileType,
    parser: Callable[..., Iterator[Step]],
    *arguments: object,
) -> Iterator[Step]:
    """What the generator `parser` yields, each step within the time limit; else InputError."""
    try:
        step = worker.call(_begin, parser, arguments, timeout=limits.STEP_SECONDS)
        while step is not None:
            yield step
            step = worker.call(_advance, timeout=limits.STEP_SECONDS)
    except InputError:
        raise
    except StalledError as error:
        raise InputError(f"Reading the {kind.value} hung: {error}.", hint=_AGAIN) from None
    except CrashedError as error:
        raise InputError(f"Reading the {kind.value} crashed: {error}.", hint=_AGAIN) from None
    except ImportError as error:
        raise InputError(f"A library is missing: {error}.", hint="Reinstall structgen.") from None
    except Exception as error:
        cause = str(error).strip().rstrip(".")[:200] or type(error).__name__
        raise InputError(f"The {kind.value} is damaged ({cause}).", hint=_AGAIN) from None


def _begin(parser: Callable[..., Iterator[Any]], arguments: tuple[object, ...]) -> Any:
    global _in_progress
    _in_progress = parser(*arguments)
    return _advance()


def _advance() -> Any:
    return next(_in_progress, None)
