"""Named sets of characters: `\\d`, `\\p{Greek}`, both cases of a letter, scripts with no spaces."""

import re
import sys
from array import array
from collections import defaultdict
from functools import cache, lru_cache

from structgen.text.charset import ANY, CharSet

DIGIT = CharSet.between("0", "9")
WORD = DIGIT | CharSet.between("A", "Z") | CharSet.between("a", "z") | CharSet.of("_")
LINE_BREAK = CharSet.of("\n\r\u2028\u2029")
SPACE = (
    LINE_BREAK
    | CharSet.of("\t\v\f \u00a0\u1680\u202f\u205f\u3000\ufeff")
    | CharSet.between("\u2000", "\u200a")
)

_BLOCK = 256
_CASED_BELOW = 0x1F000

WHITESPACE = CharSet.of_ranges(
    [(0x9, 0xD), (0x1C, 0x20), (0x2000, 0x200A), (0x2028, 0x2029)]
) | CharSet.of("\x85\xa0\u1680\u202f\u205f\u3000")
"""The characters that `str.split` splits on."""

SPACELESS = CharSet.of_ranges(
    [
        (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
        (0x1780, 0x17FF),  # Khmer
        (0x1950, 0x19FF),  # Tai Le, New Tai Lue
        (0x1A20, 0x1AAF),  # Tai Tham
        (0x1B00, 0x1B7F),  # Balinese
        (0x2E80, 0x312F),  # Han radicals and marks, Hiragana, Katakana, Bopomofo
        (0x3190, 0xA4CF),  # Han, Yi
        (0xA980, 0xA9FF),  # Javanese
        (0xF900, 0xFAFF),  # Han
        (0xFF66, 0xFF9F),  # Half-width Katakana
        (0x20000, 0x3FFFF),  # Han
    ]
)
"""The scripts that are written with no spaces between words."""


@cache
def with_property(name: str) -> CharSet | None:
    """Return the characters that `\\p{name}` matches, or None for an unknown property.

    The set comes from regress, which also validates answers, so the two always agree.
    """
    import regress

    if not re.fullmatch(r"\w+(=\w+)?", name, re.ASCII):
        return None
    try:
        run = regress.Regex(rf"\p{{{name}}}+", "u")
    except regress.RegressError:
        return None
    text, encoded = _every_character()
    spans = (encoded[match.range()].decode() for match in run.find_iter(text) or ())
    return CharSet.of_ranges((ord(span[0]), ord(span[-1])) for span in spans) & ANY


@cache
def _every_character() -> tuple[str, bytes]:
    codes = array("I")
    for low, high in ANY.ranges:
        codes.extend(range(low, high + 1))
    text = codes.tobytes().decode(f"utf-32-{sys.byteorder[0]}e")
    return text, text.encode()


@lru_cache(maxsize=4096)
def in_either_case(members: CharSet) -> CharSet:
    """Return `members` with every character that has the same simple case folding as one."""
    partners = _case_partners()
    cased = members if len(members) < len(partners) else (c for c in partners if c in members)
    return members | CharSet.of("".join(partners.get(character, "") for character in cased))


@cache
def _case_partners() -> dict[str, str]:
    families: defaultdict[str, str] = defaultdict(str)
    for start in range(0, _CASED_BELOW, _BLOCK):
        block = "".join(map(chr, range(start, start + _BLOCK)))
        for character in block if block != block.casefold() else "":
            forms = (character.casefold(), character.lower(), character)
            folded = next(form for form in forms if len(form) == 1)
            if folded != character:
                families[folded] += character
    return {c: folded + others for folded, others in families.items() for c in folded + others}
