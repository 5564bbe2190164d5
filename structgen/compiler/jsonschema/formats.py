"""The formats of JSON Schema, drafts 4 to 2020-12, as regular languages.

Dates and times can also be bounded, for `formatMinimum` and `formatMaximum`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache

from structgen.compiler.automata.language import Language, prefixes_between
from structgen.compiler.regex.compiler import compile_regex
from structgen.compiler.regex.parser import parse_regex
from structgen.errors import ConstraintError

# RFC 3339. A leap second is admitted in UTC only: each other offset has its own minute for it.
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_DAY_OF_MONTH = "0[1-9]|[12][0-9]"
_DATE = (
    rf"(?:\d{{4}}-(?:(?:0[13578]|1[02])-(?:{_DAY_OF_MONTH}|3[01])|(?:0[469]|11)-(?:{_DAY_OF_MONTH}|30)"
    rf"|02-(?:0[1-9]|1\d|2[0-8]))|(?:\d\d(?:{_FOURTH})|(?:00|{_FOURTH})00)-02-29)"
)
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_FRACTION = r"(?:\.\d{1,18})?"
_LEAP_SECOND = f"23:59:60{_FRACTION}(?:[Zz]|[+-]00:00)"
_TIME = rf"(?:{_CLOCK}:[0-5]\d{_FRACTION}(?:[Zz]|[+-]{_CLOCK})|{_LEAP_SECOND})"
_HOURS = r"T\d+(?:H(?:\d+M(?:\d+S)?)?|M(?:\d+S)?|S)"
_DURATION = rf"P(?:\d+(?:(?:Y(?:\d+M(?:\d+D)?)?|M(?:\d+D)?|D)(?:{_HOURS})?|W)|{_HOURS})"

# ISO 8601 as Pydantic reads it: the seconds, and the zone, may be left out.
_LOCAL_TIME = rf"{_CLOCK}(?::[0-5]\d{_FRACTION})?"
_ANY_ZONE = r"(?:[Zz]|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?"
_SECONDS = rf"\d+{_FRACTION}S"
_ISO_HOURS = rf"T(?:\d+H(?:\d+M)?(?:{_SECONDS})?|\d+M(?:{_SECONDS})?|{_SECONDS})"
_ISO_DAYS = r"(?:\d+Y(?:\d+M)?(?:\d+W)?(?:\d+D)?|\d+M(?:\d+W)?(?:\d+D)?|\d+W(?:\d+D)?|\d+D)"

_HEX = "[0-9A-Fa-f]"
_ENCODED = f"%{_HEX}{{2}}"
_OCTET = r"(?:0|1\d{0,2}|2(?:[0-4]\d?|5[0-5]?|[6-9])?|[3-9]\d?)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"
_POINTER = "(?:/(?:[^~]|~[01])*)?"

# RFC 3987: what an IRI may hold beyond a URI, and what its query may hold besides.
_WIDE = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\u{e1000}-\u{efffd}" + "".join(
    rf"\u{{{plane:x}0000}}-\u{{{plane:x}fffd}}" for plane in range(1, 14)
)
_PRIVATE = r"\ue000-\uf8ff\u{f0000}-\u{ffffd}\u{100000}-\u{10fffd}"

_VARIABLE = rf"(?:\w|{_ENCODED})(?:\.?(?:\w|{_ENCODED}))*(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&(-;=?-\[\]_a-z~{_WIDE}{_PRIVATE}]|{_ENCODED}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)
_WIDE_LABEL = r"[A-Za-z0-9\xa1-\u{10ffff}](?:-*[A-Za-z0-9\xa1-\u{10ffff}])*"
_WIDE_NAME = rf"{_WIDE_LABEL}(?:\.{_WIDE_LABEL})*"
_IDNA = "a grammar cannot hold IDNA's rules for a label"
_INEXACT = {"idn-email": _IDNA, "idn-hostname": _IDNA}
_PARTIAL = {"time", "date-time", "email", "idn-email", "hostname", "uri-template", "regex"}
_PARTIAL |= {"time-local", "date-time-local", "iso-time", "iso-date-time", "iso-duration"}
_EXAMPLES = {"date": "2026-01-31", "time": "09:30:00Z", "date-time": "2026-01-31T09:30:00Z"}
_SOME_DAY = "2000-01-15T"
_SECOND, _DAY = timedelta(seconds=1), timedelta(days=1)
_ROUNDED_DOWN = re.compile(r":60|\.0*[1-9]")


def _ipv6(left: int = 8) -> str:
    """Return the pattern for an IPv6 address (RFC 4291) with `left` groups still to come."""
    if left == 1:
        return _GROUP
    options = [f"{_GROUP}:(?:{_ipv6(left - 1)}|:{_after_gap(left - 2)})"]
    if left == 8:
        options.append(f"::{_after_gap(7)}")
    return f"(?:{'|'.join([*options, _IPV4] if left == 2 else options)})"


def _after_gap(groups: int) -> str:
    if groups < 2:
        return f"(?:{_GROUP})?" * groups
    return f"(?:(?:{_GROUP}:){{0,{groups - 2}}}(?:{_GROUP}(?::{_GROUP})?|{_IPV4}))?"


def _names(*shapes: tuple[int, int, int]) -> str:
    """Return the pattern for host names that have one of a few shapes.

    A shape gives the longest first label, the longest other label, and the number of others. To
    count a whole name and each of its labels at once would take 30,000 rules.
    """

    def label(longest: int) -> str:
        return f"[A-Za-z0-9](?:[A-Za-z0-9-]{{0,{longest - 2}}}[A-Za-z0-9])?"

    options = (rf"{label(first)}(?:\.{label(other)}){{0,{n}}}" for first, other, n in shapes)
    return f"(?:{'|'.join(options)})"


def _mailbox(domain: str, wide: str = "") -> str:
    """Return the pattern for an address of RFC 5321, or with `wide` characters of RFC 6531."""
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{wide}-]"
    dotted = rf"{atom}(?:\.?{atom}){{0,31}}|{atom}{{1,40}}\.{atom}{{1,23}}|{atom}{{33,64}}"
    if wide:
        dotted = rf"{atom}+(?:\.{atom}+)*"
    quoted = rf'"(?:[ !#-\[\]-~{wide}]|\\[!-~]){{1,31}}"'
    return rf"(?:{dotted}|{quoted})@(?:{domain}|\[(?:{_IPV4}|IPv6:{_ipv6()})\])"


def _reference(*, relative: bool, wide: str = "") -> str:
    """Return the pattern for a URI (RFC 3986), or with `wide` characters for an IRI."""

    def one(others: str) -> str:
        return rf"(?:[\w.~!$&'()*+,;={wide}{others}-]|{_ENCODED})"

    literal = rf"\[(?:{_ipv6()}|[vV]{_HEX}+\.[\w.~!$&'()*+,;=:-]+)\]"
    path = f"(?:/{one(':@/')}*)?"
    rooted = rf"/(?:/(?:{one(':')}*@)?(?:{literal}|{one('')}*)(?::\d*)?{path}|{one(':@')}+{path})?"
    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    start = f"{scheme}(?:{rooted}|{one(':@')}+{path})?"
    if relative:
        start = f"(?:(?:{scheme})?{rooted}|{scheme}(?:{one(':@')}+{path})?|{one('@')}+{path})?"
    return rf"{start}(?:\?{one(':@/?' + (wide and _PRIVATE))}*)?(?:#{one(':@/?')}*)?"


def _regexes(depth: int = 3) -> str:
    """Return the pattern for regexes that every engine takes, with groups up to `depth` deep."""
    escape = r"\\(?:[dDsSwWtnrfv!-/:-@\[-^`{-~]|x[0-9A-Fa-f]{2}|u[0-9A-Ca-c][0-9A-Fa-f]{3})"
    ranges = r"0-\d|[1-9]-9|a-[a-z]|[b-z]-z|A-[A-Z]|[B-Z]-Z|1-[1-8]"
    members = rf"\[\^?(?:(?:-|{escape}|{ranges}|[^\\\[\]^-])(?:{escape}|{ranges}|[^\\\[\]-])*-?)\]"
    ordered = "|".join(rf"{n},(?:[{n}-9]|[1-9]\d{{1,2}})" for n in range(10))
    count = rf"(?:(?:[*+?]|\{{(?:\d{{1,3}},?|{ordered}|[1-9]\d,[1-9]\d\d)\}})\??)?"
    group = rf"|\((?:\?:)?{_regexes(depth - 1)}\)" if depth else ""
    look = rf"|\(\?[=!]{_regexes(0)}\)" if depth else ""
    return rf"(?:[|^$]|\\[bB]{look}|(?:[^\\^$*+?()\[\]{{}}|]|{escape}|{members}{group}){count})*"


_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _DURATION,
    "time-local": _LOCAL_TIME,
    "date-time-local": f"{_DATE}[Tt ]{_LOCAL_TIME}",
    "iso-time": _LOCAL_TIME + _ANY_ZONE,
    "iso-date-time": f"{_DATE}[Tt ]{_LOCAL_TIME}{_ANY_ZONE}",
    "iso-duration": f"-?P(?:{_ISO_DAYS}(?:{_ISO_HOURS})?|{_ISO_HOURS})",
    "email": _mailbox(_names((63, 62, 2), (45, 23, 6))),
    "idn-email": _mailbox(_WIDE_NAME, r"\x80-\u{10ffff}"),
    "hostname": _names((63, 63, 2), (63, 37, 5), (43, 13, 15)),
    "idn-hostname": _WIDE_NAME,
    "ipv4": _IPV4,
    "ipv6": _ipv6(),
    "uri": _reference(relative=False),
    "uri-reference": _reference(relative=True),
    "iri": _reference(relative=False, wide=_WIDE),
    "iri-reference": _reference(relative=True, wide=_WIDE),
    "uri-template": _TEMPLATE,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:#|{_POINTER})",
    "regex": _regexes(),
}


@dataclass(frozen=True, slots=True)
class FormatLanguage:
    """The texts of one format.

    `inexact` says why the language admits some invalid texts, if it does. A `partial` language
    leaves out some rare valid texts, so its complement contains them.
    """

    language: Language
    inexact: str | None
    partial: bool


@cache
def format_language(name: str) -> FormatLanguage | None:
    """Return a format's language, or None for one that the standard does not define."""
    if name not in _PATTERNS:
        return None
    language = Language.from_expr(parse_regex(_PATTERNS[name]).expr, name)
    return FormatLanguage(language, _INEXACT.get(name), name in _PARTIAL)


@lru_cache(maxsize=128)
def datetimes_between(name: str, least: str | None, most: str | None) -> Language:
    """Return the texts of the format `name` from `least` to `most`, both included.

    Every date is included. A time near a limit is included if it is written in UTC or in the offset
    of one of the limits; a date-time more than a day inside them may have any offset.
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
        return known.language & prefixes_between(least or "", most or "")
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
    """Parse a date-time, rounded down to a second that Python can represent."""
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
    return prefixes_between(first, last)


def _in_zone(low: datetime | None, high: datetime | None, zone: tzinfo, prefix: str) -> Language:
    """Return the times from `low` to `high` in one offset, where they sort as text.

    `prefix` is the day that a time without a date is taken to be on.
    """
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
    return prefixes_between(first, last)


def _matching(pattern: str) -> Language:
    return compile_regex(pattern, search=False).language
