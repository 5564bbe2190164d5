"""The date, time and date-time formats of RFC 3339, and their order."""

import re
from datetime import date
from decimal import Decimal

_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)", re.ASCII)
_TIME = re.compile(
    r"([01]\d|2[0-3]):([0-5]\d):((?:[0-5]\d|60)(?:\.\d+)?)(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)
_MINUTES_A_DAY = 24 * 60
_DAYS_IN_400_YEARS = 146_097


def moment(kind: object, text: str) -> tuple[int, Decimal] | None:
    """Minutes and seconds in UTC, or None where the text is not of that format."""
    if kind == "time":
        return _time(text)
    if kind == "date":
        day, time = _day(text), _time("00:00:00Z")
    elif kind == "date-time" and text[10:11] in ("T", "t"):
        day, time = _day(text[:10]), _time(text[11:])
    else:
        return None
    return None if day is None or time is None else (day * _MINUTES_A_DAY + time[0], time[1])


def compare(kind: object, text: str, limit: str) -> int | None:
    """-1, 0 or 1 as the text is before, at or after the limit; None where either is no moment."""
    mine, theirs = moment(kind, text), moment(kind, limit)
    return None if mine is None or theirs is None else (mine > theirs) - (mine < theirs)


def _day(text: str) -> int | None:
    if not (parts := _DATE.fullmatch(text)):
        return None
    year, month, day = map(int, parts.groups())
    cycles, year = divmod(year, 400)  # The calendar repeats, and `date` has no year 0.
    try:
        return date(year + 400, month, day).toordinal() + cycles * _DAYS_IN_400_YEARS
    except ValueError:
        return None


def _time(text: str) -> tuple[int, Decimal] | None:
    if not (parts := _TIME.fullmatch(text)):
        return None
    hour, minute, second, sign, offset_hours, offset_minutes = parts.groups("0")
    offset = (int(offset_hours) * 60 + int(offset_minutes)) * (-1 if sign == "-" else 1)
    minutes = int(hour) * 60 + int(minute) - offset
    if second.startswith("60") and (minutes + 1) % _MINUTES_A_DAY:
        return None  # A leap second comes only at the end of a day in UTC.
    return minutes, Decimal(second)
