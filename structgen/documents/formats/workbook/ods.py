"""The sheets of an OpenDocument spreadsheet, whose cells hold the text that they show."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from xml.etree.ElementTree import Element

from structgen.documents.formats.markup import Run
from structgen.documents.formats.office_xml import Package, attributes, streamed, tag
from structgen.documents.formats.opendocument import OpenDocumentReader
from structgen.documents.formats.workbook.cells import (
    LAST_COLUMN,
    CellContent,
    NumberCell,
    Sheet,
    SheetRow,
)
from structgen.documents.formats.workbook.number_formats import exact, shown_date, shown_number

_LAST_ROW = 1 << 20
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+)[\d.]*S")


def ods_sheets(package: Package) -> Iterator[Sheet]:
    with package.open("content.xml") as file:
        first = next(streamed(file, "automatic-styles", opening="body"), Element("missing"))
    reader = OpenDocumentReader(package, list(first) if tag(first) == "automatic-styles" else [])
    table = None

    def table_of(element: Element) -> Element | None:
        nonlocal table
        table = element if tag(element) == "table" else table
        return table

    with package.open("content.xml") as file:
        parts = streamed(file, "forms", "shapes", "table-column", "table-row", opening="table")
        for element, inside in groupby(parts, table_of):
            if element is not None:
                is_hidden = reader.properties(element).get("display") == "false"
                sheet = Sheet(attributes(element).get("name", ""), is_hidden=is_hidden)
                reader.skipped = sheet.skipped
                sheet.rows = _rows(inside, reader, sheet)
                yield sheet


def _rows(parts: Iterator[Element], reader: OpenDocumentReader, sheet: Sheet) -> Iterator[SheetRow]:
    column_styles: list[str] = []
    number = 1
    for part in parts:
        settings = attributes(part)
        is_hidden = settings.get("visibility", "visible") != "visible"
        match tag(part):
            case "forms":
                reader.add_controls(part)
            case "shapes":
                sheet.boxes.append(reader.blocks(part))
            case "table-column":
                first = len(column_styles)
                count = min(int(settings.get("number-columns-repeated", 1)), LAST_COLUMN - first)
                column_styles += [settings.get("default-cell-style-name", "")] * count
                sheet.hidden_columns.update(range(first, first + count * is_hidden))
            case "table-row":
                cells, heights = _cells(part, reader, column_styles, sheet)
                end = min(number + int(settings.get("number-rows-repeated", 1)), _LAST_ROW + 1)
                if cells:
                    yield from (
                        SheetRow(at, cells, heights, is_hidden) for at in range(number, end)
                    )
                number = end


def _cells(
    row: Element, reader: OpenDocumentReader, column_styles: list[str], sheet: Sheet
) -> tuple[dict[int, CellContent], dict[int, int]]:
    """Return the row's cells that have content, and the height of each."""
    cells: dict[int, CellContent] = {}
    heights, column = {}, 0
    for cell in row:
        settings = attributes(cell)
        count = int(settings.get("number-columns-repeated", 1))
        inherited = column_styles[column] if column < len(column_styles) else ""
        style = reader.style("table-cell", settings.get("style-name", inherited))
        if tag(cell) == "table-cell" and (content := _content(cell, style, reader)) != "":
            cells |= dict.fromkeys(range(column, min(column + count, LAST_COLUMN)), content)
            heights[column] = int(settings.get("number-rows-spanned", 1))
        sheet.boxes += (reader.block(child) for child in cell if tag(child) != "p")
        column += count
    return cells, heights


def _content(cell: Element, style: dict[str, str], reader: OpenDocumentReader) -> CellContent:
    settings, runs = attributes(cell), list[Run]()
    for paragraph in cell.iterfind("{*}p"):
        runs += [*[Run("\n")] * bool(runs), *reader.runs(paragraph, style)]
    text = "".join(run.text for run in runs)
    if any(run.struck for run in runs):
        return runs
    if "date-value" in settings:
        has_no_time = text and ":" not in text
        return shown_date(
            settings["date-value"].partition("T")[0] if has_no_time else settings["date-value"]
        )
    if time := _DURATION.fullmatch(settings.get("time-value", "")):
        sign, hours, minutes, seconds = time.groups()
        return f"{sign}{hours:0>2}:{minutes:0>2}" + f":{seconds:0>2}" * bool(int(seconds))
    if "boolean-value" in settings:
        return settings["boolean-value"].upper()
    if (value := settings.get("value")) and not text.startswith(("#", "Err:")):
        if text and text != value:
            return NumberCell(text, exact(Decimal(f"{float(value):.15g}")))
        # Programs other than spreadsheets save the bare number, or no text at all.
        return shown_number(value, _number_format(settings, style, reader))
    if not text:
        is_unsaved = "formula" in settings and settings.get("value-type") != "string"
        return (
            None if is_unsaved and cell.find("{*}p") is None else settings.get("string-value", "")
        )
    return runs


def _number_format(cell: dict[str, str], style: dict[str, str], reader: OpenDocumentReader) -> str:
    """Translate a cell's number style to Excel's notation."""
    parts = reader.number_styles.get(style.get("data-style-name", ""))
    if parts is None:
        unit = {"percentage": "0.##%", "currency": f'0.00 "{cell.get("currency", "")}"'}
        return unit.get(cell.get("value-type", ""), "")
    code = ""
    for part in parts:
        if tag(part) == "number":
            code += _digits_format(attributes(part))
        elif tag(part) in ("text", "currency-symbol") and (text := part.text):
            is_percent = tag(parts) == "percentage-style"
            code += "".join(c if c == "%" and is_percent else f"\\{c}" for c in text)
    return code if re.search("[0#]|General", code) else ""


def _digits_format(settings: dict[str, str]) -> str:
    whole = "0" * min(int(settings.get("min-integer-digits", 1)), 30)
    if "decimal-places" not in settings and len(whole) < 2:
        return "General"
    places = "0" * min(int(settings.get("decimal-places", 0)), 30)
    thousands = (len(settings.get("display-factor", "1").partition(".")[0]) - 1) // 3
    grouping = "#," * (settings.get("grouping") == "true")
    return f"{grouping}#{whole}{places and '.'}{places}{',' * thousands}"
