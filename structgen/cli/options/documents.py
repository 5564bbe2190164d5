"""The options that say how documents are read, and the one document that `--input` names."""

import select
import stat
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from structgen.cli.display import console
from structgen.cli.options.groups import Panel
from structgen.documents import limits
from structgen.documents.document import Document, KeepImages

if TYPE_CHECKING:
    from structgen.documents.reader import DocumentReader

_PATIENCE_SECONDS = 2.0
_STDIN = "stdin"

_documents = Panel("Documents")

EncodingOption = Annotated[
    str | None,
    _documents(
        "--encoding", "How to read text that is not Unicode, in place of a guess.", metavar="NAME"
    ),
]


@dataclass(frozen=True)
class OcrOptions:
    ocr: Annotated[
        str, _documents("--ocr", "Tesseract's language for scans.", metavar="LANG|off")
    ] = "eng"
    encoding: EncodingOption = None

    def reader(self) -> "DocumentReader":
        from structgen.documents.reader import DocumentReader

        return DocumentReader(self.ocr, encoding=self.encoding)


@dataclass(frozen=True)
class DocumentOptions(OcrOptions):
    vision: Annotated[
        bool | None,
        _documents(
            "--vision/--no-vision",
            "Show every page as an image, or none. Else a model that can see is shown scans.",
            show_default=False,
        ),
    ] = None

    def reader(self) -> "DocumentReader":
        from structgen.documents.reader import DocumentReader

        images = {None: KeepImages.OF_SCANS, True: KeepImages.OF_ALL, False: KeepImages.NONE}[
            self.vision
        ]
        return DocumentReader(self.ocr, images, self.encoding)


def read_document(
    path: Path | None, reader: "DocumentReader", *, use_stdin: bool
) -> Document | None:
    """Read the named file or else piped stdin. Return None where there is neither."""
    if path is not None and str(path) != "-":
        if _is_pipe(path):
            with path.open("rb") as pipe:
                return _first(reader.read_bytes(pipe.read(_most_bytes()), str(path)))
        return _first(reader.read(path, str(path)))
    if path is None and (not use_stdin or sys.stdin is None or sys.stdin.isatty()):
        return None
    if not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
        console.notice("Waiting for a document on stdin. If none is coming, use --no-stdin.")
    data = sys.stdin.buffer.read(_most_bytes())
    return _first(reader.read_bytes(data, _STDIN)) if data or path else None


def _most_bytes() -> int:
    """Return a size a little past the limit, so that the reader refuses a longer stream."""
    return (limits.FILE_MB + 1) << 20


def _is_pipe(path: Path) -> bool:
    try:
        return stat.S_ISFIFO(path.stat().st_mode)
    except OSError:
        return False


def _first(documents: list[Document]) -> Document:
    from structgen.api.model import without_attachments

    first = documents[0]
    if first.failure:
        named = replace(first.failure, message=f"{first.source}: {first.failure.message}")
        return replace(first, failure=named)
    return without_attachments(documents)
