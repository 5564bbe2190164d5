"""A lenient JSON reader that refuses where there are two readings.

json-repair would not do: it always answers, fills gaps with values of its own, and reads numbers
as floats.
"""

import re

from structgen.repair.outcome import Repaired
from structgen.repair.scanner import Scanner
from structgen.repair.strings import (
    AFTER_ITEM,
    AFTER_KEY,
    AFTER_MEMBER,
    CLOSERS,
    KEY_AHEAD,
    QUOTES,
    read_string,
)
from structgen.text.exact_json import Json, dumps, loads, pointer

_DEEPEST = 100
_NOTHING = object()
"""Stands for a value of which the end of the text left too little."""

_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_NO_VALUE = re.compile(r"[+-]?(?:NaN|nan|Infinity|inf)|undefined|\.{2,}.*|….*|<.*>|.*;|[-+.?]+")
_NUMBER = re.compile(r"(\+|(-))?(?=\.?[0-9])(0|[1-9][0-9]*|)(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_BARE_CHARACTER = r"""(?!\s(?://|#\s)|/\*)[^,，{}\[\]"“\n]"""
_BARE_ITEM = re.compile(rf"(?:{_BARE_CHARACTER})*")
# In an object, what follows the comma of `35,6` cannot be the next value.
_BARE_MEMBER = re.compile(
    rf"(?:(?!(?<!\s)\s++{KEY_AHEAD}\s){_BARE_CHARACTER}|(?<=\d),(?=\d++(?!\s*:)))*"
)
_BARE_KEY = re.compile(r"""[^\s:：,{}\[\]"]+(?: [^\s:：,{}\[\]"]+)*""")
_COMMA = re.compile("[,，]")
_COLON = re.compile("[:：]")
_SEVERAL = re.compile(r"(?:(?:-?[\d.]++|true|false|null)(?:\s++|\Z)){2,}")
_THOUSANDS = re.compile(r"(?<=\d),\d")
_MORE_MEMBERS = re.compile(rf"""\s*,\s*(?=["']){KEY_AHEAD}""")

_Path = tuple[str | int, ...]


def read_value(scanner: Scanner) -> Repaired:
    """Reads one value and stops after it. Raises RepairError."""
    reader = _Reader(scanner)
    value = reader.value(())
    if value is _NOTHING:
        raise scanner.refusal("the text ends before it holds a value")
    if scanner.sees(_MORE_MEMBERS):
        raise scanner.refusal("more keys follow the bracket that closes the JSON")
    return Repaired(value, tuple(scanner.mends), (reader.cut,) if reader.cut else ())


class _Reader:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.cut = ""

    def value(self, path: _Path) -> Json:
        scanner = self._scanner
        scanner.skip_blanks()
        if len(path) > _DEEPEST:
            raise scanner.refusal(f"the JSON is nested more than {_DEEPEST} deep")
        if scanner.next in ("{", "["):
            container = self._object(path) if scanner.next == "{" else self._list(path)
            return _NOTHING if self.cut and not container else container
        in_object = bool(path) and isinstance(path[-1], str)
        if scanner.next not in CLOSERS:
            return self._bare(path, in_object)
        text, closed = read_string(scanner, AFTER_MEMBER if in_object else AFTER_ITEM)
        if closed:
            return text
        return self._cut_at(path, text.rstrip("\n") or _NOTHING)

    def _object(self, path: _Path) -> dict[str, Json]:
        members: dict[str, Json] = {}
        self._scanner.position += 1
        while self._has_more("}", after_value=bool(members)):
            start = self._scanner.position
            key = self._key()
            value = self.value((*path, key))
            if value is _NOTHING:
                break
            if key in members:
                if dumps(members[key]) != dumps(value):
                    raise self._scanner.refusal(f"the key {dumps(key)} has two values", start)
                self._scanner.mend("Removed a repeated key.")
            members[key] = value
        return members

    def _list(self, path: _Path) -> list[Json]:
        items: list[Json] = []
        self._scanner.position += 1
        while self._has_more("]", after_value=bool(items)):
            item = self.value((*path, len(items)))
            if item is _NOTHING:
                break
            items.append(item)
        return items

    def _has_more(self, closer: str, *, after_value: bool) -> bool:
        """Passes the comma before the next entry, or the closing bracket."""
        scanner, start = self._scanner, self._scanner.position
        scanner.skip_blanks()
        comma = scanner.take(_COMMA)
        scanner.skip_blanks()
        if not scanner.next:
            self.cut = self.cut or "The text is cut off, so more may have followed."
            return False
        if scanner.next == closer:
            scanner.position += 1
            if comma:
                scanner.mend("Removed commas after a last item.")
            return False
        if scanner.next in "]}":
            raise scanner.refusal(f"{scanner.next} stands where {closer} should")
        if comma and not after_value:
            raise scanner.refusal("a value is missing before the comma")
        if after_value and comma != ",":
            if scanner.position == start and (closer == "]" or scanner.next not in QUOTES):
                raise scanner.refusal(f"a comma or {closer} should stand here")
            scanner.mend("Added missing commas.")
        return True

    def _key(self) -> str:
        scanner = self._scanner
        if scanner.next in CLOSERS:
            key, _ = read_string(scanner, AFTER_KEY)
        elif key := scanner.take(_BARE_KEY):
            scanner.mend("Put quotes around keys.")
        else:
            raise scanner.refusal("a key should stand here")
        scanner.skip_blanks()
        colon = scanner.take(_COLON)
        if not colon and scanner.next:
            raise scanner.refusal(f"{dumps(key)} has no value")
        if colon == "：":
            scanner.mend("Replaced full-width colons.")
        return key

    def _bare(self, path: _Path, in_object: bool) -> Json:
        scanner, start = self._scanner, self._scanner.position
        word = scanner.take(_BARE_MEMBER if in_object else _BARE_ITEM).rstrip()
        at_end = bool(path) and not scanner.next
        scanner.position = start + len(word)
        value = self._literal(word, start)
        if at_end and (isinstance(value, str) or word.endswith(".")):
            scanner.position = scanner.end
            return self._cut_at(path, _NOTHING)
        if not isinstance(value, str):
            return self._cut_at(path, value) if at_end and word[-1].isdigit() else value
        if not word or _NO_VALUE.fullmatch(word):
            raise scanner.refusal(f"{word} is not a value" if word else "a value is missing", start)
        if not in_object and (scanner.sees(_THOUSANDS) or _SEVERAL.fullmatch(word)):
            raise scanner.refusal("there is no telling where one item ends", start)
        scanner.mend("Put quotes around bare text.")
        return word

    def _literal(self, word: str, start: int) -> Json:
        """A number, true, false or null; or else the word itself."""
        if number := _NUMBER.fullmatch(word):
            _, minus, whole, fraction, exponent = number.groups("")
            try:
                value = loads(minus + (whole or "0") + fraction.rstrip(".") + exponent)
            except ValueError as error:
                raise self._scanner.refusal(str(error), start) from None
        elif word.lower() in _LITERALS and word != "none":
            value = _LITERALS[word.lower()]
        else:
            return word
        if dumps(value) != word:
            self._scanner.mend(f"Wrote {word} as {dumps(value)}.")
        return value

    def _cut_at(self, path: _Path, remains: Json) -> Json:
        fate = "is left out" if remains is _NOTHING else "may be incomplete"
        self.cut = f"The text is cut off in {pointer(path) or 'the value'}, which {fate}."
        return remains
