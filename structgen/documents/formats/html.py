"""A web page as a browser shows it: no markup or scripts, with lists and tables in place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from structgen.documents import limits
from structgen.documents.document import encoding_notes
from structgen.documents.formats.parts import Page, row_text
from structgen.text.decoding import decode

_UNSEEN = {"script", "style", "template", "noscript", "iframe", "svg", "datalist"}
_PARAGRAPHS = {
    *("title", "p", "h1", "h2", "h3", "h4"),
    *("h5", "h6", "table", "blockquote", "pre", "hr"),
    *("article", "section"),
}
_LINES = {
    *("div", "li", "ul", "ol", "dl", "dt"),
    *("dd", "tr", "caption", "header", "footer", "main"),
    *("nav", "aside", "address", "form", "fieldset", "legend"),
    *("figure", "figcaption", "details", "summary", "center"),
}
_HIDDEN = re.compile(r"display\s*:\s*none", re.I)
_CHARSET = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.I)
_SPACES = re.compile(r"[ \t\n\r\f\xa0\0-\x02]+")
_UNPRINTED = re.compile("[\xad\u200b\ufeff\u034f]")
_LONGEST_DATA_CELL = 400
# Borders of blocks fall together where <br>s add up, so they are marked apart until the end.
_LINE, _PARAGRAPH, _KEPT_SPACE = "\x01", "\x02", "\0"
_BORDERS = re.compile(f"(?:\n ?)?[{_LINE}{_PARAGRAPH}][ {_LINE}{_PARAGRAPH}]*")


@dataclass
class _Element:
    tag: str
    children: Iterator[LexborNode]
    preformatted: bool = False
    parts: list[str] = field(default_factory=list)
    holds_table: bool = False
    next_number: int = 1


def html_page(data: bytes, encoding: str | None, charset: str | None) -> Page:
    """Read a web page. `encoding` is the user's, and `charset` that of the mail that holds it."""
    limits.check_size(len(data), limits.TEXT_MB, "The web page")
    own = None if encoding else _CHARSET.search(data[:4096])
    markup = decode(data, encoding, charset or (own[1].decode() if own else None))
    root = LexborHTMLParser(markup.text).root
    return Page(_finished(_walk(root)) if root else "", notes=encoding_notes(markup))


def _walk(root: LexborNode) -> str:
    """Walk the tree with a stack, since unclosed tags nest deeper than Python can recurse."""
    stack = [_Element("html", root.iter(include_text=True))]
    while True:
        element = stack[-1]
        node = next(element.children, None)
        if node is None:
            stack.pop()
            if not stack:
                return _closed(element, element)
            stack[-1].parts.append(_closed(element, stack[-1]))
            stack[-1].holds_table |= element.holds_table or element.tag == "table"
        elif node.is_text_node:
            if element.tag != "tr":
                element.parts.append(_words(node.text_content or "", element.preformatted))
        elif node.is_element_node and not _is_hidden(node, element):
            stack.append(_opened(node, element))


def _is_hidden(node: LexborNode, parent: _Element) -> bool:
    attributes = node.attributes
    if node.tag == "option":
        return "selected" not in attributes
    if node.tag in _UNSEEN or "hidden" in attributes:
        return True
    # Pages hide their whole body until a script has run.
    return parent.tag != "html" and bool(_HIDDEN.search(attributes.get("style") or ""))


def _words(text: str, preformatted: bool) -> str:
    text = _UNPRINTED.sub("", text)
    return text.replace(" ", _KEPT_SPACE) if preformatted else _SPACES.sub(" ", text)


def _opened(node: LexborNode, parent: _Element) -> _Element:
    tag, attributes = node.tag or "", node.attributes
    preformatted = parent.preformatted or tag in ("pre", "textarea")
    element = _Element(tag, node.iter(include_text=True), preformatted)
    if tag == "ol" and (start := attributes.get("start") or "").isdecimal():
        element.next_number = int(start)
    if tag == "input":
        element.parts.append(_filled_in(attributes))
    return element


def _filled_in(attributes: dict[str, str | None]) -> str:
    kind = (attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return " [x] " if "checked" in attributes else " [ ] "
    if kind in ("hidden", "password", "submit", "button", "reset"):
        return ""
    return f" {attributes.get('value') or ''} "


def _closed(element: _Element, parent: _Element) -> str:
    text = _row(element) if element.tag == "tr" else "".join(element.parts)
    if element.tag == "br":
        return "\n"
    if element.tag == "li":
        marker = f"{parent.next_number}." if parent.tag == "ol" else "-"
        parent.next_number += 1
        content = text.lstrip(f" {_LINE}{_PARAGRAPH}")
        text = content and f"{marker} {content}"
    border = _PARAGRAPH if element.tag in _PARAGRAPHS else _LINE if element.tag in _LINES else ""
    return border + text + border


def _row(row: _Element) -> str:
    """Mails and old pages lay out whole columns with tables; those keep their lines."""
    if not row.holds_table:
        cells = [_finished(part) for part in row.parts]
        if sum(map(bool, cells)) > 1 and max(map(len, cells)) <= _LONGEST_DATA_CELL:
            return row_text(cells)
    return _LINE.join(row.parts)


def _finished(text: str) -> str:
    text = _BORDERS.sub(lambda run: "\n\n" if _PARAGRAPH in run[0] else "\n", text)
    text = re.sub(r" ?\n ?", "\n", re.sub(" +", " ", text))
    return re.sub(r"\n{3,}", "\n\n", text).strip().replace(_KEPT_SPACE, " ")
