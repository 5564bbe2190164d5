"""Quotes text for people: as a GBNF literal or class, or as an excerpt with a caret."""

import re
import unicodedata

from structgen.text.charset import CharSet

_NAMED = {"\t": r"\t", "\n": r"\n", "\r": r"\r", "\\": "\\\\"}
_IN_LITERAL = {**_NAMED, '"': r"\""}
# Older llama.cpp has no `\-`, and none has `\^`.
_IN_CLASS = {**_NAMED, "[": r"\[", "]": r"\]", "-": r"\x2D", "^": r"\x5E"}
_NOT_PLAIN = re.compile(r"[^ !#-\[\]-~]")
# Fillers, joiners and variation selectors, which Python calls printable and nobody can see.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
_HYPHEN = (ord("-"), ord("-"))

_BEFORE, _AFTER = 50, 25


def quoted(text: str) -> str:
    """Write the text as a GBNF literal."""
    return f'"{_NOT_PLAIN.sub(_in_literal, text)}"'


def bracketed(members: CharSet) -> str:
    """Write the set as a GBNF class, never negated: llama.cpp lets broken UTF-8 through those."""
    ranges = "".join(_range(*pair) for pair in members.ranges if pair != _HYPHEN)
    return f"[{ranges}-]" if _HYPHEN in members.ranges else f"[{ranges}]"


def _range(low: int, high: int) -> str:
    if low == high:
        return _in_class(chr(low))
    return _in_class(chr(low)) + ("-" if high > low + 1 else "") + _in_class(chr(high))


def _in_literal(match: re.Match[str]) -> str:
    return _IN_LITERAL.get(match[0]) or _visible(match[0])


def _in_class(character: str) -> str:
    if unicodedata.category(character).startswith("M"):  # A mark would join the previous one.
        return _by_number(character)
    return _IN_CLASS.get(character) or _visible(character)


def _visible(character: str) -> str:
    if character.isprintable() and not _BLANK.match(character):
        return character
    return _by_number(character)


def _by_number(character: str) -> str:
    code = ord(character)
    if code <= 0xFF:
        return f"\\x{code:02X}"
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def place(text: str, offset: int) -> str:
    """Describe an offset in the text as its line and column."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def excerpt(text: str, offset: int) -> str:
    """Return two indented lines: the text around `offset`, and a caret under it."""
    before = text[max(offset - _BEFORE - 1, 0) : offset].rpartition("\n")[2]
    after = text[offset : offset + _AFTER + 1].partition("\n")[0]
    before = _shown("…" + before[-_BEFORE:] if len(before) > _BEFORE else before)
    after = _shown(after[:_AFTER] + "…" if len(after) > _AFTER else after)
    return f"  {before}{after}\n  {' ' * sum(map(_columns, before))}^"


def _shown(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
