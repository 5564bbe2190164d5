"""Lines that change what text means: strike-throughs, fraction bars, ticked boxes, cell borders."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pypdfium2.raw as raw

from structgen.documents.boxes import area, overlap
from structgen.documents.formats.markup import STRUCK_OUT, Skipped, checkbox
from structgen.documents.formats.pdf import native
from structgen.documents.formats.pdf.characters import PageCharacters, TextRun
from structgen.documents.formats.pdf.fonts import UNMAPPED
from structgen.documents.formats.pdf.graphics import PageGraphics, Rule, Shape
from structgen.documents.layout.words import Word
from structgen.records import Box

_STRIKE_HEIGHTS = 0.16, 0.48  # Above the baseline, in font sizes, as are the next three.
_STRIKE_OVERSHOOT = 1.0
_BAR_OVERSHOOT = 0.35
_LABEL_DISTANCE = 2.0
_BOX_SIDES = 5, 20  # In points.
_MOST_MARKS = 1000  # A page with more is a drawing, or has its letters in outline.
_TICKS = frozenset("xX✓✔✗✘×●■★◆")


class Baselines:
    """The upright runs of a page, for looking up by the height at which they stand."""

    def __init__(self, runs: Sequence[TextRun]) -> None:
        self._runs = sorted((r for r in runs if not r.style.angle), key=lambda run: run.baseline)
        self._levels = [run.baseline for run in self._runs]
        self._found: dict[tuple[float, float, float], list[TextRun]] = {}
        self._largest = max((run.style.size for run in self._runs), default=0)

    def near(self, rule: Rule, lowest: float, highest: float) -> list[TextRun]:
        """Return the runs for which the rule is between these heights above the baseline."""
        key = rule.level, lowest, highest
        if key not in self._found:  # Each cell of a row may have a border of its own.
            self._found[key] = self._search(*key)
        return self._found[key]

    def _search(self, level: float, lowest: float, highest: float) -> list[TextRun]:
        first = bisect_left(self._levels, level + min(lowest * self._largest, 0))
        last = bisect_right(self._levels, level + max(highest * self._largest, 0))
        return [
            run
            for run in self._runs[first:last]
            if lowest < (run.baseline - level) / run.style.size < highest
        ]


def without_struck(
    runs: list[TextRun], characters: PageCharacters, graphics: PageGraphics, skipped: Skipped
) -> list[TextRun]:
    """Return the runs without the characters that a line is drawn through."""
    if not graphics.horizontals:
        return runs
    baselines = Baselines(runs)
    struck: set[int] = set()
    strikes = []
    for rule in graphics.horizontals:
        crossed = [run for run in baselines.near(rule, *_STRIKE_HEIGHTS) if _meets(rule, run)]
        if crossed and _is_strike(rule, crossed, graphics):
            strikes.append(rule)
            texts = []
            for run in sorted(crossed, key=lambda run: run.start):
                middles = ((i, sum(characters.box(i)[::2]) / 2) for i in range(run.start, run.end))
                indexes = [index for index, x in middles if rule.start < x < rule.end]
                struck.update(indexes)
                texts.append("".join(characters.text[index] for index in indexes))
            skipped.add(STRUCK_OUT, UNMAPPED.sub("\ufffd", " ".join(texts)))
    if not struck:
        return runs
    runs = [part for run in runs for part in characters.parts(run, lambda i: i not in struck)]
    baselines = Baselines(runs)
    for rule in strikes:  # The next word takes its place, or the hole would look like a gutter.
        for run in baselines.near(rule, *_STRIKE_HEIGHTS):
            if abs(run.left - rule.end) < _STRIKE_OVERSHOOT / 2 * run.style.size:
                run.left = rule.start
    return runs


def _meets(rule: Rule, run: TextRun) -> bool:
    return rule.start < run.right and run.left < rule.end


def _is_strike(rule: Rule, crossed: Sequence[TextRun], graphics: PageGraphics) -> bool:
    """Tell whether a line through text strikes it out.

    A strike ends with its text. A longer line is one only if it lies on top of a table's row.
    """
    size = crossed[0].style.size
    if any(s.order > rule.order for run in crossed for s in graphics.areas_under(run.box)):
        return False  # A label on a line of a frame or a chart, with its own background.
    before = min(run.left for run in crossed) - rule.start
    after = rule.end - max(run.right for run in crossed)
    if max(before, after) < _STRIKE_OVERSHOOT * size:
        return True
    orders = [graphics.texts.get(run.style.item, (0,))[0] for run in crossed]
    return rule.order > max(orders) and before + after < (rule.end - rule.start) / 4


def with_fractions(runs: list[TextRun], graphics: PageGraphics) -> list[TextRun]:
    """Write each fraction that is stacked within a line of text as one run, such as "1/4"."""
    bars = [rule for rule in graphics.horizontals if rule.end - rule.start < 100]
    baselines = Baselines(runs if bars else [])
    for bar in bars:
        level = [run for run in baselines.near(bar, 0.1, 0.45) if not _meets(bar, run)]
        beside = [r for r in level if max(r.left - bar.end, bar.start - r.right) < r.style.size]
        if not beside:
            continue
        above, below = (
            [run for run in baselines.near(bar, *heights) if _meets(bar, run)]
            for heights in ((-0.65, 0), (0.55, 1.2))
        )
        if above and below and _fill(bar, above + below):
            first = min(above, key=lambda run: run.start)
            first.text = f"{_term(above)}/{_term(below)}"
            first.left, first.right, first.baseline = bar.start, bar.end, beside[0].baseline
            first.box = bar.start, first.box[1], bar.end, below[0].box[3]
            first.style, first.start, first.end = beside[0].style, -1, -1
            runs = [run for run in runs if run is first or run not in above + below]
    return runs


def _fill(bar: Rule, runs: Sequence[TextRun]) -> bool:
    margins = min(r.left for r in runs) - bar.start, bar.end - max(r.right for r in runs)
    return all(abs(margin) < _BAR_OVERSHOOT * runs[0].style.size for margin in margins)


def _term(runs: Sequence[TextRun]) -> str:
    text = " ".join(run.text for run in sorted(runs, key=lambda run: run.left))
    return text if text.replace(".", "").isalnum() else f"({text})"


def set_walls(words: Sequence[Word], graphics: PageGraphics) -> None:
    """Give each word the vertical rule just after it, since cells may stand only a space apart."""
    spans: dict[float, list[Rule]] = defaultdict(list)
    for rule in graphics.verticals:
        spans[round(rule.level, 1)].append(rule)
    levels = sorted(spans)
    for word in words if levels else ():
        first = bisect_left(levels, word.right - 0.2 * word.height)
        for level in levels[first : bisect_right(levels, word.right + word.height)]:
            if not word.angle and any(r.start < word.middle < r.end for r in spans[level]):
                word.wall = level - 0.2 * word.height
                break


def with_checkboxes(words: list[Word], graphics: PageGraphics) -> list[Word]:
    """Add "[x]" or "[ ]" for each box or radio button that is drawn on a line of text."""
    marks = graphics.marks if len(graphics.marks) <= _MOST_MARKS else []
    labels = {m: label for m in marks if _is_square(m.box) and (label := _label(m.box, words))}
    frames = [f for f in labels if not any(_is_inside(f.box, other.box, 0.8) for other in labels)]
    states = list(_states(frames, marks, words))
    ticked = [f for f, inside in states if any(isinstance(e, Word) or _is_tick(e) for e in inside)]
    empty = [
        f for f, inside in states if not inside and _distance(f.box, labels[f]) < _LABEL_DISTANCE
    ]
    for frame, inside in states:
        # A logo or a chart's point can look like a button, so each must resemble an undoubted one.
        if any(0.6 < area(frame.box) / area(other.box) < 1.6 for other in ticked + empty):
            label, (left, _, right, _) = labels[frame], frame.box
            box = Word(
                checkbox(bool(inside)), frame.box, 0, left, right, label.middle, label.height
            )
            words = [*(word for word in words if word not in inside), box]
    return words


def _states(
    frames: Sequence[Shape], marks: Sequence[Shape], words: Sequence[Word]
) -> Iterator[tuple[Shape, list[Shape | Word]]]:
    """Yield each box once, with what is drawn or typed in it."""
    done: list[Box] = []
    for frame in sorted(frames, key=lambda frame: not frame.is_stroked):
        if any(overlap(frame.box, box) for box in done):
            continue
        done.append(frame.box)
        typed = [word for word in words if overlap(word.box, frame.box) > area(word.box) / 3]
        drawn = [
            mark for mark in marks if _is_inside(mark.box, frame.box, 0.7) or _crosses(mark, frame)
        ]
        if any(word.text not in _TICKS for word in typed):
            continue
        if frame.is_stroked or any(map(_is_tick, drawn)):
            yield frame, [*typed, *drawn]


def _is_square(box: Box) -> bool:
    width, height = box[2] - box[0], box[3] - box[1]
    return _BOX_SIDES[0] <= width <= _BOX_SIDES[1] and abs(width - height) < 0.08 * width


def _is_inside(inner: Box, outer: Box, most_area: float) -> bool:
    size = area(inner)
    return 0 < size < most_area * area(outer) and overlap(inner, outer) > 0.8 * size


def _crosses(mark: Shape, frame: Shape) -> bool:
    """Tell whether a box is marked by a cross or a tick that is as large as the box."""
    return mark != frame and overlap(mark.box, frame.box) > area(mark.box) / 2 and _is_tick(mark)


def _is_tick(mark: Shape) -> bool:
    """Tell whether a shape is a tick or a cross: a few slanting strokes."""
    if not mark.is_stroked or native.count_segments(mark.item) > 4:
        return False
    (_, x0, y0), (kind, x1, y1), *_ = native.path_points(mark.item, (1, 0, 0, 1, 0, 0)) * 2
    return kind == raw.FPDF_SEGMENT_LINETO and 0.3 < abs(y1 - y0) / (abs(x1 - x0) or 1e-9) < 3


def _label(box: Box, words: Sequence[Word]) -> Word | None:
    """Return the nearest word on the box's line, if the box is large enough for that text."""
    level = (w for w in words if not w.angle and box[1] - 2 < w.middle < box[3] + 2)
    beside = [w for w in level if _distance(box, w) > -0.1 and box[3] - box[1] > 0.55 * w.height]
    return min(beside, key=lambda word: _distance(box, word), default=None)


def _distance(box: Box, word: Word) -> float:
    return max(word.left - box[2], box[0] - word.right) / word.height
