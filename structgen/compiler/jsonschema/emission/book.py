"""The rules of one grammar: their names, and those that every JSON grammar shares."""

import re

from structgen.compiler.gbnf.tree import (
    Expr,
    Literal,
    Ref,
    RuleBook,
    chars,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.compiler.jsonschema.limits import MOST_INDENT, STEPS_FOR_A_RULE, Work
from structgen.text.charset import CharSet

_LONGEST_NAME = 40
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class JsonBook(RuleBook):
    """Whitespace allows the compact, the spaced and the indented layout, and no other."""

    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work = work
        self._by_body: dict[Expr, Ref] = {}
        indent = repeat(chars(CharSet.of(" \t")), 0, MOST_INDENT)
        self.ws = self.add("ws", optional(choice(Literal(" "), sequence(Literal("\n"), indent))))
        self.colon = self.add("colon", sequence(Literal(":"), optional(Literal(" "))))
        self.comma = sequence(Literal(","), self.ws)

    def reserve(self, hint: str) -> Ref:
        self.work.spend(STEPS_FOR_A_RULE)
        return super().reserve(hint)

    def shared(self, hint: str, body: Expr) -> Expr:
        """A rule with this body: the same one each time, so that equal values are seen as equal."""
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
    """`dueDate` is `due-date` and `Площадь` is `ploshchad`."""
    if not key.isascii():
        from anyascii import anyascii

        key = anyascii(key).replace("'", "")
    words = re.findall(r"[a-z0-9]+", _WORD_START.sub(" ", key).lower())
    return "-".join(words)[-_LONGEST_NAME:].strip("-") or "field"
