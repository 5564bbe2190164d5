"""A PowerPoint presentation, a page for each slide.

python-pptx gives no equations, automatic numbers or diagrams, and joins raised or struck-out text
to its neighbours.
"""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from structgen.documents.formats.drawingml import chart_text, drawn_table_text, shape_text
from structgen.documents.formats.markup import HIDDEN, Skipped
from structgen.documents.formats.office_xml import Package, attributes, link_id, tag
from structgen.documents.formats.parts import Page

_PRESENTATION = "ppt/presentation.xml"
_SHAPES = "{*}cSld/{*}spTree"
_PLACEHOLDER = "./*/{*}nvPr/{*}ph"
_LINE = 180_000  # Half a centimetre. Shapes whose tops are closer than this stand side by side.

_Box = tuple[int, int, int, int]
"""A shape's left, top, width and height."""


def pptx_pages(data: bytes) -> Iterator[Page]:
    package = Package(io.BytesIO(data))
    presentation, links = package.xml(_PRESENTATION), package.links(_PRESENTATION)
    size = attributes(presentation.find("{*}sldSz"))
    area = (0, 0, int(size["cx"]), int(size["cy"])) if size else None
    skipped = Skipped()
    texts = [
        _Slide(package, links[link_id(entry)].part, skipped).text(area)
        for entry in presentation.iterfind("{*}sldIdLst/{*}sldId")
    ]
    notes = skipped.notes()
    yield from (Page(text, notes=notes) for text in texts)


class _Slide:
    def __init__(self, package: Package, part: str, skipped: Skipped) -> None:
        self._package, self._part, self._skipped = package, part, skipped
        layouts = package.linked(part, "slideLayout")
        masters = [master for each in layouts for master in package.linked(each, "slideMaster")]
        self._template = [
            shape
            for each in layouts + masters
            for shape in package.xml(each).iterfind(f"{_SHAPES}/*")
        ]

    def text(self, area: _Box | None) -> str:
        slide = self._package.xml(self._part)
        text = "\n".join(self._group(tree, area) for tree in slide.iterfind(_SHAPES))
        if slide.get("show") in ("0", "false"):
            self._skipped.add("A hidden slide", text)
            return ""
        for shape in self._template:
            if shape.find(_PLACEHOLDER) is None:
                self._skipped.add("Text of the slide master", shape_text(shape, Skipped()))
        if self._package.linked(self._part, "comments"):
            self._skipped.add("A comment")
        notes = "\n".join(
            shape_text(shape, self._skipped)
            for part in self._package.linked(self._part, "notesSlide")
            for shape in self._package.xml(part).iterfind(f"{_SHAPES}/{{*}}sp")
            if attributes(shape.find(_PLACEHOLDER)).get("type", "body") == "body"
        ).strip()
        return f"{text}\n\nSpeaker notes: {notes}" if notes else text

    def _group(self, group: Element, area: _Box | None = None) -> str:
        """Write the shapes from the top down, and those that stand side by side from the left."""
        placed: list[tuple[_Box, str]] = []
        box = (0, 0, 0, 0)
        for shape in group:
            shape = shape[0][0] if tag(shape) == "AlternateContent" and len(shape[0]) else shape
            box = self._box(shape) or box
            text = self._shape(shape)
            if attributes(shape.find("./*/{*}cNvPr")).get("hidden") in ("1", "true"):
                self._skipped.add(HIDDEN, text)
            elif area and _is_outside(box, area):
                self._skipped.add("Text beside the slide", text)
            elif text:
                placed.append((box, text))
        rows: list[list[tuple[_Box, str]]] = []
        for box, text in sorted(placed, key=lambda each: each[0][1]):
            if not rows or box[1] - rows[-1][0][0][1] > _LINE:
                rows.append([])
            rows[-1].append((box, text))
        return "\n".join(
            _side_by_side([text for _, text in sorted(row, key=lambda each: each[0][0])])
            for row in rows
        )

    def _box(self, shape: Element) -> _Box | None:
        """Return where a shape stands. A placeholder may leave that to the layout or the master."""
        sources = [shape]
        if (placeholder := shape.find(_PLACEHOLDER)) is not None:
            for name, default in (("idx", "0"), ("type", "body")):
                sources += (
                    each
                    for each in self._template
                    if (other := each.find(_PLACEHOLDER)) is not None
                    and other.get(name, default) == placeholder.get(name, default)
                )
        for source in sources:
            for frame in (*source.iterfind("{*}xfrm"), *source.iterfind("./*/{*}xfrm")):
                box = attributes(frame.find("{*}off")) | attributes(frame.find("{*}ext"))
                x, y, width, height = (
                    int(float(box.get(name, 0))) for name in ("x", "y", "cx", "cy")
                )
                return x, y, width, height
        return None

    def _shape(self, shape: Element) -> str:
        if tag(shape) == "grpSp":
            return self._group(shape)
        if tag(shape) == "pic":
            self._skipped.add("A picture")
        if tag(shape) != "graphicFrame":
            return shape_text(shape, self._skipped)
        return "\n".join(map(self._graphic, shape.iterfind("{*}graphic/{*}graphicData/*")))

    def _graphic(self, graphic: Element) -> str:
        if tag(graphic) == "tbl":
            return drawn_table_text(graphic, self._skipped)
        link = self._package.links(self._part).get(link_id(graphic) or link_id(graphic, "dm"))
        if link and link.kind == "chart":
            return chart_text(self._package.xml(link.part), self._skipped)
        if link and link.kind == "diagramData":
            points = self._package.xml(link.part).iterfind(".//{*}pt")
            return "\n".join(filter(None, (shape_text(point, self._skipped) for point in points)))
        self._skipped.add("An embedded object")
        return ""


def _is_outside(box: _Box, area: _Box) -> bool:
    x, y, width, height = box
    return x >= area[2] or y >= area[3] or x + width < 0 or y + height < 0


def _side_by_side(texts: list[str]) -> str:
    """Keep a label on one line with its value, but let longer texts follow one another."""
    return ("\n" if any("\n" in text for text in texts) else "\t").join(texts)
