"""One table, as Excel opens it rightly in any script: UTF-8 behind a byte order mark."""

import csv
import re
from pathlib import Path

from structgen.batch.tables import Cell, Tables

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"[+-][\d.,]*")


def write_csv(path: Path, tables: Tables) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_spelled(column.name) for column in tables.all[0].columns)
        writer.writerows(map(_spelled, cells) for _, cells in tables.rows())


def _spelled(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return str(cell)
