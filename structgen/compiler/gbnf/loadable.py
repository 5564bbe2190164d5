"""The rewritings without which llama.cpp refuses a grammar, or dies of it."""

from structgen.compiler.gbnf.analysis import is_nullable
from structgen.compiler.gbnf.corners import remove_left_recursion, shorten_descents
from structgen.compiler.gbnf.draft import Draft
from structgen.compiler.gbnf.tree import (
    Expr,
    Grammar,
    Repeat,
    Sequence,
    repeat,
    sequence,
    with_parts,
)


def loadable(grammar: Grammar) -> Grammar:
    return with_short_descents(advancing(grammar))


def with_short_descents(grammar: Grammar) -> Grammar:
    draft = Draft(grammar)
    shorten_descents(draft)
    return draft.finished()


def advancing(grammar: Grammar) -> Grammar:
    """The same language, by rules and repeats that read a character before they come round."""
    draft = Draft(grammar)
    remove_left_recursion(draft)
    for name, body in list(draft.rules.items()):
        draft.rules[name] = _with_sound_repeats(body, name, draft)
    return draft.finished()


def _with_sound_repeats(expr: Expr, owner: str, draft: Draft) -> Expr:
    if isinstance(expr, Sequence):
        expr = _with_runs_joined(expr)
    expr = with_parts(expr, lambda part: _with_sound_repeats(part, owner, draft))
    if not isinstance(expr, Repeat) or expr.most == 1 or not is_nullable(expr.item, draft.nullable):
        return expr
    item = draft.nonempty(expr.item, owner)
    if isinstance(item, Repeat) and item.least == 1:
        return repeat(item.item, 0, item.most and expr.most and item.most * expr.most)
    return repeat(item, 0, expr.most)


def _with_runs_joined(expr: Sequence) -> Expr:
    """`x? x? x?` keeps a stack for each x, and `x{0,3}` keeps one."""
    items: list[Expr] = []
    for item in expr.items:
        last = items[-1] if items else None
        if isinstance(item, Repeat) and isinstance(last, Repeat) and item.item == last.item:
            most = item.most and last.most and item.most + last.most
            items[-1] = repeat(item.item, item.least + last.least, most)
        else:
            items.append(item)
    return sequence(*items)
