"""Which of the encodings from before Unicode a text is in.

Statistics tell scripts apart well, but they take "Café, 5 €" for Arabic or Baltic. So the Latin
code pages are judged first, by whether they spell words that some language could have.
"""

import codecs
import re
from itertools import islice, pairwise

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
_OTHER_SCRIPTS = [
    *("cp932", "gb18030", "cp950", "cp949", "euc_jp"),
    *("cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
]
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
_MISPLACED = re.compile(r"^[ðßèù][a-z]{2}(?<!ère)|[^\W\d]þ|[b-df-hj-np-tv-xz]ø[eií]|^[^\W\d]ý")
_WORDS_JUDGED = 500
_MOST_ODD_WORDS = 0.2


def likeliest_encoding(data: bytes, declared: str | None = None) -> str:
    if declared and (encoding := _borne_out(declared, data)):
        return encoding
    words = [match[0] for match in islice(_WORD.finditer(data), _WORDS_JUDGED)]
    odd = {page: sum(_is_odd(word, page) for word in words) for page in _LATIN}
    latin = min(odd, key=odd.__getitem__)
    if odd[latin] <= len(words) * _MOST_ODD_WORDS:
        return latin
    among_ascii = sum(2 * len(_HIGH_BYTE.findall(word)) < len(word) for word in words)
    if among_ascii > len(words) * (1 - _MOST_ODD_WORDS):
        return latin
    return _other_script(data) or latin


def _borne_out(label: str, data: bytes) -> str | None:
    try:
        name = codecs.lookup(label).name
        encoding = _SUPERSETS.get(name, name)
        data.decode(encoding)
    except (LookupError, ValueError):
        return None
    return None if encoding.startswith("utf") else encoding


def _is_odd(spelling: bytes, page: str) -> bool:
    word = spelling.decode(page, "replace")
    foreign = [character for character in word if not character.isascii()]
    letters = {c if c == "İ" else c.lower() for c in foreign if c not in _SIGNS}
    if not any(letters <= set(alphabet) for alphabet in _LATIN[page].split()):
        return True
    if letters and len(foreign) == len(word) and sum(c not in _SIGNS for c in word) > 2:
        return True
    case_flips = (a.islower() and b.isupper() and not (a + b).isascii() for a, b in pairwise(word))
    return any(case_flips) or _has_odd_sign(word) or _MISPLACED.search(word.lower()) is not None


def _has_odd_sign(word: str) -> bool:
    places = [place for place, character in enumerate(word) if character not in _SIGNS]
    if not places:
        return len(set(word) - {"\xa0"}) > 2
    inside = set(word[places[0] : places[-1]])
    return not (
        inside & _SIGNS <= _SIGNS_INSIDE_WORDS and set(word) & _SIGNS <= _SIGNS_BESIDE_WORDS
    )


def _other_script(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    telling = (line for line in data.splitlines() if not line.isascii())
    sample = b"\n".join(islice(telling, _WORDS_JUDGED))
    best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS, preemptive_behaviour=False).best()
    return best.encoding if best else None
