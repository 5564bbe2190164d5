"""A lenient JSON parser that records each fix, and refuses a text that has two readings.

json-repair would not do: it always answers, fills gaps with values of its own, and reads numbers as
floats.
"""

import re

from structgen.repair.brackets import close_brackets
from structgen.repair.scanner import JsonScanner, Repaired
from structgen.repair.strings import (
    AFTER_ITEM,
    AFTER_KEY,
    AFTER_MEMBER,
    CLOSERS,
    KEY_AHEAD,
    QUOTES,
    parse_string,
)
from structgen.text.exact_json import Json, dumps, loads, pointer

_DEEPEST = 100
_NOTHING = object()
"""Stands for a value that was cut off before enough of it was written."""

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

_Path = tuple[str | int, ...]


def parse_value(scanner: JsonScanner) -> Repaired:
    """Parse one value and stop after it. Raises RepairError."""
    parser = _LenientParser(scanner)
    value = parser.value(())
    if value is _NOTHING:
        raise scanner.refusal("the text ends before it holds a value")
    warnings = (*scanner.warnings, *filter(None, [parser.cut]))
    return Repaired(value, tuple(scanner.changes), warnings)


class _LenientParser:
    def __init__(self, scanner: JsonScanner) -> None:
        self._scanner = scanner
        self.cut = ""
        self._awaited = ""  # The closing bracket of each open container, the innermost first.
        self._closing = 0  # How many of those containers the last brackets have closed.

    def value(self, path: _Path) -> Json:
        scanner = self._scanner
        scanner.skip_blanks()
        if len(path) > _DEEPEST:
            raise scanner.refusal(f"the JSON is nested more than {_DEEPEST} deep")
        if scanner.next in ("{", "["):
            outer = self._awaited
            self._awaited = ("}" if scanner.next == "{" else "]") + outer
            container = self._object(path) if scanner.next == "{" else self._list(path)
            self._awaited = outer
            return _NOTHING if self.cut and not container else container
        in_object = bool(path) and isinstance(path[-1], str)
        if scanner.next not in CLOSERS:
            return self._bare(path, in_object)
        text, closed = parse_string(scanner, AFTER_MEMBER if in_object else AFTER_ITEM)
        if closed:
            return text
        return self._cut_at(path, text.rstrip("\n") or _NOTHING)

    def _object(self, path: _Path) -> dict[str, Json]:
        members: dict[str, Json] = {}
        self._scanner.position += 1
        while self._has_more(after_value=bool(members)):
            start = self._scanner.position
            key = self._key()
            value = self.value((*path, key))
            if value is _NOTHING:
                break
            if key in members:
                if dumps(members[key]) != dumps(value):
                    raise self._scanner.refusal(f"the key {dumps(key)} has two values", start)
                self._scanner.record("Removed a repeated key.")
            members[key] = value
        return members

    def _list(self, path: _Path) -> list[Json]:
        items: list[Json] = []
        self._scanner.position += 1
        while self._has_more(after_value=bool(items)):
            item = self.value((*path, len(items)))
            if item is _NOTHING:
                break
            items.append(item)
        return items

    def _has_more(self, *, after_value: bool) -> bool:
        """Move past a comma or closing brackets, and return whether an entry follows."""
        scanner, start, closer = self._scanner, self._scanner.position, self._awaited[0]
        if self._closes(after_value):
            self._closing -= 1
            return False
        scanner.skip_blanks()
        comma = scanner.take(_COMMA)
        scanner.skip_blanks()
        if not scanner.next:
            self.cut = self.cut or "The text is cut off, so more may have followed."
            return False
        if comma and not after_value:
            raise scanner.refusal("a value is missing before the comma")
        if after_value and comma != ",":
            if scanner.position == start and (closer == "]" or scanner.next not in QUOTES):
                raise scanner.refusal(f"a comma or {closer} should stand here")
            scanner.record("Added missing commas.")
        return True

    def _closes(self, after_value: bool) -> bool:
        """Return whether the innermost container ends here, moving past a last comma if so."""
        scanner = self._scanner
        if not self._closing:
            scanner.skip_blanks()
            start = scanner.position
            if scanner.take(_COMMA):
                scanner.skip_blanks()
                if scanner.next in ("]", "}"):
                    scanner.record("Removed commas after a last item.")
                else:
                    scanner.position = start
            if after_value or scanner.next in ("]", "}"):
                self._closing = close_brackets(scanner, self._awaited)
        return bool(self._closing)

    def _key(self) -> str:
        scanner = self._scanner
        if scanner.next in CLOSERS:
            key, _ = parse_string(scanner, AFTER_KEY)
        elif key := scanner.take(_BARE_KEY):
            scanner.record("Put quotes around keys.")
        else:
            raise scanner.refusal("a key should stand here")
        scanner.skip_blanks()
        colon = scanner.take(_COLON)
        if not colon and scanner.next:
            raise scanner.refusal(f"{dumps(key)} has no value")
        if colon == "：":
            scanner.record("Replaced full-width colons.")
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
        scanner.record("Put quotes around bare text.")
        return word

    def _literal(self, word: str, start: int) -> Json:
        """Return the number, true, false or null that the word spells, or else the word."""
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
            self._scanner.record(f"Wrote {word} as {dumps(value)}.")
        return value

    def _cut_at(self, path: _Path, remains: Json) -> Json:
        fate = "is left out" if remains is _NOTHING else "may be incomplete"
        self.cut = f"The text is cut off in {pointer(path) or 'the value'}, which {fate}."
        return remains
