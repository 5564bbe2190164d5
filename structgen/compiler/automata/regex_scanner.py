"""The characters of a pattern: escapes and classes, by ECMA-262 and its lenient Annex B."""

import re

from structgen.compiler.automata.unicode import DIGIT, SPACE, WORD, in_either_case, with_property
from structgen.errors import ConstraintError
from structgen.text.charset import ANY, CharSet

_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "b": 8}
_SHORTHANDS = {"d": DIGIT, "s": SPACE, "w": WORD}
_SURROGATE_PAIR = re.compile(r"u(?i:(d[89ab][0-9a-f]{2}))\\u(?i:(d[c-f][0-9a-f]{2}))")
_HEXADECIMAL = re.compile(r"x([0-9A-Fa-f]{2})|u([0-9A-Fa-f]{4})|u\{([0-9A-Fa-f]+)\}")
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_CONTROL_LETTER = re.compile(r"c([A-Za-z])")
_CONTROL_IN_CLASS = re.compile(r"c([A-Za-z0-9_])")
_PROPERTY = re.compile(r"([pP])\{([^{}]*)\}")
_RANGE_DASH = re.compile(r"-(?=[^\]])")
_SHOWN = 30


class Scanner:
    """A position in a pattern, and the flags that hold there."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self.at = pattern, 0
        self.flags: frozenset[str] = frozenset()

    def peek(self) -> str:
        return self.pattern[self.at : self.at + 1]

    def take(self, text: str) -> bool:
        found = self.pattern.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def match(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self.pattern, self.at):
            self.at = found.end()
        return found

    def error(self, problem: str, at: int, hint: str) -> ConstraintError:
        start, end = max(0, at - _SHOWN), at + _SHOWN
        shown = "…" * (start > 0) + self.pattern[start:end] + "…" * (end < len(self.pattern))
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)
        message = f"The pattern /{shown}/ is invalid at character {at + 1}: {problem}."
        return ConstraintError(message, hint=hint)

    def cased(self, members: CharSet) -> CharSet:
        return in_either_case(members) if "i" in self.flags else members

    def characters(self) -> CharSet:
        """Reads a class, an escape or a plain character."""
        if self.take("["):
            return self._class()
        return self.cased(_as_set(self._member(in_class=False)))

    def _class(self) -> CharSet:
        opening, negated = self.at - 1, self.take("^")
        ranges: list[tuple[int, int]] = []
        while not self.take("]"):
            if not self.peek():
                raise self.error("this [ is never closed", opening, r"Add a ], or write \[.")
            ranges += self._range().ranges
        members = self.cased(CharSet.of_ranges(ranges))
        return ~members if negated else members

    def _range(self) -> CharSet:
        start, low = self.at, self._member(in_class=True)
        if not self.match(_RANGE_DASH):
            return _as_set(low)
        high = self._member(in_class=True)
        if isinstance(low, CharSet) or isinstance(high, CharSet):
            return _as_set(low) | _as_set(high) | CharSet.of("-")
        if low > high:
            raise self.error("this range runs backwards", start, r"Swap its ends, or write \-.")
        return CharSet(((low, high),)) & ANY

    def _member(self, *, in_class: bool) -> int | CharSet:
        character = self.peek()
        self.at += 1
        if character != "\\":
            return ord(character)
        letter = self.peek()
        if not letter:
            raise self.error("it ends in a backslash", self.at - 1, r"Write \\ for a backslash.")
        if (members := self._named_set()) is not None:
            return members
        if (code := self._code(in_class)) is not None:
            return code
        if letter == "c":
            return ord("\\")
        self.at += 1
        return _CONTROLS.get(letter, ord(letter))

    def _named_set(self) -> CharSet | None:
        start, letter = self.at - 1, self.peek()
        if letter in "dDsSwW":
            self.at += 1
            members = self.cased(_SHORTHANDS[letter.lower()])
            return ~members if letter.isupper() else members
        if not (found := self.match(_PROPERTY)):
            return None
        if (named := with_property(found[2])) is None:
            hint = r"Use a category, script or property, such as \p{Lu} or \p{Script=Greek}."
            raise self.error("Unicode has no such property", start, hint)
        return ~named if letter == "P" else named

    def _code(self, in_class: bool) -> int | None:
        start = self.at - 1
        if found := self.match(_SURROGATE_PAIR):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self.match(_HEXADECIMAL):
            code = int(found[1] or found[2] or found[3], 16)
            if code > ANY.ranges[-1][1]:
                raise self.error("there is no such character", start, r"The last is \u{10FFFF}.")
            return code
        if found := self.match(_OCTAL):
            return int(found[0], 8)
        found = self.match(_CONTROL_IN_CLASS if in_class else _CONTROL_LETTER)
        return ord(found[1]) % 32 if found else None


def _as_set(member: int | CharSet) -> CharSet:
    if isinstance(member, CharSet):
        return member
    return CharSet() if 0xD800 <= member <= 0xDFFF else CharSet(((member, member),))
