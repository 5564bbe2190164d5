"""A workbook of any format as pages of text, or as a stream of rows."""

import io
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from structgen.documents.file_types import OLD_OFFICE
from structgen.documents.formats.delimited import Cells
from structgen.documents.formats.markup import HIDDEN, Skipped, runs_text
from structgen.documents.formats.office_xml import Package
from structgen.documents.formats.parts import Page, table_text
from structgen.documents.formats.workbook.cells import NumberCell, Sheet, SheetRow, column_letters
from structgen.records import Note

_ROWS_A_STEP = 500
_UNSAVED = "A formula with no saved value (open the workbook and save it again)"


def workbook_pages(data: bytes) -> Iterator[Page]:
    """Yield a page for each visible sheet, without its hidden rows and columns."""
    skipped, texts, notes = Skipped(), {}, tuple[Note, ...]()
    for sheet in _sheets(io.BytesIO(data)):
        if sheet.is_hidden:
            skipped.add("A hidden sheet", sheet.name)
            continue
        table = table_text(_visible_rows(sheet, skipped))
        if text := "\n".join(filter(None, [table, *sheet.boxes])):
            texts[sheet.name] = text
        notes += sheet.skipped.notes()
    pages = [f"Sheet: {name}\n{text}" if len(texts) > 1 else text for name, text in texts.items()]
    notes = skipped.notes() + notes
    yield from (Page(text, notes=notes) for text in pages or [""])


def workbook_rows(content: Path | bytes) -> Iterator[list[tuple[str, Cells]]]:
    """Yield the rows of the visible sheets, each with its sheet's name, a few hundred at a time.

    Hidden rows and columns are included, so that a filter left on in a table loses none of it.
    """
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        visible = (sheet for sheet in _sheets(file) if not sheet.is_hidden)
        rows = ((sheet.name, row) for sheet in visible for row in _all_rows(sheet))
        while step := list(islice(rows, _ROWS_A_STEP)):
            yield step


def _sheets(file: BinaryIO) -> Iterator[Sheet]:
    is_old = file.read(len(OLD_OFFICE)) == OLD_OFFICE
    package = Package(file) if not is_old and zipfile.is_zipfile(file) else None
    file.seek(0)
    if is_old:
        from structgen.documents.formats.workbook.xls import xls_sheets

        return xls_sheets(file.read())
    if package is None:
        from structgen.documents.formats.workbook.excel_xml import excel_xml_sheets

        return excel_xml_sheets(file.read())
    if "xl/workbook.xml" in package:
        from structgen.documents.formats.workbook.xlsx import xlsx_sheets

        return xlsx_sheets(package)
    if "content.xml" in package:
        from structgen.documents.formats.workbook.ods import ods_sheets

        return ods_sheets(package)
    from structgen.documents.formats.workbook.xls import xlsb_sheets

    return xlsb_sheets(file)


def _visible_rows(sheet: Sheet, skipped: Skipped) -> Iterator[list[str]]:
    merged = _MergedCells()
    for row in sheet.rows:
        texts = merged.filled(row, _texts(sheet, row, skipped))
        for text in texts:
            if (
                isinstance(text, NumberCell) and not text
            ):  # Its format shows nothing, as `;;;` does.
                skipped.add(HIDDEN, str(text.value))
        if row.is_hidden:
            skipped.add("A hidden row", " ".join(texts))
            continue
        for column, text in enumerate(texts):
            if column in sheet.hidden_columns:
                skipped.add("A hidden column", text)
        yield [text for column, text in enumerate(texts) if column not in sheet.hidden_columns]


def _all_rows(sheet: Sheet) -> Iterator[Cells]:
    merged = _MergedCells()
    for row in sheet.rows:
        skipped = Skipped()
        texts = merged.filled(row, _texts(sheet, row, skipped))
        doubt = " ".join(note.message for note in skipped.notes())
        if doubt or any(map(str.strip, texts)):
            yield Cells(row.number, texts, doubt or None)


def _texts(sheet: Sheet, row: SheetRow, skipped: Skipped) -> list[str]:
    texts = [""] * (max(row.cells, default=-1) + 1)
    for column, content in row.cells.items():
        if content is None:
            skipped.add(_UNSAVED, f"{sheet.name}!{column_letters(column)}{row.number}")
        else:
            texts[column] = content if isinstance(content, str) else runs_text(content, skipped)
    return texts


class _MergedCells:
    """Repeats a cell that is merged downward in each of its rows, since it holds for each."""

    def __init__(self) -> None:
        self._hanging: dict[int, tuple[int, str]] = {}

    def filled(self, row: SheetRow, texts: list[str]) -> list[str]:
        self._hanging = {at: cell for at, cell in self._hanging.items() if cell[0] > row.number}
        for column, (_, text) in self._hanging.items() if any(texts) else ():
            texts += [""] * (column + 1 - len(texts))
            texts[column] = text
        for column, height in row.heights.items():
            if height > 1 and column < len(texts):
                self._hanging[column] = row.number + height, texts[column]
        return texts
