"""A list of words as rules that share their prefixes, so that llama.cpp keeps few stacks."""

from collections.abc import Iterable

from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Literal,
    Ref,
    RuleBook,
    chars,
    optional,
    sequence,
)
from structgen.text.charset import CharSet

_MOST_WORDS_INLINE = 24


def trie(words: Iterable[str], book: RuleBook, name: str) -> Expr:
    """Matches exactly `words`. Large branches become rules of `book`, named after `name`."""
    pending: list[tuple[Ref, list[str], int]] = []

    def branch(group: list[str], start: int) -> Expr:
        if len(group) == 1:
            return Literal(group[0][start:])
        prefix = shared_prefix(group)
        if len(group) <= _MOST_WORDS_INLINE:
            return sequence(Literal(prefix[start:]), fork(group, len(prefix)))
        rule = book.reserve(f"{name}-{prefix[:20]}")
        pending.append((rule, group, len(prefix)))
        return sequence(Literal(prefix[start:]), rule)

    def fork(group: list[str], start: int) -> Expr:
        by_next: dict[str, list[str]] = {}
        for word in group:
            by_next.setdefault(word[start : start + 1], []).append(word)
        may_end = by_next.pop("", None)
        rest = _one_of([branch(members, start) for members in by_next.values()])
        if may_end:
            return optional(rest) if by_next else EMPTY
        return rest

    whole = fork(list(dict.fromkeys(words)), 0)
    while pending:
        rule, group, start = pending.pop()
        book.define(rule, fork(group, start))
    return whole


def shared_prefix(words: list[str]) -> str:
    first, last = min(words), max(words)
    return next((first[:at] for at, letter in enumerate(first) if letter != last[at]), first)


def _one_of(options: list[Expr]) -> Expr:
    """The options all differ, so `choice` would hash them for nothing."""
    single = {o.text for o in options if isinstance(o, Literal) and len(o.text) == 1}
    if len(single) > 2:
        longer = (o for o in options if not (isinstance(o, Literal) and o.text in single))
        options = [chars(CharSet.of(single)), *longer]
    return options[0] if len(options) == 1 else Choice(tuple(options))
