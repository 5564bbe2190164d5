"""Text, Markdown, JSON and CSV: the formats that need no native parser."""

import json
import re

from structgen.documents import limits
from structgen.documents.document import encoding_notes
from structgen.documents.formats.delimited import DELIMITED_SUFFIXES, cells_of
from structgen.documents.formats.parts import Page, table_text
from structgen.text import exact_json
from structgen.text.decoding import decode

_ESCAPES = re.compile(r"\\\\|\\/|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


def plain_page(data: bytes, suffix: str, encoding: str | None, charset: str | None) -> Page:
    """Read a text. `encoding` is the user's, and `charset` that of the mail that holds it."""
    limits.check_size(len(data), limits.TEXT_MB, "The text")
    decoded = decode(data, encoding, charset)
    return Page(_presented(decoded.text, suffix), notes=encoding_notes(decoded))


def _presented(text: str, suffix: str) -> str:
    if suffix in DELIMITED_SUFFIXES and (cells := cells_of(text)):
        return table_text(cells)
    if _ESCAPES.search(text) and _is_json(text):
        return _ESCAPES.sub(_unescaped, text)
    return text


def _is_json(text: str) -> bool:
    try:
        return isinstance(exact_json.loads(text), dict | list)
    except ValueError:
        return False


def _unescaped(escape: re.Match[str]) -> str:
    """Replace a JSON escape by its character, which a model reads and copies better."""
    return escape[0] if escape[0] == "\\\\" else str(json.loads(f'"{escape[0]}"'))
