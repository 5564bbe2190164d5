"""The source index: the strings, numbers and dates of a document that an answer can rest on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property
from typing import TYPE_CHECKING

from structgen.compiler.automata.substrings import is_boundary
from structgen.text.dates import WrittenDate, find_dates
from structgen.text.exact_json import Json
from structgen.text.numbers import WrittenNumber, find_numbers

if TYPE_CHECKING:
    from structgen.compiler.jsonschema.verbatim import VerbatimSource

Span = tuple[int, int]
Written = WrittenNumber | WrittenDate

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"[0-9A-Za-z][-/:]?\Z"), re.compile("[-/:][0-9]")
_INSIDE_A_TOKEN = re.compile(r"(?<=[^\W_]_)\w|(?<=\w)_[^\W_]|(?<=\d\.)\d|(?<=\d)\.\d")
_NUMBER_LIST = re.compile(r"(?:0|[1-9]\d*)(?:\.\d+)?(?:,(?:0|[1-9]\d*)(?:\.\d+)?)+")
_IN_A_CSV_LINE = re.compile(r"(?<=[^\s\d],)\d|(?<=\d),[^\s\d]")


class SourceIndex:
    """Finds values in one document's text."""

    def __init__(self, text: str, locale: str | None) -> None:
        self.text = text
        self._locale = locale
        self._text_occurrences = cache(self._find_text)

    @cached_property
    def numbers(self) -> list[WrittenNumber]:
        return find_numbers(self.text, self._locale)

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return find_dates(self.text, self._locale)

    def evidence(self, *, everywhere: bool, has_number_lists: bool = False) -> "VerbatimSource":
        """Return what verbatim fields may hold.

        `80,443` counts as two numbers as well where the schema or a CSV line suggests a list.
        """
        from structgen.compiler.jsonschema.verbatim import VerbatimSource

        numbers = [*self.numbers]
        for number in self.numbers:
            if has_number_lists or any(_IN_A_CSV_LINE.match(self.text, at) for at in number.span):
                numbers += self._listed_in(number)
        return VerbatimSource(self.text, _readings(numbers), _readings(self.dates), everywhere)

    def occurrences(self, value: Json) -> Sequence[Span]:
        """Return each place that holds the value, in order. Part of a longer word is none."""
        if isinstance(value, int | Decimal) and not isinstance(value, bool):
            spans = self._number_occurrences.get(Decimal(value), ())
            # `25,000` may be 25.000, but a model that writes 25 has only stopped short.
            return [s for s in spans if s not in self._grouped or self._is_spelled(value, s)]
        if not isinstance(value, str):
            return ()
        dates = self.dates if _ISO_DATE.fullmatch(value) else ()
        spans = [date.span for date in dates if value in date.readings]
        return spans or self._text_occurrences(value)

    def span(self, value: Json) -> Span | None:
        """Return the first place that holds the value, if any does."""
        return next(iter(self.occurrences(value)), None)

    def written_at(self, span: Span) -> Written | None:
        """Return the number or date that has exactly this span."""
        return self._by_span.get(span)

    def spelling(self, written: Written) -> str:
        return self.text[slice(*written.span)]

    def _is_spelled(self, value: int | Decimal, span: Span) -> bool:
        readings = self._by_span[span].readings
        return str(value) in readings or value == max(map(Decimal, readings), key=abs)

    @cached_property
    def _grouped(self) -> set[Span]:
        return {number.span for number in self.numbers if len(number.readings) > 1}

    def _find_text(self, value: str) -> list[Span]:
        """Match whatever whitespace stands between the words, and in the same case if possible."""
        pattern = r"\s+".join(map(re.escape, value.split()))
        for flags in (re.NOFLAG, re.IGNORECASE) if pattern else ():
            spans = (found.span(1) for found in re.finditer(f"(?=({pattern}))", self.text, flags))
            if whole := [span for span in spans if all(map(self.is_border, span))]:
                return whole
        return []

    def is_border(self, at: int) -> bool:
        """Tell whether a value may start or end here. `RM12` has a border, and `id_12` none."""
        if _INSIDE_A_TOKEN.match(self.text, at):
            return False
        return is_boundary(self.text, at) or self.text[at - 1].isdigit() != self.text[at].isdigit()

    @cached_property
    def _by_span(self) -> dict[Span, Written]:
        written: list[Written] = [*self.numbers, *self.dates]
        return {each.span: each for each in written}

    @cached_property
    def _number_occurrences(self) -> dict[Decimal, list[Span]]:
        """Index numbers that stand alone, and else those that are part of a code or a list."""
        alone: dict[Decimal, list[Span]] = defaultdict(list)
        parts: dict[Decimal, list[Span]] = defaultdict(list)
        for number in self.numbers:
            if not self.text.endswith("_", 0, number.span[0]):
                for reading in number.readings:
                    found = parts if self._is_joined(number) else alone
                    found[Decimal(reading)].append(number.span)
            for part in self._listed_in(number):
                parts[Decimal(part.readings[0])].append(part.span)
        return {**{value: sorted(spans) for value, spans in parts.items()}, **alone}

    def _listed_in(self, number: WrittenNumber) -> Iterator[WrittenNumber]:
        """Yield the numbers of what may be a list with no spaces, such as `80,443`."""
        if _NUMBER_LIST.fullmatch(self.text, *number.span):
            for part in re.compile("[^,]+").finditer(self.text, *number.span):
                yield WrittenNumber(part.span(), (str(Decimal(part[0])),))

    def _is_joined(self, written: Written) -> bool:
        """Tell whether a number is part of something, as in `A1` and `2026-02-09`."""
        start, end = written.span
        return bool(_JOINED_BEFORE.search(self.text, max(0, start - 2), start)) or bool(
            _JOINED_AFTER.match(self.text, end)
        )


def _readings(found: Iterable[Written]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reading for each in found for reading in each.readings))
