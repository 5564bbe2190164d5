"""Alignment: giving each value of an answer its own place in the document."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.text.exact_json import Json, pointer
from structgen.text.json_values import JsonPath, leaves

_LINES_BEFORE, _LINES_AFTER = 2, 8  # How far from an item's name its other values may stand.
_LABEL_REACH = 40  # Characters before a value in which its field's name may stand.


class Placement(NamedTuple):
    """Where a value stands. It is not `is_own` if another value or list item has that text."""

    span: Span
    is_own: bool


def locate_values(value: Json, text: str, locale: str | None = None) -> dict[str, Span]:
    """Return, by JSON Pointer, the place of each value that the text holds."""
    placements = align(leaves(value), SourceIndex(text, locale))
    return {pointer(path): placement.span for path, placement in placements.items()}


def align(
    values: Iterable[tuple[JsonPath, Json]], source: SourceIndex
) -> dict[JsonPath, Placement]:
    """Place each value that the document holds. Of two that want one place, the first gets it.

    A list item is found by its longest text, after the item before it, and its other values in
    the lines around that. Texts are placed before numbers, so that a number inside one is not
    taken for another value.
    """
    found = {path: spans for path, value in values if (spans := source.occurrences(value))}
    aligner = _Aligner(source.text, found)
    lists: dict[JsonPath, dict[JsonPath, list[JsonPath]]] = defaultdict(lambda: defaultdict(list))
    others = []
    for path in found:
        if item := item_of(path):
            lists[item[:-1]][item].append(path)
        else:
            others.append(path)
    for path in sorted(filter(aligner.is_text, others), key=aligner.length, reverse=True):
        aligner.place_field(path)
    for items in lists.values():
        aligner.place_items([items[item] for item in sorted(items)])
    for path in others:
        aligner.place_field(path)
    return aligner.placements


def item_of(path: JsonPath) -> JsonPath:
    """Return the path of the innermost list item that holds this one, or () if none does."""
    indices = [at for at, step in enumerate(path) if isinstance(step, int)]
    return path[: indices[-1] + 1] if indices else ()


class _Aligner:
    """Hands out the runs of one text, each to one value."""

    def __init__(self, text: str, occurrences: dict[JsonPath, Sequence[Span]]) -> None:
        self.placements: dict[JsonPath, Placement] = {}
        self._text = text
        self._occurrences = occurrences
        self._taken = bytearray(len(text))
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self._cursor = 0

    def length(self, path: JsonPath) -> int:
        start, end = self._occurrences[path][0]
        return end - start

    def is_text(self, path: JsonPath) -> bool:
        return any(map(str.isalpha, self._text[slice(*self._occurrences[path][0])]))

    def place_field(self, path: JsonPath) -> None:
        """Prefer a place after the field's name, and then one after the values placed so far."""
        if path in self.placements:
            return
        name = r"[\W_]*".join(re.findall(r"[^\W_]+", str(path[-1]) if path else ""))
        label = re.compile(rf"\b{name}\b[^\d\n]*\s*\Z", re.IGNORECASE)

        def rank(span: Span) -> tuple[bool, bool, bool]:
            is_labelled = label.search(self._text, max(0, span[0] - _LABEL_REACH), span[0])
            return not self._is_free(span), not (name and is_labelled), span[0] < self._cursor

        self._take(path, min(self._occurrences[path], key=rank))

    def place_items(self, items: Sequence[Sequence[JsonPath]]) -> None:
        names = [max(item, key=lambda p: (self.is_text(p), self.length(p))) for item in items]
        position = 0
        for name in names:
            spans = self._occurrences[name]
            first = bisect_left(spans, (position, 0))
            free = filter(self._is_free, (spans[at - len(spans)] for at in _from(first, spans)))
            self._take(name, next(free, spans[0]))
            position = self.placements[name].span[1]
        lines = [self._line(self.placements[name].span[0]) for name in names]
        borders = [-1, *sorted(set(lines)), len(self._line_starts)]
        above = {line: before + 1 for before, line in pairwise(borders)}
        below = dict(pairwise(borders))
        for item, name, line in zip(items, names, lines, strict=True):
            first = max(above[line], line - _LINES_BEFORE)
            last = min(below[line], self._line(self.placements[name].span[1]) + _LINES_AFTER + 1)
            for path in item:
                if path != name:
                    self._place_near(path, self.placements[name].span, range(first, last))
        self._cursor = max(self._cursor, position)

    def _place_near(self, path: JsonPath, name: Span, lines: range) -> None:
        """Take the free place that is fewest lines from the item's name."""
        spans, line = self._occurrences[path], self._line(name[0])
        ends = [*self._line_starts[lines.stop : lines.stop + 1], len(self._text)]
        near = spans[
            bisect_left(spans, (self._line_starts[lines.start], 0)) : bisect_left(
                spans, (ends[0], 0)
            )
        ]

        def rank(span: Span) -> tuple[bool, int, bool]:
            distance = self._line(span[0]) - line
            return not self._is_free(span), abs(distance), distance < 0

        if near:
            self._take(path, min(near, key=rank))

    def _take(self, path: JsonPath, span: Span) -> None:
        self.placements[path] = Placement(span, self._is_free(span))
        self._taken[slice(*span)] = b"\1" * (span[1] - span[0])

    def _is_free(self, span: Span) -> bool:
        return self._taken.find(1, *span) < 0

    def _line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1


def _from(first: int, spans: Sequence[Span]) -> range:
    """Count through a list from an index, and round to the start again."""
    return range(first, first + len(spans))
