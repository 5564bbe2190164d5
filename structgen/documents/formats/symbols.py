"""Symbol fonts, which draw a tick or a Greek letter at the code of some other character."""

import functools
import re

from structgen.documents.formats.markup import checkbox

_TICKED, _EMPTY = checkbox(True), checkbox(False)
_PRIVATE_BLOCK = 0xF000  # Windows also gives each code of a symbol font at this offset.


def _from(first: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first))


_SYMBOL = {
    **_from(0x21, "!∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"),
    **_from(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    **_from(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…"),
    **_from(0xC0, "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"),
    **_from(0xF1, "⟩∫"),
}
_WINGDINGS = {
    **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA8), _EMPTY),
    **dict.fromkeys((0x78, 0xFD, 0xFE), _TICKED),
    **{0x22: "✂", 0x46: "☞", 0x9F: "•", 0xA1: "○", 0xA4: "◉", 0xA7: "▪", 0xAB: "★", 0xD8: "➢"},
    **_from(0x28, "☎✆✉✉"),
    **_from(0x43, "👍👎"),
    **_from(0x4A, "☺😐☹"),
    **_from(0x6C, "●○■"),
    **_from(0x73, "⬧⧫◆❖⬥"),
    **_from(0x81, "①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿"),
    **_from(0xDF, "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⇔⇕"),
    **_from(0xFB, "✗✓"),
}
_WINGDINGS_2 = {
    **dict.fromkeys((0x2A, 0x30, 0x35, 0xA3), _EMPTY),
    **dict.fromkeys((0x51, 0x52, 0x53, 0x54), _TICKED),
    **_from(0x4F, "✗✓"),
    **_from(0x6A, "①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿"),
    **_from(0x96, "••●○"),
}
_WEBDINGS = {0x61: "✓", 0x63: _EMPTY, 0x67: "■", 0x6E: "●", 0x72: "✗"}
_DINGBATS = {
    # Unicode's block of dingbats follows this font's order, but for those it already had.
    **{code: chr(0x2700 + code - 0x20) for code in range(0x21, 0x7F)},
    **{0x25: "☎", 0x2A: "☛", 0x2B: "☞", 0x48: "★", 0x6C: "●", 0x6E: "■", 0x77: "◗"},
    **dict.fromkeys(range(0x6F, 0x73), _EMPTY),
    **_from(0x73, "▲▼◆"),
}
# LibreOffice draws these with its own font, and keeps the private code of the one it stands in for.
_STAND_INS = {
    _PRIVATE_BLOCK + code: (_SYMBOL | _WINGDINGS)[code]
    for code in (0x6F, 0xA7, 0xA8, 0xB7, 0xD8, 0xFB, 0xFC, 0xFD, 0xFE)
}
_FONTS: tuple[tuple[str, dict[int, str]], ...] = (
    (r"wingdings\W?2", _WINGDINGS_2),
    (r"wingdings\W?3", {}),
    ("wingdings", _WINGDINGS),
    ("webdings", _WEBDINGS),
    (r"(itc )?zapf ?dingbats|monotype ?sorts", _DINGBATS),
    (r"symbol(mt)?$", _SYMBOL),
)


def symbol_text(text: str, font: str) -> str:
    """Return what `text` shows in this font. A symbol that we do not know becomes U+FFFD."""
    table = _table(font)
    return text if table is None else text.translate(table)


def symbol_at(code: int, font: str) -> str:
    """Return the symbol that Word inserts by its code, with or without the private offset."""
    if is_symbol_font(font):
        return symbol_text(chr(code), font)
    return chr(code - _PRIVATE_BLOCK if code >> 8 == _PRIVATE_BLOCK >> 8 else code)


def is_symbol_font(font: str) -> bool:
    return _table(font) is not None


@functools.lru_cache(maxsize=256)
def _table(font: str) -> dict[int, str] | None:
    if font == "OpenSymbol":
        return _STAND_INS
    for pattern, known in _FONTS:
        if re.match(pattern, font.strip("'\" "), re.IGNORECASE):
            table = {code: known.get(code, "\ufffd") for code in range(0x21, 0x100)} | {0x20: " "}
            private = {code + _PRIVATE_BLOCK: shown for code, shown in table.items()}
            # The codes from 0x80 to 0x9F may have been read as Windows-1252.
            western = {
                ord(bytes([code]).decode("cp1252", "replace")): table[code] for code in table
            }
            return table | western | private | {0xA0: " ", 0xFFFD: "\ufffd"}
    return None
