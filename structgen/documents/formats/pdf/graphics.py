"""What is drawn on a page besides text, and in which order: fills, pictures, rules and clips."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from structgen.documents.boxes import enclosing
from structgen.documents.formats.pdf import native
from structgen.documents.formats.pdf.native import Colour, Matrix
from structgen.records import Box

_Y_DOWNWARD: Matrix = (1, 0, 0, -1, 0, 0)
_THICKEST_RULE = 2.6
_LARGEST_MARK = 24
_MOST_POINTS_IN_A_GRID = 600
_BAND = 16  # The height of the bands by which areas are looked up, in points.
_TALLEST_PAGE = 20_000
_PALE = 245


class Shape(NamedTuple):
    """A path or picture. `order` is its turn in being drawn, and `fill` its flat colour."""

    item: int
    order: int
    box: Box
    fill: Colour | None = None
    is_picture: bool = False
    is_stroked: bool = False


class Rule(NamedTuple):
    """A horizontal or vertical line at `level`, which runs from `start` to `end`."""

    level: float
    start: float
    end: float
    order: int


class _Placement(NamedTuple):
    """How a page or a form that it includes is transformed and clipped."""

    matrix: Matrix
    clip: Box


class PageGraphics:
    """The objects of one page. `marks` are its small paths, such as ticks or outlined letters."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.box = native.transformed(page.get_bbox(), _Y_DOWNWARD)
        self.texts: dict[int, tuple[int, _Placement]] = {}
        self.pictures: list[Shape] = []
        self.marks: list[Shape] = []
        self.horizontals: list[Rule] = []
        self.verticals: list[Rule] = []
        self.count = 0
        self._areas: dict[int, list[Shape]] = defaultdict(list)
        self._clips: dict[int, Box] = {}
        self._walk(native.address(page), _Placement(_Y_DOWNWARD, self.box), is_form=False)

    def clip_of(self, text: int) -> Box:
        """Return the part of the page in which a text object can show."""
        return self._clipped(text, self.texts[text][1])

    def areas_under(self, box: Box) -> list[Shape]:
        """Return the fills and pictures that meet the middle line of a box, lowest first."""
        y = (box[1] + box[3]) / 2
        return [
            shape
            for shape in self._areas.get(int(y // _BAND), ())
            if shape.box[0] < box[2] and box[0] < shape.box[2] and shape.box[1] < y < shape.box[3]
        ]

    def _walk(self, parent: int, placement: _Placement, *, is_form: bool) -> None:
        items = native.children(parent, is_form=is_form)
        for item, kind in zip(items, map(native.object_type, items), strict=True):
            self.count += 1
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self.texts[item] = self.count, placement
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                matrix = native.matrix_of(item, placement.matrix)
                self._walk(item, _Placement(matrix, self._clipped(item, placement)), is_form=True)
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                self._add_path(item, placement.matrix)
            else:
                box = _shared(native.bounds(item, placement.matrix), self._clipped(item, placement))
                shape = Shape(item, self.count, box, is_picture=kind == raw.FPDF_PAGEOBJ_IMAGE)
                if box[0] < box[2] and box[1] < box[3]:
                    self._add_area(shape)
                    self.pictures += [shape] * shape.is_picture

    def _clipped(self, item: int, placement: _Placement) -> Box:
        clip = placement.clip
        for box in native.clip_boxes(item, self._clips):
            clip = _shared(clip, native.transformed(box, placement.matrix))
        return clip

    def _add_path(self, item: int, matrix: Matrix) -> None:
        box = native.bounds(item, matrix)
        width, height = box[2] - box[0], box[3] - box[1]
        is_filled, is_stroked = native.paint(item)
        fill = native.colour(item) if is_filled else None
        shape = Shape(item, self.count, box, fill, is_stroked=is_stroked)
        is_short = is_stroked and native.count_segments(item) <= _MOST_POINTS_IN_A_GRID
        points = native.path_points(item, matrix) if is_short else []
        if max(width, height) < _LARGEST_MARK:
            # PDFium's bounds of a stroke allow for the sharpest corner that it could have.
            exact = enclosing((x, y, x, y) for _, x, y in points) if points else box
            self.marks.append(shape._replace(box=exact))
        if is_filled and min(width, height) > _THICKEST_RULE:
            self._add_area(shape)
        elif _shows(fill):
            self._add_rule(*box)
        if is_stroked and _shows(native.colour(item, of_stroke=True)):
            for line in _straight_lines(points):
                self._add_rule(*line)

    def _add_rule(self, left: float, top: float, right: float, bottom: float) -> None:
        if right - left > 2 * (bottom - top):
            self.horizontals.append(Rule((top + bottom) / 2, left, right, self.count))
        elif bottom - top > 2 * (right - left):
            self.verticals.append(Rule((left + right) / 2, top, bottom, self.count))

    def _add_area(self, shape: Shape) -> None:
        _, top, _, bottom = _shared(shape.box, self.box)
        if math.isfinite(top - bottom) and bottom - top < _TALLEST_PAGE:
            for band in range(int(top // _BAND), int(bottom // _BAND) + 1):
                self._areas[band].append(shape)


def _straight_lines(points: list[tuple[int, float, float]]) -> Iterator[Box]:
    """Yield the horizontal and vertical strokes of a path."""
    for (_, x0, y0), (kind, x1, y1) in pairwise(points):
        if kind == raw.FPDF_SEGMENT_LINETO and min(abs(x1 - x0), abs(y1 - y0)) < 0.3:
            yield min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _shows(colour: Colour | None) -> bool:
    return colour is not None and colour[3] > 0 and min(colour[:3]) < _PALE


def _shared(one: Box, other: Box) -> Box:
    return (
        max(one[0], other[0]),
        max(one[1], other[1]),
        min(one[2], other[2]),
        min(one[3], other[3]),
    )
