"""Which characters part words, and which scripts have no spaces to part them."""

from structgen.text.charset import CharSet

WHITESPACE = CharSet.of_ranges(
    [(0x9, 0xD), (0x1C, 0x20), (0x2000, 0x200A), (0x2028, 0x2029)]
) | CharSet.of("\x85\xa0\u1680\u202f\u205f\u3000")
"""What `str.split` splits on."""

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
