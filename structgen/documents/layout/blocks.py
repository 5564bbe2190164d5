"""Finding blocks that stand side by side and are read one after the other.

Most pages are read row by row, so that a label stays beside its value. The exceptions are columns
of prose, and blocks that have nothing to do with each other, such as an address beside the totals.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from structgen.documents.layout.words import Line, Phrase, gap_between, lines_of, reads_leftward

_NARROWEST_GUTTER = 0.8  # In heights of the text, as are the next three.
_BAND_GAP = 1.6
_EXACTLY_LEVEL = 0.1
_NEARLY_LEVEL = 0.45
_PROSE_LINE_CHARACTERS = 20
_FEWEST_LINES = 3
_MOSTLY = 0.6
_LABELLED = re.compile(r"\w[^:：]{1,40}[:：](?: |$)")


class SideBySide(NamedTuple):
    """Lines `start` to `end` are two blocks, in reading order."""

    start: int
    end: int
    blocks: tuple[list[Line], list[Line]]
    is_prose: bool


class _Gutter(NamedTuple):
    """A vertical strip that is blank from line `start` until line `end`."""

    left: float
    right: float
    start: int
    end: int = 0


def find_side_by_side(lines: Sequence[Line]) -> SideBySide | None:
    """Return the first pair of independent blocks, if there is one."""
    for start, end, left, right in _divisions(lines, 0, len(lines)) if _has_prose(lines) else ():
        if _is_prose([line[-1] for line in left]) and _is_prose([line[0] for line in right]):
            return SideBySide(start, end, _in_order(left, right), is_prose=True)
    for first, last in _bands(lines):
        for start, end, left, right in _divisions(lines, first, last):
            if _are_independent(left, right):
                return SideBySide(start, end, _in_order(left, right), is_prose=False)
    return None


def _has_prose(lines: Sequence[Line]) -> bool:
    """Tell quickly whether lines of prose stand in two places across the page."""
    running = [phrase for line in lines for phrase in line if _runs_on(phrase)]
    return bool(running) and max(p.left for p in running) > min(p.right for p in running)


def _bands(lines: Sequence[Line]) -> Iterator[tuple[int, int]]:
    """Cut the page at wide gaps and inside tables, since a gutter often runs on through those."""
    are_rows = [len(line) > 2 and line[-1].is_number and line[-2].is_number for line in lines]
    cuts = (
        at
        for at in range(1, len(lines))
        if (are_rows[at - 1] and are_rows[at]) or gap_between(lines[at - 1], lines[at]) > _BAND_GAP
    )
    return ((first, last) for first, last in pairwise([0, *cuts, len(lines)]) if last - first > 1)


def _in_order(left: list[Line], right: list[Line]) -> tuple[list[Line], list[Line]]:
    # Lines are formed anew, since the other block no longer pulls them out of level.
    left, right = (lines_of(p for line in side for p in line) for side in (left, right))
    is_leftward = reads_leftward(phrase for line in left + right for phrase in line)
    return (right, left) if is_leftward else (left, right)


def _divisions(
    lines: Sequence[Line], first: int, last: int
) -> Iterator[tuple[int, int, list[Line], list[Line]]]:
    """Yield the lines that each gutter divides, and its two sides; the tallest and widest first."""
    gutters = [g for g in _gutters(lines, first, last) if g.end - g.start > 1]
    for gutter in sorted(gutters, key=lambda g: (g.start - g.end, g.left - g.right)):
        divided = lines[gutter.start : gutter.end]
        left = [part for line in divided if (part := [p for p in line if p.left < gutter.left])]
        right = [part for line in divided if (part := [p for p in line if p.left > gutter.left])]
        if left and right:
            yield gutter.start, gutter.end, left, right


def _gutters(lines: Sequence[Line], first: int, last: int) -> Iterator[_Gutter]:
    """Sweep down the lines, narrowing each open strip to what the next line leaves blank."""
    strips: list[_Gutter] = []
    heights = sorted(line[0].height for line in lines[first:last]) or [0]
    least = _NARROWEST_GUTTER * heights[len(heights) // 2]
    for index in range(first, last):
        line = lines[index]
        narrowed, continued = [], set()
        edges = [-math.inf, *(edge for p in line for edge in (p.left, p.right)), math.inf]
        for left, right in zip(edges[::2], edges[1::2], strict=True):
            if right - left < least:
                continue
            inside = [s for s in strips if s.right - left >= least <= right - s.left]
            continued.update(inside)
            kept = [_Gutter(max(s.left, left), min(s.right, right), s.start) for s in inside]
            widest = max((strip.right - strip.left for strip in kept), default=0)
            is_new = not kept or widest + 3 * least < right - left < math.inf
            narrowed += kept + [_Gutter(left, right, index)] * is_new
        yield from (s._replace(end=index) for s in strips if s not in continued and _is_inner(s))
        # Of two strips that have become the same, the older is kept.
        strips = list({s[:2]: s for s in sorted(narrowed, key=lambda s: -s.start)}.values())
    yield from (strip._replace(end=last) for strip in strips if _is_inner(strip))


def _is_inner(strip: _Gutter) -> bool:
    return math.isfinite(strip.right - strip.left)


def _is_prose(lines: Sequence[Phrase]) -> bool:
    """Prose has lines that fill the column and begin in mid-sentence, as cells seldom do."""
    width = max(line.right - line.left for line in lines)
    running = sum(_runs_on(line) and line.right - line.left > 0.7 * width for line in lines)
    return running >= max(_FEWEST_LINES - 1, len(lines) / 5)


def _runs_on(line: Phrase) -> bool:
    first = line.text[0]
    return len(line.text) >= _PROSE_LINE_CHARACTERS and first.isalpha() and not first.isupper()


def _are_independent(left: list[Line], right: list[Line]) -> bool:
    """Tell two blocks from the two halves of a table, or from labels and their values."""
    ends, starts = [line[-1] for line in left], [line[0] for line in right]
    if _is_headed(ends) and _is_headed(starts) and not _are_numbers(starts[2:]):
        return True
    if _are_numbers(starts) or (_are_numbers(ends) and max(map(len, left)) == 1):
        return False
    if any(len(line) > 1 and all(phrase.is_number for phrase in line) for line in right):
        return False
    shared = [(a, b) for a in left for b in right if _are_level(a[-1], b[0])]
    if any(len(a) + len(b) > 4 and not _LABELLED.match(b[0].text) for a, b in shared):
        return False  # A row of a table.
    if _is_list_of_amounts(left) and _is_list_of_amounts(right):
        return len(shared) < min(len(left), len(right))
    if _share([end.text.endswith((":", "：")) for end in ends]) >= _MOSTLY:
        return False
    if _are_out_of_step(ends, starts):
        return True
    if _has_amounts(left) and max(map(len, left)) > 2:
        return False
    if _is_list_of_fields(right):
        return True
    return not _has_amounts(left) and not _has_amounts(right) and _are_addresses(left, right)


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags)


def _are_numbers(phrases: Sequence[Phrase]) -> bool:
    return bool(phrases) and _share([phrase.is_number for phrase in phrases]) >= 0.5


def _has_amounts(block: Sequence[Line]) -> bool:
    return any(phrase.is_number for line in block for phrase in line[1:])


def _is_list_of_amounts(block: Sequence[Line]) -> bool:
    return len(block) > 1 and all(len(line) == 2 and line[1].is_number for line in block)


def _are_level(one: Phrase, other: Phrase) -> bool:
    return abs(_baseline(one) - _baseline(other)) <= _EXACTLY_LEVEL * one.height


def _is_headed(phrases: Sequence[Phrase]) -> bool:
    """Such a block has a label such as "Bill to:" on its first line, and its value below."""
    labels = [phrase.text.endswith((":", "：")) for phrase in phrases]
    return len(labels) > 1 and labels[0] and not labels[1]


def _is_list_of_fields(block: Sequence[Line]) -> bool:
    """Most lines of such a block hold a label and its value, so it needs no neighbour."""
    whole = [_is_field(line) for line in block]
    return sum(whole) > 1 and _share(whole) >= _MOSTLY


def _is_field(line: Line) -> bool:
    label = _LABELLED.match(line[0].text)
    return label is not None and len(line) <= 2 and (len(line) == 2 or label[0] != line[0].text)


def _are_out_of_step(ends: Sequence[Phrase], starts: Sequence[Phrase]) -> bool:
    """Tell whether the lines on two sides of a gap are too uneven to be a table's rows.

    The cells of a row share a baseline, or one is centred between the lines of another.
    """
    fewer, more = sorted((ends, starts), key=len)
    if len(fewer) == 1:  # A title beside an address.
        return fewer[0].height > 1.4 * max(phrase.height for phrase in more) and len(more) > 1
    levels = [_baseline(phrase) for phrase in more]
    levels += [
        (above + below) / 2
        for above, below in pairwise(levels)
        if below - above < 1.6 * more[0].height
    ]
    offsets = [
        min((_baseline(phrase) - level for level in levels), key=abs) / phrase.height
        for phrase in fewer
    ]
    if _share([abs(offset) <= _EXACTLY_LEVEL for offset in offsets]) >= _MOSTLY:
        return False
    # What was typed into a form stands a little above or below each of its labels.
    lines = [min(more, key=lambda other: abs(other.middle - p.middle)) for p in fewer]
    shifts = [(p.middle - line.middle) / p.height for p, line in zip(fewer, lines, strict=True)]
    return max(map(abs, shifts)) > _NEARLY_LEVEL or max(shifts) - min(shifts) > _NEARLY_LEVEL


def _baseline(phrase: Phrase) -> float:
    return phrase.middle + 0.3 * phrase.height


def _are_addresses(left: Sequence[Line], right: Sequence[Line]) -> bool:
    """Such blocks are drawn one after the other, and unlike a form's labels both hold digits."""
    if min(len(left), len(right)) < _FEWEST_LINES:
        return False
    orders = [[line[0].words[0].order for line in side] for side in (left, right)]
    if max(orders[0]) > min(orders[1]) and max(orders[1]) > min(orders[0]):
        return False
    with_digits = ([any(map(str.isdigit, line[0].text)) for line in side] for side in (left, right))
    return all(_share(flags) >= 0.25 for flags in with_digits)
