"""The sheets of Excel's binary formats: XLS through xlrd, and XLSB through calamine."""

import io
import struct
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time
from itertools import pairwise
from typing import Any, BinaryIO

import olefile
import xlrd

from structgen.documents.file_types import locked
from structgen.documents.formats.markup import Script
from structgen.documents.formats.workbook.cells import CellContent, CellStyle, Sheet, SheetRow
from structgen.documents.formats.workbook.number_formats import (
    BUILT_IN,
    shown_date,
    shown_number,
    shown_text,
)

_SCRIPTS = {1: Script.SUPER, 2: Script.SUB}
_FORMULA_RECORD, _PASSWORD_RECORD, _OBJECT_RECORD = 0x0006, 0x002F, 0x005D


def xls_sheets(data: bytes) -> Iterator[Sheet]:
    records = _records(data)
    if _PASSWORD_RECORD in records:
        raise locked("workbook")
    # Libraries that cannot calculate save the empty text as the result of every formula.
    results = {(record[6], record[12:14]) for record in records[_FORMULA_RECORD]}
    is_uncalculated = results == {(3, b"\xff\xff")}
    book = xlrd.open_workbook(
        file_contents=data,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    for index in range(book.nsheets):
        source = book.sheet_by_index(index)
        sheet = Sheet(source.name, _rows(source, is_uncalculated), bool(source.visibility))
        sheet.hidden_columns.update(at for at, info in source.colinfo_map.items() if info.hidden)
        for note in source.cell_note_map.values():
            sheet.skipped.add("A comment", note.text)
        if _OBJECT_RECORD in records and not source.cell_note_map:
            sheet.skipped.add("Any picture, text box or check box")
        yield sheet
        book.unload_sheet(index)


def _records(data: bytes) -> defaultdict[int, list[bytes]]:
    """Return the start of each record, by type, for the kinds that xlrd does not tell of."""
    with olefile.OleFileIO(data) as file:
        stream = file.openstream("Workbook" if file.exists("Workbook") else "Book").read()
    records, at = defaultdict(list), 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        if kind in (_FORMULA_RECORD, _PASSWORD_RECORD, _OBJECT_RECORD):
            records[kind].append(stream[at + 4 : at + 18])
        at += 4 + size
    return records


def _rows(sheet: Any, is_uncalculated: bool) -> Iterator[SheetRow]:
    heights: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for top, bottom, left, _ in sheet.merged_cells:
        heights[top][left] = bottom - top
    for y in range(sheet.nrows):
        cells = {
            x: None if is_uncalculated and cell.value == "" else _content(sheet, y, x, cell)
            for x, cell in enumerate(sheet.row(y))
            if cell.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK)
        }
        is_hidden = y in sheet.rowinfo_map and bool(sheet.rowinfo_map[y].hidden)
        yield SheetRow(y + 1, cells, heights[y], is_hidden)


def _content(sheet: Any, y: int, x: int, cell: Any) -> CellContent:
    book = sheet.book
    style = book.xf_list[cell.xf_index]
    written = book.format_map.get(style.format_key)
    code = (written and written.format_str) or BUILT_IN.get(style.format_key, "")
    if changes := sheet.rich_text_runlist_map.get((y, x)):
        spans = pairwise([(0, style.font_index), *changes, (len(cell.value), 0)])
        return [_font(book, font).run(cell.value[start:end]) for (start, font), (end, _) in spans]
    if cell.ctype == xlrd.XL_CELL_TEXT:
        text = shown_text(cell.value, code)
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        text = "TRUE" if cell.value else "FALSE"
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code.get(cell.value, "#N/A")
    else:
        text = shown_number(cell.value, code, since_1904=bool(book.datemode))
    return _font(book, style.font_index).applied_to(text)


def _font(book: Any, index: int) -> CellStyle:
    if index >= len(book.font_list):
        return CellStyle()
    font = book.font_list[index]
    return CellStyle(_SCRIPTS.get(font.escapement, Script.NORMAL), bool(font.struck_out), font.name)


def xlsb_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """Yield the sheets with their bare values, since no library reads an XLSB's formats."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    for entry in book.sheets_metadata:
        values = book.get_sheet_by_name(entry.name).to_python(skip_empty_area=False)
        rows = (SheetRow(y, dict(enumerate(map(_bare, row)))) for y, row in enumerate(values, 1))
        sheet = Sheet(entry.name, rows, entry.visible != SheetVisibleEnum.Visible)
        sheet.skipped.add("The formatting of the cells, such as % or a currency,")
        yield sheet


def _bare(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return shown_number(value)
    return shown_date(value.isoformat()) if isinstance(value, date | time) else str(value)
