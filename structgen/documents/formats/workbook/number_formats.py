"""A cell's value as a spreadsheet shows it, but with dates in ISO form, which no locale changes."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

from structgen.documents.formats.workbook.cells import NumberCell

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|[#0?][#0?,]*(?:\.[#0?]*)?|\.[#0?]+|.', re.DOTALL)
_DIGITS = re.compile(r"[#0?,]*(\.[#0?]*)?")
_ESCAPED_CHARACTER = re.compile(r"_x(000[0-9A-D]|001[0-9A-F])_")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: object, number_format: str = "") -> str:
    match value:
        case None:
            return ""
        case str():
            return _ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), value)
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            # A spreadsheet shows 15 digits, which hides the error in 0.1 + 0.2.
            number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
            text = _formatted(number, number_format) or f"{number:f}"
            return NumberCell(text, int(number) if number == int(number) else number)
        case datetime.datetime():
            return _moment(value, number_format)
        case datetime.time():
            return _clock(value)
        case datetime.timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _moment(value: datetime.datetime, number_format: str) -> str:
    shows_time = "h" in number_format.lower() if number_format else value.time() != datetime.time()
    return f"{value.date()} {_clock(value.time())}" if shows_time else str(value.date())


def _clock(value: datetime.time) -> str:
    return value.isoformat("seconds" if value.second else "minutes")


def _formatted(number: Decimal, number_format: str) -> str | None:
    """Apply a number format. Return None for General, fractions and powers, which stay plain."""
    sections = number_format.split(";")
    has_own_sign = number < 0 and len(sections) > 1 and re.search("[-(]", sections[1])
    tokens = _TOKEN.findall(sections[1 if has_own_sign else 0])
    places = [index for index, token in enumerate(tokens) if _is_digits(token)]
    if not places or {"E", "e", "/"} & set(tokens) or re.search(r"\[[<>=]", number_format):
        return None
    parts = [_literal(token) for token in tokens]
    magnitude = abs(number) * 100 ** tokens.count("%")
    if len(places) == 1:
        parts[places[0]] = _digits(magnitude, tokens[places[0]])
    else:  # A mask, such as a telephone number's 000-0000.
        digits = _digits(magnitude, "0" * sum(tokens[place].count("0") for place in places))
        for place in reversed(places[1:]):
            digits, parts[place] = digits[: -len(tokens[place])], digits[-len(tokens[place]) :]
        parts[places[0]] = digits
    return "-" * (number < 0 and not has_own_sign) + "".join(parts).strip()


def _is_digits(token: str) -> bool:
    return token not in ".," and _DIGITS.fullmatch(token) is not None


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency and its locale: [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # A colour, or padding.
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _digits(magnitude: Decimal, pattern: str) -> str:
    whole, _, fraction = pattern.partition(".")
    rounded = magnitude.quantize(Decimal(1).scaleb(-len(fraction)), context=_ROUNDING)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + ("." + after if after else "")
