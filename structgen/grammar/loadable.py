"""The rewritings without which llama.cpp refuses a grammar, or dies of it."""

from structgen.grammar.analysis import is_nullable
from structgen.grammar.corners import remove_left_recursion, shorten_descents
from structgen.grammar.draft import Draft
from structgen.grammar.tree import Expr, Grammar, Repeat, repeat, with_parts


def loadable(grammar: Grammar) -> Grammar:
    draft = Draft(advancing(grammar))
    shorten_descents(draft)
    return draft.finished()


def advancing(grammar: Grammar) -> Grammar:
    """The same language, by rules and repeats that read a character before they come round."""
    draft = Draft(grammar)
    remove_left_recursion(draft)
    for name, body in list(draft.rules.items()):
        draft.rules[name] = _without_empty_repeats(body, name, draft)
    return draft.finished()


def _without_empty_repeats(expr: Expr, owner: str, draft: Draft) -> Expr:
    expr = with_parts(expr, lambda part: _without_empty_repeats(part, owner, draft))
    if not isinstance(expr, Repeat) or expr.most == 1 or not is_nullable(expr.item, draft.nullable):
        return expr
    item = draft.nonempty(expr.item, owner)
    if isinstance(item, Repeat) and item.least == 1:
        return repeat(item.item, 0, item.most and expr.most and item.most * expr.most)
    return repeat(item, 0, expr.most)
