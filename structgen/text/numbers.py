"""Numbers as people write them: `35,6`, `1,234.50`, `1.234,50`, `1 234`, `1'234`, `१,२३,४५६`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from structgen.text.locales import find_locale

_BINDING_SPACES = "\u00a0\u202f\u2009"
_MARKS = f".,'’٫٬．{_BINDING_SPACES}"
_SAME_MARKS = {"’": "'", "٬": "'", "٫": ".", "．": ".", **dict.fromkeys(_BINDING_SPACES, "'")}
_RUN = re.compile(rf"(?:(?<![^\s(\[$€£=+−-])\.)?\d+(?:[{_MARKS} ]\d+)*")
_EXPONENT = re.compile(r"[eE][+-]?[0-9]{1,3}(?![\w-])")
_MINUS = re.compile(r"(?<![\w%)\]−–-])[−–－-][$€£¥₹₽]?\Z")
_OPENING = re.compile(r"\([$€£¥₹₽]?\Z")
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[1-9][0-9]?(?:{0}[0-9]{{2}})+{0}[0-9]{{3}}"
_FORMS = {
    mark: re.compile(
        rf"([0-9]*|{'|'.join(_GROUPED.format(f'[{group}]') for group in groups)})"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, groups in {".": ",' ", ",": ".' "}.items()
}
_MOST_GROUPS = 5

_Span = tuple[int, int]
_ByMark = dict[str, str]
"""A number's JSON spelling under each decimal mark that can read it."""


@dataclass(frozen=True)
class WrittenNumber:
    """A number in a text. `readings` are JSON spellings, the likeliest first."""

    span: tuple[int, int]
    readings: tuple[str, ...]


def find_numbers(text: str, locale: str | None = None) -> list[WrittenNumber]:
    """Return the numbers in order of position, the longer first where they overlap.

    They overlap where the text can be cut in two ways: `2 100` is one number or two, and
    `(12.50)` is an accountant's negative or a number in brackets. A locale decides how `1.234`
    is read; without one, the text's unambiguous numbers only order the readings.
    """
    settled = find_locale(locale).decimal_mark if locale else None
    found = [each for run in _RUN.finditer(text) for each in _in_run(run.start(), _plain(run[0]))]
    votes = Counter(mark for _, by_mark in found if len(by_mark) == 1 for mark in by_mark)
    comma_first = settled == "," if settled else votes[","] > votes["."]
    marks = ",." if comma_first else ".,"
    numbers: list[WrittenNumber] = []
    for span, by_mark in found:
        if numbers and span[1] == numbers[-1].span[1] and "e" in numbers[-1].readings[0].lower():
            continue  # The digits of an exponent.
        readings = tuple(dict.fromkeys(by_mark[mark] for mark in marks if mark in by_mark))
        numbers += _in_context(text, span, readings[:1] if settled else readings)
    return sorted(numbers, key=lambda number: (number.span[0], -number.span[1]))


def _plain(run: str) -> str:
    """Respell a run with ASCII digits and marks, keeping its length."""
    if run.isascii():
        return run
    return "".join(_SAME_MARKS.get(each) or str(unicodedata.decimal(each, each)) for each in run)


def _in_run(offset: int, run: str) -> Iterator[tuple[_Span, _ByMark]]:
    if run.isdigit():
        yield (offset, offset + len(run)), dict.fromkeys(_FORMS, run.lstrip("0") or "0")
        return
    words = list(re.finditer("[^ ]+", run))
    covered = 0
    for index, word in enumerate(words):
        if index < covered and word[0].startswith("0"):
            continue  # The `000` of `5 000` is nothing by itself.
        ends = [index]
        for last in range(index + 1, min(index + _MOST_GROUPS, len(words))):
            if not _read(run[word.start() : words[last].end()]):
                break
            if words[last][0].startswith("0"):
                ends.pop()
            ends.append(last)
        covered = max(covered, ends[-1] + 1)
        for last in ends:
            yield from _pieces(offset + word.start(), run[word.start() : words[last].end()])


def _pieces(offset: int, word: str) -> Iterator[tuple[_Span, _ByMark]]:
    """Read a word as one number, or else in parts: it may be `1.5,2.5`, a date or a version."""
    if by_mark := _read(word):
        yield (offset, offset + len(word)), by_mark
        return
    separator = next(mark for mark in "',." if mark in word)
    for piece in re.finditer(f"[^{separator}]+", word):
        yield from _pieces(offset + piece.start(), piece[0])


def _read(word: str) -> _ByMark:
    by_mark = {}
    for mark, form in _FORMS.items():
        if parts := form.fullmatch(word):
            whole = re.sub("[^0-9]", "", parts[1]).lstrip("0") or "0"
            by_mark[mark] = f"{whole}.{parts[2]}" if parts[2] else whole
    return by_mark


def _in_context(text: str, span: _Span, readings: tuple[str, ...]) -> Iterator[WrittenNumber]:
    start, end = span
    lookback = max(0, start - 2)
    if not text[start - 1 : start].isalpha() and (exponent := _EXPONENT.match(text, end)):
        readings, end = tuple(reading + exponent[0] for reading in readings), exponent.end()
    negated = tuple(f"-{reading}" for reading in readings)
    if minus := _MINUS.search(text, lookback, start):
        yield WrittenNumber((minus.start(), end), negated)
        return
    yield WrittenNumber((start, end), readings)
    if readings[0][-3:-2] == ".":  # Only an amount of money is negated by what follows it.
        opening = _OPENING.search(text, lookback, start)
        if opening and text.startswith(")", end):
            yield WrittenNumber((opening.start(), end + 1), negated)
        elif text[end : end + 2].rstrip() == "-":
            yield WrittenNumber((start, end + 1), negated)
