"""OpenDocument text (ODT) and slides (ODP), and the paragraphs and styles of its spreadsheets."""

import io
import re
from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element

from structgen.documents.formats.equations import mathml_text
from structgen.documents.formats.markup import (
    HIDDEN,
    Cell,
    Run,
    Script,
    Skipped,
    checkbox,
    number_label,
    runs_text,
    scripted,
    set_off,
    spread,
)
from structgen.documents.formats.office_xml import Package, attributes, tag
from structgen.documents.formats.parts import Page, table_text
from structgen.documents.formats.symbols import symbol_text

_CHARACTERS = {"tab": "\t", "line-break": "\n"}
# Deleted text, declarations, templates, descriptions for screen readers, and reading aids.
_UNSHOWN = re.compile(r"tracked-changes|forms|.*-decls|.*-source|title|desc|ruby-text|number|label")
_NUMBER_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_FAMILIES = {"p": "paragraph", "h": "paragraph", "table": "table", "page": "drawing-page"}
_LINE_THROUGH = ("text-line-through-style", "text-line-through-type")
_MOST_REPEATS = 1000


def opendocument_pages(data: bytes) -> Iterator[Page]:
    """Yield a text document as one page, with its headers and footnotes, or a page a slide."""
    package = Package(io.BytesIO(data))
    content = package.xml("content.xml")
    reader = OpenDocumentReader(package, content.findall("{*}automatic-styles/*"))
    reader.add_controls(content)
    if slides := content.findall("{*}body/*/{*}page"):
        texts = list(map(reader.block, slides))
    else:
        headers, footers = reader.margins("header"), reader.margins("footer")
        body = "\n".join(map(reader.blocks, content.iterfind("{*}body")))
        parts = (part.strip() for part in (*headers, body, "\n".join(reader.footnotes), *footers))
        texts = ["\n\n".join(filter(None, dict.fromkeys(parts)))]
    notes = reader.skipped.notes()
    yield from (Page(re.sub(r"\n{3,}", "\n\n", text).strip(), notes=notes) for text in texts)


class OpenDocumentReader:
    """Writes the elements of one file as text, following its styles and numbering its lists."""

    def __init__(self, package: Package, automatic_styles: list[Element]) -> None:
        self._package = package
        self._automatic, self._shared = automatic_styles, package.xml("styles.xml")
        self.skipped = Skipped()
        self.footnotes: list[str] = []
        self.number_styles: dict[str, Element] = {}
        self._styles: dict[tuple[str, str], Element] = {}
        self._counts: dict[str, list[int]] = {}
        self._controls = dict[str | None, Element]()
        self.style = cache(self._style)
        self._load_styles(self._shared.findall("{*}styles/*"))
        self._load_styles(self._automatic)

    def add_controls(self, holder: Element) -> None:
        """Remember the form controls in `holder`, which the text refers to by id."""
        self._controls |= {
            attributes(each).get("id"): each for each in holder.iterfind(".//{*}form/*")
        }

    def _load_styles(self, styles: list[Element]) -> None:
        self.style.cache_clear()
        for style in styles:
            names = attributes(style)
            if tag(style) in ("number-style", "percentage-style", "currency-style"):
                self.number_styles[names.get("name", "")] = style
            else:
                name = "" if tag(style) == "outline-style" else names.get("name", "")
                self._styles[names.get("family", tag(style)), name] = style

    def _style(self, family: str, name: str) -> dict[str, str]:
        """Return a style's properties, with those that it inherits."""
        if not name or (style := self._styles.get((family, name))) is None:
            return {}
        own = attributes(style)
        properties = self.style(family, own.get("parent-style-name", "")) | own
        for group in style:
            properties |= (settings := attributes(group))
            # A style may set only the line's type or only its pattern.
            if line := [value for key, value in settings.items() if key in _LINE_THROUGH]:
                properties["line-through"] = "none" if "none" in line else "line"
        return properties

    def properties(self, element: Element) -> dict[str, str]:
        family = _FAMILIES.get(tag(element), "text")
        return self.style(family, attributes(element).get("style-name", ""))

    def margins(self, name: str) -> list[str]:
        """Return the headers or the footers, which have automatic styles of their own."""
        self._load_styles(self._shared.findall("{*}automatic-styles/*"))
        parts = self._shared.iterfind("{*}master-styles/*/*")
        shown = (part for part in parts if attributes(part).get("display") != "false")
        texts = [self.blocks(part) for part in shown if tag(part).startswith(name)]
        self._load_styles(self._automatic)
        return texts

    def blocks(self, parent: Element) -> str:
        texts = ((child, self.block(child)) for child in parent)
        return "\n".join(text for child, text in texts if text or tag(child) == "p")

    def block(self, element: Element) -> str:
        name, settings = tag(element), attributes(element)
        if _UNSHOWN.fullmatch(name):
            return ""
        if (
            settings.get("display") == "none"
            or self.properties(element).get("visibility") == "hidden"
        ):
            self.skipped.add(
                "A hidden slide" if name == "page" else HIDDEN, "".join(element.itertext())
            )
            return ""
        match name:
            case "p":
                return self._paragraph(element)
            case "h":
                return self._heading(element)
            case "list":
                return self._list(element)
            case "table":
                return self._table(element)
            case "notes":
                notes = self.blocks(element).strip()
                return notes and f"Speaker notes: {notes}"
        return self._embedded(element)

    def _embedded(self, element: Element) -> str:
        """Write a frame, a form control or a formula, or else whatever blocks the element holds."""
        name, settings = tag(element), attributes(element)
        if name == "annotation":
            self.skipped.add("A comment", " ".join(map(self._paragraph, element.iterfind("{*}p"))))
            return ""
        if name == "control":
            return _control(self._controls.get(settings.get("control"), element))
        if settings.get("class") == "page-number":
            return ""
        if name == "frame":
            # Its other children are previews of the first, for programs that cannot show that.
            return self.block(element[0]) if len(element) else ""
        if name in ("object", "object-ole"):
            part = f"{settings.get('href', '').removeprefix('./').rstrip('/')}/content.xml"
            inner = element[0] if len(element) else self._package.xml(part)
            if tag(inner) == "math":
                return mathml_text(inner)
            self.skipped.add("An embedded chart or object")
        elif name == "image":
            self.skipped.add("A picture")
        return self.blocks(element)

    def _paragraph(self, paragraph: Element) -> str:
        return runs_text(self.runs(paragraph, {}), self.skipped).rstrip()

    def runs(self, element: Element, outer: dict[str, str]) -> Iterator[Run]:
        """Yield the runs of a paragraph or a span, which inherits the `outer` properties."""
        style = outer | self.properties(element)
        if style.get("display") == "none" or attributes(element).get("is-hidden") == "true":
            self.skipped.add(HIDDEN, "".join(element.itertext()))
            return
        yield _run(element.text, style)
        for child in element:
            name = tag(child)
            if name in _CHARACTERS or name == "s":
                spaces = min(int(attributes(child).get("c", 1)), _MOST_REPEATS)
                yield _run("", style)._replace(text=_CHARACTERS.get(name, " " * spaces))
            elif name == "note":
                mark = child.findtext("{*}note-citation", "")
                body = "\n".join(map(self.blocks, child.iterfind("{*}note-body")))
                self.footnotes.append(f"{scripted(mark, Script.SUPER)} {body.strip()}")
                yield Run(mark, Script.SUPER)
            elif name.startswith("fieldmark"):
                yield Run(_form_field(child))
            elif name == "annotation" or ("drawing:" in child.tag and name != "a"):
                text, is_box = self.block(child), child.find(".//{*}p") is not None
                yield Run(f"\n{text}\n" if text and is_box else set_off(text))
            elif name == "title" or not _UNSHOWN.fullmatch(name):
                yield from self.runs(child, style)
            yield _run(child.tail, style)

    def _heading(self, heading: Element) -> str:
        settings, text = attributes(heading), self._paragraph(heading)
        if (
            settings.get("is-list-header") == "true"
            or self.properties(heading).get("list-style-name") == ""
        ):
            return text
        level = int(settings.get("outline-level", 1))
        label = self._label("outline", self._styles.get(("outline-style", "")), level, settings)
        return f"{label} {text}".strip()

    def _list(self, element: Element, level: int = 1, style: str = "", key: str = "") -> str:
        settings = attributes(element)
        style = settings.get("style-name", style)
        if level == 1:
            # Counts are kept under the style, for the next list, and under the list's own id.
            earlier = settings.get(
                "continue-list", style if settings.get("continue-numbering") == "true" else ""
            )
            counts = self._counts.get(earlier, []) if earlier else []
            self._counts[key := style] = self._counts[settings.get("id", style)] = counts
        lines = []
        for item in element:
            for index, child in enumerate(item):
                if tag(child) == "list":
                    lines.append(self._list(child, level + 1, style, key))
                elif tag(child) in ("p", "h"):
                    label = ""
                    if tag(item) == "list-item" and not any(
                        tag(e) in ("p", "h") for e in item[:index]
                    ):
                        label = self._label(
                            key, self._styles.get(("list-style", style)), level, attributes(item)
                        )
                    text = self._paragraph(child)
                    lines.append(text and f"{label} {text}".strip())
        return "\n".join(filter(None, lines))

    def _label(self, key: str, style: Element | None, level: int, item: dict[str, str]) -> str:
        """Count one more item at this level of the list `key`, and return its number or bullet."""
        levels = [attributes(each) for each in ([] if style is None else style)]
        level = max(level, 1)
        if level > len(levels) or "num-format" not in levels[level - 1]:
            return "" if key == "outline" else "-"
        own, counts = levels[level - 1], self._counts.setdefault(key, [])
        del counts[level:]
        if len(counts) == level:
            counts[-1] += 1
        counts += [int(each.get("start-value", 1)) for each in levels[len(counts) : level]]
        counts[-1] = int(item.get("start-value", counts[-1]))
        if not own["num-format"]:
            return ""
        numbers = [
            number_label(count, _NUMBER_STYLES.get(each.get("num-format", ""), "decimal"))
            for count, each in zip(counts, levels, strict=False)
        ]
        shown = ".".join(numbers[-int(own.get("display-levels", 1)) :])
        return own.get("num-prefix", "") + shown + own.get("num-suffix", "")

    def _table(self, table: Element) -> str:
        rows: list[list[Cell]] = []
        for row in _table_rows(table):
            cells: list[Cell] = []
            for cell in row.iterfind("{*}table-cell"):
                count, columns, height = (
                    min(int(attributes(cell).get(f"number-{name}", 1)), _MOST_REPEATS)
                    for name in ("columns-repeated", "columns-spanned", "rows-spanned")
                )
                cells += [Cell(self.blocks(cell), columns, height)] * count
            rows += [cells] * min(
                int(attributes(row).get("number-rows-repeated", 1)), _MOST_REPEATS
            )
        return f"\n{table_text(spread(rows))}\n"


def _table_rows(parent: Element) -> Iterator[Element]:
    for child in parent:
        yield from [child] if tag(child) == "table-row" else _table_rows(child)


def _run(text: str | None, style: dict[str, str]) -> Run:
    height = style.get("text-position", "0").split()[0].replace("super", "1").replace("sub", "-1")
    rise = float(height.rstrip("%"))
    script = Script.SUPER if rise > 0 else Script.SUB if rise < 0 else Script.NORMAL
    shown = symbol_text(re.sub(r"[ \t\r\n]+", " ", text or ""), style.get("font-name", ""))
    return Run(shown, script, style.get("line-through") == "line")


def _control(control: Element) -> str:
    settings = attributes(control)
    if tag(control) in ("checkbox", "radio"):
        is_ticked = (
            settings.get("current-state") == "checked" or settings.get("current-selected") == "true"
        )
        return f"{checkbox(is_ticked)} {settings.get('label', '')}".strip()
    options = map(attributes, control.iterfind("{*}option"))
    chosen = [each.get("label", "") for each in options if each.get("current-selected") == "true"]
    return ", ".join(chosen) or settings.get("current-value", "")


def _form_field(field: Element) -> str:
    """Write a check box or a drop-down of the kind that came from Word."""
    settings = [(each.get("name"), each.get("value", "")) for each in map(attributes, field)]
    if attributes(field).get("type", "").endswith("CHECKBOX"):
        return checkbox(dict(settings).get("Checkbox_Checked") == "true")
    entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
    chosen = int(dict(settings).get("Dropdown_Selected", 0))
    return entries[chosen] if 0 <= chosen < len(entries) else ""
