"""Dates and times between two limits, for formatMinimum and formatMaximum."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.ordering import starting_between
from structgen.compiler.automata.regex import compile_regex
from structgen.compiler.jsonschema.formats import format_language
from structgen.errors import ConstraintError

_EXAMPLES = {"date": "2026-01-31", "time": "09:30:00Z", "date-time": "2026-01-31T09:30:00Z"}
_SOME_DAY = "2000-01-15T"
_SECOND, _DAY = timedelta(seconds=1), timedelta(days=1)
_ROUNDED_DOWN = re.compile(r":60|\.0*[1-9]")


@lru_cache(maxsize=128)
def moments_between(name: str, least: str | None, most: str | None) -> Language:
    """Texts of the format `name` from `least` to `most`, both included, and never one outside.

    Every date is there. A time near a limit is there if it is written in UTC or in the offset of
    one of the limits; a date-time more than a day inside them may have any offset.
    """
    known = format_language(name)
    if known is None or name not in _EXAMPLES:
        message = f'The format "{name}" has no order, so it can have no minimum or maximum.'
        raise ConstraintError(message, hint="Use date, time or date-time.")
    for limit in (least, most):
        if limit is not None and limit not in known.language:
            message = f'The limit "{limit}" is not a {name}.'
            raise ConstraintError(message, hint=f'Write it like "{_EXAMPLES[name]}".')
    if name == "date":
        return known.language & starting_between(least or "", most or "")
    prefix = _SOME_DAY if name == "time" else ""
    low, high = (_instant(prefix + limit) if limit else None for limit in (least, most))
    if low and least and _ROUNDED_DOWN.search(least):
        low += _SECOND
    zones = dict.fromkeys([UTC, *(limit.tzinfo for limit in (low, high) if limit and limit.tzinfo)])
    texts = Language.nothing() if prefix else _days_well_inside(low, high)
    for zone in zones:
        texts |= _in_zone(low, high, zone, prefix)
    if least == most or not (low and high) or low <= high:
        texts |= Language.of(limit for limit in (least, most) if limit)
    return known.language & texts


def _instant(text: str) -> datetime:
    """Rounded down to a second that Python can hold."""
    text = text.upper().replace("23:59:60", "23:59:59")
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(microsecond=0)
    raise ConstraintError(f'The limit "{text}" is before the year 1.', hint="Leave it out.")


def _days_well_inside(low: datetime | None, high: datetime | None) -> Language:
    try:
        first = (low.astimezone(UTC) + 2 * _DAY).date().isoformat() if low else ""
        last = (high.astimezone(UTC) - 2 * _DAY).date().isoformat() if high else ""
    except OverflowError:
        return Language.nothing()
    return starting_between(first, last)


def _in_zone(low: datetime | None, high: datetime | None, zone: tzinfo, prefix: str) -> Language:
    """Times in one offset sort as they are written. `prefix` is the day that a bare time is on."""
    try:
        first, before, last = (
            (limit + shift).astimezone(zone).isoformat()[:19] if limit else ""
            for limit, shift in ((low, 0 * _SECOND), (high, -_SECOND), (high, 0 * _SECOND))
        )
    except OverflowError:
        return Language.nothing()
    offset = datetime(2000, 1, 1, tzinfo=zone).isoformat()[19:].replace("+", r"\+")
    ending = r"(?:[Zz]|[+-]00:00)" if zone == UTC else offset
    whole_seconds = _sorted(first, last, prefix) & _matching(rf"[^t.]*(?:\.0+)?{ending}")
    return whole_seconds | _sorted(first, before, prefix) & _matching(f"[^t]*{ending}")


def _sorted(first: str, last: str, prefix: str) -> Language:
    if first[: len(prefix)] > prefix or (last and last[: len(prefix)] < prefix):
        return Language.nothing()
    first, last = (text[len(prefix) :] if text.startswith(prefix) else "" for text in (first, last))
    return starting_between(first, last)


def _matching(pattern: str) -> Language:
    return compile_regex(pattern, search=False).language
