"""Dates as people write them: `03/04/2026`, `3 апреля 2026`, `Apr 3rd, 2026`, `2026年4月3日`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from structgen.text.locales import (
    LocaleConventions,
    find_locale,
    fold,
    month_numbers,
    weekday_numbers,
)

_LANGUAGES = "de fr es it pt nl ru uk pl cs hr ro hu tr el sv da nb fi bg id ms ar hi"
_FIRST_SHORT_YEAR = 1950
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}
_HAN_DIGITS = str.maketrans("〇○零一元二三四五六七八九", "0001123456789")

_NUMERIC = re.compile(
    r"(?<!\d)(?<!\d\.)(\d{4}|\d\d?)(\. ?|[/-]| [/-] )(\d\d?)\2(\d{4}|\d\d?)(?!\.?\d)"
)
_COMPACT = re.compile(r"(?<![\d.,])((?:19|20)\d\d)(\d\d)(\d\d)(?![.,]?\d)")
_GAP = r"[\s./-]{0,3}"
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|[ºo°»\"”]|-?го)?"
_MONTH = r"(?P<month>[^\W\d_][^\s\d.,/'’-]{1,11})"
_YEAR = r"(?P<year>\d{4}|\d\d(?![:.,]\d))(?!\d)"
_NAMED = [
    # Each is a lookahead, so that a false start such as `of 3 April` hides nothing behind it.
    re.compile(f"(?=({pattern}))", re.IGNORECASE)
    for pattern in (
        rf"(?<!\d){_DAY}{_GAP}(?:(?:day )?of\s|de\s)?{_MONTH}\.?,?{_GAP}"
        rf"(?:(?:del?|in|of)\s|['’])?{_YEAR}",
        rf"(?<!\w){_MONTH}{_GAP}(?:the\s)?{_DAY}(?:,\s?|[\s./-]{{1,2}})['’]?{_YEAR}",
        rf"(?<!\d)(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}",
    )
]
_HAN = r"[\d〇○零一二三四五六七八九十元]"
_WITH_UNITS = [
    re.compile(
        rf"(?P<era>{'|'.join(_ERAS)})?(?P<year>{_HAN}{{1,4}})\s?[年년]\s?"
        rf"(?P<month>{_HAN}{{1,2}})\s?[月월]\s?(?P<day>{_HAN}{{1,3}})\s?[日일号號]"
    ),
    re.compile(r"(?<!\d)(?P<day>\d\d?) tháng (?P<month>\d\d?),? (?:năm )?(?P<year>\d{4})", re.I),
]

_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"
)
_CARDINALS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twent thirt fort fift sixt sevent eight ninet"
_NUMBER_WORDS = {
    **{word: n for words in (_ORDINALS, _CARDINALS) for n, word in enumerate(words.split(), 1)},
    **{stem + end: 10 * n for n, stem in enumerate(_TENS.split(), 2) for end in ("y", "ieth")},
}
_NUMBER_IN_WORDS = re.compile(
    rf"\b(?:((?:{_TENS.replace(' ', '|')})y)[ -](?=(?:{'|'.join(_ORDINALS.split()[:9])}"
    rf"|{'|'.join(_CARDINALS.split()[:9])})\b))?({'|'.join(_NUMBER_WORDS)})\b",
    re.I,
)
_YEAR_IN_PARTS = re.compile(r"\b(?:(19|20) (?=\d\d\W*$)|2 thousand (?:and )?)(\d\d?)\b", re.I)
_MIDNIGHT = re.compile(
    r"[T ]+(?:0?0:00(?::00(?:\.0+)?)?(?:Z| GMT| UTC)?|12:00(?::00)? ?AM)\Z", re.I
)
# Articles and prepositions before a date, and the words for "year" after it, as `fold` spells them.
_FILLERS = (
    "the on this dated le el il den dem der am vom op o em dia dnia dne ngay "
    "г года році року р r roku"
)
_MORE_WEEKDAYS = {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}


@dataclass(frozen=True)
class WrittenDate:
    """A date in a text. `readings` are ISO dates, likeliest first; several mean ambiguity."""

    span: tuple[int, int]
    readings: tuple[str, ...]


def find_dates(text: str, locale: str | None = None) -> list[WrittenDate]:
    """Return the dates that have a day, a month and a year, in order of position.

    A locale decides between the readings of `03/04/2026`; without one, the text's unambiguous
    dates decide only their order. A two-digit year lies between 1950 and 2049.
    """
    conventions = find_locale(locale) if locale else None
    found = [*_numeric(text, conventions), *_named(text, conventions), *_with_units(text)]
    dates: list[WrittenDate] = []
    for each in sorted(found, key=lambda each: (each.span[0], -each.span[1])):
        if each.readings and not (dates and each.span[1] <= dates[-1].span[1]):
            dates.append(each)
    return dates


def read_date(text: str, locale: str | None = None) -> dict[str, str]:
    """Read a text that is one date, such as `Friday, the fifth of June 2026`, as ISO dates.

    A date in digits has a reading for each order that fits, keyed "DMY", "MDY" or "YMD". Other
    readings are their own keys. A weekday rules out the readings that fall on another day.
    """
    text = _with_digits(_MIDNIGHT.sub("", text))
    if not (found := find_dates(text, locale)):
        return {}
    (start, end), conventions = found[0].span, find_locale(locale) if locale else None
    readings = {reading: reading for reading in found[0].readings}
    if (digits := _NUMERIC.fullmatch(text, start, end)) and len(digits[1]) < 4:
        readings = _by_order(*digits.group(1, 3, 4))
        if len(readings) > 1 and not (conventions and conventions.date_order == "YMD"):
            readings.pop("YMD", None)
    for word in re.findall(r"[^\s,.()（）–-][^\s,.()（）]*", fold(f"{text[:start]} {text[end:]}")):
        if word not in _FILLERS.split():
            days = _weekdays_named(word, conventions)
            readings = {
                key: iso
                for key, iso in readings.items()
                if date.fromisoformat(iso).weekday() in days
            }
    return readings


def _with_digits(text: str) -> str:
    """Write English number words as digits: `twenty-first`, `two thousand and six`."""

    def number(words: re.Match[str]) -> str:
        return str(sum(_NUMBER_WORDS[word.casefold()] for word in words.groups() if word))

    spelled, count = _NUMBER_IN_WORDS.subn(number, text)
    if not count:
        return text
    return _YEAR_IN_PARTS.sub(lambda year: f"{year[1] or 20}{year[2]:0>2}", spelled)


def _weekdays_named(word: str, conventions: LocaleConventions | None) -> set[int]:
    if word in _MORE_WEEKDAYS:
        return {_MORE_WEEKDAYS[word]}
    others = [*_LANGUAGES.split(), "ja", "zh", "ko"]
    for locales in ([conventions.name] if conventions else [], ["en"], others):
        if days := {weekday_numbers(name).get(word, -1) for name in locales} - {-1}:
            return days
    return set()


def _numeric(text: str, conventions: LocaleConventions | None) -> Iterator[WrittenDate]:
    found = [(match.span(), _by_order(*match.group(1, 3, 4))) for match in _NUMERIC.finditer(text)]
    votes = Counter(("DMY" in by_order, "MDY" in by_order) for _, by_order in found)
    usual = ("MDY", "DMY") if votes[False, True] > votes[True, False] else ("DMY", "MDY")
    for span, by_order in found:
        if conventions and conventions.date_order in by_order:
            yield WrittenDate(span, (by_order[conventions.date_order],))
        else:
            readings = [by_order[order] for order in usual if order in by_order]
            yield WrittenDate(span, tuple(dict.fromkeys(readings or by_order.values())))
    for match in _COMPACT.finditer(text):
        yield WrittenDate(match.span(), _iso(int(match[1]), int(match[2]), int(match[3])))


def _by_order(first: str, middle: str, last: str) -> dict[str, str]:
    orders = {
        "DMY": (last, middle, first),
        "MDY": (last, first, middle),
        "YMD": (first, middle, last),
    }
    return {
        order: reading
        for order, (year, month, day) in orders.items()
        if len(year) > 1 and len(month) < 3 and len(day) < 3
        for reading in _iso(_full_year(year), int(month), int(day))
    }


def _named(text: str, conventions: LocaleConventions | None) -> Iterator[WrittenDate]:
    for pattern in _NAMED:
        for match in pattern.finditer(text):
            year, day = _full_year(match["year"]), int(match["day"])
            if _iso(year, 1, day):
                months = _months_named(fold(match["month"]), conventions)
                readings = tuple(reading for month in months for reading in _iso(year, month, day))
                yield WrittenDate(match.span(1), readings)


def _months_named(word: str, conventions: LocaleConventions | None) -> list[int]:
    """Return the months that a word may name: `listopad` is November or, in Croatian, October."""
    if len(word) < 3:
        return []
    # The likely languages first, since loading them all takes a moment.
    for locales in ([conventions.name] if conventions else [], ["en", "en_GB"], _LANGUAGES.split()):
        if months := [month for name in locales if (month := month_numbers(name).get(word))]:
            return list(dict.fromkeys(months))
    return []


def _with_units(text: str) -> Iterator[WrittenDate]:
    for pattern in _WITH_UNITS:
        for match in pattern.finditer(text):
            year, month, day = (_arabic(match[part]) for part in ("year", "month", "day"))
            era = match.groupdict().get("era")
            full_year = _ERAS[era] + int(year) if era else _full_year(year)
            yield WrittenDate(match.span(), _iso(full_year, int(month), int(day)))


def _arabic(numeral: str) -> str:
    tens, ten, units = numeral.translate(_HAN_DIGITS).partition("十")
    return (tens or "1") + (units.replace("十", "") or "0") if ten else tens


def _full_year(digits: str) -> int:
    year = int(digits)
    return _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100 if len(digits) == 2 else year


def _iso(year: int, month: int, day: int) -> tuple[str, ...]:
    """Return the date's one reading, or none where the calendar has no such day."""
    try:
        return (date(year, month, day).isoformat(),) if year >= 1000 else ()
    except ValueError:
        return ()
