"""Streams the sheets of an XLSX.

When openpyxl streams, it gives neither merged nor hidden cells, and a formula or its value but not
both, so it cannot tell an empty cell from a formula that was never calculated.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from selectolax.lexbor import LexborHTMLParser

from structgen.documents.formats.drawingml import shape_text
from structgen.documents.formats.markup import Run, Script, Skipped, checkbox
from structgen.documents.formats.office_xml import Package, attributes, link_id, streamed, tag
from structgen.documents.formats.workbook.cells import (
    LAST_COLUMN,
    CellContent,
    CellStyle,
    Sheet,
    SheetRow,
)
from structgen.documents.formats.workbook.number_formats import (
    BUILT_IN,
    shown_date,
    shown_number,
    shown_text,
)

_WORKBOOK = "xl/workbook.xml"
_TRUE = ("1", "true")
_SCRIPTS = {"superscript": Script.SUPER, "subscript": Script.SUB}
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]+(\d+)["']""")
_SCANNED_BYTES, _OVERLAP = 1 << 20, 100


def xlsx_sheets(package: Package) -> Iterator[Sheet]:
    workbook, links = package.xml(_WORKBOOK), package.links(_WORKBOOK)
    reader = _SheetReader(package, workbook)
    for entry in workbook.iterfind("{*}sheets/{*}sheet"):
        is_hidden = entry.get("state", "visible") != "visible"
        yield reader.sheet(entry.get("name", ""), links[link_id(entry)].part, is_hidden)


class _SheetReader:
    def __init__(self, package: Package, workbook: Element) -> None:
        self._package = package
        self._since_1904 = attributes(workbook.find("{*}workbookPr")).get("date1904") in _TRUE
        # Libraries that cannot calculate ask for this, and save 0 or nothing as each result.
        self._uncalculated = attributes(workbook.find("{*}calcPr")).get("fullCalcOnLoad") in _TRUE
        self._styles = _styles(
            package.xml([*package.linked(_WORKBOOK, "styles"), "xl/styles.xml"][0])
        )
        self._strings: list[str | list[Run | str]] = []
        strings = [*package.linked(_WORKBOOK, "sharedStrings"), "xl/sharedStrings.xml"][0]
        if strings in package:
            with package.open(strings) as file:
                self._strings = list(map(_string, streamed(file, "si")))

    def sheet(self, name: str, part: str, is_hidden: bool) -> Sheet:
        sheet = Sheet(name, is_hidden=is_hidden)
        sheet.rows = self._rows(part, sheet)
        return sheet

    def _rows(self, part: str, sheet: Sheet) -> Iterator[SheetRow]:
        heights, number = self._merges(part), 0
        with self._package.open(part) as file:
            for element in streamed(file, "col", "row"):
                is_hidden = element.get("hidden") in _TRUE
                if tag(element) == "row":
                    number = int(element.get("r", number + 1))
                    yield SheetRow(number, self._cells(element), heights.get(number, {}), is_hidden)
                elif is_hidden:
                    last = min(int(element.get("max", 0)), LAST_COLUMN)
                    sheet.hidden_columns.update(range(int(element.get("min", 1)) - 1, last))
        self._add_drawings(part, sheet)

    def _merges(self, part: str) -> dict[int, dict[int, int]]:
        """Find the merged cells ahead of time, since a sheet lists them after its rows."""
        heights: defaultdict[int, dict[int, int]] = defaultdict(dict)
        with self._package.open(part) as file:
            block = b""
            while more := file.read(_SCANNED_BYTES):
                block = block[-_OVERLAP:] + more
                for letters, first, last in _MERGE.findall(block):
                    heights[int(first)][_column(letters.decode())] = int(last) - int(first) + 1
        return heights

    def _cells(self, row: Element) -> dict[int, CellContent]:
        cells, column = {}, -1
        for cell in row:
            place = cell.get("r")
            column = _column(place.rstrip("0123456789")) if place else column + 1
            if len(cell) and column < LAST_COLUMN:
                cells[column] = self._content(cell)
        return cells

    def _content(self, cell: Element) -> CellContent:
        children = {tag(child): child for child in cell}
        kind, style = cell.get("t", "n"), self._styles.get(cell.get("s", "0"), CellStyle())
        value = (children["v"].text or "") if "v" in children else ""
        if "f" in children and "is" not in children:
            is_empty_text = kind == "str" and "v" in children
            if value in ("", "0") if self._uncalculated else not (value or is_empty_text):
                return None
        if "is" in children or (kind == "s" and value):
            string = _string(children["is"]) if "is" in children else self._strings[int(value)]
            if not isinstance(string, str):
                return [style.run(each) if isinstance(each, str) else each for each in string]
            value = shown_text(string, style.number_format)
        elif kind == "b" and value:
            value = "TRUE" if value in _TRUE else "FALSE"
        elif kind == "d":
            value = shown_date(value)
        elif kind == "n" and value.strip():
            value = shown_number(value, style.number_format, since_1904=self._since_1904)
        return style.applied_to(value)

    def _add_drawings(self, part: str, sheet: Sheet) -> None:
        for kind, target in self._package.links(part).values():
            if kind == "comments":
                for text in self._package.xml(target).iterfind(".//{*}text"):
                    sheet.skipped.add("A comment", "".join(text.itertext()))
            elif kind == "vmlDrawing" and target in self._package:
                with self._package.open(target) as file:
                    sheet.boxes += _check_boxes(file.read())
            elif kind == "drawing":
                drawing = self._package.xml(target)
                sheet.boxes += _text_boxes(drawing, sheet.skipped)
                for name, subject in (("pic", "A picture"), ("chart", "A chart")):
                    if drawing.find(f".//{{*}}{name}") is not None:
                        sheet.skipped.add(subject)


def _text_boxes(drawing: Element, skipped: Skipped) -> Iterator[str]:
    for shape in drawing.iterfind(".//{*}sp"):
        if attributes(shape.find(".//{*}cNvPr")).get("hidden") not in _TRUE:
            yield shape_text(shape, skipped)


def _check_boxes(vml: bytes) -> Iterator[str]:
    """Yield each check box and option button with its label. Excel's VML is not well-formed XML."""
    for shape in re.findall(r"<v:shape\b.*?</v:shape>", vml.decode(errors="replace"), re.DOTALL):
        if re.search(r"""ObjectType=["'](Checkbox|Radio)""", shape):
            label = re.search(r"<v:textbox\b.*</v:textbox>", shape, re.DOTALL)
            text = LexborHTMLParser(label[0]).text() if label else ""
            yield " ".join([checkbox("Checked>1<" in shape), *text.split()])


def _column(letters: str) -> int:
    index = 0
    for letter in letters:
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def _styles(styles: Element) -> dict[str, CellStyle]:
    formats = {str(number): code for number, code in BUILT_IN.items()}
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[custom.get("numFmtId", "")] = custom.get("formatCode", "")
    fonts = {str(at): _font(font) for at, font in enumerate(styles.iterfind("{*}fonts/{*}font"))}
    return {
        str(at): fonts.get(style.get("fontId", "0"), CellStyle())._replace(
            number_format=formats.get(style.get("numFmtId", ""), "")
        )
        for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }


def _font(font: Element) -> CellStyle:
    settings = {tag(each): each.get("val", "1") for each in font}
    return CellStyle(
        script=_SCRIPTS.get(settings.get("vertAlign", ""), Script.NORMAL),
        struck=settings.get("strike") in _TRUE,
        font=settings.get("rFont") or settings.get("name", ""),
    )


def _string(string: Element) -> str | list[Run | str]:
    """Return a string's text, or its runs. One that is only text has the style of its cell."""
    runs: list[Run | str] = []
    for child in string:
        if tag(child) == "t":
            runs.append(_unescaped(child.text or ""))
        elif tag(child) == "r":
            text, font = _unescaped(child.findtext("{*}t", "")), child.find("{*}rPr")
            runs.append(text if font is None else _font(font).run(text))
    return runs[0] if len(runs) == 1 and isinstance(runs[0], str) else runs


def _unescaped(text: str) -> str:
    return _ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), text)
