"""GBNF's words: literals, classes, tokens and counts, and errors that point at them."""

import re
from typing import NoReturn

from structgen.compiler.gbnf.caret import excerpt, place
from structgen.compiler.gbnf.tree import EMPTY, Expr, Literal, Token, chars
from structgen.errors import ConstraintError
from structgen.text.charset import ANY, CharSet

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_BRACKETED = re.compile(r"\[(?:[^\]\\]|\\.)*+\]", re.DOTALL)
_PLAIN = re.compile(r"[^\\\x00\ud800-\udfff]*")
_CODE = re.compile(r"\\(?:x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})")
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", **{mark: mark for mark in '\\"[]-'}}
_SHORTHANDS = {"d": "[0-9]", "w": "[A-Za-z0-9_]", "s": r"[ \t\r\n]"}
_IDS = r"[0-9]{1,10}(?:-[0-9]{1,10})?"
_TOKEN = re.compile(
    rf"!?<(?:\[({_IDS}(?:,{_IDS})*)\]|[^\[>\n\x00\ud800-\udfff][^>\n\x00\ud800-\udfff]*)>"
)
_COUNT = re.compile(r"\{\s*([0-9]{0,20})\s*(?:(,)\s*([0-9]{0,20})\s*)?\}")
_OPERATORS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LAST_TOKEN_ID = 2**32 - 1
# llama.cpp takes NUL for the end of a text.
_WRITABLE = ANY - CharSet.of("\x00")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self._runaway: int | None = None

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def fail(self, problem: str, hint: str, at: int | None = None) -> NoReturn:
        at = self.at if at is None else at
        raise ConstraintError(
            f"The grammar is wrong at {place(self.text, at)}: {problem}\n{excerpt(self.text, at)}",
            hint=hint,
        )

    def fail_to_read(self, problem: str, hint: str, at: int | None = None) -> NoReturn:
        """A literal may span lines, but before a syntax error one that does is the likely cause."""
        if self._runaway is not None:
            self._fail_unclosed(self._runaway)
        self.fail(problem, hint, at)

    def literal(self) -> Expr:
        at, end = self._enclosed(_QUOTED)
        if _PLAIN.fullmatch(self.text, at, end):
            return Literal(self.text[at:end])
        characters = []
        while at < end:
            code, following = self._character(at)
            if code > ANY.ranges[-1][1] or chr(code) not in _WRITABLE:
                self.fail(
                    f"U+{code:04X} is not a character that a model can write.",
                    r"Leave out NUL, and write a surrogate pair as one escape, as in \U0001F600.",
                    at,
                )
            characters.append(chr(code))
            at = following
        return Literal("".join(characters))

    def character_class(self) -> Expr:
        start = self.at
        at, end = self._enclosed(_BRACKETED)
        negated = self.text[at] == "^"
        at += negated
        ranges = []
        while at < end:
            first = at
            low, at = self._character(at)
            high = low
            if self.text[at] == "-" and at + 1 < end:
                high, at = self._character(at + 1)
            if high < low:
                hint = "Put its lower end first. A plain hyphen goes last in the class."
                self.fail_to_read("this range runs backwards.", hint, first)
            ranges.append((low, high))
        if not ranges:
            return EMPTY  # As llama.cpp reads `[]` and `[^]`.
        listed = CharSet.of_ranges(ranges)
        members = ANY - listed if negated else ANY & listed
        if not members & _WRITABLE:
            self.fail("this class has no character that a model can write.", "Widen it.", start)
        return chars(members)

    def token(self) -> Expr:
        start = self.at
        if not (found := self.take(_TOKEN)):
            hint = (
                "A token is written <think>, <[123]> or <[3-5,9]>; a ! before it means any other."
            )
            self.fail_to_read("this is not a token.", hint)
        for ids in found[1].split(",") if found[1] else ():
            low, _, high = ids.partition("-")
            if not int(low) <= int(high or low) <= _LAST_TOKEN_ID:
                hint = f"Ids are at most {_LAST_TOKEN_ID}, and a range has its lower end first."
                self.fail(f"no token has an id of {ids}.", hint, start)
        return Token(found[0])

    def count(self) -> tuple[int, int | None]:
        start = self.at
        if operator := _OPERATORS.get(self.peek()):
            self.at += 1
            return operator
        found = self.take(_COUNT)
        if not found or not (found[1] or found[3]):
            hint = "A count is {3}, {3,} or {3,5}, after its item. For EBNF's { x }, write (x)*."
            self.fail_to_read("this is not a count.", hint, start)
        least = int(found[1] or 0)
        most = int(found[3]) if found[3] else None if found[2] else least
        if most is not None and most < least:
            self.fail("this count's minimum is above its maximum.", "Swap them.", start)
        return least, most

    def _enclosed(self, pattern: re.Pattern[str]) -> tuple[int, int]:
        """Passes a literal or a class, and gives the span inside its marks."""
        if not (found := self.take(pattern)):
            self._fail_unclosed(self.at if self._runaway is None else self._runaway)
        if self._runaway is None and "\n" in found[0]:
            self._runaway = found.start()
        return found.start() + 1, found.end() - 1

    def _fail_unclosed(self, at: int) -> NoReturn:
        what, mark = ("literal", '"') if self.text[at] == '"' else ("class", "]")
        hint = (
            rf"End it with {mark}. Inside it, write \{mark} for that mark and \\ for a backslash."
        )
        self.fail(f"this {what} is not closed on its line.", hint, at)

    def _character(self, at: int) -> tuple[int, int]:
        """The code point that is spelled at `at`, and where its spelling ends."""
        if self.text[at] != "\\":
            return ord(self.text[at]), at + 1
        if (letter := self.text[at + 1]) in _ESCAPES:
            return ord(_ESCAPES[letter]), at + 2
        if code := _CODE.match(self.text, at):
            return int(code[0][2:], 16), code.end()
        hint = r"The escapes are \xHH, \uHHHH, \UHHHHHHHH, \t, \r, \n, \\, \", \[, \] and \-."
        if letter in _SHORTHANDS:
            hint = f"Write {_SHORTHANDS[letter]} for it."
        elif not letter.isalnum():
            hint = f"Leave out the backslash. {hint}"
        return self.fail_to_read("GBNF has no such escape.", hint, at)
