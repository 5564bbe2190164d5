"""What every format is read into: pages of text, attachments, and tables as lines."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from structgen.documents.boxes import WordBoxes
from structgen.documents.document import KeepImages, PageImage
from structgen.records import Note


@dataclass(frozen=True)
class ReadOptions:
    """How the user wants files read. `DocumentReader` describes each option."""

    ocr: str = "eng"
    images: KeepImages = KeepImages.NONE
    encoding: str | None = None


@dataclass(frozen=True)
class Page:
    """One page, or all of a file that has no pages. `unread` says why text is missing."""

    text: str
    unread: str | None = None
    image: PageImage | None = None
    notes: tuple[Note, ...] = ()
    boxes: WordBoxes = field(default_factory=WordBoxes)


@dataclass(frozen=True)
class Attachment:
    """A file inside another. `charset` is the encoding that a mail declares for it.

    `unread` says why its data could not be had.
    """

    name: str
    data: bytes
    charset: str | None = None
    unread: str | None = None


def row_text(cells: Iterable[str]) -> str:
    """Write a row as one line. An empty cell keeps its place, unless only empty ones follow."""
    folded = [cell.strip() for cell in cells]
    while folded and not folded[-1]:
        folded.pop()
    return " ".join(" | ".join(folded).split())


def table_text(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(filter(None, map(row_text, rows)))


def distinct(names: Iterable[str]) -> list[str]:
    """Number repeated names of columns or attachments: "Note", "Note (2)". Empty ones stay."""
    result: list[str] = []
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique and unique in taken:
            uses[name] += 1
            unique = f"{name} ({uses[name] + 1})"
        taken.add(unique)
        result.append(unique)
    return result
