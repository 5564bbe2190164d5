"""A Word document as it reads with its changes accepted: headers, body, notes, footers."""

import io
import math
import re
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from structgen.documents import limits
from structgen.documents.file_types import WORD_BODY
from structgen.documents.formats import markup
from structgen.documents.formats.docx.fields import OpenFields, last_choice
from structgen.documents.formats.docx.styles import Numbering, Styles, attribute, integer, is_on
from structgen.documents.formats.equations import omml_text
from structgen.documents.formats.field_codes import field_text
from structgen.documents.formats.markup import Cell, Run, Script, Skipped
from structgen.documents.formats.office_xml import Package, tag
from structgen.documents.formats.parts import Page, table_text
from structgen.documents.formats.symbols import symbol_at, symbol_text
from structgen.errors import InputError

Embedded = Callable[[bytes, str], Page]
"""Reads a file that the document includes, given its bytes and its name."""

_PARTS = (WORD_BODY, r"word/header\d*\.xml", r"word/(foot|end)notes\.xml", r"word/footer\d*\.xml")
# Settings, moved text's old place, a text box's copy for old programs, and reading aids.
_UNSHOWN = {"moveFrom", "pPr", "rPr", "sdtPr", "Fallback", "rt", "delInstrText"}
_BACKDROPS = {"background", "anchor", "pict"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": Script.SUPER, "subscript": Script.SUB}
_NOTE_NUMBERS = {"footnote": "decimal", "endnote": "lowerRoman"}
_RAISED_HALF_POINTS = 5
_LONGEST_SCRIPT = 4
_SQUARE_INCH = 914_400**2
_LARGEST_LOGO, _SMALLEST_SCAN = 4 * _SQUARE_INCH, 24 * _SQUARE_INCH


def docx_page(data: bytes, embedded: Embedded) -> Page:
    """Read a Word document. `embedded` reads the pages and scans that it includes."""
    return _WordReader(Package(io.BytesIO(data)), embedded).read()


class _WordReader:
    def __init__(self, package: Package, embedded: Embedded) -> None:
        self._package, self._embedded = package, embedded
        self._styles = Styles(self._package.xml("word/styles.xml"))
        self._numbering = Numbering(self._package.xml("word/numbering.xml"), self._styles)
        self._skipped = Skipped()
        self._included: list[Page] = []
        self._note_numbers: dict[str, dict[str | None, str]] = {"footnote": {}, "endnote": {}}
        self._on_paper: set[Element] = set()
        self._fields = OpenFields(self._skipped)
        self._part = self._note_number = ""

    def read(self) -> Page:
        # The body is read first, since its references give the notes their numbers.
        body, headers, notes, footers = (
            [self._part_text(name) for name in self._package if re.fullmatch(pattern, name)]
            for pattern in _PARTS
        )
        for comment in self._package.xml("word/comments.xml"):
            self._skipped.add(
                "A comment", "".join(t.text or "" for t in comment.findall(".//{*}t"))
            )
        # Sections often repeat one header.
        text = "\n\n".join(filter(None, dict.fromkeys([*headers, *body, *notes, *footers])))
        inner = tuple(note for page in self._included for note in page.notes)
        unread = next((page.unread for page in self._included if not text), None)
        return Page(re.sub(r"\n{3,}", "\n\n", text), unread, notes=self._skipped.notes() + inner)

    def _part_text(self, name: str) -> str:
        self._part = name
        root = self._package.xml(name)
        # White text is hidden only where no table, shape or shading can lie behind it.
        if not any(tag(element) in _BACKDROPS for element in root.iter()):
            plain = (p for p in root.findall("{*}body/{*}p") if p.find("{*}pPr/{*}shd") is None)
            self._on_paper = {run for paragraph in plain for run in paragraph.findall("{*}r")}
        return self._blocks(root).strip()

    def _blocks(self, parent: Element) -> str:
        blocks = _outermost(parent, "p", "tbl", "altChunk", *_NOTE_NUMBERS)
        return "\n".join(map(self._block, blocks))

    def _block(self, block: Element) -> str:
        name = tag(block)
        if name in _NOTE_NUMBERS:
            self._note_number = self._note_numbers[name].get(attribute(block, "id"), "")
            return self._blocks(block).strip()
        if name == "altChunk":
            return self._include(attribute(block, "id"), "An included file")
        return self._table(block) if name == "tbl" else self._paragraph(block)

    def _table(self, table: Element) -> str:
        rows: list[list[Cell]] = []
        # For each column, the row and index of the cell that may be merged downward.
        open_cells: dict[int, tuple[int, int]] = {}
        for row in _outermost(table, "tr"):
            if row.find("{*}trPr/{*}del") is not None:
                self._blocks(row)
                continue
            column = integer(row.find("{*}trPr/{*}gridBefore"), 0)
            above, open_cells = open_cells, {}
            rows.append([Cell("", column)] * (column > 0))
            for cell in _outermost(row, "tc"):
                width = integer(cell.find("{*}tcPr/{*}gridSpan"), 1)
                merge = cell.find("{*}tcPr/{*}vMerge")
                if merge is not None and attribute(merge) != "restart" and column in above:
                    y, x = open_cells[column] = above[column]
                    rows[y][x] = rows[y][x]._replace(rows=rows[y][x].rows + 1)
                else:
                    open_cells[column] = len(rows) - 1, len(rows[-1])
                    rows[-1].append(Cell(self._blocks(cell), width))
                column += width
        cells = markup.spread(rows)
        if all(len(row) <= 1 for row in cells):  # A frame round paragraphs.
            return "\n".join(cell.text for row in rows for cell in row)
        return f"\n{table_text(cells)}\n"

    def _paragraph(self, paragraph: Element) -> str:
        style = attribute(paragraph.find("{*}pPr/{*}pStyle"))
        runs = self._runs(paragraph, style, Run(""))
        text = markup.runs_text(runs, self._skipped).rstrip()
        if not text and paragraph.find("{*}pPr/{*}rPr/{*}del") is not None:
            return ""  # A deleted paragraph gives up its number.
        label = self._numbering.label(paragraph)
        return f"{label} {text}" if text and label else text

    def _runs(self, parent: Element, style: str | None, look: Run, font: str = "") -> Iterator[Run]:
        """Yield the text within an element. `look` and `font` are those of its run."""
        for element in parent:
            name = tag(element)
            if name in _UNSHOWN:
                continue
            if name == "r":
                yield from self._run(element, style, look)
            elif name == "del":
                yield from self._runs(element, style, look._replace(struck=True))
            elif name in ("t", "delText"):
                self._fields.add_result(element.text or "")
                yield look._replace(text=symbol_text(element.text or "", font))
            elif name in ("oMath", "oMathPara"):
                yield look._replace(text=markup.set_off(omml_text(element)))
            elif (number := self._number_of_note(element)) is not None:
                yield Run(number, Script.SUPER, look.struck)
            elif (text := self._special(element)) is not None:
                yield look._replace(text=text)
            else:
                yield from self._runs(element, style, look, font)

    def _run(self, run: Element, style: str | None, outer: Run) -> Iterator[Run]:
        properties = self._styles.run_properties(run, style)
        is_white = (attribute(properties.get("color")) or "").upper() == "FFFFFF"
        is_on_paper = run in self._on_paper and not properties.keys() & {"shd", "highlight"}
        if is_on(properties.get("vanish")) or (
            is_white and is_on_paper and not self._is_shaded(style)
        ):
            self._skipped.add(markup.HIDDEN, "".join(t.text or "" for t in run.findall("{*}t")))
            return
        is_struck = outer.struck or any(is_on(properties.get(n)) for n in ("strike", "dstrike"))
        fonts = properties.get("rFonts")
        font = attribute(fonts, "ascii") or attribute(fonts, "hAnsi") or ""
        yield from self._runs(run, style, Run("", _script(run, properties), is_struck), font)

    def _is_shaded(self, style: str | None) -> bool:
        return "shd" in self._styles.of(style, "{*}pPr")

    def _number_of_note(self, element: Element) -> str | None:
        kind, found, rest = tag(element).partition("Ref")
        if not found or kind not in _NOTE_NUMBERS:
            return None
        if not rest:  # The number at the start of the note itself.
            return self._note_number
        if attribute(element, "customMarkFollows") in ("1", "true"):
            return ""
        numbers = self._note_numbers[kind]
        label = markup.number_label(len(numbers) + 1, _NOTE_NUMBERS[kind])
        return numbers.setdefault(attribute(element, "id"), label)

    def _special(self, element: Element) -> str | None:
        """Return what an element shows, if it is no mere wrapper round runs."""
        match tag(element):
            case "txbxContent":
                return f"\n{self._blocks(element)}\n"
            case "sym" | "symEx":
                return _symbol(element)
            case "fldChar" | "instrText":
                return self._fields.follow(element)
            case "fldSimple" if element.find(".//{*}t") is None:
                return field_text(attribute(element, "instr") or "", self._skipped)
            case "sdt" if element.find("{*}sdtContent//{*}r") is None:
                return last_choice(element)
            case "textpath":  # WordArt, such as a watermark.
                return markup.set_off(element.get("string", ""))
            case "shape" if _is_large_old_picture(element):
                self._skipped.add("A picture")
                return None
            case "inline" | "anchor" if element.find(".//{*}txbxContent") is None:
                return self._drawing(element)
            case "object":
                self._skipped.add("An embedded object")
                return ""
            case name:
                return _CHARACTERS.get(name)

    def _drawing(self, drawing: Element) -> str:
        """Read a picture as large as a scanned page. Smaller ones and charts are left out."""
        extent, picture = drawing.find("{*}extent"), drawing.find(".//{*}blip")
        size = integer(extent, 0, "cx") * integer(extent, 0, "cy")
        if picture is not None and size >= _SMALLEST_SCAN and WORD_BODY.fullmatch(self._part):
            return self._include(attribute(picture, "embed"), "A picture")
        if picture is not None and size > _LARGEST_LOGO:
            self._skipped.add("A picture")
        elif drawing.find(".//{*}chart") is not None or drawing.find(".//{*}relIds") is not None:
            self._skipped.add("A chart or diagram")
        return ""

    def _include(self, relation: str | None, subject: str) -> str:
        link, page = self._package.links(self._part).get(relation or ""), Page("")
        if link and link.part in self._package:
            try:
                limits.check_size(self._package.size(link.part), limits.TEXT_MB, subject)
                with self._package.open(link.part) as file:
                    page = self._embedded(file.read(), link.part)
            except InputError as error:
                page = Page("", unread=str(error))
        if not page.text:
            self._skipped.add(subject)
        self._included.append(page)
        return page.text


def _outermost(parent: Element, *names: str) -> Iterator[Element]:
    """Yield the named elements, looking inside content controls and tracked changes."""
    for child in parent:
        if tag(child) in names:
            yield child
        elif tag(child) not in _UNSHOWN:
            yield from _outermost(child, *names)


def _script(run: Element, properties: dict[str, Element]) -> Script:
    """Tell whether a run is a superscript or a subscript.

    A short run that was only moved up or down counts too, if it moved far or changed size.
    """
    rise, text = integer(properties.get("position"), 0), "".join(run.itertext()).strip()
    is_resized = text.isdigit() and run.find("{*}rPr/{*}sz") is not None
    if len(text) <= _LONGEST_SCRIPT and abs(rise) >= (2 if is_resized else _RAISED_HALF_POINTS):
        return Script.SUPER if rise > 0 else Script.SUB
    return _SCRIPTS.get(attribute(properties.get("vertAlign")) or "", Script.NORMAL)


def _symbol(element: Element) -> str:
    code, font = attribute(element, "char") or "", attribute(element, "font") or ""
    return symbol_at(int(code, 16), font) if re.fullmatch("[0-9A-Fa-f]{1,5}", code) else "\ufffd"


def _is_large_old_picture(shape: Element) -> bool:
    """Tell whether a VML shape, as in a document that began as a DOC, is more than a logo."""
    sides = re.findall(r"(?:^|;)\s*(?:width|height):(\d+(?:\.\d+)?)(pt|in)", shape.get("style", ""))
    inches = [float(length) / (72 if unit == "pt" else 1) for length, unit in sides]
    is_picture = shape.find("{*}imagedata") is not None
    return is_picture and math.prod(inches) * _SQUARE_INCH > _LARGEST_LOGO
