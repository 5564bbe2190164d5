"""How a table looks to the model, whichever kind of file held it."""

from collections.abc import Iterable


def row_text(cells: Iterable[str]) -> str:
    """One line. An empty cell keeps its place, unless only empty ones follow."""
    folded = [cell.strip() for cell in cells]
    while folded and not folded[-1]:
        folded.pop()
    return " ".join(" | ".join(folded).split())


def table_text(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(filter(None, map(row_text, rows)))
