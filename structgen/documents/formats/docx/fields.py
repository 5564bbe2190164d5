"""The fields of a Word document, such as check boxes and drop-downs, which span several runs."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

from structgen.documents.formats.docx.styles import attribute, integer, is_on
from structgen.documents.formats.field_codes import field_text
from structgen.documents.formats.markup import Skipped, checkbox


@dataclass
class _OpenField:
    """A field whose end is still to come. `choice` is the entry that a drop-down has chosen."""

    code: str = ""
    choice: str = ""
    has_result: bool = False


class OpenFields:
    """The fields that the text so far is inside, the outermost first."""

    def __init__(self, skipped: Skipped) -> None:
        self._skipped = skipped
        self._open: list[_OpenField] = []

    def follow(self, mark: Element) -> str:
        """Take in a field's start, code or end, and return the text that stands there.

        A field that saved no result is written at its end.
        """
        step = attribute(mark, "fldCharType")
        if step == "begin":
            self._open.append(_OpenField(choice=_choice(mark.find(".//{*}ddList"))))
            return _ticked(mark.find(".//{*}checkBox"))
        if self._open and step is None:
            self._open[-1].code += mark.text or ""
        elif self._open and step == "end" and not (field := self._open.pop()).has_result:
            return field.choice or field_text(field.code, self._skipped) or ""
        return ""

    def add_result(self, text: str) -> None:
        """Take in ordinary text, which inside a field is its saved result."""
        for field in self._open:
            field.has_result |= bool(text.strip())


def _ticked(box: Element | None) -> str:
    """Write a form field's check box, if it has one."""
    if box is None:
        return ""
    ticks = [*box.findall("{*}checked"), *box.findall("{*}default")]
    return checkbox(bool(ticks) and is_on(ticks[0]))


def _choice(menu: Element | None) -> str:
    """Return the chosen entry of a form field's drop-down, if it has one."""
    if menu is None:
        return ""
    chosen = integer(menu.find("{*}result"), integer(menu.find("{*}default"), 0))
    return "".join(attribute(entry) or "" for entry in menu.findall("{*}listEntry")[chosen:][:1])


def last_choice(control: Element) -> str | None:
    """Return the chosen entry of a content control that was saved with no text."""
    for menu in control.iterfind("{*}sdtPr/*"):
        for entry in menu.iterfind("{*}listItem"):
            if (value := attribute(entry, "value")) == attribute(menu, "lastValue"):
                return attribute(entry, "displayText") or value
    return None
