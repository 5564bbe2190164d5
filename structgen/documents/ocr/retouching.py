"""Finding in a scan what Tesseract misreads, so that it can be taken out of the picture.

These are a table's rules, which become stray letters; struck-out words; boxes to tick; and raised
digits, which fuse with the number before them. Pictures are dark on light, and places in pixels.
"""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from structgen.documents.boxes import area, enclosing, overlap

Pixels = tuple[int, int, int, int]
_Ink = NDArray[np.bool_]

_INK = 150  # The lightest grey that is ink, out of 255.
_SHORTEST_RULE, _SHORTEST_WALL = 90, 40
_SLENDER = 15  # A rule is this many times as long as it is thick, and no letter's stroke is.
_SHORTEST_STRIKE = 1.3  # In heights of a word, as are the next two.
_THICKEST_STROKE = 0.25
_BOX_SIDES = 0.75, 2.2
_LEAST_GAPS = 0.1  # The share of a struck word's width that lies between its letters.
_MOST_RUNS = 20_000  # A picture with more is a photograph.


class _Stroke(NamedTuple):
    """A straight line, which may tilt a little. `runs` are its rows: y, start and end."""

    box: Pixels
    thickness: float
    runs: list[tuple[int, int, int]]


class Marks(NamedTuple):
    """The places of struck-out text, and of boxes with whether each is ticked."""

    strikes: list[Pixels]
    boxes: list[tuple[Pixels, bool]]


def erase(picture: Image.Image, box: Pixels) -> None:
    """Whiten a box of the picture, with the grey fringe round it."""
    left, top, right, bottom = box
    ImageDraw.Draw(picture).rectangle((left - 1, top - 1, right, bottom), fill=255)


def erase_grid(picture: Image.Image) -> list[Pixels]:
    """Erase the rules of the picture's tables, and return the vertical ones."""
    ink = np.asarray(picture) < _INK
    rules = [each for each in _strokes(ink, _SHORTEST_WALL) if _is_rule(each, _SHORTEST_RULE)]
    # A tall stroke that does not join two rules is a large letter, or part of a bar code.
    walls = [
        each
        for each in (_strokes(ink.T, _SHORTEST_WALL) if len(rules) > 1 else ())
        if _is_rule(each, _SHORTEST_WALL)
        and sum(_meet(_transposed(each.box), rule.box) for rule in rules) > 1
    ]
    places = [_transposed(wall.box) for wall in walls]
    for rule in (rule for rule in rules if any(_meet(rule.box, place) for place in places)):
        for y, start, end in rule.runs:
            erase(picture, (start, y, end, y + 1))
    for x, start, end in (run for wall in walls for run in wall.runs):
        erase(picture, (x, start, x + 1, end))
    return places


def find_marks(picture: Image.Image, words: Sequence[Pixels]) -> Marks:
    """Return the strikes and boxes of a picture. `words` are those that were read for sure."""
    height = statistics.median(box[3] - box[1] for box in words)
    ink = np.asarray(picture) < _INK
    # The bars of a headline's letters are as long as a strike through small print.
    large = [box for box in words if box[3] - box[1] > _BOX_SIDES[1] * height]
    strokes = [
        stroke
        for stroke in _strokes(ink, _BOX_SIDES[0] * height)
        if stroke.thickness <= _THICKEST_STROKE * height
        and not any(_meet(stroke.box, box) for box in large)
    ]
    long = [box for box in words if _width(box) > 1.5 * (box[3] - box[1])]
    boxes = [
        (box, is_ticked)
        for box, is_ticked in _boxes(strokes, ink, height)
        if not any(overlap(box, word) > area(box) / 2 for word in long)
    ]
    struck = (box for stroke in strokes if (box := _struck(stroke.box, ink, height)))
    return Marks([s for s in struck if not any(_meet(s, box) for box, _ in boxes)], boxes)


def _is_rule(stroke: _Stroke, least: int) -> bool:
    return _width(stroke.box) >= max(least, _SLENDER * stroke.thickness)


def raised_end(picture: Image.Image, word: Pixels) -> Pixels | None:
    """Return the box of any glyphs at the end of a number that stand clear above its line."""
    ink = np.asarray(picture.crop(word)) < _INK
    glyphs = []
    for _, start, end in _runs(ink.max(axis=0, keepdims=True), 1):
        rows = np.flatnonzero(ink[:, start:end].any(axis=1))
        glyphs.append((start, int(rows[0]), end, int(rows[-1]) + 1))
    tallest = max((box[3] - box[1] for box in glyphs), default=0)
    full = [box for box in glyphs if box[3] - box[1] > 0.9 * tallest]
    baseline = max((box[3] for box in full), default=0)
    # Quotation marks and the degree sign are smaller still.
    raised = [b for b in glyphs if b[3] < baseline - 0.3 * tallest and b[3] - b[1] > 0.55 * tallest]
    if not raised or any(box[0] > raised[0][0] for box in full if box not in raised):
        return None
    left, top, right, bottom = map(int, enclosing(raised))
    return word[0] + left, word[1] + top, word[0] + right, word[1] + bottom


def _runs(ink: _Ink, least: float) -> list[tuple[int, int, int]]:
    """Return the row, start and end of each unbroken stretch of ink that is long enough."""
    rows, edges = np.nonzero(np.diff(ink, axis=1, prepend=False, append=False))
    runs = np.stack([rows[::2], edges[::2], edges[1::2]], axis=1)
    return [(y, start, end) for y, start, end in runs[runs[:, 2] - runs[:, 1] >= least].tolist()]


def _strokes(ink: _Ink, least: float) -> list[_Stroke]:
    """Return the horizontal strokes, each made of the runs that lie on one another."""
    runs = _runs(ink, least)
    groups: list[list[tuple[int, int, int]]] = []
    recent: list[list[tuple[int, int, int]]] = []
    for y, start, end in runs if len(runs) <= _MOST_RUNS else ():
        recent = [group for group in recent if group[-1][0] >= y - 1]
        above = (g for g in recent if g[-1][1] <= end and start <= g[-1][2])
        if (group := next(above, None)) is None:
            groups.append(group := [])
            recent.append(group)
        group.append((y, start, end))
    strokes = []
    for group in groups:
        box = min(r[1] for r in group), group[0][0], max(r[2] for r in group), group[-1][0] + 1
        strokes.append(
            _Stroke(box, sum(end - start for _, start, end in group) / _width(box), group)
        )
    return strokes


def _boxes(strokes: Sequence[_Stroke], ink: _Ink, height: float) -> Iterator[tuple[Pixels, bool]]:
    """Yield each square outline of about a letter's size, and whether there is ink inside it."""
    edges = [stroke.box for stroke in strokes if _width(stroke.box) < _BOX_SIDES[1] * height]
    for index, (left, top, right, _) in enumerate(edges):
        side, slack = right - left, max(2, (right - left) // 8)
        for other_left, inner_bottom, other_right, bottom in edges[index + 1 :]:
            if inner_bottom - top > side + slack:
                break
            if (
                max(abs(other_left - left), abs(other_right - right), abs(bottom - top - side))
                > slack
            ):
                continue
            if _has_sides(ink[top:bottom], left, right, slack):
                margin = side // 4
                inside = ink[top + margin : bottom - margin, left + margin : right - margin]
                yield (left - slack, top, right + slack, bottom), bool(inside.mean() > 0.08)


def _has_sides(rows: _Ink, left: int, right: int, slack: int) -> bool:
    """Unlike a D or an 8, a box has sides that are straight throughout, and paper beyond."""
    if not rows.size or left < 3 * slack:
        return False
    shares = rows.mean(axis=0)
    sides = shares[left - slack : left + slack], shares[right - slack : right + slack]
    beyond = shares[left - 3 * slack : left - slack], shares[right + slack : right + 2 * slack]
    return all(side.max() > 0.95 for side in sides) and all(b.sum() < 0.5 for b in beyond)


def _struck(stroke: Pixels, ink: _Ink, height: float) -> Pixels | None:
    """Return the box of the letters that a stroke runs through from end to end, if it does."""
    left, top, right, bottom = stroke
    if right - left < _SHORTEST_STRIKE * height or top < height:
        return None
    near, far = max(2, round(0.08 * height)), round(0.22 * height)
    above = ink[top - far : top - near, left:right].max(axis=0, initial=False)
    below = ink[bottom + near : bottom + far, left:right].max(axis=0, initial=False)
    ends = (slice(None, round(height)), slice(-round(height), None))
    if min(above.mean(), below.mean()) < 0.25 or not all(
        above[e].any() and below[e].any() for e in ends
    ):
        return None
    # Letters that have run together have no gaps for a stroke to cross.
    reach = round(0.5 * height)
    others = ink[top - reach : top - 1, left:right], ink[bottom + 1 : bottom + reach, left:right]
    if (others[0].any(axis=0) | others[1].any(axis=0)).mean() > 1 - _LEAST_GAPS:
        return None
    is_blank = ~ink[:, left:right].max(axis=1)
    while top > max(stroke[1] - height, 0) and not is_blank[top - 1]:
        top -= 1
    while bottom < min(stroke[3] + height, len(ink)) and not is_blank[bottom]:
        bottom += 1
    return (left, top, right, bottom) if right - left > 0.9 * (bottom - top) else None


def _width(box: Pixels) -> int:
    return box[2] - box[0]


def _transposed(box: Pixels) -> Pixels:
    return box[1], box[0], box[3], box[2]


def _meet(one: Pixels, other: Pixels) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]
