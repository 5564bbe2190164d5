"""Compiles a pattern to a language, or to a superset of it where a grammar cannot hold it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from structgen.compiler.automata.budget import OverBudgetError
from structgen.compiler.automata.expressions import ANY_TEXT, unrolled_size
from structgen.compiler.automata.language import Language
from structgen.compiler.gbnf.analysis import nodes
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    Sequence,
    choice,
    parts_of,
    repeat,
    sequence,
    with_parts,
)
from structgen.compiler.regex.lookaround import determinise_with_lookarounds
from structgen.compiler.regex.parser import END, START, Lookaround, parse_regex, without_assertions

_MOST_STACKS = 300
"""At worst llama.cpp keeps a stack for each character of an ambiguous expression."""

_BACKREFERENCE = "a grammar cannot hold a backreference"
_TOO_LARGE = "the pattern needs more states than a grammar can hold"


@dataclass(frozen=True, slots=True)
class CompiledRegex:
    """A pattern's language. If that holds more than the pattern matches, `inexact` says why."""

    language: Language
    inexact: str | None = None


@lru_cache(maxsize=512)
def compile_regex(pattern: str, *, search: bool) -> CompiledRegex:
    """Compile the texts that match the pattern in full or, with `search`, that hold a match.

    Raises ConstraintError, with the position, for an invalid pattern.
    """
    parsed = parse_regex(pattern)
    expr = _padded(_padded(parsed.expr, START, search), END, search)
    try:
        language = _language(expr, parsed.lookarounds)
    except OverBudgetError:
        return CompiledRegex(_superset(expr), _TOO_LARGE)
    return CompiledRegex(language, _BACKREFERENCE if parsed.has_backreference else None)


def _language(expr: Expr, lookarounds: dict[Ref, Lookaround]) -> Language:
    if any(isinstance(node, Ref) for node in nodes(expr)):
        return Language.from_dfa(determinise_with_lookarounds(expr, lookarounds))
    options = expr.options if isinstance(expr, Choice) else (expr,)
    if len(words := [each.text for each in options if isinstance(each, Literal)]) == len(options):
        return Language.of(words)
    language = Language.from_expr(expr)
    if unrolled_size(expr) > _MOST_STACKS and language.is_ambiguous():
        raise OverBudgetError
    return language


def _superset(expr: Expr) -> Language:
    """Loosen the pattern until it fits: drop its assertions, then its counts, then all of it."""
    plain = without_assertions(expr)
    for looser in dict.fromkeys([plain, _uncounted(plain)]):
        if looser != expr:
            with suppress(OverBudgetError):
                return _language(looser, {})
    return Language.anything()


def _uncounted(expr: Expr) -> Expr:
    expr = with_parts(expr, _uncounted)
    if isinstance(expr, Repeat) and expr.most != 1:
        return repeat(expr.item, min(expr.least, 1))
    return expr


def _padded(expr: Expr, anchor: Ref, search: bool) -> Expr:
    """Resolve the anchors at one end. Where there is none, a search allows any text there."""
    if not _reaches_edge(expr, anchor):
        return _joined(anchor, ANY_TEXT, _trimmed(expr, anchor)) if search else expr
    if isinstance(expr, Choice):
        return choice(*(_padded(option, anchor, search) for option in expr.options))
    edge, rest = _split(expr, anchor)
    if edge == anchor:
        return _padded(rest, anchor, False) if _split(rest, anchor)[0] != anchor else rest
    return _joined(anchor, _padded(edge, anchor, search), rest)


def _reaches_edge(expr: Expr, anchor: Ref) -> bool:
    if isinstance(expr, Choice):
        return any(_reaches_edge(option, anchor) for option in parts_of(expr))
    if isinstance(expr, Sequence):
        return _reaches_edge(_split(expr, anchor)[0], anchor)
    return expr == anchor


def _trimmed(expr: Expr, anchor: Ref) -> Expr:
    """Lower the repeats at an unanchored end to their minimum, since any text may stand there."""
    items: list[Expr] = list(expr.items) if isinstance(expr, Sequence) else [expr]
    for at in range(len(items))[:: 1 if anchor == START else -1]:
        if isinstance(item := items[at], Repeat):
            items[at] = repeat(item.item, item.least, item.least)
        if items[at] != EMPTY:
            break
    return sequence(*items)


def _split(expr: Expr, anchor: Ref) -> tuple[Expr, Expr]:
    """Split the expression into the item at the anchor's end and the rest."""
    if not isinstance(expr, Sequence):
        return expr, EMPTY
    if anchor == START:
        return expr.items[0], sequence(*expr.items[1:])
    return expr.items[-1], sequence(*expr.items[:-1])


def _joined(anchor: Ref, edge: Expr, rest: Expr) -> Expr:
    return sequence(edge, rest) if anchor == START else sequence(rest, edge)
