"""Limits on length, put into an expression's own counts: `[a-z]+` up to 255 is `[a-z]{1,255}`."""

from structgen.compiler.automata.budget import Budget, OverBudgetError
from structgen.compiler.automata.expressions import length_range
from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Choice,
    Expr,
    Repeat,
    Sequence,
    choice,
    repeat,
    sequence,
)

_MOST_CASES = 60


def with_lengths(expr: Expr, least: int, most: int | None) -> Expr | None:
    """None where counts cannot say it, as when two repeats would have to share the length."""
    try:
        return _fit(expr, least, most, Budget(_MOST_CASES))
    except OverBudgetError:
        return None


def _fit(expr: Expr, least: int, most: int | None, budget: Budget) -> Expr:
    shortest, longest = length_range(expr)
    if (most is not None and shortest > most) or (longest is not None and longest < least):
        return NEVER
    if shortest >= least and (most is None or (longest is not None and longest <= most)):
        return expr
    budget.spend()
    if isinstance(expr, Sequence):
        return _fit_sequence(expr.items, least, most, budget)
    if cases := _cases(expr):
        return choice(*(_fit(case, least, most, budget) for case in cases))
    if isinstance(expr, Repeat):
        return _fit_repeat(expr, least, most)
    raise OverBudgetError


def _cases(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Repeat) and expr.most == 1:
        return EMPTY, expr.item
    return expr.options if isinstance(expr, Choice) else ()


def _fit_repeat(expr: Repeat, least: int, most: int | None) -> Expr:
    width, widest = length_range(expr.item)
    if most is None and 0 < least <= width:
        return repeat(expr.item, 1, expr.most)
    if width != widest:
        raise OverBudgetError
    limits = [limit for limit in (expr.most, most and most // width) if limit is not None]
    return repeat(expr.item, max(expr.least, -(-least // width)), min(limits, default=None))


def _fit_sequence(items: tuple[Expr, ...], least: int, most: int | None, budget: Budget) -> Expr:
    ranges = [length_range(item) for item in items]
    varying = [at for at, (shortest, longest) in enumerate(ranges) if shortest != longest]
    first, last = varying[0], varying[-1] + 1
    fixed = sum(shortest for shortest, _ in ranges[:first] + ranges[last:])
    least, most = max(0, least - fixed), None if most is None else most - fixed
    if len(varying) == 1:
        middle = items[first]
    elif cases := _cases(items[first]):
        middle = choice(*(sequence(case, *items[first + 1 : last]) for case in cases))
    else:
        raise OverBudgetError
    return sequence(*items[:first], _fit(middle, least, most, budget), *items[last:])
