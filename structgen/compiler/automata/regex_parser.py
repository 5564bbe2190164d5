"""A pattern as an expression, in which each reference stands for an assertion."""

import re
from dataclasses import dataclass
from itertools import islice

from structgen.compiler.automata.expressions import ANY_TEXT, nodes
from structgen.compiler.automata.regex_scanner import Scanner
from structgen.compiler.automata.unicode import LINE_BREAK, WORD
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
from structgen.text.charset import ANY

START, END = Ref("start"), Ref("end")

_COUNT = re.compile(r"([*+?])|\{([0-9]+)(?:(,)([0-9]*))?\}")
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LOOK = re.compile(r"\?(<?)([=!])")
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


@dataclass(frozen=True, slots=True)
class Look:
    """Holds where `body` matches just ahead, or just behind; or where it does not."""

    body: Expr
    behind: bool
    negated: bool


@dataclass(frozen=True, slots=True)
class ParsedRegex:
    """With a backreference, `expr` matches more than the pattern does."""

    expr: Expr
    looks: dict[Ref, Look]
    has_backreference: bool


def parse_regex(pattern: str) -> ParsedRegex:
    if len(pattern) > _LONGEST:
        message = f"The pattern has {len(pattern):,} characters, and the limit is {_LONGEST:,}."
        raise ConstraintError(message, hint="Give a long list of words as choices or an enum.")
    parser = _Parser(pattern)
    expr = parser.alternatives()
    if parser.peek():
        raise parser.error("this ) closes nothing", parser.at, r"Remove it, or write \).")
    looks = {ref: look for look, ref in parser.looks.items()}
    return ParsedRegex(expr, looks, parser.has_backreference)


def without_assertions(expr: Expr) -> Expr:
    return EMPTY if isinstance(expr, Ref) else with_parts(expr, without_assertions)


class _Parser(Scanner):
    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.looks = {
            Look(chars(ANY), behind=True, negated=True): START,
            Look(chars(ANY), behind=False, negated=True): END,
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
                return self._look(inside, behind, True) if "m" in self.flags else edge
        if self.take(r"\A"):
            return START
        if self.take(r"\Z") or self.take(r"\z"):
            return END
        if self.take(r"\b"):
            return self._border(True)
        return self._border(False) if self.take(r"\B") else None

    def _border(self, wanted: bool) -> Expr:
        word = chars(self.cased(WORD))
        sides = (
            sequence(self._look(word, True, negated), self._look(word, False, negated != wanted))
            for negated in (False, True)
        )
        return choice(*sides)

    def _look(self, body: Expr, behind: bool, negated: bool) -> Ref:
        look = Look(body, behind, negated)
        return self.looks.setdefault(look, Ref(f"look-{len(self.looks)}"))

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
        if found := self.match(_LOOK):
            negated = found[2] == "!"
            self._negated ^= negated
            body = self.alternatives()
            self._negated ^= negated
            return self._look(body, bool(found[1]), negated)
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
            return NEVER  # To forbid less is to admit more.
        return ANY_TEXT if self._names.count(name or "") > 1 else self._copy_of(number)

    def _copy_of(self, number: int) -> Expr:
        """All that the group could have matched; an unset group matches the empty text."""
        group = self._groups[number] if number < len(self._groups) else None
        if group is None or _size(group) > _LARGEST_COPY:
            return ANY_TEXT
        copy = without_assertions(group)
        return copy if self._certain >> number & 1 else optional(copy)


def _size(expr: Expr) -> int:
    parts = islice(nodes(expr), _LARGEST_COPY + 1)
    return sum(len(part.text) if isinstance(part, Literal) else 1 for part in parts)


def _count(digits: str) -> int:
    """No text is as long as the largest count, so a larger one means the same."""
    return min(int(digits.lstrip("0")[:11] or 0), _LARGEST_COUNT)
