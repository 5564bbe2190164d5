"""What people add to a PDF: form values, ticks, typed-on notes, strike-outs and comments."""

import ctypes
import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from structgen.documents.formats.markup import Skipped, checkbox
from structgen.documents.formats.pdf.graphics import Rule
from structgen.documents.layout.words import Word
from structgen.records import Box
from structgen.text.decoding import tidy

_UNSHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET)
_PASSWORD = 1 << 13
_TYPE_SIZE = 11  # In points; a field's own is often 0, for "as large as fits".
_DATASETS = "{http://www.xfa.org/schema/xfa-data/1.0/}data"


@dataclass
class Annotations:
    """What a page's annotations add. `must_flatten` says that some have to be read as drawn."""

    words: list[Word] = field(default_factory=list)
    strikes: list[Rule] = field(default_factory=list)
    has_fields: bool = False
    must_flatten: bool = False


def take_annotations(page: pdfium.PdfPage, skipped: Skipped) -> Annotations:
    """Read the annotations whose content is known, and hide them, so that none is read twice."""
    found = Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, flags = raw.FPDFAnnot_GetSubtype(annotation), raw.FPDFAnnot_GetFlags(annotation)
        if kind != raw.FPDF_ANNOT_LINK:
            if flags & _UNSHOWN or _take(page, annotation, kind, found, skipped):
                raw.FPDFAnnot_SetFlags(annotation, flags | raw.FPDF_ANNOT_FLAG_HIDDEN)
            else:
                found.must_flatten = True
        raw.FPDFPage_CloseAnnot(annotation)
    if found.must_flatten:
        page.render(scale=0.01)  # Drawing makes PDFium give an appearance to a box that has none.
    return found


def _take(
    page: pdfium.PdfPage, annotation: Any, kind: int, found: Annotations, skipped: Skipped
) -> bool:
    """Add an annotation's content to `found`. Return False if it is to be read as it is drawn."""
    contents = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    is_drawn = bool(_string(raw.FPDFAnnot_GetAP, annotation, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL))
    text = None
    if kind == raw.FPDF_ANNOT_WIDGET:
        found.has_fields = True
        text = _field_text(page.formenv, annotation) if page.formenv else None
    elif kind == raw.FPDF_ANNOT_FREETEXT:
        markup = _string(raw.FPDFAnnot_GetStringValue, annotation, b"RC").replace("</p>", "\n")
        text = None if is_drawn else contents or html.unescape(re.sub("<[^>]*>", "", markup))
    elif kind == raw.FPDF_ANNOT_STAMP:
        text = (
            None
            if is_drawn
            else contents or _string(raw.FPDFAnnot_GetStringValue, annotation, b"Name")
        )
    elif kind not in _NOT_COMMENTS:
        skipped.add("A comment", contents)
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            found.strikes += _strikes(annotation)
        if kind in (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_FILEATTACHMENT):
            skipped.add("Handwriting" if kind == raw.FPDF_ANNOT_INK else "An attached file")
        text = None if kind in (raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_LINE) else ""
    if text is not None:
        found.words += _typed(text, _box(annotation))
    return text is not None or kind == raw.FPDF_ANNOT_POPUP


def _field_text(form: Any, widget: Any) -> str | None:
    """Return a field's value, or None where only its appearance tells what it shows."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind in _BUTTONS:
        state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        # The buttons of a group share one value, so there each has to say whether it is the one.
        is_alone = raw.FPDFAnnot_GetFormControlCount(form, widget) == 1
        own = _string(raw.FPDFAnnot_GetStringValue, widget, b"V") if is_alone else ""
        return checkbox(bool({state, own} - {"", "Off"}))
    if kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at))
        return (
            ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, at) for at in chosen)
            or value
        )
    if (
        kind == raw.FPDF_FORMFIELD_PUSHBUTTON
        or raw.FPDFAnnot_GetFormFieldFlags(form, widget) & _PASSWORD
    ):
        return ""
    script = raw.FPDFAnnot_GetFormAdditionalActionJavaScript
    is_formatted = bool(_string(script, form, widget, raw.FPDF_ANNOT_AACTION_FORMAT))
    return value if kind == raw.FPDF_FORMFIELD_TEXTFIELD and value and not is_formatted else None


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return tidy(buffer.raw.decode("utf-16-le", "replace")).replace("\0", "")


def _box(annotation: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    (left, right), (top, bottom) = (
        sorted((rect.left, rect.right)),
        sorted((-rect.top, -rect.bottom)),
    )
    return left, top, right, bottom


def _typed(text: str, box: Box) -> Iterator[Word]:
    """Set a text in its box, a line to a word. Its letters' true places are not known."""
    lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    left, top, right, bottom = box
    pitch = min(
        (bottom - top) / max(len(lines), 1), 2 * _TYPE_SIZE if len(lines) == 1 else _TYPE_SIZE * 1.2
    )
    size = max(min(pitch, _TYPE_SIZE), 1)
    for index, line in enumerate(lines):
        end, upper = min(right, left + 0.55 * size * len(line)), top + index * pitch
        yield Word(line, (left, upper, right, upper + pitch), 0, left, end, upper + pitch / 2, size)


def _strikes(annotation: Any) -> Iterator[Rule]:
    boxes = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        quad = raw.FS_QUADPOINTSF()
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append((min(xs), -max(ys), max(xs), -min(ys)))
    for left, top, right, bottom in boxes or [_box(annotation)]:
        yield Rule(top + 0.53 * (bottom - top), left, right, order=1 << 30)


def xfa_text(document: pdfium.PdfDocument) -> str:
    """Return what was entered in an XFA form, as a `name: value` line for each field."""
    packets = []
    for index in range(raw.FPDF_GetXFAPacketCount(document)):
        size = ctypes.c_ulong()
        raw.FPDF_GetXFAPacketContent(document, index, None, 0, size)
        buffer = ctypes.create_string_buffer(size.value)
        raw.FPDF_GetXFAPacketContent(document, index, buffer, size.value, size)
        packets.append(buffer.raw)
    for packet in [*(each for each in packets if b"datasets" in each), b"".join(packets)]:
        try:
            data = next(fromstring(packet.strip()).iter(_DATASETS), None)
        except ParseError:
            continue
        if data is not None:
            return "\n".join(line for form in data for line in _entries(form, "", is_root=True))
    return ""


def _entries(element: Element, path: str, *, is_root: bool = False) -> Iterator[str]:
    name = path + element.tag.rpartition("}")[2]
    is_rich_text = any("xhtml" in child.tag for child in element)
    if len(element) and not is_rich_text:
        for child in element:
            yield from _entries(child, "" if is_root else f"{name}.")
        return
    value = " ".join(" ".join(element.itertext()).split())
    if value and "image/" not in "".join(element.attrib.values()):
        yield f"{name}: {value}"
