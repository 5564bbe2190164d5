"""Showing a person one place in a text."""

import unicodedata

_BEFORE, _AFTER = 50, 25


def place(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def excerpt(text: str, offset: int) -> str:
    """Two indented lines: the text around `offset`, and a caret under it."""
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
