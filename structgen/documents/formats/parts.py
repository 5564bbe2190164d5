"""What every format is read into: pages of text, attachments, and tables as lines."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from structgen.documents.document import PageImage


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


def row_text(cells: Iterable[str]) -> str:
    """One line. An empty cell keeps its place, unless only empty ones follow."""
    folded = [cell.strip() for cell in cells]
    while folded and not folded[-1]:
        folded.pop()
    return " ".join(" | ".join(folded).split())


def table_text(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(filter(None, map(row_text, rows)))


def distinct(names: Iterable[str]) -> list[str]:
    """A repeat gets a number: "Note", "Note (2)". Empty names stay empty."""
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
