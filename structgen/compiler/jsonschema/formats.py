"""The formats of JSON Schema, drafts 4 to 2020-12, as languages."""

from dataclasses import dataclass
from functools import cache

from structgen.compiler.automata.language import Language
from structgen.compiler.automata.regex_parser import parse_regex

# RFC 3339. A leap second is admitted in UTC only: each other offset has its own minute for it.
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_DAY = "0[1-9]|[12][0-9]"
_DATE = (
    rf"(?:\d{{4}}-(?:(?:0[13578]|1[02])-(?:{_DAY}|3[01])|(?:0[469]|11)-(?:{_DAY}|30)"
    rf"|02-(?:0[1-9]|1\d|2[0-8]))|(?:\d\d(?:{_FOURTH})|(?:00|{_FOURTH})00)-02-29)"
)
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_FRACTION = r"(?:\.\d{1,18})?"
_LEAP_SECOND = f"23:59:60{_FRACTION}(?:[Zz]|[+-]00:00)"
_TIME = rf"(?:{_CLOCK}:[0-5]\d{_FRACTION}(?:[Zz]|[+-]{_CLOCK})|{_LEAP_SECOND})"
_HOURS = r"T\d+(?:H(?:\d+M(?:\d+S)?)?|M(?:\d+S)?|S)"
_DURATION = rf"P(?:\d+(?:(?:Y(?:\d+M(?:\d+D)?)?|M(?:\d+D)?|D)(?:{_HOURS})?|W)|{_HOURS})"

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


def _ipv6(left: int = 8) -> str:
    """RFC 4291, read from the left, with `left` groups still to come."""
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
    """Host names, for each shape: the longest first label, the longest other, how many others.

    To count a whole name and each of its labels at once would take 30,000 rules.
    """

    def label(longest: int) -> str:
        return f"[A-Za-z0-9](?:[A-Za-z0-9-]{{0,{longest - 2}}}[A-Za-z0-9])?"

    options = (rf"{label(first)}(?:\.{label(other)}){{0,{n}}}" for first, other, n in shapes)
    return f"(?:{'|'.join(options)})"


def _mailbox(domain: str, wide: str = "") -> str:
    """RFC 5321, with at most 64 characters before the @; or RFC 6531, with `wide` ones."""
    atom = rf"[\w!#$%&'*+/=?^`{{|}}~{wide}-]"
    dotted = rf"{atom}(?:\.?{atom}){{0,31}}|{atom}{{1,40}}\.{atom}{{1,23}}|{atom}{{33,64}}"
    if wide:
        dotted = rf"{atom}+(?:\.{atom}+)*"
    quoted = rf'"(?:[ !#-\[\]-~{wide}]|\\[!-~]){{1,31}}"'
    return rf"(?:{dotted}|{quoted})@(?:{domain}|\[(?:{_IPV4}|IPv6:{_ipv6()})\])"


def _reference(*, relative: bool, wide: str = "") -> str:
    """RFC 3986."""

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
    """Patterns that every engine takes, with groups nested up to `depth`."""
    escape = r"\\(?:[dDsSwWtnrfv!-/:-@\[-^`{-~]|x[0-9A-Fa-f]{2}|u[0-9A-Ca-c][0-9A-Fa-f]{3})"
    ranges = r"0-\d|[1-9]-9|a-[a-z]|[b-z]-z|A-[A-Z]|[B-Z]-Z|1-[1-8]"
    members = rf"\[\^?(?:(?:-|{escape}|{ranges}|[^\\\[\]^-])(?:{escape}|{ranges}|[^\\\[\]-])*-?)\]"
    ordered = "|".join(rf"{n},(?:[{n}-9]|[1-9]\d{{1,2}})" for n in range(10))
    count = rf"(?:(?:[*+?]|\{{(?:\d{{1,3}},?|{ordered}|[1-9]\d,[1-9]\d\d)\}})\??)?"
    group = rf"|\((?:\?:)?{_regexes(depth - 1)}\)" if depth else ""
    look = rf"|\(\?[=!]{_regexes(0)}\)" if depth else ""
    return rf"(?:[|^$]|\\[bB]{look}|(?:[^\\^$*+?()\[\]{{}}|]|{escape}|{members}{group}){count})*"


_WIDE_LABEL = r"[A-Za-z0-9\xa1-\u{10ffff}](?:-*[A-Za-z0-9\xa1-\u{10ffff}])*"
_WIDE_NAME = rf"{_WIDE_LABEL}(?:\.{_WIDE_LABEL})*"
_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _DURATION,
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
_IDNA = "a grammar cannot hold IDNA's rules for a label"
_INEXACT = {"idn-email": _IDNA, "idn-hostname": _IDNA}
_PARTIAL = {"time", "date-time", "email", "idn-email", "hostname", "uri-template", "regex"}


@dataclass(frozen=True, slots=True)
class Format:
    """`inexact` says why the language admits some invalid texts, if it does.

    A `partial` language leaves out some rare valid texts, so its complement holds them.
    """

    language: Language
    inexact: str | None
    partial: bool


@cache
def format_language(name: str) -> Format | None:
    """None for a format that the standard does not define, which is only an annotation."""
    if name not in _PATTERNS:
        return None
    language = Language.from_expr(parse_regex(_PATTERNS[name]).expr, name)
    return Format(language, _INEXACT.get(name), name in _PARTIAL)
