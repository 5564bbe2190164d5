"""A Word document's styles and automatic numbers, which its paragraphs only refer to."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from structgen.documents.formats.markup import checkbox, number_label
from structgen.documents.formats.office_xml import tag
from structgen.documents.formats.symbols import symbol_text

_LEVELS = 9
_BOXES = {"☐": checkbox(False), "☒": checkbox(True), "☑": checkbox(True)}


def attribute(element: Element | None, name: str = "val") -> str | None:
    """Return an attribute in any namespace, since strict and usual DOCX differ in theirs."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), None)


def integer(element: Element | None, default: int, name: str = "val") -> int:
    found = re.match(r"-?\d{1,9}", attribute(element, name) or "")
    return int(found[0]) if found else default


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


class Styles:
    """The document's named styles, each of which may be based on another."""

    def __init__(self, root: Element) -> None:
        self._styles = {attribute(style, "styleId"): style for style in root.findall("{*}style")}
        self._inherited: dict[tuple[str | None, str], dict[str, Element]] = {}

    def run_properties(self, run: Element, paragraph_style: str | None) -> dict[str, Element]:
        """Return a run's formatting by name: its own, over its style's, over its paragraph's."""
        own = _by_name(run.find("{*}rPr"))
        style = attribute(own.get("rStyle"))
        return self.of(paragraph_style, "{*}rPr") | self.of(style, "{*}rPr") | own

    def of(self, style: str | None, path: str) -> dict[str, Element]:
        """Return the properties at `path` in a style and in those that it is based on."""
        if (style, path) not in self._inherited:
            found: dict[str, Element] = {}
            for each in self._lineage(style):
                found = _by_name(each.find(path)) | found
            self._inherited[style, path] = found
        return self._inherited[style, path]

    def _lineage(self, style: str | None) -> Iterator[Element]:
        seen = set()
        while style and style in self._styles and style not in seen:
            seen.add(style)
            yield self._styles[style]
            style = attribute(self._styles[style].find("{*}basedOn"))


def _by_name(properties: Element | None) -> dict[str, Element]:
    children = () if properties is None else properties
    return {tag(child): child for child in children}


class Numbering:
    """Counts a document's numbered paragraphs as Word does, in the order that they come."""

    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in root.findall("{*}num")}
        definitions = root.findall("{*}abstractNum")
        self._definitions = {attribute(each, "abstractNumId"): each for each in definitions}
        self._counts: dict[Element, dict[int, int]] = {}
        self._begun: set[tuple[Element, int]] = set()

    def label(self, paragraph: Element) -> str:
        """Count a paragraph, and return its number or bullet; nothing if it is in no list."""
        style = attribute(paragraph.find("{*}pPr/{*}pStyle"))
        listing = self._styles.of(style, "{*}pPr/{*}numPr")
        listing = listing | _by_name(paragraph.find("{*}pPr/{*}numPr"))
        identifier = attribute(listing.get("numId"))
        if identifier in (None, "0"):
            return ""
        instance = self._lists.get(identifier)
        if instance is None or (definition := self._definition(instance)) is None:
            return "-"
        levels = {integer(level, 0, "ilvl"): level for level in definition.findall("{*}lvl")}
        overrides = {integer(each, 0, "ilvl"): each for each in instance.findall("{*}lvlOverride")}
        levels |= {at: level for at, each in overrides.items() for level in each.findall("{*}lvl")}
        linked = (at for at in levels if style and attribute(levels[at].find("{*}pStyle")) == style)
        depth = integer(listing.get("ilvl"), next(linked, 0))
        if depth not in levels:
            return "-"
        # Lists that share a definition count on from one another, unless they say where to start.
        counts = self._counts.setdefault(definition, {})
        count = counts[depth] + 1 if depth in counts else _start(levels[depth])
        if (instance, depth) not in self._begun and depth in overrides:
            count = integer(overrides[depth].find("{*}startOverride"), count)
        self._begun.add((instance, depth))
        _advance(counts, levels, depth, count)
        return _written(levels, depth, counts)

    def _definition(self, instance: Element) -> Element | None:
        found = self._definitions.get(attribute(instance.find("{*}abstractNumId")))
        link = None if found is None else attribute(found.find("{*}numStyleLink"))
        linked = (
            d for d in self._definitions.values() if attribute(d.find("{*}styleLink")) == link
        )
        return next(linked, found) if link else found


def _start(level: Element) -> int:
    return integer(level.find("{*}start"), 1)


def _advance(counts: dict[int, int], levels: dict[int, Element], depth: int, count: int) -> None:
    counts[depth] = count
    for other, level in levels.items():
        if other < depth:
            counts.setdefault(other, _start(level))
        elif depth < min(other, integer(level.find("{*}lvlRestart"), _LEVELS)):
            counts.pop(other, None)


def _written(levels: dict[int, Element], depth: int, counts: dict[int, int]) -> str:
    level = levels[depth]
    pattern = attribute(level.find("{*}lvlText")) or ""
    if _format(level) == "bullet":
        shown = symbol_text(pattern, attribute(level.find("{*}rPr/{*}rFonts"), "ascii") or "")
        return _BOXES.get(shown, shown if shown in _BOXES.values() else "-")

    def number(place: re.Match[str]) -> str:
        at = int(place[1]) - 1
        if at not in counts or at not in levels or _format(levels[at]) == "none":
            return ""
        is_legal = is_on(level.find("{*}isLgl"))
        return number_label(counts[at], "decimal" if is_legal else _format(levels[at]))

    return re.sub("%([1-9])", number, pattern).strip()


def _format(level: Element) -> str:
    return attribute(level.find(".//{*}numFmt")) or "decimal"
