"""Excel's number formats: a stored number as its cell shows it.

Dates are written in ISO form and numbers with a decimal point, since a workbook does not record
the locale that it was seen in.
"""

import operator
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from structgen.documents.formats.workbook.cells import NumberCell

BUILT_IN = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00"},
    **{12: "# ?/?", 13: "# ??/??", 17: "mmm-yy", 22: "m/d/yy h:mm", 46: "[h]:mm:ss"},
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((14, 15, 16, *range(27, 32), 34, 35, 36, *range(50, 59)), "m/d/yy"),
    **dict.fromkeys((18, 20, 32), "h:mm"),
    **dict.fromkeys((19, 21, 33), "h:mm:ss"),
    **{45: "mm:ss", 47: "mm:ss.0", 48: "##0.0E+0"},
}
"""The formats that a workbook refers to by number alone, without their locale's currency."""

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|![.,]|\[[^\]]*\]|general|e[+-]|am/pm|a/p|.', re.I | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d*\.?\d+)\]")
_COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"=": operator.eq, "<>": operator.ne},
}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.I)
_PLACEHOLDERS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_SECONDS_A_DAY = 86_400
_LAST_DAY = 2_957_000
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


@dataclass(frozen=True)
class _Section:
    """One of the parts of a format that semicolons separate. `calendar` has its date letters."""

    tokens: tuple[str, ...]
    condition: re.Match[str] | None
    calendar: str

    def holds_for(self, number: Decimal) -> bool:
        found = self.condition
        return not found or _COMPARISONS[found[1]](number, Decimal(found[2]))

    @property
    def wording(self) -> str:
        kept = (each for each in self.tokens if each not in (*_PLACEHOLDERS, ".", ","))
        return "".join(map(_literal, kept)).strip()


def shown_number(value: float | str, number_format: str = "", *, since_1904: bool = False) -> str:
    """Return the number as its format shows it: a NumberCell, unless that is a date or a time."""
    try:
        # A spreadsheet shows 15 digits, which hides the error in 0.1 + 0.2.
        number = Decimal(value if str(value).isdecimal() else f"{float(value) + 0.0:.15g}")
    except ValueError:
        return str(value)
    if not number.is_finite():
        return str(value)
    section, minus = _section_for(number, _sections(number_format))
    if section.calendar and abs(number) < _LAST_DAY:
        return _date_and_time(float(number), section, since_1904)
    text = f"{abs(number):f}" if section.calendar else _magnitude(abs(number), section.tokens)
    text = " ".join(text.split()) or "0" * (not number)
    return NumberCell("-" * (minus and bool(text.strip("0.,"))) + text, exact(number))


def shown_text(text: str, number_format: str) -> str:
    """Return a text with the words that its format puts round it, as in `"No. "@`."""
    tokens = _sections(number_format)[-1].tokens
    if not text or "@" not in tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in tokens)


def shown_date(iso: str) -> str:
    """Shorten an ISO date and time as `shown_number` writes them: no midnight, no zero seconds."""
    text = re.sub(r"(\d\d:\d\d)(?::00|(:\d\d))(\.\d+)?Z?$", r"\1\2", iso.strip())
    return text.removesuffix("T00:00").replace("T", " ")


def exact(number: Decimal) -> int | Decimal:
    return int(number) if number == number.to_integral_value() else number


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format or "General"):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [
        _Section(
            tuple(tokens),
            next(filter(None, map(_CONDITION.fullmatch, tokens)), None),
            _calendar_letters(tokens),
        )
        for tokens in parts
    ]


def _calendar_letters(tokens: list[str]) -> str:
    """Return the letters of a date or time format, or "" for `0.0 m`, where they are a unit."""
    letters = "".join(
        each.lower() for each in tokens if each in tuple("dmyhsDMYHS") or _ELAPSED.fullmatch(each)
    )
    digits = [at for at, each in enumerate(tokens) if each in _PLACEHOLDERS]
    is_fraction_of_second = digits and "".join(tokens[: digits[0]]).lower().endswith(("s.", "s]."))
    return letters if not digits or is_fraction_of_second else ""


def _section_for(number: Decimal, sections: list[_Section]) -> tuple[_Section, bool]:
    """Return the section that shows the number, and whether a minus must be put before it."""
    sections = [each for each in sections[:3] if "@" not in each.tokens] or _sections("")
    if any(each.condition for each in sections):
        section = next((each for each in sections if each.holds_for(number)), _sections("")[0])
        return section, number < 0 and not re.search("[-(]", section.wording)
    if number < 0 and len(sections) > 1:
        # Where only its colour marks a negative number, the text needs a minus.
        return sections[1], sections[1].wording == sections[0].wording
    return sections[2 if not number and len(sections) > 2 else 0], number < 0


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency and its locale: [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # A colour, a condition, or padding.
        return ""
    return token[1:] if len(token) == 2 and token[0] in "\\!" else token.strip('"')


def _magnitude(number: Decimal, tokens: tuple[str, ...]) -> str:
    lowered = [each.lower() for each in tokens]
    if "general" in lowered:
        at = lowered.index("general")
        return f"{_literals(tokens[:at])}{number:f}{_literals(tokens[at + 1 :])}"
    if not any(each in _PLACEHOLDERS for each in tokens):
        return _literals(tokens)
    number = number.scaleb(2 * tokens.count("%"))
    for at, token in enumerate(lowered):
        if token in ("e+", "e-"):
            return _scientific(number, tokens[:at], tokens[at], tokens[at + 1 :])
        if token == "/" and at and tokens[at - 1] in _PLACEHOLDERS:
            return _fraction(number, tokens[:at], tokens[at + 1 :])
    return _decimal(number, tokens)


def _literals(tokens: tuple[str, ...]) -> str:
    return "".join(map(_literal, tokens))


def _decimal(number: Decimal, tokens: tuple[str, ...]) -> str:
    """Put digits in the placeholders. A comma among them groups; one after divides by 1,000."""
    places = [at for at, each in enumerate(tokens) if each in _PLACEHOLDERS]
    if not places:
        return _literals(tokens)
    point = next(
        (at for at, each in enumerate(tokens) if each == "." and _is_point(at, places)), None
    )
    point = len(tokens) if point is None else point
    whole, fraction = [at for at in places if at < point], [at for at in places if at > point]
    parts = list(map(_literal, tokens))
    is_grouped = False
    for at, token in enumerate(tokens):
        if token == "," and at > places[0] and tokens[at - 1] in (*_PLACEHOLDERS, ",", "."):
            parts[at] = ""
            if whole and at < whole[-1]:
                is_grouped = True
            elif at > places[-1] or at < point:
                number = number.scaleb(-3)
    rounded = number.quantize(Decimal(1).scaleb(-len(fraction)), context=_ROUNDING)
    before, _, after = f"{rounded:f}".partition(".")
    after = after.rstrip("0").ljust(_required([tokens[at] for at in reversed(fraction)]), "0")
    before = before.lstrip("0").zfill(_required([tokens[at] for at in whole]) or bool(after))
    for index, at in enumerate(fraction):
        parts[at] = after[index : index + 1]
    if point < len(tokens):
        parts[point] = ("" if whole else before) + "." * bool(after)
    digits = list(before)
    for index in range(len(digits) - 4, -1, -3) if is_grouped else ():
        digits[index] += ","
    for at in reversed(whole):
        parts[at] = "".join(digits) if at == whole[0] else digits.pop() if digits else ""
    return "".join(parts)


def _is_point(at: int, places: list[int]) -> bool:
    """Tell a decimal point from the full stop of `Rs. 0` or `0 kr.`."""
    return at + 1 in places or places[0] < at < places[-1] or at - 1 in places


def _required(placeholders: list[str]) -> int:
    """Count the placeholders from the first `0` on, which show a digit even if it is zero."""
    return len(placeholders) - placeholders.index("0") if "0" in placeholders else 0


def _scientific(
    number: Decimal, mantissa: tuple[str, ...], mark: str, exponent: tuple[str, ...]
) -> str:
    whole, _, fraction = "".join(e for e in mantissa if e in (*_PLACEHOLDERS, ".")).partition(".")
    step = max(len(whole), 1)  # `##0.0E+0` keeps the exponent a multiple of three.
    power = number.adjusted() // step * step if number else 0
    unit = Decimal(1).scaleb(-len(fraction))
    if number.scaleb(-power).quantize(unit, context=_ROUNDING) >= 10**step:
        power += step
    sign = "-" if power < 0 else "+" * (mark[1] == "+")
    digits = _decimal(Decimal(abs(power)), exponent) or "0"
    return f"{_decimal(number.scaleb(-power), mantissa)}{mark[0]}{sign}{digits}"


def _fraction(number: Decimal, before: tuple[str, ...], after: tuple[str, ...]) -> str:
    places = [at for at, each in enumerate(before) if each in _PLACEHOLDERS]
    has_whole = places[-1] - places[0] >= len(places)
    width = next((at for at, each in enumerate(after) if each not in "0123456789#?"), len(after))
    written = "".join(after[:width])
    if written.isdigit() and int(written):
        numerator, denominator = round(number * int(written)), int(written)
    else:
        nearest = Fraction(number).limit_denominator(10 ** max(width, 1) - 1)
        numerator, denominator = nearest.as_integer_ratio()
    whole, numerator = divmod(numerator, denominator) if has_whole else (0, numerator)
    text = f"{whole or ''} {numerator}/{denominator}" if numerator else str(whole)
    return _literals(before[: places[0]]) + text.strip() + _literals(after[width:])


def _date_and_time(days: float, section: _Section, since_1904: bool) -> str:
    letters = section.calendar
    seconds = round(abs(days) * _SECONDS_A_DAY)
    has_time = "h" in letters or "s" in letters or "[" in letters
    if "[" in letters or (has_time and "h" not in letters and not {"d", "y"} & set(letters)):
        minutes, seconds = divmod(seconds, 60)
        return f"{'-' * (days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # Excel counts a 29 February 1900, so its first sixty days are one off.
    epoch = datetime(1904, 1, 1) if since_1904 else datetime(1899, 12, 30 + (0 < days < 60))
    if days < -epoch.toordinal() + 1:
        return str(days)
    moment = epoch + timedelta(seconds=seconds if days >= 0 else -seconds)
    clock = moment.time().isoformat("seconds" if moment.second and "s" in letters else "minutes")
    if has_time:
        return f"{moment.date()} {clock}" if {"d", "y"} & set(letters) else clock
    if set(letters) == {"d"}:
        return _WEEKDAYS.split()[moment.weekday()] if len(letters) > 2 else str(moment.day)
    if set(letters) == {"m"}:
        return _MONTHS.split()[moment.month - 1] if len(letters) > 2 else str(moment.month)
    return str(moment.date())[: 10 if "d" in letters else 7 if "m" in letters else 4]
