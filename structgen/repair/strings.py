"""Quoted text, with any quotes, stray quotes inside it, and wrong escapes."""

import re

from structgen.repair.scanner import Scanner

CLOSERS = {'"': '"', "'": "'", "“": '”“"', "”": "”", "„": "“”", "‘": "’'", "`": "`"}
QUOTES = "".join(CLOSERS)
KEY_AHEAD = rf"""(?:[{QUOTES}][^\n"”]{{0,200}}?["'”’`]|[^\W\d][\w-]*)\s*:"""

_ENDS = r"[ \t]*(?:[,，}\]\r\n]|//|/\*|#\s|\Z)"
AFTER_KEY = re.compile(r"\s*[:：]|" + _ENDS)
AFTER_MEMBER = re.compile(rf"{_ENDS}|\s*{KEY_AHEAD}")
AFTER_ITEM = re.compile(rf"{_ENDS}|\s*[{QUOTES}]")

_PLAIN = re.compile(r"""[^\\"'“”’`]*""")
_COLON = re.compile(r"\s*:")
_ANOTHER = re.compile(r'[\s+]*"')
_ESCAPE = re.compile(
    r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|((?:u[0-9a-fA-F]{0,3})?\Z)|.)", re.S
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_RAW_CONTROL = re.compile("[\x00-\x1f]")


def read_string(scanner: Scanner, follows: re.Pattern[str]) -> tuple[str, bool]:
    """The text, and whether it was closed. A quote closes it only where `follows` comes next."""
    start, opener = scanner.position, scanner.next
    if opener != '"':
        scanner.mend("Replaced other quotes with double quotes.")
    scanner.position += 1
    closed = _find_end(scanner, opener, follows)
    return _unescape(scanner, start, scanner.text[start + 1 : scanner.position - closed]), closed


def _find_end(scanner: Scanner, opener: str, follows: re.Pattern[str]) -> bool:
    start = scanner.position - 1
    has_stray = in_quotation = False
    while True:
        scanner.take(_PLAIN)
        if scanner.take(_ESCAPE):
            continue
        if not (mark := scanner.next):
            break
        before = scanner.text[scanner.position - 1]
        scanner.position += 1
        if mark not in CLOSERS[opener]:
            continue
        if not in_quotation and scanner.sees(follows):
            return True
        has_stray = True
        if scanner.sees(_COLON):
            break  # That was a key, so this string has lost its closing quote.
        if not in_quotation and not before.isdigit() and scanner.sees(_ANOTHER):
            break  # Two strings, which may or may not be meant as one.
        scanner.mend("Kept quotes inside a string as part of it.")
        # An apostrophe or an inch mark stands alone; any other quote opens or ends a quotation.
        in_quotation = not in_quotation and mark == '"' and not before.isdigit()
    if has_stray:
        raise scanner.refusal("there is no telling where this string ends", start)
    return False


def _unescape(scanner: Scanner, start: int, source: str) -> str:
    letters = set()

    def meaning(escape: re.Match[str]) -> str:
        if escape[3] is not None:
            return ""  # The text was cut off inside the escape.
        letter = escape[0][1]
        if letter in "x'":
            scanner.mend("Mended escapes that JSON does not have.")
        if code := escape[1] or escape[2]:
            return chr(int(code, 16))
        if letter in "\"'\\/":
            return letter
        letters.add(letter)
        return _CONTROLS.get(letter, escape[0])

    text = _ESCAPE.sub(meaning, source)
    if letters - _CONTROLS.keys():
        if both := sorted(letters & _CONTROLS.keys()):
            raise scanner.refusal(
                f"this string has bare backslashes, so its \\{both[0]} may or may not be an escape",
                start,
            )
        scanner.mend("Kept backslashes that start no escape.")
    if _RAW_CONTROL.search(source):
        scanner.mend("Escaped line breaks or tabs inside a string.")
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise scanner.refusal("this string holds half of a surrogate pair", start) from None
