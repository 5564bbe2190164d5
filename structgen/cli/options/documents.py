"""The options that say how documents are read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from structgen.cli.options.groups import Panel
from structgen.documents.document import KeepImages

if TYPE_CHECKING:
    from structgen.documents.reader import DocumentReader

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

        images = KeepImages.of(all_pages=bool(self.vision), allowed=self.vision is not False)
        return DocumentReader(self.ocr, images, self.encoding)
