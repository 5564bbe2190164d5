"""Word's fields that save no result, so that only their code tells what they show."""

import re

from structgen.documents.formats.equations import fraction
from structgen.documents.formats.markup import Skipped
from structgen.documents.formats.symbols import symbol_at

_SYMBOL = re.compile(r'(\d{1,5}|0x[\da-f]{1,4})\b(?:.*\\f\s*(?:"([^"]+)"|(\S+)))?', re.I)
_FRACTION = re.compile(r"\\f\s*\(([^\\()]*)[,;]([^\\()]*)\)", re.I)


def field_text(code: str, skipped: Skipped) -> str | None:
    """Return what a field such as `SYMBOL 254 \\f Wingdings` shows; None if it saves a result."""
    name, _, arguments = " ".join(code.split()).partition(" ")
    match name.upper():
        case "SYMBOL" if symbol := _SYMBOL.match(arguments):
            number = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
            return symbol_at(number, symbol[2] or symbol[3] or "")
        case "MACROBUTTON":
            return arguments.partition(" ")[2]
        case "EQ" if parts := _FRACTION.fullmatch(arguments):
            return fraction(parts[1], parts[2])
        case "EQ":
            skipped.add("An equation", arguments)
        case "LISTNUM" | "AUTONUM" | "AUTONUMLGL" | "AUTONUMOUT":
            skipped.add("An automatic number")
    return None
