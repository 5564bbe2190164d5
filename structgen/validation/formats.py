"""Checks every format that JSON Schema defines, and orders dates and times (RFC 3339).

jsonschema's own checkers need ten packages, or are lax.
"""

import functools
import ipaddress
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal

from structgen.validation import patterns

_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)", re.ASCII)
_TIME = re.compile(
    r"([01]\d|2[0-3]):([0-5]\d):((?:[0-5]\d|60)(?:\.\d+)?)(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))",
    re.ASCII,
)
_MINUTES_A_DAY = 24 * 60
_DAYS_IN_400_YEARS = 146_097
# RFC 3987: what an IRI may hold beyond a URI, and what its query may hold besides.
_UCS = "\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U000e1000-\U000efffd" + "".join(
    f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14)
)
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"
_ENCODED = "%[0-9A-Fa-f]{2}"
_POINTER = "(?:/(?:[^/~]|~[01])*)*"
_CLOCK = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DURATION = rf"P(?:(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)(?:{_CLOCK})?|{_CLOCK}|\d+W)"
_VARIABLE = rf"(?:\w|{_ENCODED})(?:\.?(?:\w|{_ENCODED}))*(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&-;=?-\[\]_a-z~{_UCS}{_PRIVATE}]|{_ENCODED}"
    rf"|\{{[+#./;?&=,!@|]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)
_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_LONGEST_HOSTNAME = 253
_LOCAL_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_ISO_TIME = rf"{_LOCAL_TIME}(?:[Zz]|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?"
_ISO_DURATION = r"-?P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"


def parse_datetime(kind: object, text: str) -> tuple[int, Decimal] | None:
    """Return a date or time as minutes and seconds in UTC, or None if it is not a `kind`."""
    if kind == "time":
        return _time(text)
    if kind == "date":
        day, time = _day(text), _time("00:00:00Z")
    elif kind == "date-time" and text[10:11] in ("T", "t"):
        day, time = _day(text[:10]), _time(text[11:])
    else:
        return None
    return None if day is None or time is None else (day * _MINUTES_A_DAY + time[0], time[1])


def compare_datetimes(kind: object, text: str, limit: str) -> int | None:
    """Return -1, 0 or 1 as a text is before, at or after a limit; None if either is invalid."""
    mine, theirs = parse_datetime(kind, text), parse_datetime(kind, limit)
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


def conforms(text: str, name: str) -> bool:
    """Whether a text has a format. An unknown format is an annotation, so any text has it."""
    return name not in _CHECKS or bool(_CHECKS[name](text))


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII)


def _is_day_and_time(time_pattern: str, text: str) -> bool:
    return _day(text[:10]) is not None and bool(_match(f"[Tt ]{time_pattern}", text[10:]))


def _is_address(kind: Callable[[str], object], text: str) -> bool:
    try:
        kind(text)
    except ValueError:
        return False
    return "%" not in text  # Python allows a zone.


_is_ipv4 = functools.partial(_is_address, ipaddress.IPv4Address)
_is_ipv6 = functools.partial(_is_address, ipaddress.IPv6Address)


def _is_hostname(text: str) -> bool:
    return len(text) <= _LONGEST_HOSTNAME and all(
        _match(_LABEL, label) for label in text.split(".")
    )


def _is_idn_hostname(text: str) -> bool:
    labels = re.split("[.\u3002\uff0e\uff61]", text)
    return _is_hostname(".".join(map(_to_ascii, labels)))


def _to_ascii(label: str) -> str:
    """Return a label in its ASCII form, or "" if IDNA 2008 forbids it."""
    if label.isascii() and not label.lower().startswith("xn--"):
        return label

    import idna

    try:
        return idna.alabel(label).decode()
    except UnicodeError:
        return ""


def _is_email(text: str, *, international: bool) -> bool:
    """Whether a text is a mailbox of RFC 5321 or, if `international`, of RFC 6531."""
    local, _, domain = text.rpartition("@")
    wide = "\x80-\U0010ffff" if international else ""
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{wide}-]+"
    if not _match(rf'{atom}(?:\.{atom})*|"(?:[ !#-\[\]-~{wide}]|\\[ -~])*"', local):
        return False
    if literal := _match(r"\[((?i:IPv6):)?(.*)\]", domain):
        return _is_ipv6(literal[2]) if literal[1] else _is_ipv4(literal[2])
    return _is_idn_hostname(domain) if international else _is_hostname(domain)


@functools.cache
def _reference_pattern(international: bool) -> str:
    def run(others: str) -> str:
        return rf"(?:[\w.~!$&'()*+,;={_UCS if international else ''}{others}-]|{_ENCODED})*"

    authority = rf"(?:{run(':')}@)?(?:\[(?P<literal>[^\]]*)\]|{run('')})(?::\d*)?"
    # Without a scheme, a colon in the first segment would be read as the end of one.
    return (
        r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*):|(?![^/?#]*:))"
        rf"(?://{authority}(?:/{run(':@/')})?|(?!//){run(':@/')})"
        rf"(?:\?{run(':@/?' + _PRIVATE * international)})?(?:#{run(':@/?')})?"
    )


def _is_reference(text: str, *, absolute: bool, international: bool) -> bool:
    parts = _match(_reference_pattern(international), text)
    if not parts or (absolute and not parts["scheme"]):
        return False
    literal = parts["literal"]
    future = r"[vV][0-9A-Fa-f]+\.[\w.~!$&'()*+,;=:-]+"
    return literal is None or _is_ipv6(literal) or bool(_match(future, literal))


def is_known_format(name: str) -> bool:
    return name in _CHECKS


_CHECKS: dict[str, Callable[[str], object]] = {
    "date": functools.partial(parse_datetime, "date"),
    "time": functools.partial(parse_datetime, "time"),
    "date-time": functools.partial(parse_datetime, "date-time"),
    "duration": functools.partial(_match, _DURATION),
    "time-local": functools.partial(_match, _LOCAL_TIME),
    "date-time-local": functools.partial(_is_day_and_time, _LOCAL_TIME),
    "iso-time": functools.partial(_match, _ISO_TIME),
    "iso-date-time": functools.partial(_is_day_and_time, _ISO_TIME),
    "iso-duration": functools.partial(_match, _ISO_DURATION),
    "email": functools.partial(_is_email, international=False),
    "idn-email": functools.partial(_is_email, international=True),
    "hostname": _is_hostname,
    "idn-hostname": _is_idn_hostname,
    "ipv4": _is_ipv4,
    "ipv6": _is_ipv6,
    "uri": functools.partial(_is_reference, absolute=True, international=False),
    "uri-reference": functools.partial(_is_reference, absolute=False, international=False),
    "iri": functools.partial(_is_reference, absolute=True, international=True),
    "iri-reference": functools.partial(_is_reference, absolute=False, international=True),
    "uri-template": functools.partial(_match, _TEMPLATE),
    "uuid": functools.partial(_match, r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "json-pointer": functools.partial(_match, _POINTER),
    "relative-json-pointer": functools.partial(_match, rf"(?:0|[1-9]\d*)(?:#|{_POINTER})"),
    "regex": patterns.is_pattern,
}
