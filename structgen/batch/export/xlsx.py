"""Writes a workbook with a sheet for each table. No cell is a formula or a link."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from structgen.batch.export.tables import Cell, OutputTable, OutputTables, UniqueNames, cut_to_units
from structgen.errors import OutputError

MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_CELL = 32_767
_LONGEST_SHEET_NAME = 31
_DIGITS = 15
_LARGEST_EXPONENT = 307
_FIRST_DATE = date(1900, 3, 1)  # Spreadsheets disagree about the days before it.
CUT_MARK = "… [cut]"
_NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.(\d{1,30}))?")
_COLUMN_WIDTH = 18


def write_xlsx(path: Path, tables: OutputTables, warn: Callable[[str], None]) -> None:
    """Write each table to a sheet, and go on in another sheet when one is full."""
    book = _WorkbookWriter(path)
    sheets = {table: book.add_sheet(table) for table in tables.all}
    for table, cells in tables.rows():
        if sheets[table].rows == MOST_ROWS:
            sheets[table].finish()
            sheets[table] = book.add_sheet(table)
        sheets[table].append(cells)
    for sheet in sheets.values():
        sheet.finish()
    book.close()
    if book.cells_cut:
        warn(
            f"Cells cut to Excel's {_LONGEST_CELL:,} characters: {book.cells_cut:,}. "
            "Export to another format to have them whole."
        )


class _WorkbookWriter:
    def __init__(self, path: Path) -> None:
        options = {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}
        self._workbook = xlsxwriter.Workbook(path, options)
        self._names = UniqueNames("History", longest=_LONGEST_SHEET_NAME)  # Excel keeps that one.
        self._formats: dict[int, Any] = {}
        self.bold = self._workbook.add_format({"bold": True})
        self.date = self._workbook.add_format({"num_format": "yyyy-mm-dd"})
        self.cells_cut = 0

    def add_sheet(self, table: OutputTable) -> "_SheetWriter":
        if len(table.columns) > _MOST_COLUMNS:
            raise OutputError(
                f"The table has {len(table.columns):,} columns, and Excel takes {_MOST_COLUMNS:,}.",
                hint="Export the results as .csv or .jsonl.",
            )
        name = self._names.claim(_NOT_IN_SHEET_NAMES.sub("_", table.name))
        return _SheetWriter(self, self._workbook.add_worksheet(name), table)

    def format_with(self, places: int) -> Any:
        if places not in self._formats:
            pattern = f"0.{'0' * places}" if places else "0"
            self._formats[places] = self._workbook.add_format({"num_format": pattern})
        return self._formats[places]

    def close(self) -> None:
        try:
            self._workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None


class _SheetWriter:
    def __init__(self, book: _WorkbookWriter, worksheet: Any, table: OutputTable) -> None:
        self._book = book
        self._worksheet = worksheet
        self._last_column = len(table.columns) - 1
        self._dates = {at for at, column in enumerate(table.columns) if column.is_date}
        self.rows = 0
        worksheet.set_column(0, self._last_column, _COLUMN_WIDTH)
        worksheet.set_row(0, None, book.bold)
        worksheet.freeze_panes(1, 0)
        self.append([column.name for column in table.columns])

    def append(self, cells: list[Cell]) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self._worksheet.write_boolean(self.rows, column, cell)
            elif isinstance(cell, int | Decimal) and _fits(Decimal(cell)):
                plain = _PLAIN_NUMBER.fullmatch(str(cell))
                look = plain and self._book.format_with(len(plain[1] or ""))
                self._worksheet.write_number(self.rows, column, float(cell), look)
            elif self.rows and column in self._dates and (day := _as_date(cell)):
                self._worksheet.write_datetime(self.rows, column, day, self._book.date)
            elif cell is not None:
                self._write_text(column, str(cell))
        self.rows += 1

    def finish(self) -> None:
        self._worksheet.autofilter(0, 0, self.rows - 1, self._last_column)

    def _write_text(self, column: int, text: str) -> None:
        if 2 * len(text) > _LONGEST_CELL and cut_to_units(text, _LONGEST_CELL) != text:
            text = cut_to_units(text, _LONGEST_CELL - len(CUT_MARK)) + CUT_MARK
            self._book.cells_cut += 1
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for its own markup, and copy it into the XML unescaped.
            self._worksheet.write_rich_string(self.rows, column, text[0], text[1], text[2:])
        else:
            self._worksheet.write_string(self.rows, column, text)


def _as_date(cell: Cell) -> date | None:
    with suppress(ValueError):
        if isinstance(cell, str) and (day := date.fromisoformat(cell)).isoformat() == cell:
            return day if day >= _FIRST_DATE else None
    return None


def _fits(number: Decimal) -> bool:
    """Whether Excel would show every digit. Others are written as text."""
    digits = len(number.as_tuple().digits)
    return digits <= _DIGITS and abs(number.adjusted()) <= _LARGEST_EXPONENT
