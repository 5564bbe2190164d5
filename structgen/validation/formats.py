"""Every format that JSON Schema defines. jsonschema's checkers need ten packages, or are lax."""

import functools
import ipaddress
import re
from collections.abc import Callable

from structgen.validation import patterns
from structgen.validation.moments import moment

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


def conforms(text: str, name: str) -> bool:
    """An unknown format is an annotation, which every text conforms to."""
    return name not in _CHECKS or bool(_CHECKS[name](text))


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII)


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
    """Empty for a label that IDNA 2008 forbids."""
    if label.isascii() and not label.lower().startswith("xn--"):
        return label

    import idna

    try:
        return idna.alabel(label).decode()
    except UnicodeError:
        return ""


def _is_email(text: str, *, international: bool) -> bool:
    """A mailbox of RFC 5321, or of RFC 6531."""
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


_CHECKS: dict[str, Callable[[str], object]] = {
    "date": functools.partial(moment, "date"),
    "time": functools.partial(moment, "time"),
    "date-time": functools.partial(moment, "date-time"),
    "duration": functools.partial(_match, _DURATION),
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
