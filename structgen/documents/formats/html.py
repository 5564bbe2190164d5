"""A web page as a browser shows it: no markup or scripts, with lists and tables in place."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

from selectolax.lexbor import LexborHTMLParser, LexborNode

from structgen.documents import limits
from structgen.documents.document import encoding_notes
from structgen.documents.formats import markup
from structgen.documents.formats.css import Cascade
from structgen.documents.formats.equations import mathml_text
from structgen.documents.formats.markup import Cell, Script, Skipped
from structgen.documents.formats.parts import Page, row_text
from structgen.documents.formats.symbols import symbol_text
from structgen.text.decoding import decode

_UNSEEN = {"script", "style", "template", "noscript", "datalist", "rt", "rp"}
_FRAMES = {"iframe", "frame", "object", "embed"}
_PARAGRAPHS = {
    *("title", "p", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("table", "blockquote", "pre", "hr", "article", "section"),
}
_LINES = {
    *("div", "li", "ul", "ol", "dl", "dt", "dd", "tr", "caption", "header", "footer", "main"),
    *("nav", "aside", "address", "form", "fieldset", "legend"),
    *("figure", "figcaption", "details", "summary", "center"),
}
_SCRIPTS = {"sup": Script.SUPER, "super": Script.SUPER, "sub": Script.SUB}
_LIST_STYLES = {
    **dict.fromkeys(("a", "lower-alpha", "lower-latin"), "lowerLetter"),
    **dict.fromkeys(("A", "upper-alpha", "upper-latin"), "upperLetter"),
    **dict.fromkeys(("i", "lower-roman"), "lowerRoman"),
    **dict.fromkeys(("I", "upper-roman"), "upperRoman"),
    **dict.fromkeys(("1", "decimal"), "decimal"),
    **dict.fromkeys(("none", "disc", "circle", "square"), "bullet"),
    "decimal-leading-zero": "decimalZero",
}
_CHARSET = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.I)
_SPACES = re.compile(r"[ \t\n\r\f\xa0\0-\x02]+")
_UNPRINTED = re.compile("[\xad\u200b\ufeff\u034f]")
_WHITE = re.compile(r"white|#?f{3}|#?f{6}|rgb\(255, ?255, ?255\)", re.I)
_ZERO = re.compile(r"0*\.?0+(?:[a-z]*|%)")
_LONGEST_DATA_CELL = 400
_LONGEST_SCRIPT = 12
_DEEPEST_EQUATION = 100
_LONGEST_LOGO_ADDRESS = 30_000  # A picture may be written out in its `src`.
_LARGEST_LOGO = 400 * 300
# Borders of blocks fall together where <br>s add up, so they are marked apart until the end.
_LINE, _PARAGRAPH, _KEPT_SPACE = "\x01", "\x02", "\0"
_BORDERS = re.compile(f"(?:\n ?)?[{_LINE}{_PARAGRAPH}][ {_LINE}{_PARAGRAPH}]*")

_Attributes = Mapping[str, str | None]


@dataclass
class _Element:
    """An open element, with its text so far. A row gathers `cells`, and a table its `rows`."""

    tag: str
    children: Iterator[LexborNode]
    attributes: _Attributes = field(default_factory=dict)
    style: Mapping[str, str] = field(default_factory=dict)
    preformatted: bool = False
    is_invisible: bool = False
    has_no_size: bool = False
    is_white: bool = False
    is_on_white: bool = False
    font: str = ""
    parts: list[str] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    rows: list["_Element"] = field(default_factory=list)
    last_rows: list["_Element"] = field(default_factory=list)
    holds_table: bool = False
    next_number: int = 1


def html_page(data: bytes, encoding: str | None, charset: str | None) -> Page:
    """Read a web page. `encoding` is the user's, and `charset` that of the mail that holds it."""
    limits.check_size(len(data), limits.TEXT_MB, "The web page")
    own = None if encoding else _CHARSET.search(data[:4096])
    source = decode(data, encoding, charset or (own[1].decode() if own else None))
    tree = LexborHTMLParser(source.text)
    reader = _TreeReader(tree, hides=True)
    text = reader.read()
    title = tree.css_first("title")
    if text == _finished(_words(title.text()) if title else "") and reader.skipped.notes():
        # Some pages hide all of themselves until a script has run.
        reader = _TreeReader(tree, hides=False)
        text = reader.read()
    return Page(text, notes=encoding_notes(source) + reader.skipped.notes())


class _TreeReader:
    def __init__(self, tree: LexborHTMLParser, *, hides: bool) -> None:
        self._root, self._cascade, self._hides = tree.root, Cascade(tree), hides
        self.skipped = Skipped()

    def read(self) -> str:
        """Walk the tree with a stack, since unclosed tags nest deeper than Python can recurse."""
        if self._root is None:
            return ""
        stack = [_Element("html", self._root.iter(include_text=True))]
        stack[0].is_on_white = self._cascade.is_whole and _keeps_white(
            {}, self._cascade.of(self._root)
        )
        while True:
            element = stack[-1]
            node = next(element.children, None)
            if node is None:
                stack.pop()
                if not stack:
                    return _finished("".join(element.parts))
                self._close(element, stack[-1])
            elif node.is_text_node:
                self._add_text(node.text_content or "", element)
            elif node.is_element_node and (opened := self._open(node, element)):
                stack.append(opened)

    def _add_text(self, text: str, element: _Element) -> None:
        is_white = element.is_white and element.is_on_white
        if (
            text.strip()
            and (element.is_invisible or element.has_no_size or is_white)
            and self._hides
        ):
            self.skipped.add(markup.HIDDEN, _UNPRINTED.sub("", text))
        elif element.preformatted:
            element.parts.append(_UNPRINTED.sub("", text).replace(" ", _KEPT_SPACE))
        else:
            element.parts.append(symbol_text(_words(text), element.font))

    def _open(self, node: LexborNode, parent: _Element) -> _Element | None:
        """Return the element, or None if nothing inside it is to be read."""
        tag, attributes = node.tag or "", node.attributes
        if tag in _UNSEEN:
            return None
        style = self._cascade.of(node)
        if parent.tag != "html" and self._hides and _is_hidden(attributes, style):
            self.skipped.add(markup.HIDDEN, _UNPRINTED.sub("", node.text(separator=" ")))
            return None
        if (whole := self._replaced(node, tag, parent)) is not None:
            parent.parts.append(whole)
            return None
        element = _Element(tag, node.iter(include_text=True), attributes, style)
        element.preformatted = parent.preformatted or tag in ("pre", "textarea")
        # Unlike `display`, these two are inherited, and an element inside may set them back.
        visibility, size = style.get("visibility"), style.get("font-size")
        element.is_invisible = visibility == "hidden" if visibility else parent.is_invisible
        element.has_no_size = bool(_ZERO.fullmatch(size)) if size else parent.has_no_size
        colour = style.get("color") or attributes.get("color")
        element.is_white = (
            bool(_WHITE.fullmatch(colour)) if colour else parent.is_white and tag != "a"
        )
        element.is_on_white = parent.is_on_white and _keeps_white(attributes, style)
        font = style.get("font-family") or attributes.get("face") or parent.font
        element.font = font.partition(",")[0]
        if tag == "ol":
            items = sum(child.tag == "li" for child in node.iter())
            element.next_number = _number(
                attributes, "start", items if "reversed" in attributes else 1
            )
        if attributes.get("role") in ("checkbox", "radio", "switch"):
            element.parts.append(f" {markup.checkbox(attributes.get('aria-checked') == 'true')} ")
        return element

    def _replaced(self, node: LexborNode, tag: str, parent: _Element) -> str | None:
        """Return what a form control, an equation or a picture shows; None for other elements."""
        attributes = node.attributes
        if tag == "input":
            return _filled_in(attributes)
        if tag == "select":
            options = node.css("option")
            chosen = [option for option in options if "selected" in option.attributes]
            shown = chosen if "multiple" in attributes else chosen[-1:] or options[:1]
            return f" {', '.join(_words(option.text()).strip() for option in shown)} "
        if tag == "math":
            return markup.set_off(mathml_text(_as_xml(node)))
        pixels = _number(attributes, "width", 0) * _number(attributes, "height", 0)
        is_embedded = len(attributes.get("src") or "") > _LONGEST_LOGO_ADDRESS
        if tag in _FRAMES or (tag == "img" and (pixels > _LARGEST_LOGO or is_embedded)):
            self.skipped.add("A picture" if tag == "img" else "An embedded page")
            return ""
        if tag == "svg" and (labels := node.css("text")):
            self.skipped.add("A drawing", " ".join(label.text() for label in labels))
        if tag in ("img", "svg"):
            return f" {_description(node)} " if _is_whole_cell(node, parent) else ""
        return None

    def _close(self, element: _Element, parent: _Element) -> None:
        parent.holds_table |= element.holds_table or element.tag == "table"
        text = "".join(element.parts)
        if element.tag == "table":
            text, element.rows = text + _table(element.rows + element.last_rows), []
        if _is_struck(element):
            cells = (cell for row in [element, *element.rows] for cell in row.cells)
            self.skipped.add(
                markup.STRUCK_OUT, _finished(" ".join([text, *(c.text for c in cells)]))
            )
            text, element.cells, element.rows = " " * text.endswith(" "), [], []
        if element.tag in ("td", "th") and parent.tag == "tr":
            spans = (
                _number(element.attributes, "colspan", 1),
                _number(element.attributes, "rowspan", 1),
            )
            parent.cells.append(Cell(text, spans[0], spans[1] or sys.maxsize))
        elif element.tag == "tr":
            parent.rows.append(element)
        elif element.tag in ("thead", "tbody"):
            parent.rows += _within_section(element.rows)
        elif element.tag == "tfoot":  # It is shown last, wherever it stands.
            parent.last_rows += _within_section(element.rows)
        else:
            parent.parts.append(_closed(element, parent, text))


def _is_hidden(attributes: _Attributes, style: Mapping[str, str]) -> bool:
    is_folded = style.get("overflow") == "hidden" and _ZERO.fullmatch(style.get("max-height", ""))
    is_off_page = style.get("position") == "absolute" and re.match(r"-\d{4}", style.get("left", ""))
    return bool(
        style.get("display", "none" if "hidden" in attributes else "") == "none"
        or _ZERO.fullmatch(style.get("opacity", ""))
        or is_folded
        or is_off_page
    )


def _keeps_white(attributes: _Attributes, style: Mapping[str, str]) -> bool:
    """Tell whether an element on a white page surely has that page as its background."""
    paints = [value for name, value in style.items() if name.startswith(("background", "text-sh"))]
    paints += filter(None, (attributes.get("bgcolor"), attributes.get("background")))
    return all(map(_WHITE.fullmatch, paints)) and style.get("position", "static") == "static"


def _is_struck(element: _Element) -> bool:
    lines = element.style.get("text-decoration-line", element.style.get("text-decoration"))
    return element.tag in ("s", "strike", "del") if lines is None else "line-through" in lines


def _words(text: str) -> str:
    return _SPACES.sub(" ", _UNPRINTED.sub("", text))


def _number(attributes: _Attributes, name: str, default: int) -> int:
    found = re.match(r"\s*-?[0-9]{1,9}", attributes.get(name) or "")
    return int(found[0]) if found else default


def _filled_in(attributes: _Attributes) -> str:
    kind = (attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return f" {markup.checkbox('checked' in attributes)} "
    if kind in ("hidden", "password", "submit", "button", "reset", "image"):
        return ""
    return f" {attributes.get('value') or ''} "


def _is_whole_cell(picture: LexborNode, parent: _Element) -> bool:
    """Tell whether a picture is all that a cell shows, as a tick in a table of features is."""
    cell = picture.parent
    if parent.tag != "td" or cell is None or "".join(parent.parts).strip():
        return False
    return not cell.text(deep=False).strip() and sum(n.is_element_node for n in cell.iter()) == 1


def _description(picture: LexborNode) -> str:
    """Return the words that a page gives a screen reader in place of a picture."""
    attributes, title = picture.attributes, picture.css_first("title")
    return _words(
        attributes.get("alt") or attributes.get("aria-label") or (title.text() if title else "")
    )


def _as_xml(node: LexborNode, depth: int = 0) -> ElementTree.Element:
    element = ElementTree.Element(node.tag or "", {k: v or "" for k, v in node.attributes.items()})
    element.text = _words(node.text(deep=depth > _DEEPEST_EQUATION))
    if depth <= _DEEPEST_EQUATION:
        element.extend(
            [_as_xml(child, depth + 1) for child in node.iter() if child.is_element_node]
        )
    return element


def _closed(element: _Element, parent: _Element, text: str) -> str:
    """Return an element's text as it stands among its neighbours."""
    if element.tag == "br":
        return "\n"
    if element.tag == "li":
        marker, content = _marker(element, parent), text.lstrip(f" {_LINE}{_PARAGRAPH}")
        text = content and f"{marker} {content}"
    display = element.style.get("display", "")
    if element.tag in _PARAGRAPHS:
        return _PARAGRAPH + text + _PARAGRAPH
    if element.tag in _LINES or display in ("block", "flex", "grid", "table-row"):
        return _LINE + text + _LINE
    if script := _script_of(element, text):
        return markup.scripted(text, script)
    return f" {text} " if _is_boxed(element, parent, text) else text


def _is_boxed(element: _Element, parent: _Element, text: str) -> bool:
    """Tell whether an element stands apart from its neighbours on the line, even with no space."""
    style = element.style
    if style.get("float") in ("left", "right"):
        return not (len(text) == 1 and text.isalpha())  # A large first letter belongs to its word.
    return (
        element.tag == "button"
        or style.get("display") == "table-cell"
        or (style.get("display") == "inline-block" and "width" in style)
        or parent.style.get("display") in ("flex", "grid", "inline-flex")
    )


def _script_of(element: _Element, text: str) -> Script | None:
    style = element.style
    named = _SCRIPTS.get(element.tag) or _SCRIPTS.get(style.get("vertical-align", ""))
    if named or len(text) > _LONGEST_SCRIPT or "font-size" not in style:
        return named
    # Small print that is pushed up, as the cents of a price are.
    is_pushed = style.get("position") == "relative" and style.get("top", "").startswith("-")
    is_raised = re.match(r"top|text-top|0?\.[2-9]|[1-9]", style.get("vertical-align", ""))
    return Script.SUPER if (is_pushed or is_raised) and text.strip().isdigit() else None


def _marker(item: _Element, parent: _Element) -> str:
    names = [
        name
        for each in (item, parent)
        for name in (
            *each.style.get("list-style-type", each.style.get("list-style", "")).split(),
            each.attributes.get("type") or "",
        )
    ]
    known = (_LIST_STYLES[name] for name in names if name in _LIST_STYLES)
    style = next(known, "decimal" if parent.tag == "ol" else "bullet")
    number = _number(item.attributes, "value", parent.next_number)
    parent.next_number = number + (-1 if "reversed" in parent.attributes else 1)
    if style == "bullet" and (parent.tag != "ol" or "none" not in names):
        return "-"
    # A numbered list that shows no marker of its own nearly always has CSS count it.
    return f"{markup.number_label(number, style)}."


def _within_section(rows: list[_Element]) -> list[_Element]:
    """End each merged cell with its section of the table, as browsers do."""
    for index, row in enumerate(rows):
        row.cells = [cell._replace(rows=min(cell.rows, len(rows) - index)) for cell in row.cells]
    return rows


def _table(rows: list[_Element]) -> str:
    """Write a table as text. Rows that only lay out a mail or a page keep their lines."""
    finished = [[cell._replace(text=_finished(cell.text)) for cell in row.cells] for row in rows]
    are_data = [
        not row.holds_table and all(len(cell.text) <= _LONGEST_DATA_CELL for cell in cells)
        for row, cells in zip(rows, finished, strict=True)
    ]
    grid = markup.spread(
        cells if is_data else [] for cells, is_data in zip(finished, are_data, strict=True)
    )
    has_columns = any(sum(map(bool, texts)) > 1 for texts in grid)
    lines = []
    for row, texts, is_data in zip(rows, grid, are_data, strict=True):
        is_row = is_data and has_columns and any(texts[1:])
        lines.append(row_text(texts) if is_row else _LINE.join(cell.text for cell in row.cells))
    return _LINE + _LINE.join(lines)


def _finished(text: str) -> str:
    text = _BORDERS.sub(lambda run: "\n\n" if _PARAGRAPH in run[0] else "\n", markup.settled(text))
    text = re.sub(r" ?\n ?", "\n", re.sub(" +", " ", text))
    return re.sub(r"\n{3,}", "\n\n", text).strip().replace(_KEPT_SPACE, " ")
