"""A Word document as it reads with its changes accepted: headers, body, notes, footers."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

from structgen.documents.file_types import WORD_BODY
from structgen.documents.formats.parts import table_text

_PARTS = (r"word/header\d*\.xml", WORD_BODY, r"word/(foot|end)notes\.xml", r"word/footer\d*\.xml")
# Deleted and moved text, settings, a text box's copy for old programs, and reading aids.
_SKIPPED = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "Fallback", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def docx_text(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = sorted(archive.namelist())
        parts = [name for pattern in _PARTS for name in names if re.fullmatch(pattern, name)]
        texts = [_blocks(fromstring(archive.read(part))).strip() for part in parts]
    # Sections often repeat one header.
    text = "\n\n".join(filter(None, dict.fromkeys(texts)))
    return re.sub(r"\n{3,}", "\n\n", text)


def _name(element: Element) -> str:
    """Return the tag without its namespace, which differs between strict and usual DOCX."""
    return element.tag.rpartition("}")[2]


def _attribute(element: Element, name: str) -> str | None:
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)


def _outermost(parent: Element, *names: str) -> Iterator[Element]:
    """Yield the named elements, looking inside content controls and tracked changes."""
    for child in parent:
        if _name(child) in names:
            yield child
        elif _name(child) not in _SKIPPED:
            yield from _outermost(child, *names)


def _blocks(parent: Element) -> str:
    blocks = _outermost(parent, "p", "tbl")
    return "\n".join(_table(b) if _name(b) == "tbl" else _paragraph(b) for b in blocks)


def _table(table: Element) -> str:
    rows = (row for row in _outermost(table, "tr") if row.find("{*}trPr/{*}del") is None)
    cells = [[_blocks(cell) for cell in _outermost(row, "tc")] for row in rows]
    if all(len(row) == 1 for row in cells):  # A frame round paragraphs.
        return "\n".join(row[0] for row in cells)
    return f"\n{table_text(cells)}\n"


def _paragraph(paragraph: Element) -> str:
    text = _inline(paragraph).rstrip()
    listing = paragraph.find("{*}pPr/{*}numPr/{*}numId")
    is_item = listing is not None and _attribute(listing, "val") != "0"
    return f"- {text}" if text and is_item else text


def _inline(element: Element) -> str:
    name = _name(element)
    if name in _SKIPPED or (name == "r" and _is_hidden(element)):
        return ""
    if name == "t":
        return element.text or ""
    if name == "txbxContent":
        return f"\n{_blocks(element)}\n"
    if name == "checkBox":
        ticks = [*element.findall("{*}checked"), *element.findall("{*}default")]
        return "[x]" if ticks and _is_on(ticks[0]) else "[ ]"
    return _CHARACTERS.get(name) or "".join(map(_inline, element))


def _is_hidden(run: Element) -> bool:
    return any(map(_is_on, run.findall("{*}rPr/{*}vanish")))


def _is_on(switch: Element) -> bool:
    return _attribute(switch, "val") not in ("0", "false", "off")
