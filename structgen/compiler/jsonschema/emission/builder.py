"""Collects the rules of one JSON grammar, and the places where it differs from its schema."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from structgen.compiler.gbnf.tables import TableBuilder
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Expr,
    Literal,
    Ref,
    chars,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.compiler.jsonschema.limits import (
    MOST_INDENT,
    STEPS_FOR_A_RULE,
    STEPS_FOR_A_STATE,
    WorkBudget,
)
from structgen.compiler.jsonschema.shapes.shape import Relaxation
from structgen.text.charset import CharSet

_LONGEST_NAME = 40
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class JsonRuleBuilder(TableBuilder):
    """Adds the rules for whitespace, which allow the compact, spaced and indented layouts.

    With `one_line` they allow only a space after each colon and comma.
    """

    def __init__(self, work: WorkBudget, *, one_line: bool) -> None:
        super().__init__()
        self.work = work
        self._by_body: dict[Expr, Ref] = {}
        self.ws: Expr = EMPTY
        self.colon: Expr = Literal(": ")
        self.comma: Expr = Literal(", ")
        if not one_line:
            line = sequence(Literal("\n"), repeat(chars(CharSet.of(" \t")), 0, MOST_INDENT))
            self.ws = self.add("ws", optional(choice(Literal(" "), line)))
            self.colon = self.add("colon", sequence(Literal(":"), optional(Literal(" "))))
            self.comma = sequence(Literal(","), self.ws)

    def reserve(self, hint: str) -> Ref:
        self.work.spend(STEPS_FOR_A_RULE)
        return super().reserve(hint)

    def add_table(
        self,
        labels: Mapping[int, Expr],
        rows: Sequence[Sequence[tuple[int, int]]],
        accepting: Sequence[bool],
    ) -> Ref:
        self.work.spend(STEPS_FOR_A_STATE * len(rows))
        return super().add_table(labels, rows, accepting)

    def shared(self, hint: str, body: Expr) -> Expr:
        """Return a rule with this body, the same one each time, so that equal values are equal."""
        if isinstance(body, Ref):
            return body
        if (rule := self._by_body.get(body)) is None:
            rule = self._by_body[body] = self.add(hint, body)
        return rule

    def bracketed(self, brackets: str, entries: Expr, *, may_be_empty: bool) -> Expr:
        inside = sequence(entries, self.ws)
        opening, closing = map(Literal, brackets)
        return sequence(opening, self.ws, optional(inside) if may_be_empty else inside, closing)


def rule_name(key: str) -> str:
    """Return a rule's name for a key: `dueDate` is `due-date`, and `Площадь` is `ploshchad`."""
    if not key.isascii():
        from anyascii import anyascii

        key = anyascii(key).replace("'", "")
    words = re.findall(r"[a-z0-9]+", _WORD_START.sub(" ", key).lower())
    return "-".join(words)[-_LONGEST_NAME:].strip("-") or "field"


@dataclass
class Deviations:
    """Reasons by JSON Pointer why a grammar admits more (`unenforced`) or less (`narrowed`)."""

    unenforced: dict[str, str] = field(default_factory=dict)
    narrowed: dict[str, str] = field(default_factory=dict)

    def relax(self, relaxations: Iterable[Relaxation]) -> None:
        for at, reason in relaxations:
            self.unenforced.setdefault(at, reason)

    def narrow(self, pointers: Iterable[str], how: str) -> None:
        for at in pointers:
            self.narrowed.setdefault(at, how)
