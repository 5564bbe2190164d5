"""Parses GBNF into a grammar, with errors that point at the fault.

It accepts all that llama.cpp does, and also underscores in names and indented continuations.
"""

import difflib
import re
from dataclasses import dataclass, field
from typing import NoReturn

from structgen.compiler.gbnf.analysis import can_end, components, reference_graph, rules_that
from structgen.compiler.gbnf.quoting import excerpt, place
from structgen.compiler.gbnf.tree import (
    EMPTY,
    ROOT,
    Chars,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Token,
    chars,
    choice,
    derived_name,
    origin,
    repeat,
    sequence,
)
from structgen.errors import ConstraintError
from structgen.text.charset import ANY, CharSet

TEXTBOOK_BNF = (
    "This looks like textbook BNF. In GBNF a rule's name has no angle brackets, text goes in "
    'double quotes, and a comment begins with #: digit ::= "0" | "1"  # a comment'
)

_DIALECT_HINTS = {
    r"<[^>\n]*>\s*::?=": TEXTBOOK_BNF,
    r";": "A comment begins with #, not ;, and a rule ends with its line.",
    r"//|/\*|\(\*|--|%": "A comment begins with # and runs to the end of its line.",
    r"```": "Remove the Markdown fence around the grammar.",
    r"\??[\w-]+\s*(?::=|=|:(?!:=)|->|→|<-)": "A rule is defined with ::=, as in bit ::= [01].",
    r"::=": "Each rule begins on a line of its own, and its name has no spaces or angle brackets.",
    r"['‘’“”]": 'Text goes in plain double quotes: "like this".',
    r",": "Items follow one another with only a space between them.",
    r"/": "Options are separated by |. For a /pattern/, write classes and repeats: [a-z]+.",
    r"\{\s*[\"$]\w*\"\s*:": "This looks like a JSON Schema. Give it as a schema, not a grammar.",
    r"\{": "For EBNF's { x }, write (x)*.",
    r"[εϵ]": 'The empty text is written "".',
    r"\\": "An escape goes inside double quotes or a class.",
}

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

MAX_LENGTH = 2_000_000
MAX_NESTING = 256
_GROUPS_PER_RULE = 8

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HEAD = re.compile(rf"({_NAME.pattern})[^\S\n]*::=")
_BLANK = re.compile(r"(?:[^\S\n]+|#[^\n]*)*+")
_BLANK_LINES = re.compile(r"(?:\s+|#[^\n]*)*+")


def dialect_hint(text: str, at: int) -> str | None:
    """Return what to change if the text at `at` belongs to another notation, such as EBNF."""
    return next(
        (say for mark, say in _DIALECT_HINTS.items() if re.compile(mark).match(text, at)), None
    )


class GbnfScanner:
    """Reads GBNF's literals, classes, tokens and counts, and raises errors that point at them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self._multiline_at: int | None = None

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

    def fail_syntax(self, problem: str, hint: str, at: int | None = None) -> NoReturn:
        """Raise a syntax error, or blame an earlier literal that spans lines, the likely cause."""
        if self._multiline_at is not None:
            self._fail_unclosed(self._multiline_at)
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
                self.fail_syntax("this range runs backwards.", hint, first)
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
            self.fail_syntax("this is not a token.", hint)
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
            self.fail_syntax("this is not a count.", hint, start)
        least = int(found[1] or 0)
        most = int(found[3]) if found[3] else None if found[2] else least
        if most is not None and most < least:
            self.fail("this count's minimum is above its maximum.", "Swap them.", start)
        return least, most

    def _enclosed(self, pattern: re.Pattern[str]) -> tuple[int, int]:
        """Move past a literal or a class, and return the span inside its delimiters."""
        if not (found := self.take(pattern)):
            self._fail_unclosed(self.at if self._multiline_at is None else self._multiline_at)
        if self._multiline_at is None and "\n" in found[0]:
            self._multiline_at = found.start()
        return found.start() + 1, found.end() - 1

    def _fail_unclosed(self, at: int) -> NoReturn:
        what, mark = ("literal", '"') if self.text[at] == '"' else ("class", "]")
        hint = (
            rf"End it with {mark}. Inside it, write \{mark} for that mark and \\ for a backslash."
        )
        self.fail(f"this {what} is not closed on its line.", hint, at)

    def _character(self, at: int) -> tuple[int, int]:
        """Return the code point that is spelled at `at`, and where its spelling ends."""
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
        return self.fail_syntax("GBNF has no such escape.", hint, at)


def parse_gbnf(text: str) -> Grammar:
    """Parse a grammar. If it has no `root`, its first rule is the start.

    Raises ConstraintError, with the line and column.
    """
    if len(text) > MAX_LENGTH:
        raise ConstraintError(
            f"The grammar has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.",
            hint="Give a long list of words as choices.",
        )
    return _GbnfParser(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))).grammar()


@dataclass
class _Group:
    opened_at: int
    options: list[Expr] = field(default_factory=list)
    items: list[Expr] = field(default_factory=list)

    def end_option(self) -> None:
        self.options.append(sequence(*self.items))
        self.items = []

    def closed(self) -> Expr:
        self.end_option()
        return choice(*self.options)


class _GbnfParser:
    def __init__(self, text: str) -> None:
        self._scanner = GbnfScanner(text)
        self._rules: dict[str, Expr] = {}
        self._rule = ""
        self._defined_at: dict[str, int] = {}
        self._used_at: dict[str, int] = {}
        self._tokens_at: dict[str, int] = {}

    def grammar(self) -> Grammar:
        while self._scanner.take(_BLANK_LINES) and self._scanner.peek():
            self._definition()
        if not self._rules:
            raise ConstraintError("The grammar has no rules.", hint='Begin with root ::= "text".')
        self._rules.setdefault(ROOT, Ref(next(iter(self._defined_at))))
        self._check_names()
        self._check_endings()
        return self._rules

    def _definition(self) -> None:
        scanner = self._scanner
        if not (head := scanner.take(_HEAD)):
            hint = dialect_hint(scanner.text, scanner.at) or (
                "A name has ASCII letters, digits, hyphens and underscores. "
                "To go on with the rule above, indent this line."
            )
            scanner.fail_syntax("a rule must begin with its name and ::=.", hint)
        self._rule = head[1]
        if self._rule in self._defined_at:
            line = scanner.text.count("\n", 0, self._defined_at[self._rule]) + 1
            problem = f"rule '{self._rule}' is already defined on line {line}."
            scanner.fail(problem, "Rename one, or join the two with |.", head.start())
        self._defined_at[self._rule] = head.start()
        self._rules[self._rule] = self._body(head.start())

    def _body(self, start: int) -> Expr:
        scanner, groups = self._scanner, [_Group(start)]
        while self._goes_on(groups):
            mark, group = scanner.peek(), groups[-1]
            if mark in "*+?{" and group.items:
                group.items[-1] = self._repeated(group.items[-1])
            elif mark in "|(" or (mark == ")" and len(groups) > 1):
                self._punctuation(mark, groups)
                scanner.at += 1
            else:
                group.items.append(self._item())
        if len(groups) > 1:
            scanner.fail_syntax("this ( is never closed.", "Add its ).", groups[-1].opened_at)
        return groups[0].closed()

    def _goes_on(self, groups: list[_Group]) -> bool:
        """Move to the next word, and return whether it is part of the same rule."""
        scanner = self._scanner
        end = scanner.at
        scanner.take(_BLANK)
        if scanner.peek() != "\n":
            return bool(scanner.peek())
        scanner.take(_BLANK_LINES)
        unfinished = len(groups) == 1 and not groups[0].items
        if _HEAD.match(scanner.text, scanner.at):
            if unfinished:
                hint = 'For an option that matches nothing, write "".'
                scanner.fail_syntax(f"rule '{self._rule}' breaks off here.", hint, end)
            return False
        indented = scanner.text[scanner.at - 1] != "\n" or scanner.peek() == "|"
        return bool(scanner.peek()) and (unfinished or indented or len(groups) > 1)

    def _punctuation(self, mark: str, groups: list[_Group]) -> None:
        if mark == "|":
            groups[-1].end_option()
        elif mark == ")":
            expr = groups.pop().closed()
            groups[-1].items.append(expr if len(groups) % _GROUPS_PER_RULE else self._part(expr))
        elif len(groups) > MAX_NESTING:
            problem = f"groups may nest only {MAX_NESTING} deep."
            self._scanner.fail(problem, "Give an inner group a rule of its own.")
        else:
            groups.append(_Group(self._scanner.at))

    def _repeated(self, item: Expr) -> Expr:
        if isinstance(item, Repeat) and isinstance(item.item, Repeat):
            item = self._part(item)
        return repeat(item, *self._scanner.count())

    def _part(self, expr: Expr) -> Ref:
        """Move a deep expression into its own rule, so that later code can recurse safely."""
        name = derived_name(self._rule, str(len(self._rules)))
        self._rules[name] = expr
        return Ref(name)

    def _item(self) -> Expr:
        scanner = self._scanner
        start, mark = scanner.at, scanner.peek()
        if mark == '"':
            return scanner.literal()
        if mark == "[":
            return scanner.character_class()
        if mark in "<!":
            token = scanner.token()
            self._tokens_at.setdefault(scanner.text[start + 1 : scanner.at - 1], start)
            return token
        if mark == ".":
            scanner.at += 1
            return Chars(ANY)
        if name := scanner.take(_NAME):
            self._used_at.setdefault(name[0], start)
            return Ref(name[0])
        return self._fail_at_mark(mark)

    def _fail_at_mark(self, mark: str) -> NoReturn:
        scanner = self._scanner
        if mark == ")":
            scanner.fail_syntax("this ) closes nothing.", "Remove it, or add its (.")
        hint = dialect_hint(scanner.text, scanner.at) or "If it is text, put it in double quotes."
        if mark in "*+?{":
            scanner.fail_syntax(f"there is nothing before this {mark} to repeat.", hint)
        scanner.fail_syntax(f"{mark!r} has no meaning here.", hint)

    def _check_names(self) -> None:
        for name, at in self._used_at.items():
            if name not in self._defined_at:
                alike = difflib.get_close_matches(name[:100], list(self._defined_at)[:5000], n=1)
                hint = f"Did you mean '{alike[0]}'?" if alike else "Define it, or put it in quotes."
                self._scanner.fail_syntax(f"rule '{name}' is not defined.", hint, at)
        first = next(iter(self._defined_at))
        for name, at in self._tokens_at.items():
            if name in self._defined_at and name not in self._used_at and name != first:
                problem = f"<{name}> means a model's token, not rule '{name}'."
                self._scanner.fail(problem, TEXTBOOK_BNF, at)

    def _check_endings(self) -> None:
        graph = reference_graph(self._rules)
        ending = rules_that(can_end, self._rules)
        endless = {
            name: [target for target in targets if target not in ending]
            for name, targets in graph.items()
            if name not in ending
        }
        if endless:
            name = origin(components(endless)[0][0])
            self._scanner.fail(
                f"rule '{name}' can never end: each of its options leads back to it.",
                "Give it an option that does not, or make the recursive part optional with ?.",
                self._defined_at[name],
            )
