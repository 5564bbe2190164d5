"""Choosing a file's parser, and running it in a child process, where it cannot crash a batch."""

import functools
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from structgen.documents import limits
from structgen.documents.document import KeepImages
from structgen.documents.file_types import FileType, detect_file_type, suffix_of
from structgen.documents.formats.parts import Attachment, Page, ReadOptions
from structgen.documents.formats.plain import plain_page
from structgen.errors import InputError
from structgen.isolation import CrashedError, IsolatedProcess, StalledError

_Item = TypeVar("_Item")

_AGAIN = "Save or download it again."
_in_progress: Iterator[Any] = iter(())  # Set in the child process only.


def parts_of(
    kind: FileType, data: bytes, charset: str | None, options: ReadOptions
) -> Iterator[Page | Attachment]:
    """Yield a file's pages and attachments, importing only the library that its type needs."""
    match kind:
        case FileType.PDF:
            from structgen.documents.formats.pdf.pages import pdf_pages

            yield from pdf_pages(data, options.ocr, options.images)
        case FileType.IMAGE:
            from structgen.documents.formats.image import image_pages

            yield from image_pages(data, options.ocr, options.images)
        case FileType.WORKBOOK:
            from structgen.documents.formats.workbook.sheets import workbook_pages

            yield from workbook_pages(data)
        case FileType.DOCX:
            from structgen.documents.formats.docx.body import docx_page

            yield docx_page(data, functools.partial(_included, options))
        case FileType.HTML:
            from structgen.documents.formats.html import html_page

            yield html_page(data, options.encoding, charset)
        case FileType.MAIL:
            from structgen.documents.formats.mail import mail_parts

            yield from mail_parts(data, options.encoding)
        case FileType.OUTLOOK:
            from structgen.documents.formats.outlook import outlook_parts

            yield from outlook_parts(data, options.encoding)
        case FileType.RTF:
            from structgen.documents.formats.rtf import rtf_page

            yield rtf_page(data)
        case FileType.OPENDOCUMENT:
            from structgen.documents.formats.opendocument import opendocument_pages

            yield from opendocument_pages(data)
        case FileType.PPTX:
            from structgen.documents.formats.pptx import pptx_pages

            yield from pptx_pages(data)
        case FileType.ARCHIVE:
            from structgen.documents.formats.archive import archive_members

            yield from archive_members(data)


def _included(options: ReadOptions, data: bytes, name: str) -> Page:
    """Read a file that is part of another's text, such as a web page or a scan in a DOCX."""
    is_unnamed = suffix_of(name) in ("", ".dat", ".bin")  # With tags in it, it is a web page.
    kind = detect_file_type(io.BytesIO(data), name + ".html" * is_unnamed, options.encoding)
    parts: list[Page | Attachment]
    if kind is FileType.TEXT:
        parts = [plain_page(data, suffix_of(name), options.encoding, None)]
    else:
        parts = list(parts_of(kind, data, None, replace(options, images=KeepImages.NONE)))
    pages = [part for part in parts if isinstance(part, Page)]
    return Page(
        "\n".join(page.text for page in pages).strip(),
        next((page.unread for page in pages if page.unread), None),
        notes=tuple(note for page in pages for note in page.notes),
    )


def parse_isolated(
    process: IsolatedProcess,
    kind: FileType,
    parser: Callable[..., Iterator[_Item]],
    *arguments: object,
) -> Iterator[_Item]:
    """Run the generator `parser` in the child, a step at a time. Any fault is an InputError."""
    try:
        step = process.call(_begin, parser, arguments, timeout=limits.STEP_SECONDS)
        while step is not None:
            yield step
            step = process.call(_advance, timeout=limits.STEP_SECONDS)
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
