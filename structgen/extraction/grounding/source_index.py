"""The source index: the strings, numbers and dates of a document that an answer can rest on."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

from structgen.compiler.automata.substrings import locate
from structgen.compiler.jsonschema.verbatim import VerbatimSource
from structgen.text.dates import WrittenDate, find_dates
from structgen.text.exact_json import Json
from structgen.text.numbers import WrittenNumber, find_numbers

Span = tuple[int, int]
Written = WrittenNumber | WrittenDate

_ISO_DATE_LENGTH = len("2026-01-31")
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"[0-9A-Za-z][-/:]?\Z"), re.compile("[-/:][0-9]")


class SourceIndex:
    """Finds values in one document's text."""

    def __init__(self, text: str, locale: str | None) -> None:
        self.text = text
        self._locale = locale

    @cached_property
    def numbers(self) -> list[WrittenNumber]:
        return find_numbers(self.text, self._locale)

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return find_dates(self.text, self._locale)

    def evidence(self, *, everywhere: bool) -> VerbatimSource:
        return VerbatimSource(self.text, _readings(self.numbers), _readings(self.dates), everywhere)

    def span(self, value: Json) -> Span | None:
        """Return where the document holds the value, or None if it does not."""
        if isinstance(value, str) and value.strip() and (found := locate(self.text, value)):
            return found
        written = self.source_of(value)
        return written.span if written else None

    def lacks(self, value: Json) -> bool:
        """Tell whether the value is of a kind that a text could hold, and this one does not."""
        if not self.text.strip():  # A picture may hold anything.
            return False
        if isinstance(value, str):
            return is_spellable(value) and self.span(value) is None
        return type(value) in (int, Decimal) and self.span(value) is None

    def source_of(self, value: Json) -> Written | None:
        """Find the number or date that reads as the value, preferring one that stands alone."""
        if isinstance(value, int | Decimal) and not isinstance(value, bool):
            return self._number_sources.get(Decimal(value))
        if isinstance(value, str) and len(value) == _ISO_DATE_LENGTH and value[4] == "-":
            return self._date_sources.get(value)
        return None

    def spelling(self, written: Written) -> str:
        return self.text[slice(*written.span)]

    @cached_property
    def _number_sources(self) -> dict[Decimal, Written]:
        numbers = self._best_last(self.numbers)
        return {Decimal(reading): each for each in numbers for reading in each.readings}

    @cached_property
    def _date_sources(self) -> dict[str, Written]:
        return {reading: each for each in self._best_last(self.dates) for reading in each.readings}

    def _best_last(self, found: Iterable[Written]) -> list[Written]:
        return sorted(found, key=lambda each: (self._is_joined(each), len(each.readings)))[::-1]

    def _is_joined(self, written: Written) -> bool:
        """Tell whether a number is part of something, as in `A1` and `2026-02-09`."""
        start, end = written.span
        return bool(_JOINED_BEFORE.search(self.text, max(0, start - 2), start)) or bool(
            _JOINED_AFTER.match(self.text, end)
        )


def is_spellable(value: str) -> bool:
    """A text may mean yes or no without the word, and have the word without meaning it."""
    return value.casefold() not in ("yes", "no")


def _readings(found: Iterable[Written]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reading for each in found for reading in each.readings))
