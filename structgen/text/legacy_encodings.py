"""Which of the encodings from before Unicode a text is in.

General detectors need a page or so: they take "Café, 5 €" for Arabic, and a short Chinese table for
Korean. So the Latin code pages are judged first, by whether they spell words that some language
could have, and other scripts by how many of their commonest letters appear.
"""

import codecs
import math
import re
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

_WESTERN = "àâæçéèêëîïôœùûüÿ äöüßé áéíóúüñªº áàâãçéêíóôõúüªº àèéìòóù æøåé åäöé áðéíóúýþæö"
_CENTRAL = "ąćęłńóśźż áčďéěíňóřšťúůýž áäčďéíĺľňóôŕšťúýž áéíóöőúüű čćđšž ăâîşţ äöüß"
# The letters outside ASCII of each language that a code page serves. The first wins a tie.
_LATIN = {
    "cp1252": _WESTERN + " àçéèïíòóú šžäöõü šžáí",
    "cp1250": _CENTRAL,
    "iso8859_2": _CENTRAL,
    "cp1254": "çğıöşüâîûİ",
    "cp1257": "ąčęėįšųūž āčēģīķļņšūž",
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
    "iso8859_15": _WESTERN,
}


class _Script(NamedTuple):
    encodings: str
    letters: str  # The contents of a character class.
    everyday: int  # About how many different letters everyday text uses.
    commonest: str  # These make up about half of a text.


_KANA = "".join(map(chr, [*range(0x3041, 0x3094), *range(0x30A1, 0x30F4)]))
_HAN_COMMONEST = (
    "，。、：的一是不了在人有我他中大上到出也你年生日月名市京海王李文公司金用品行地家民山高北"
    "这个们来为国说时发号码请张价单這個們來為國說時發號碼請張價單"
)
_SCRIPTS = (
    _Script("cp1251 koi8_u cp866 iso8859_5", "а-яёіїєґўА-ЯЁІЇЄҐЎ", 60, "оеаинтср"),
    _Script("cp1253 iso8859_7", "Ά-ώ", 60, "αοιετσνη"),
    _Script("cp1255", "א-ת", 27, "יוהלמרתב"),
    _Script("cp1256", "ء-ْپچژکگ", 45, "اليمونرت"),
    _Script("cp874", "ก-๛", 70, "านรอกเงม่้ัี"),
    _Script("cp932 euc_jp", "\u3000-ヿ一-鿿！-～", 2000, _KANA + "、。ー日本人大年名田山東京"),
    _Script("gb18030 cp950", "\u3000-〿一-鿿！-～", 3000, _HAN_COMMONEST),
    _Script("cp949", "가-힣", 1500, "이다의는에을를하가고한지로기사서은도리자시인대니수정김어일"),
)
# What pages and mails mean by these labels, as the WHATWG Encoding Standard has it.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_SIGNS = frozenset("€£¥¢§©®™°±²³µ¼½¾×÷·•…–—‘’‚“”„«»‹›¡¿´‰†¶\xa0\xad")
_SIGNS_INSIDE_WORDS = frozenset("’‘´·–—…×°®™\xa0\xad")
_SIGNS_BESIDE_WORDS = _SIGNS_INSIDE_WORDS | frozenset("€£§©²³µ•‚“”„«»‹›¡¿")
_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
# Western letters where no Western language puts them; other code pages turn into these.
_MISPLACED = re.compile(
    r"^[ðßù]\w|^è(?!re|s|me|ve)\w|\wþ|ì\w\w|[øè][áí]|[áíú][øè]|^p?øe|^\wý\w$|\w‚|^€[a-z]{4}"
)
_WORDS_JUDGED = 500
_MOST_ODD_WORDS = 0.2
_FOREIGN_NAMES = 2
_ASCII_CHANCE = 1 / 40


def likeliest_encoding(data: bytes, declared: str | None = None) -> str:
    if declared and (encoding := _borne_out(declared, data)):
        return encoding
    words = [match[0] for match in islice(_WORD.finditer(data), _WORDS_JUDGED)]
    odd = {page: sum(_is_odd(word, page) for word in words) for page in _LATIN}
    latin = min(odd, key=lambda page: (odd[page], _mixes_languages(set(words), page)))
    if odd[latin] <= len(words) * _MOST_ODD_WORDS:
        return latin
    among_ascii = sum(2 * len(_HIGH_BYTE.findall(word)) < len(word) for word in words)
    if among_ascii > len(words) * (1 - _MOST_ODD_WORDS):
        return latin
    return _other_script(data, latin)


def _borne_out(label: str, data: bytes) -> str | None:
    try:
        name = codecs.lookup(label).name
        encoding = _SUPERSETS.get(name, name)
        data.decode(encoding)
    except (LookupError, ValueError):
        return None
    return None if encoding.startswith("utf") else encoding


def _letters(word: str) -> set[str]:
    return {c if c == "İ" else c.lower() for c in word if not c.isascii() and c not in _SIGNS}


def _mixes_languages(spellings: set[bytes], page: str) -> bool:
    """Only Western text, the commonest, is allowed a few foreign names."""
    words = [_letters(spelling.decode(page, "replace")) for spelling in spellings]
    alphabets = map(set, _LATIN[page].split())
    strays = min(sum(not word <= alphabet for word in words) for alphabet in alphabets)
    return strays > (_FOREIGN_NAMES if page == "cp1252" else 0)


def _is_odd(spelling: bytes, page: str) -> bool:
    word = spelling.decode(page, "replace")
    foreign = [character for character in word if not character.isascii()]
    letters = _letters(word)
    if not any(letters <= set(alphabet) for alphabet in _LATIN[page].split()):
        return True
    if letters and len(foreign) == len(word) and sum(c not in _SIGNS for c in word) > 2:
        return True
    has_odd_case = not word.isupper() and any(
        before.isalpha() and letter.isupper() and not letter.isascii()
        for before, letter in pairwise(word)
    )
    return has_odd_case or _has_odd_sign(word) or _MISPLACED.search(word.lower()) is not None


def _has_odd_sign(word: str) -> bool:
    places = [place for place, character in enumerate(word) if character not in _SIGNS]
    if not places:
        return len(set(word) - {"\xa0"}) > 2
    inside = set(word[places[0] : places[-1]])
    return not (
        inside & _SIGNS <= _SIGNS_INSIDE_WORDS and set(word) & _SIGNS <= _SIGNS_BESIDE_WORDS
    )


def _other_script(data: bytes, fallback: str) -> str:
    telling = (line for line in data.splitlines() if not line.isascii())
    sample = b"\n".join(islice(telling, _WORDS_JUDGED))
    fits = {
        encoding: _log_likelihood(sample.decode(encoding, "replace"), script)
        for script in _SCRIPTS
        for encoding in script.encodings.split()
    }
    best = max(fits, key=fits.__getitem__)
    by_chance = sum(math.log(_ASCII_CHANCE if byte < 0x80 else 1 / 128) for byte in sample)
    return best if fits[best] > by_chance else fallback


def _log_likelihood(text: str, script: _Script) -> float:
    def chance(character: str) -> float:
        if character.isascii():
            return _ASCII_CHANCE
        if character in script.commonest:
            return 0.5 / len(script.commonest)
        if re.match(f"[{script.letters}]", character):
            return 0.5 / script.everyday
        return 1e-3 if character in _SIGNS or character == "№" else 1e-6

    return sum(count * math.log(chance(each)) for each, count in Counter(text).items())
