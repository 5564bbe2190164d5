"""Words with positions, to text in the order that a person reads it.

Invoices often draw all their labels and then all their values, so a page is read row by row, and
a label stays beside its value. Only columns of running prose are read one after the other.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple


class Box(NamedTuple):
    """Text and where it stands; `top` is less than `bottom`."""

    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


_Row = list[Box]

_WIDEST_SPACE = 0.9  # In heights of the line, as are the next two.
_PARAGRAPH_GAP = 0.8
_SAME_ROW = 0.45
_PROSE_LINE_CHARACTERS = 20
_FEWEST_PROSE_LINES = 3
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_BROKEN_WORD = re.compile(r"(?<=[^\W\d_]{2})-\n([^\W\d_]{2,}[.,;:!?)]*)(?: |$)(?!.*\t)", re.M)


def arrange(words: Iterable[Box]) -> str:
    """Return the text of words, given in the order they were drawn. A tab marks a wide gap."""
    return _BROKEN_WORD.sub(_mended, _read(list(_phrases(words))))


def _mended(broken: re.Match[str]) -> str:
    return broken[1] + "\n" * broken[0].endswith(" ") if broken[1].islower() else broken[0]


def _gap(one: Box, other: Box) -> float:
    """Return the space between two boxes in line heights; it is negative if they overlap."""
    distance = max(other.left - one.right, one.left - other.right)
    return distance / (max(one.height, other.height) or 1)


def _is_level(one: Box, other: Box) -> bool:
    return abs(one.middle - other.middle) <= _SAME_ROW * min(one.height, other.height)


def _phrases(words: Iterable[Box]) -> Iterator[Box]:
    run: list[Box] = []
    for word in words:
        if run and not (_is_level(run[-1], word) and -0.5 < _gap(run[-1], word) < _WIDEST_SPACE):
            yield _joined(run)
            run = []
        run.append(word)
    if run:
        yield _joined(run)


def _joined(words: Sequence[Box]) -> Box:
    return max(words, key=lambda word: len(word.text))._replace(
        text=" ".join(word.text for word in words),
        left=min(word.left for word in words),
        right=max(word.right for word in words),
    )


def _rows(phrases: Iterable[Box]) -> list[_Row]:
    rows: list[_Row] = []
    for phrase in sorted(phrases, key=lambda box: box.middle):
        if rows and _is_level(rows[-1][0], phrase):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return [sorted(row, key=lambda box: box.left) for row in rows]


def _read(phrases: Sequence[Box]) -> str:
    rows = _rows(phrases)
    for gutter in _gutters(phrases):
        start = 0
        for is_crossed, run in groupby([_crosses(row, gutter) for row in rows]):
            end = start + len(list(run))
            if not is_crossed and (columns := _prose_columns(rows[start:end], gutter)):
                above, below = _flat(rows[:start]), _flat(rows[end:])
                # The wide gaps in a column of prose come from justifying it.
                prose = (_read(column).replace("\t", " ") for column in columns)
                return "\n\n".join(filter(None, (_read(above), *prose, _read(below))))
            start = end
    return _lines(rows)


def _flat(rows: Iterable[_Row]) -> list[Box]:
    return [box for row in rows for box in row]


def _gutters(phrases: Sequence[Box]) -> list[float]:
    """Return the possible gaps between columns: just left of where several long lines begin."""
    long = [box for box in phrases if len(box.text) >= _PROSE_LINE_CHARACTERS]
    step = min((box.height for box in long), default=0) / 2 or 1
    starts = Counter(box.left // step for box in long)
    shared = (at for at in starts if starts[at] + starts[at + 1] >= _FEWEST_PROSE_LINES)
    return sorted((at - 0.25) * step for at in shared)


def _crosses(row: _Row, gutter: float) -> bool:
    return any(box.left < gutter < box.right for box in row)


def _prose_columns(rows: Sequence[_Row], gutter: float) -> tuple[list[Box], list[Box]] | None:
    left = [box for box in _flat(rows) if box.left < gutter]
    right = [box for box in _flat(rows) if box.left >= gutter]
    beside = [row[-1] for row in _rows(left)], [row[0] for row in _rows(right)]
    if not all(map(_is_prose, beside)):
        return None
    return (right, left) if _reads_leftward(left) else (left, right)


def _is_prose(lines: Sequence[Box]) -> bool:
    """Prose has lines that fill the column and begin in mid-sentence, as cells seldom do."""
    width = max((line.right - line.left for line in lines), default=0)
    running = sum(
        len(line.text) >= _PROSE_LINE_CHARACTERS
        and line.right - line.left > 0.7 * width
        and line.text[0].isalpha()
        and not line.text[0].isupper()
        for line in lines
    )
    return running >= max(_FEWEST_PROSE_LINES - 1, len(lines) / 5)


def _reads_leftward(boxes: Sequence[Box]) -> bool:
    text = "".join(box.text for box in boxes)
    return 2 * len(_RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def _lines(rows: Sequence[_Row]) -> str:
    parts = [_line(row) for row in rows[:1]]
    for above, row in pairwise(rows):
        is_apart = row[0].top - above[0].bottom > _PARAGRAPH_GAP * row[0].height
        parts += ["\n\n" if is_apart else "\n", _line(row)]
    return "".join(parts)


def _line(row: _Row) -> str:
    if _reads_leftward(row):
        row = row[::-1]
    rest = ((" " if _gap(a, b) < _WIDEST_SPACE else "\t") + b.text for a, b in pairwise(row))
    return row[0].text + "".join(rest)
