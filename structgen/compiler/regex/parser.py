"""Parses an ECMA-262 pattern, with the liberties of Annex B, into an expression.

Each anchor and lookaround becomes a reference, which `ParsedRegex.lookarounds` defines.
"""

import re
from dataclasses import dataclass
from itertools import islice

from structgen.compiler.automata.expressions import ANY_TEXT
from structgen.compiler.automata.unicode import (
    DIGIT,
    LINE_BREAK,
    SPACE,
    WORD,
    in_either_case,
    with_property,
)
from structgen.compiler.gbnf.analysis import nodes
from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Expr,
    Literal,
    Ref,
    chars,
    choice,
    optional,
    repeat,
    sequence,
    with_parts,
)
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

START, END = Ref("start"), Ref("end")

_COUNT = re.compile(r"([*+?])|\{([0-9]+)(?:(,)([0-9]*))?\}")
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LOOKAROUND = re.compile(r"\?(<?)([=!])")
_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_NAMED_GROUP = re.compile(rf"\?P?<({_NAME})>")
_FLAGS = re.compile(r"\(\?([ims]+)\)")
_SCOPED_FLAGS = re.compile(r"\?([ims]*)(?:-([ims]*))?:")
_BACKREFERENCE = re.compile(rf"\\([1-9][0-9]{{0,8}})|\\k<({_NAME})>|\(\?P=({_NAME})\)")
_CAPTURES = re.compile(rf"\\.|\[(?:\\.|[^\]\\])*\]?|(\((?!\?))|\(\?P?<({_NAME})>", re.DOTALL)
_LONGEST = 100_000
_DEEPEST = 40
_LARGEST_COUNT = 10**9
_LARGEST_COPY = 50


class PatternScanner:
    """Reads the characters, escapes and classes of a pattern, under the flags in force."""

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
        """Read a class, an escape or a plain character."""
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


@dataclass(frozen=True, slots=True)
class Lookaround:
    """An assertion that `body` matches, or does not, just ahead of a position or just behind it."""

    body: Expr
    behind: bool
    negated: bool


@dataclass(frozen=True, slots=True)
class ParsedRegex:
    """A parsed pattern. If it has a backreference, `expr` matches more than the pattern does."""

    expr: Expr
    lookarounds: dict[Ref, Lookaround]
    has_backreference: bool


def parse_regex(pattern: str) -> ParsedRegex:
    if len(pattern) > _LONGEST:
        message = f"The pattern has {len(pattern):,} characters, and the limit is {_LONGEST:,}."
        raise ConstraintError(message, hint="Give a long list of words as choices or an enum.")
    parser = _Parser(pattern)
    expr = parser.alternatives()
    if parser.peek():
        raise parser.error("this ) closes nothing", parser.at, r"Remove it, or write \).")
    lookarounds = {ref: lookaround for lookaround, ref in parser.lookarounds.items()}
    return ParsedRegex(expr, lookarounds, parser.has_backreference)


def without_assertions(expr: Expr) -> Expr:
    return EMPTY if isinstance(expr, Ref) else with_parts(expr, without_assertions)


class _Parser(PatternScanner):
    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.lookarounds = {
            Lookaround(chars(ANY), behind=True, negated=True): START,
            Lookaround(chars(ANY), behind=False, negated=True): END,
        }
        self.has_backreference = False
        self._names = [m[2] for m in _CAPTURES.finditer(pattern) if m[1] or m[2]]
        self._groups: list[Expr | None] = []
        self._certain = 0  # A bit for each group that must have matched to get here.
        self._depth = 0
        self._negated = False

    def alternatives(self) -> Expr:
        options = [self._terms()]
        while self.take("|"):
            options.append(self._terms())
        return choice(*options) if len(options) > 1 else options[0]

    def _terms(self) -> Expr:
        terms, certain = [], self._certain
        while self.peek() not in ("", "|", ")"):
            terms.append(self._term())
        self._certain = certain
        return sequence(*terms)

    def _term(self) -> Expr:
        if found := self.match(_FLAGS):
            self.flags |= set(found[1])
            return EMPTY
        if (anchor := self._anchor()) is not None:
            return anchor
        start, certain = self.at, self._certain
        if self.match(_COUNT):
            hint = f"Put something before it, or write \\{self.pattern[start]}."
            raise self.error("there is nothing here to repeat", start, hint)
        atom = self._atom()
        if not (found := self.match(_COUNT)):
            return atom
        self.take("?")  # Laziness picks among matches, and changes nothing about what matches.
        self._certain = certain
        return repeat(atom, *self._counts(found))

    def _counts(self, found: re.Match[str]) -> tuple[int, int | None]:
        sign, low, comma, high = found.groups()
        if sign:
            return _SIGNS[sign]
        least, most = _count(low), _count(high or low)
        if least > most:
            raise self.error("these counts run backwards", found.start(), "Put the smaller first.")
        return least, None if comma and not high else most

    def _anchor(self) -> Expr | None:
        if self.peek() not in "^$\\":
            return None
        for sign, edge, behind in (("^", START, True), ("$", END, False)):
            if self.take(sign):
                inside = chars(~LINE_BREAK)
                return self._lookaround(inside, behind, True) if "m" in self.flags else edge
        if self.take(r"\A"):
            return START
        if self.take(r"\Z") or self.take(r"\z"):
            return END
        if self.take(r"\b"):
            return self._word_boundary(True)
        return self._word_boundary(False) if self.take(r"\B") else None

    def _word_boundary(self, wanted: bool) -> Expr:
        word = chars(self.cased(WORD))
        sides = (
            sequence(
                self._lookaround(word, True, negated),
                self._lookaround(word, False, negated != wanted),
            )
            for negated in (False, True)
        )
        return choice(*sides)

    def _lookaround(self, body: Expr, behind: bool, negated: bool) -> Ref:
        lookaround = Lookaround(body, behind, negated)
        return self.lookarounds.setdefault(lookaround, Ref(f"look-{len(self.lookarounds)}"))

    def _atom(self) -> Expr:
        if (copy := self._backreference()) is not None:
            return copy
        if self.take("("):
            return self._group()
        if self.take("."):
            return chars(ANY if "s" in self.flags else ~LINE_BREAK)
        return chars(self.characters())

    def _group(self) -> Expr:
        opening, flags = self.at - 1, self.flags
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self.error(f"groups nest more than {_DEEPEST} deep", opening, "Flatten it.")
        expr = self._group_body(opening)
        if not self.take(")"):
            raise self.error("this ( is never closed", opening, r"Add a ), or write \(.")
        self._depth -= 1
        self.flags = flags
        return expr

    def _group_body(self, opening: int) -> Expr:
        if found := self.match(_LOOKAROUND):
            negated = found[2] == "!"
            self._negated ^= negated
            body = self.alternatives()
            self._negated ^= negated
            return self._lookaround(body, bool(found[1]), negated)
        if found := self.match(_SCOPED_FLAGS):
            self.flags = (self.flags | set(found[1])) - set(found[2] or "")
            return self.alternatives()
        if self.peek() == "?" and not self.match(_NAMED_GROUP):
            hint = "Use (?:…), (?=…), (?!…), (?<=…), (?<!…), (?<name>…), or the flags i, m and s."
            raise self.error("this kind of group is not known", opening, hint)
        number = len(self._groups)
        self._groups.append(None)
        self._groups[number] = body = self.alternatives()
        self._certain |= 1 << number
        return body

    def _backreference(self) -> Expr | None:
        found = _BACKREFERENCE.match(self.pattern, self.at)
        if not found:
            return None
        name = found[2] or found[3]
        if name and name not in self._names:
            if found[2] and not any(self._names):
                return None  # Annex B: with no named group, \k is the letter.
            raise self.error(f"no group is named {name}", self.at, "Name one with (?<name>…).")
        number = self._names.index(name) if name else int(found[1]) - 1
        if number >= len(self._names):
            return None  # Annex B: an octal escape.
        self.at, self.has_backreference = found.end(), True
        if self._negated:
            return NEVER  # Under negation, matching less keeps the language a superset.
        return ANY_TEXT if self._names.count(name or "") > 1 else self._copy_of(number)

    def _copy_of(self, number: int) -> Expr:
        """Approximate a backreference by all that its group can match, or "" if it may be unset."""
        group = self._groups[number] if number < len(self._groups) else None
        if group is None or _size(group) > _LARGEST_COPY:
            return ANY_TEXT
        copy = without_assertions(group)
        return copy if self._certain >> number & 1 else optional(copy)


def _size(expr: Expr) -> int:
    parts = islice(nodes(expr), _LARGEST_COPY + 1)
    return sum(len(part.text) if isinstance(part, Literal) else 1 for part in parts)


def _count(digits: str) -> int:
    """Read a repeat count, capped at a length that no text reaches."""
    return min(int(digits.lstrip("0")[:11] or 0), _LARGEST_COUNT)
