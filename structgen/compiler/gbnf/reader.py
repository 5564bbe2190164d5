"""GBNF to rules: all that llama.cpp reads, and a little that it should."""

import difflib
import re
from dataclasses import dataclass, field
from typing import NoReturn

from structgen.compiler.gbnf.analysis import can_end, components, reference_graph, rules_that
from structgen.compiler.gbnf.dialects import TEXTBOOK_BNF, advice
from structgen.compiler.gbnf.scanner import Scanner
from structgen.compiler.gbnf.tree import (
    ROOT,
    Chars,
    Expr,
    Grammar,
    Ref,
    Repeat,
    choice,
    derived_name,
    origin,
    repeat,
    sequence,
)
from structgen.errors import ConstraintError
from structgen.text.charset import ANY

MAX_LENGTH = 2_000_000
MAX_NESTING = 256
_GROUPS_PER_RULE = 8

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HEAD = re.compile(rf"({_NAME.pattern})[^\S\n]*::=")
_BLANK = re.compile(r"(?:[^\S\n]+|#[^\n]*)*+")
_BLANK_LINES = re.compile(r"(?:\s+|#[^\n]*)*+")


def read_gbnf(text: str) -> Grammar:
    """Raises ConstraintError, with the line and column. With no `root`, the first rule is it."""
    if len(text) > MAX_LENGTH:
        raise ConstraintError(
            f"The grammar has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.",
            hint="Give a long list of words with --choices.",
        )
    return _Reader(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))).grammar()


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


class _Reader:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text)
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
            hint = advice(scanner.text, scanner.at) or (
                "A name has ASCII letters, digits, hyphens and underscores. "
                "To go on with the rule above, indent this line."
            )
            scanner.fail_to_read("a rule must begin with its name and ::=.", hint)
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
            scanner.fail_to_read("this ( is never closed.", "Add its ).", groups[-1].opened_at)
        return groups[0].closed()

    def _goes_on(self, groups: list[_Group]) -> bool:
        """Moves to the next word, and says whether it is part of the same rule."""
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
                scanner.fail_to_read(f"rule '{self._rule}' breaks off here.", hint, end)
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
        """A rule for a deep expression, so that code may recurse over what is read."""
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
            scanner.fail_to_read("this ) closes nothing.", "Remove it, or add its (.")
        hint = advice(scanner.text, scanner.at) or "If it is text, put it in double quotes."
        if mark in "*+?{":
            scanner.fail_to_read(f"there is nothing before this {mark} to repeat.", hint)
        scanner.fail_to_read(f"{mark!r} has no meaning here.", hint)

    def _check_names(self) -> None:
        for name, at in self._used_at.items():
            if name not in self._defined_at:
                alike = difflib.get_close_matches(name[:100], list(self._defined_at)[:5000], n=1)
                hint = f"Did you mean '{alike[0]}'?" if alike else "Define it, or put it in quotes."
                self._scanner.fail_to_read(f"rule '{name}' is not defined.", hint, at)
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
