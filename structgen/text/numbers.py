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

_DIGITS_OF_AMOUNT = re.compile(
    rf"((?:(?<![^\W\d_])[.,])?\d+(?:[{_MARKS} ]\d+)*)(?:([eE][+-]?[0-9]{{1,3}})|[.,][-–—]{{1,2}})?"
)
_SIGNS = re.compile(r"[-‐‑−–－+()]")
_CURRENCY_WORDS = {
    *("kr", "zł", "kč", "ft", "lei", "fr", "rm", "rp", "rs", "руб", "р", "грн", "元", "円", "원"),
    *("dollar", "dollars", "euro", "euros", "eur", "usd", "gbp", "chf"),
}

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


@dataclass(frozen=True)
class Amount:
    """A text that is one number. `by_mark` has its JSON spelling under each decimal mark that fits.

    `usual_mark` is the one that writers of its currency mean: `$1,200` and `1.200 €` are thousands.
    """

    by_mark: dict[str, str]
    usual_mark: str | None = None


def read_amount(text: str) -> Amount | None:
    """Read a text that holds one number, and at most a sign and a currency beside it.

    The sign may stand anywhere among them: `-EUR 40`, `EUR -40`, `40.00-`, `($40)`, `$(40)`. A
    unit, a % or a "k" changes what the number means, so such a text is no amount.
    """
    if not (digits := _DIGITS_OF_AMOUNT.search(text)):
        return None
    before, after = text[: digits.start()], text[digits.end() :]
    signs = "#".join("".join(_SIGNS.findall(side)) for side in (before, after))
    currencies = _SIGNS.sub(" ", f"{before} {after}").split()
    if not re.fullmatch(r"[^()]?#|#[^()+]|\(#\)", signs) or len(currencies) > 2:
        return None
    if not all(map(_is_currency, currencies)):
        return None
    if len(signs) == 2 and signs[0] == "#" and digits[1].isdigit() and not currencies:
        return None  # `40-` may as well be the start of a range.
    minus = "" if signs in ("#", "+#") else "-"
    spellings = _read(_plain(digits[1]))
    by_mark = {mark: minus + each + (digits[2] or "") for mark, each in spellings.items()}
    usual = None
    if "," in digits[1] and any(map(_is_symbol, before)):
        usual = None if "€" in before or "R$" in before else "."
    elif "." in digits[1] and "€" in after:
        usual = ","
    return Amount(by_mark, usual) if by_mark else None


def _is_currency(word: str) -> bool:
    if re.fullmatch(r"[A-Z]{0,2}\W", word) and _is_symbol(word[-1]):
        return True
    from babel.numbers import is_currency

    return word.lower().rstrip(".") in _CURRENCY_WORDS or is_currency(word)


def _is_symbol(character: str) -> bool:
    return unicodedata.category(character) == "Sc"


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
