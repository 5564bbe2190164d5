"""Holding a list to the document: each item to its own lines, and the list to what is left.

A small model runs on past the last item, into the totals below it and then round again. All of
this acts only on items that are copied from the document.
"""

import re
from collections.abc import Iterator, Sequence

from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.extraction.assist.item_rows import (
    REST_OF_A_ROW,
    Item,
    Placements,
    aligned,
    last_number,
    name_of,
    note_ending,
    numbers_in,
    row_amounts,
    sums_up,
)
from structgen.extraction.grounding.alignment import item_of
from structgen.extraction.grounding.reports import is_copyable
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.extraction.session import Session
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.text.json_values import JsonPath
from structgen.text.numbers import WrittenNumber

_NUMERIC = {"number", "integer"}
_FEWEST_BARE_NUMBERS = 3  # A list of fewer may be in the document by chance.
_NOT_IN_ITS_ROW, _NOT_NEAR_ITS_ROW = 2.5, 5.0  # Nats.
_LINES_BELOW = re.compile(r".*(?:\n.*){0,8}")
_SPACE_BEFORE_A_NUMBER = re.compile(r" +\d*")
_START_OF_A_NUMBER = re.compile(r"(-?[\d.]+)(.?)", re.DOTALL)


class ListHolder:
    """Watches one answer as it grows, as its supervisor and as a logit penalty.

    `constraint` is what the answer is written under, and `expected` is of the task's own schema.
    """

    def __init__(
        self, session: Session, constraint: Constraint, expected: Expectation, source: SourceIndex
    ) -> None:
        self._session = session
        self._constraint = constraint
        self._expected = expected
        self._source = source
        self._seen = 0
        self._judged: set[JsonPath] = set()
        self._ending: str | None = None
        self._figures_after: tuple[str, tuple[set[str], set[str]] | None] = ("", None)

    def cost(self, text: str, piece: str) -> float:
        """Charge for a token that takes an item's value away from its place in the item's row."""
        return self._cost_of_a_number(text, piece) + self._cost_of_a_long_name(text, piece)

    def _cost_of_a_long_name(self, text: str, piece: str) -> float:
        """Charge for a text that runs on into the number which a later field of its item needs."""
        if not (_SPACE_BEFORE_A_NUMBER.fullmatch(piece) and "[" in text):
            return 0.0
        *_, last = None, *value_spans(text)
        if not (last and last.is_open_string and self._precedes_a_number(last.path)):
            return 0.0

        def stands_before_the_last_number(name: Span) -> bool:
            row = numbers_in(self._source, name, REST_OF_A_ROW)
            return bool(row) and self._source.text[name[1] : last_number(row).span[0]].isspace()

        places = self._source.occurrences(text[last.start + 1 :])
        return _NOT_IN_ITS_ROW * bool(places and all(map(stands_before_the_last_number, places)))

    def _precedes_a_number(self, path: JsonPath) -> bool:
        """Tell whether a field is in a list item that has a required number still to come."""
        holder = self._expected.within(path[:-1])
        if not (item_of(path) and path[-1] in holder.keys):
            return False
        later = holder.keys[holder.keys.index(str(path[-1])) + 1 :]
        return any(key in holder.required and holder.at(key).types <= _NUMERIC for key in later)

    def _cost_of_a_number(self, text: str, piece: str) -> float:
        """Charge for a number in an item that the lines of the item's name do not have."""
        before = text.rstrip("0123456789.- ")
        found = _START_OF_A_NUMBER.match((text[len(before) :] + piece).lstrip())
        if not (found and before.endswith('":') and "[" in before):
            return 0.0
        if self._figures_after[0] != before:
            self._figures_after = before, self._figures(before)
        if (figures := self._figures_after[1]) is None:
            return 0.0
        digits, end = found.groups()
        own, near = (
            any(each == digits if end else each.startswith(digits) for each in readings)
            for readings in figures
        )
        return 0.0 if own else _NOT_IN_ITS_ROW if near else _NOT_NEAR_ITS_ROW

    def pauses(self, text: str) -> bool:
        new, self._seen = text[self._seen :], len(text)
        if self._ending is None and "[" in text and any(mark in new for mark in ",}]"):
            self._ending = self._ended(text)
        return self._ending is not None

    def review(self, text: str) -> str | None:
        self.pauses(text)
        ending, self._ending = self._ending, None
        self._seen = len(ending or text)
        return ending

    def _figures(self, before: str) -> tuple[set[str], set[str]] | None:
        """Return how the numbers in the open item's row may be written, and those just below it."""
        text = before + "null"
        *spans, last = value_spans(text)
        if not (item := item_of(last.path)):
            return None
        items = _by_item(spans)
        listed = [self._values(items[each], text) for each in items if each[:-1] == item[:-1]]
        name = item in items and name_of(listed[-1], aligned(listed, self._source))
        if not name:
            return None
        if not (row := numbers_in(self._source, name, REST_OF_A_ROW)):
            return None
        # The last number of a row is kept for a field that is still to come and cannot do without.
        if self._precedes_a_number(last.path):
            row = [number for number in row if number.span[1] < last_number(row).span[1]]
        near = numbers_in(self._source, name, _LINES_BELOW)
        return {f for each in row for f in _forms(each)}, {f for each in near for f in _forms(each)}

    def _ended(self, text: str) -> str | None:
        """Return the answer with a list closed before its last item, if that is one too many."""
        items = _by_item(list(value_spans(text)))
        for path, spans in items.items():
            if path in self._judged or _end_of(path, spans[-1], text) is None:
                continue
            self._judged.add(path)
            earlier = [other for other in items if other[:-1] == path[:-1] and other < path]
            listed = [self._values(items[each], text) for each in (*earlier, path)]
            if not (earlier and (reason := self._why_too_many(path, listed))):
                continue
            ending = text[: _end_of(earlier[-1], items[earlier[-1]][-1], text)] + "]"
            found = mismatch(self._constraint.rules, ending)
            if found is None or found.offset == len(ending):
                note_ending(self._session, path, reason)
                return ending
        return None

    def _why_too_many(self, path: JsonPath, items: Sequence[Item]) -> str | None:
        placements = aligned(items, self._source)
        if _is_spent(items, placements, self._source):
            return "the document has no text left for the next one that the model wrote"
        holder = self._expected.within(path[:-2]) if len(path) > 1 else None
        has_figures = holder and any(holder.at(k).types & _NUMERIC for k in holder.keys)
        amounts = row_amounts(items, placements, self._source)
        # One amount that equals another is no sign of a total, until the total itself is known.
        if has_figures and len(amounts) == len(items) > 2 and sums_up(amounts, self._source):
            return "the next row adds up those before it"
        return None

    def _values(self, spans: Sequence[ValueSpan], text: str) -> Item:
        values = ((span.path, span.value(text)) for span in spans)
        within = self._expected.within
        return {path: value for path, value in values if is_copyable(value, within(path))}


def _is_spent(items: Sequence[Item], placements: Placements, source: SourceIndex) -> bool:
    """Tell whether the last of a list's items adds nothing that the document holds."""

    def has_own_text(item: Item) -> bool:
        placed = [placements[path] for path in item if path in placements]
        if not placed:
            return False
        start, end = name_of(item, placements) or placed[0].span
        return any(
            is_own and "\n" not in source.text[min(end, span[1]) : max(start, span[0])]
            for span, is_own in placed
        )

    *earlier, last = items
    copied = sum(map(has_own_text, earlier))
    has_text = any(isinstance(value, str) for item in earlier for value in item.values())
    is_copied = 2 * copied > len(earlier) and (has_text or copied >= _FEWEST_BARE_NUMBERS)
    if not (last and is_copied) or has_own_text(last):
        return False
    # An item of words that the document lacks may be the model's own, as a topic is.
    is_repeat = any([*item.values()] == [*last.values()] for item in earlier)
    placed = [value for item in earlier for path, value in item.items() if path in placements]
    is_row = all(len({isinstance(v, str) for v in each}) == 2 for each in (placed, last.values()))
    return is_repeat or is_row or all(path in placements for path in last)


def _forms(number: WrittenNumber) -> Iterator[str]:
    """Yield the ways in which JSON may have a number: `4.50` is also `4.5`."""
    yield from number.readings
    if len(number.readings) == 1 and "." in (reading := number.readings[0]):
        yield from (reading.rstrip("0").rstrip("."), reading.rstrip("0") + "0")


def _by_item(spans: Sequence[ValueSpan]) -> dict[JsonPath, list[ValueSpan]]:
    items: dict[JsonPath, list[ValueSpan]] = {}
    for span in spans:
        if item := item_of(span.path):
            items.setdefault(item, []).append(span)
    return items


def _end_of(item: JsonPath, last: ValueSpan, text: str) -> int | None:
    """Return where an item ends, if `last` is its last value and the item is finished."""
    if last.is_open_string or last.end == len(text):
        return None
    end = last.end
    for _ in last.path[len(item) :]:
        rest = text[end:].lstrip()
        if rest[:1] not in ("}", "]"):
            return None
        end = len(text) - len(rest) + 1
    return end
