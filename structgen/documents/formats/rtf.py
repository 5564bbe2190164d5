"""Rich Text Format, as a word processor shows it: headers, body, footnotes, footers.

striprtf drops headers, footnotes and text boxes, shifts the cells of a table with merged cells,
and joins raised, struck-out and deleted text to its neighbours.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, SubElement

from structgen.documents.formats.equations import omml_text
from structgen.documents.formats.field_codes import field_text
from structgen.documents.formats.markup import (
    HIDDEN,
    Cell,
    Run,
    Script,
    Skipped,
    checkbox,
    runs_text,
    scripted,
    set_off,
    spread,
)
from structgen.documents.formats.parts import Page, table_text
from structgen.documents.formats.symbols import symbol_text
from structgen.text.decoding import code_page, well_formed


class _Word(NamedTuple):
    name: str
    number: int | None = None


_Group: TypeAlias = list["_Word | bytes | _Group"]

_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n\0]+)", re.S
)
_CHARACTERS = {
    **{"tab": "\t", "line": "\n", "emdash": "—", "endash": "–", "bullet": "•", "_": "-"},
    **{"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "~": "\xa0"},
    **{"emspace": " ", "enspace": " ", "qmspace": " ", "zwj": "\u200d", "zwnj": "\u200c"},
    **{"nestcell": " | ", "nestrow": "\n"},
}
_PARAGRAPH_ENDS = ("par", "sect", "page", "\n", "\r")
_CODE_PAGES = {"ansi": 1252, "mac": 10000, "pc": 437, "pca": 850}
_CODE_PAGE_OF_CHARSET = {
    **{2: 28591, 77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254},
    **{163: 1258, 177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250},
}
# Settings, index entries, and the copies of things that are there for old programs.
_UNSHOWN = re.compile(
    r"colortbl|stylesheet|info|list(override)?table|revtbl|xe|tc|nonshppict|nonesttables|shprslt"
    r"|mmathPict|[a]?ftn(sepc?|cn)"
)
_SHOWN_THOUGH_STARRED = ("shpinst", "shppict", "do", "moMathPara")
_OMITTED = {"pict": "A picture", "NeXTGraphic": "A picture", "object": "An embedded object"}
_UNSET = 25  # A form field's result, where its default holds.
_SAME_EDGE = 30  # In twentieths of a point.


@dataclass(frozen=True)
class _Style:
    font: int | None = None
    script: Script = Script.NORMAL
    struck: bool = False
    hidden: bool = False
    deleted: bool = False
    fallback_length: int = 1
    in_table: bool = False


@dataclass
class _Story:
    """One flow of text, such as the body or a footnote, and the table that it is in the midst of.

    A row has the text of each cell, its right edge, and whether it continues the cell above.
    """

    lines: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    cell: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    edges: list[tuple[int, bool]] = field(default_factory=list)
    continues: bool = False
    rows: list[tuple[list[str], list[tuple[int, bool]]]] = field(default_factory=list)


def rtf_page(data: bytes) -> Page:
    skipped = Skipped()
    return Page(rtf_text(data, skipped), notes=skipped.notes())


def rtf_text(data: bytes, skipped: Skipped) -> str:
    reader = _RtfReader(skipped)
    body = reader.story(_parse(data), _Style())
    parts = (
        *reader.margins["header"],
        body,
        "\n".join(reader.footnotes),
        *reader.margins["footer"],
    )
    return well_formed(re.sub(r"\n{3,}", "\n\n", "\n\n".join(filter(None, dict.fromkeys(parts)))))


def _parse(data: bytes) -> _Group:
    """Return the document's group: control words, undecoded text, and the groups inside it."""
    open_groups: list[_Group] = [[]]
    at, text = data.index(b"{") + 1, bytearray()
    while token := _TOKEN.search(data, at):
        name, number, code, symbol, brace, plain = token.groups()
        at, group = token.end(), open_groups[-1]
        if code or plain or symbol in (b"\\", b"{", b"}"):
            text += bytes.fromhex(code.decode()) if code else plain or symbol
            continue
        if text:
            group.append(bytes(text))
            text.clear()
        if brace == b"{":
            open_groups.append([])
            group.append(open_groups[-1])
        elif brace and len(open_groups) > 1:
            open_groups.pop()
        elif name == b"bin":
            at += max(int(number or 0), 0)
        elif not brace:
            group.append(_Word((name or symbol).decode("latin-1"), int(number) if number else None))
    open_groups[-1].append(bytes(text))
    return open_groups[0]


def _destination(group: _Group) -> tuple[str, bool]:
    """Return the word that says what a group is, and whether a star marks it as optional."""
    names = [each.name if isinstance(each, _Word) else "" for each in group[:2]] + ["", ""]
    return (names[1], True) if names[0] == "*" else (names[0], False)


def _inner(group: _Group, name: str) -> Iterator[_Group]:
    for item in group:
        if isinstance(item, list):
            yield from [item] if _destination(item)[0] == name else _inner(item, name)


def _words(group: _Group) -> Iterator[_Word]:
    for item in group:
        if not isinstance(item, bytes):
            yield from _words(item) if isinstance(item, list) else [item]


class _RtfReader:
    def __init__(self, skipped: Skipped) -> None:
        self._skipped = skipped
        self.margins: dict[str, list[str]] = {"header": [], "footer": []}
        self.footnotes: list[str] = []
        self._story = _Story()
        self._encoding = "cp1252"
        self._default_font: int | None = None
        self._font_names: dict[int | None, str] = {}
        self._font_encodings: dict[int | None, str | None] = {}

    def story(self, group: _Group, style: _Style) -> str:
        """Return the text of a group as a flow of its own."""
        outer, self._story = self._story, _Story()
        self._read(group, replace(style, in_table=False))
        self._story.lines += self._story.texts + self._story.cell
        self._story.texts, self._story.cell = [], []
        self._end_paragraph(in_table=False)
        lines, self._story = self._story.lines, outer
        return "\n".join(lines).strip()

    def _read(self, group: _Group, style: _Style) -> None:
        fallback = 0
        for item in group:
            if isinstance(item, list):
                self._group(item, style)
            elif isinstance(item, bytes):
                font = self._default_font if style.font is None else style.font
                text = item[fallback:].decode(
                    self._font_encodings.get(font) or self._encoding, "replace"
                )
                self._write(symbol_text(text, self._font_names.get(font, "")), style)
            else:
                self._act(item, style)
                style = _restyled(style, item)
            fallback = style.fallback_length if isinstance(item, _Word) and item.name == "u" else 0

    def _write(self, text: str, style: _Style) -> None:
        if style.hidden:
            self._skipped.add(HIDDEN, text)
        elif not style.deleted:
            self._story.runs.append(Run(text, style.script, style.struck))

    def _act(self, word: _Word, style: _Style) -> None:
        name, number = word
        if name in _CHARACTERS:
            self._write(_CHARACTERS[name], style)
        elif name == "u" and number is not None:
            character = chr(number % 0x10000)
            is_symbol = "\uf000" <= character <= "\uf0ff"
            font = self._font_names.get(style.font, "") if is_symbol else ""
            self._write(symbol_text(character, font), style)
        elif name in _PARAGRAPH_ENDS:
            self._end_paragraph(style.in_table)
        elif name == "ansicpg" or name in _CODE_PAGES:
            self._encoding = code_page(_CODE_PAGES.get(name, number or 0)) or self._encoding
        elif name == "deff":
            self._default_font = number
        else:
            self._act_on_table(word)

    def _act_on_table(self, word: _Word) -> None:
        story = self._story
        match word.name:
            case "trowd":
                story.edges = []
            case "clvmrg":
                story.continues = True
            case "cellx":
                story.edges.append((word.number or 0, story.continues))
                story.continues = False
            case "cell":
                self._end_paragraph(in_table=True)
                story.texts.append("\n".join(story.cell))
                story.cell = []
            case "row":
                story.rows.append((story.texts, story.edges))
                story.texts = []

    def _end_paragraph(self, in_table: bool) -> None:
        story = self._story
        text, story.runs = runs_text(story.runs, self._skipped).rstrip(), []
        if in_table or story.texts:
            story.cell.append(text)
            return
        if story.rows:
            story.lines.append(f"\n{_table(story.rows)}\n")
            story.rows = []
        story.lines.append(text)

    def _group(self, group: _Group, style: _Style) -> None:
        name, is_starred = _destination(group)
        if name in _OMITTED:
            self._skipped.add(_OMITTED[name])
        elif name == "fonttbl":
            self._read_fonts(group)
        elif name == "annotation":
            self._skipped.add("A comment", self.story(group, _Style()))
        elif re.fullmatch("(head|foot)er[lrf]?", name):
            self.margins[name[:6]].append(self.story(group, _Style()))
        elif name == "nesttableprops":
            self._write("\n", style)
        elif name == "upr":
            self._read(next(_inner(group, "ud"), []), style)
        elif (text := self._inline(name, group, style)) is not None:
            self._write(text, style)
        elif not _UNSHOWN.fullmatch(name) and (not is_starred or name in _SHOWN_THOUGH_STARRED):
            self._read(group, style)

    def _inline(self, name: str, group: _Group, style: _Style) -> str | None:
        """Return the text that stands for a group, or None if the group is read as it is."""
        match name:
            case "footnote":
                mark = scripted(str(len(self.footnotes) + 1), Script.SUPER)
                self.footnotes.append(f"{mark} {self.story(group, _Style())}")
                return mark
            case "listtext" | "pntext":
                label = self.story(group, style)
                return label and (f"{label} " if re.search(r"\w\W|\d|\w\w", label) else "- ")
            case "shptxt" | "dptxbxtext":
                return f"\n{self.story(group, _Style())}\n"
            case "sp":  # A property of a shape, of which only a picture is content.
                if next(_inner(group, "pict"), None):
                    self._skipped.add(_OMITTED["pict"])
                return ""
            case "moMath":
                return set_off(omml_text(self._equation(group, style)))
            case "field":
                return self._field(group, style)
        return None

    def _field(self, group: _Group, style: _Style) -> str | None:
        """Return the value of a field that has no saved result, such as a check box."""
        code = next(_inner(group, "fldinst"), [])
        instruction, settings = self.story(code, _Style()), dict(_words(code))
        result = settings.get("ffres")
        chosen = (settings.get("ffdefres") if result in (None, _UNSET) else result) or 0
        if instruction.startswith("FORMCHECKBOX"):
            return checkbox(bool(chosen))
        entries = list(_inner(code, "ffl"))
        if instruction.startswith("FORMDROPDOWN") and 0 <= chosen < len(entries):
            return self.story(entries[chosen], style)
        return field_text(instruction, self._skipped)

    def _equation(self, group: _Group, style: _Style) -> Element:
        """Rebuild Office's XML for an equation, which RTF spells with an `m` before each tag."""
        name = _destination(group)[0][1:]
        element = Element(f"{{m}}{name}")
        if name == "r":
            SubElement(element, "{m}t").text = self.story(group, style)
            return element
        if value := self.story([each for each in group if not isinstance(each, list)], style):
            element.set("{m}val", value)
        pending = [each for each in group if isinstance(each, list)]
        while pending:
            inner = pending.pop(0)
            if _destination(inner)[0].startswith("m"):
                element.append(self._equation(inner, style))
            elif _Word("mr") in inner:
                element.append(self._equation([_Word("mr"), *inner], style))
            else:  # A group that only sets the font.
                pending[:0] = [each for each in inner if isinstance(each, list)]
        return element

    def _read_fonts(self, group: _Group, font: int | None = None) -> None:
        for item in group:
            if isinstance(item, list):
                if not _destination(item)[1]:
                    self._read_fonts(item, font)
            elif isinstance(item, bytes):
                self._font_names.setdefault(font, item.decode("latin-1").strip("; "))
            elif item.name == "f":
                font = item.number
            elif item.name == "fcharset":
                self._font_encodings[font] = code_page(
                    _CODE_PAGE_OF_CHARSET.get(item.number or 0, 0)
                )
            elif item.name == "cpg":
                self._font_encodings[font] = code_page(item.number or 0)


def _restyled(style: _Style, word: _Word) -> _Style:
    is_on = word.number != 0
    match word.name:
        case "plain":
            return _Style(fallback_length=style.fallback_length, in_table=style.in_table)
        case "f":
            return replace(style, font=word.number)
        case "super" | "up" | "sub" | "dn" | "nosupersub":
            script = Script.SUPER if word.name in ("super", "up") else Script.SUB
            return replace(
                style, script=script if is_on and word.name != "nosupersub" else Script.NORMAL
            )
        case "strike" | "striked":
            return replace(style, struck=is_on)
        case "v":
            return replace(style, hidden=is_on)
        case "deleted":
            return replace(style, deleted=is_on)
        case "uc":
            return replace(style, fallback_length=max(word.number or 0, 0))
        case "intbl" | "pard":
            return replace(style, in_table=word.name == "intbl")
    return style


def _table(rows: list[tuple[list[str], list[tuple[int, bool]]]]) -> str:
    """Write a table, whose columns are known only by where the right edges of its cells lie."""
    columns: list[int] = []
    for edge in sorted({edge for _, edges in rows for edge, _ in edges}):
        if not columns or edge - columns[-1] > _SAME_EDGE:
            columns.append(edge)
    grid: list[list[Cell]] = []
    above: dict[int, tuple[list[Cell], int]] = {}
    for texts, edges in rows:
        cells: list[Cell] = []
        start = 0
        for index, text in enumerate(texts):
            edge, continues = edges[index] if index < len(edges) else (0, False)
            end = max(sum(column <= edge for column in columns), start + 1)
            if continues and start in above:
                row, at = above[start]
                row[at] = row[at]._replace(rows=row[at].rows + 1)
            else:
                above[start] = cells, len(cells)
                cells.append(Cell(text, end - start))
            start = end
        grid.append(cells)
    return table_text(spread(grid))
