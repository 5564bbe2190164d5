"""A lenient JSON parser that records each fix, and refuses a text that has two readings.

json-repair would not do: it always answers, fills gaps with values of its own, and reads numbers as
floats.
"""

import re
from dataclasses import dataclass

from structgen.errors import StructgenError
from structgen.text.exact_json import Json, dumps, loads, pointer

_SPACE = re.compile(r"[\s\u200b\ufeff]*")
_COMMENT = re.compile(r"(?://|#(?=\s)).*|/\*[\s\S]*?(?:\*/|\Z)")

_CLOSERS = {'"': '"', "'": "'", "“": '”“"', "”": "”", "„": "“”", "‘": "’'", "`": "`"}
_QUOTES = "".join(_CLOSERS)
_KEY_AHEAD = rf"""(?:[{_QUOTES}][^\n"”]{{0,200}}?["'”’`]|[^\W\d][\w-]*)\s*:"""

_ENDS = r"[ \t]*(?:[,，}\]\r\n]|//|/\*|#\s|\Z)"
_AFTER_KEY = re.compile(r"\s*[:：]|" + _ENDS)
_AFTER_MEMBER = re.compile(rf"{_ENDS}|\s*{_KEY_AHEAD}")
_AFTER_ITEM = re.compile(rf"{_ENDS}|\s*[{_QUOTES}]")

_PLAIN = re.compile(r"""[^\\"'“”’`]*""")
_COLON_AHEAD = re.compile(r"\s*:")
_ANOTHER = re.compile(r'[\s+]*"')
_ESCAPE = re.compile(
    r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|((?:u[0-9a-fA-F]{0,3})?\Z)|.)", re.S
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_RAW_CONTROL = re.compile("[\x00-\x1f]")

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
    rf"(?:(?!(?<!\s)\s++{_KEY_AHEAD}\s){_BARE_CHARACTER}|(?<=\d),(?=\d++(?!\s*:)))*"
)
_BARE_KEY = re.compile(r"""[^\s:：,{}\[\]"]+(?: [^\s:：,{}\[\]"]+)*""")
_COMMA = re.compile("[,，]")
_COLON = re.compile("[:：]")
_SEVERAL = re.compile(r"(?:(?:-?[\d.]++|true|false|null)(?:\s++|\Z)){2,}")
_THOUSANDS = re.compile(r"(?<=\d),\d")
_MORE_MEMBERS = re.compile(rf"""\s*,\s*(?=["']){_KEY_AHEAD}""")

_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Repaired:
    """A repaired value.

    `changes` lists the fixes that keep the meaning of the text, and `warnings` tells where some of
    it may be lost.
    """

    value: Json
    changes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class RepairError(StructgenError):
    """No valid value can be had from the text without a guess."""

    exit_code = 1


class JsonScanner:
    """A position in a text, and the fixes that were made on the way there."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.position = start
        self.end = end
        self.changes: dict[str, None] = {}

    @property
    def next(self) -> str:
        """The next character, or "" at the end."""
        return self.text[self.position] if self.position < self.end else ""

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position, self.end)

    def take(self, pattern: re.Pattern[str]) -> str:
        found = self.sees(pattern)
        if found:
            self.position = found.end()
        return found[0] if found else ""

    def skip_blanks(self) -> None:
        if self.take(_SPACE).strip(" \t\r\n"):
            self.record("Removed spaces that JSON does not allow.")
        while self.take(_COMMENT):
            self.record("Removed comments.")
            self.take(_SPACE)

    def record(self, sentence: str) -> None:
        self.changes[sentence] = None

    def refusal(self, reason: str, at: int | None = None) -> RepairError:
        at = self.position if at is None else at
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        return RepairError(
            f"Line {line}, column {column}: {reason}.",
            hint="Mend that by hand, or ask the model again.",
        )


def _parse_string(scanner: JsonScanner, follows: re.Pattern[str]) -> tuple[str, bool]:
    """Return a quoted text and whether it was closed. Only a quote before `follows` closes it."""
    start, opener = scanner.position, scanner.next
    if opener != '"':
        scanner.record("Replaced other quotes with double quotes.")
    scanner.position += 1
    closed = _find_end(scanner, opener, follows)
    return _unescape(scanner, start, scanner.text[start + 1 : scanner.position - closed]), closed


def _find_end(scanner: JsonScanner, opener: str, follows: re.Pattern[str]) -> bool:
    start = scanner.position - 1
    has_stray = in_quotation = False
    while True:
        scanner.take(_PLAIN)
        if scanner.take(_ESCAPE):
            continue
        if not (mark := scanner.next):
            break
        before = scanner.text[scanner.position - 1]
        scanner.position += 1
        if mark not in _CLOSERS[opener]:
            continue
        if not in_quotation and scanner.sees(follows):
            return True
        has_stray = True
        if scanner.sees(_COLON_AHEAD):
            break  # That was a key, so this string has lost its closing quote.
        if not in_quotation and not before.isdigit() and scanner.sees(_ANOTHER):
            break  # Two strings, which may or may not be meant as one.
        scanner.record("Kept quotes inside a string as part of it.")
        # An apostrophe or an inch mark stands alone; any other quote opens or ends a quotation.
        in_quotation = not in_quotation and mark == '"' and not before.isdigit()
    if has_stray:
        raise scanner.refusal("there is no telling where this string ends", start)
    return False


def _unescape(scanner: JsonScanner, start: int, source: str) -> str:
    letters = set()

    def meaning(escape: re.Match[str]) -> str:
        if escape[3] is not None:
            return ""  # The text was cut off inside the escape.
        letter = escape[0][1]
        if letter in "x'":
            scanner.record("Mended escapes that JSON does not have.")
        if code := escape[1] or escape[2]:
            return chr(int(code, 16))
        if letter in "\"'\\/":
            return letter
        letters.add(letter)
        return _CONTROLS.get(letter, escape[0])

    text = _ESCAPE.sub(meaning, source)
    if letters - _CONTROLS.keys():
        if both := sorted(letters & _CONTROLS.keys()):
            raise scanner.refusal(
                f"this string has bare backslashes, so its \\{both[0]} may or may not be an escape",
                start,
            )
        scanner.record("Kept backslashes that start no escape.")
    if _RAW_CONTROL.search(source):
        scanner.record("Escaped line breaks or tabs inside a string.")
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise scanner.refusal("this string holds half of a surrogate pair", start) from None


def parse_value(scanner: JsonScanner) -> Repaired:
    """Parse one value and stop after it. Raises RepairError."""
    parser = _LenientParser(scanner)
    value = parser.value(())
    if value is _NOTHING:
        raise scanner.refusal("the text ends before it holds a value")
    if scanner.sees(_MORE_MEMBERS):
        raise scanner.refusal("more keys follow the bracket that closes the JSON")
    return Repaired(value, tuple(scanner.changes), (parser.cut,) if parser.cut else ())


class _LenientParser:
    def __init__(self, scanner: JsonScanner) -> None:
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
        if scanner.next not in _CLOSERS:
            return self._bare(path, in_object)
        text, closed = _parse_string(scanner, _AFTER_MEMBER if in_object else _AFTER_ITEM)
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
                self._scanner.record("Removed a repeated key.")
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
        """Move past a comma or the closing bracket, and return whether an entry follows."""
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
                scanner.record("Removed commas after a last item.")
            return False
        if scanner.next in "]}":
            raise scanner.refusal(f"{scanner.next} stands where {closer} should")
        if comma and not after_value:
            raise scanner.refusal("a value is missing before the comma")
        if after_value and comma != ",":
            if scanner.position == start and (closer == "]" or scanner.next not in _QUOTES):
                raise scanner.refusal(f"a comma or {closer} should stand here")
            scanner.record("Added missing commas.")
        return True

    def _key(self) -> str:
        scanner = self._scanner
        if scanner.next in _CLOSERS:
            key, _ = _parse_string(scanner, _AFTER_KEY)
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
