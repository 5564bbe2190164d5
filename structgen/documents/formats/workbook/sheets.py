"""A workbook's visible sheets, with each cell as text."""

import io
import warnings
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO

from structgen.documents.file_types import locked
from structgen.documents.formats.parts import Page, table_text
from structgen.documents.formats.workbook.number_formats import shown

SheetRow = tuple[str, int, list[str]]
"""The sheet's name, the row's number and its cells."""

_ROWS_A_STEP = 500


def workbook_pages(data: bytes) -> Iterator[Page]:
    by_sheet = groupby(_filled_rows(io.BytesIO(data)), key=lambda row: row[0])
    tables = {name: table_text(cells for _, _, cells in rows) for name, rows in by_sheet}
    for name, table in tables.items():
        yield Page(f"Sheet: {name}\n{table}" if len(tables) > 1 else table)


def workbook_rows(content: Path | bytes) -> Iterator[list[SheetRow]]:
    """Yield a few hundred rows at a time, so that neither process holds a whole sheet."""
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        rows = _filled_rows(file)
        while step := list(islice(rows, _ROWS_A_STEP)):
            yield step


def _filled_rows(file: BinaryIO) -> Iterator[SheetRow]:
    return (row for row in _formatted_rows(file) if any(map(str.strip, row[2])))


def _formatted_rows(file: BinaryIO) -> Iterator[SheetRow]:
    import openpyxl

    warnings.simplefilter("ignore")
    try:
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    except Exception:  # XLS, XLSB, ODS, or an XLSX whose styles are beyond it.
        sheets = []
    if not sheets:
        yield from _unformatted_rows(file)
    for sheet in sheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs claim that every sheet is one cell large.
            for number, row in enumerate(sheet.iter_rows(), 1):
                yield sheet.title, number, [shown(c.value, c.number_format or "") for c in row]


def _unformatted_rows(file: BinaryIO) -> Iterator[SheetRow]:
    """Calamine reads more kinds of workbook, but holds a whole sheet and sees no formats."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise locked("workbook") from None
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            rows = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for number, row in enumerate(rows, 1):
                yield sheet.name, number, [shown(value) for value in row]
