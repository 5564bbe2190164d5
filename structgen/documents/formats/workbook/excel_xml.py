"""The sheets of Excel's 2003 XML format, which many programs still export under the name XLS."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element, fromstring

from structgen.documents.formats.markup import Run, Script
from structgen.documents.formats.office_xml import attributes, tag
from structgen.documents.formats.workbook.cells import (
    LAST_COLUMN,
    CellContent,
    CellStyle,
    Sheet,
    SheetRow,
)
from structgen.documents.formats.workbook.number_formats import shown_date, shown_number, shown_text
from structgen.text.decoding import decode

_NAMED_FORMATS = {
    **{"General Number": "", "Fixed": "0.00", "Standard": "#,##0.00", "Percent": "0.00%"},
    **{"Scientific": "0.00E+00", "Currency": "#,##0.00", "Euro Currency": '"€"#,##0.00'},
    **dict.fromkeys(("Short Date", "Medium Date", "Long Date"), "m/d/yy"),
    **{"General Date": "m/d/yy h:mm", "Long Time": "h:mm:ss"},
    **dict.fromkeys(("Short Time", "Medium Time"), "h:mm"),
    **{
        name: '"{0}";"{0}";"{1}"'.format(*name.split("/"))
        for name in ("Yes/No", "True/False", "On/Off")
    },
}
_SCRIPTS = {
    "Superscript": Script.SUPER,
    "Sup": Script.SUPER,
    "Subscript": Script.SUB,
    "Sub": Script.SUB,
}
_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")
_EPOCH = datetime(1899, 12, 30)


def excel_xml_sheets(data: bytes) -> Iterator[Sheet]:
    declared = _ENCODING.match(data)
    book = fromstring(
        decode(data, declared=declared[1].decode() if declared else None).text.strip()
    )
    styles: dict[str, CellStyle] = {}
    for style in book.iterfind("{*}Styles/{*}Style"):
        names = attributes(style)
        styles[names.get("ID", "")] = _style(
            style, styles.get(names.get("Parent", ""), CellStyle())
        )
    for source in book.iterfind("{*}Worksheet"):
        visibility = source.findtext("{*}WorksheetOptions/{*}Visible", "")
        sheet = Sheet(attributes(source).get("Name", ""), is_hidden="Hidden" in visibility)
        column_styles = {}
        for column, _, settings in _numbered(source.findall("{*}Table/{*}Column"), "Span"):
            for at in range(column - 1, min(column + int(settings.get("Span", 0)), LAST_COLUMN)):
                column_styles[at] = settings.get("StyleID")
                sheet.hidden_columns.update([at] * (settings.get("Hidden") == "1"))
        for comment in source.iterfind(".//{*}Comment"):
            sheet.skipped.add("A comment", "".join(comment.itertext()))
        sheet.rows = _rows(source, styles, column_styles)
        yield sheet


def _numbered(
    elements: list[Element], extent: str
) -> Iterator[tuple[int, Element, dict[str, str]]]:
    """Number rows, columns or cells from 1. One may skip to an `Index`, or cover `extent` more."""
    number = 1
    for element in elements:
        settings = attributes(element)
        number = int(settings.get("Index", number))
        yield number, element, settings
        number += 1 + int(settings.get(extent, 0))


def _rows(
    sheet: Element, styles: dict[str, CellStyle], column_styles: dict[int, str | None]
) -> Iterator[SheetRow]:
    for number, element, of_row in _numbered(sheet.findall("{*}Table/{*}Row"), "Span"):
        row = SheetRow(number, is_hidden=of_row.get("Hidden") == "1")
        for column, cell, of_cell in _numbered(element.findall("{*}Cell"), "MergeAcross"):
            name = of_cell.get("StyleID") or of_row.get("StyleID") or column_styles.get(column - 1)
            if column <= LAST_COLUMN:
                row.cells[column - 1] = _content(cell, styles.get(name or "Default", CellStyle()))
                row.heights[column - 1] = 1 + int(of_cell.get("MergeDown", 0))
        yield row


def _style(style: Element, parent: CellStyle) -> CellStyle:
    font = attributes(style.find("{*}Font"))
    code = attributes(style.find("{*}NumberFormat")).get("Format", parent.number_format)
    return CellStyle(
        _SCRIPTS.get(font.get("VerticalAlign", ""), parent.script),
        font.get("StrikeThrough", str(int(parent.struck))) == "1",
        font.get("FontName", parent.font),
        _NAMED_FORMATS.get(code, code),
    )


def _content(cell: Element, style: CellStyle) -> CellContent:
    data = cell.find("{*}Data")
    kind, text = attributes(data).get("Type"), "" if data is None else data.text or ""
    if data is not None and len(data):
        return list(_runs(data, style))
    if not text.strip():
        return None if "Formula" in attributes(cell) and kind != "String" else ""
    if kind == "Number":
        text = shown_number(text, style.number_format)
    elif kind == "Boolean":
        text = "TRUE" if text.strip() == "1" else "FALSE"
    elif kind == "DateTime" and re.search("[dmyh]", style.number_format, re.I):
        days = (datetime.fromisoformat(text.strip()).replace(tzinfo=None) - _EPOCH) / timedelta(1)
        text = shown_number(days - (days < 61), style.number_format)
    else:
        text = shown_date(text) if kind == "DateTime" else shown_text(text, style.number_format)
    return style.applied_to(text)


def _runs(element: Element, style: CellStyle) -> Iterator[Run]:
    """Yield the runs of a text that is marked up with HTML's tags."""
    style = style._replace(
        script=_SCRIPTS.get(tag(element), style.script),
        struck=style.struck or tag(element) == "S",
        font=attributes(element).get("Face", style.font),
    )
    yield style.run(element.text or "")
    for child in element:
        yield from _runs(child, style)
        yield style.run(child.tail or "")
