"""Questions and rewrites on a regular expression that need no automaton."""

from collections.abc import Callable, Iterator
from functools import cache

from structgen.compiler.automata.budget import Budget, OverBudgetError
from structgen.compiler.automata.dfa import Lengths
from structgen.compiler.gbnf.analysis import nodes
from structgen.compiler.gbnf.tree import (
    EMPTY,
    NEVER,
    Chars,
    Choice,
    Expr,
    Literal,
    Repeat,
    Sequence,
    choice,
    parts_of,
    repeat,
    sequence,
    with_parts,
)
from structgen.text.charset import ANY, CharSet

ANY_TEXT = repeat(Chars(ANY))

_MOST_CASES = 60


def shared_length(left: str, right: str) -> int:
    """Return the length of the common prefix of two texts."""
    differences = (at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differences, min(len(left), len(right)))


def character_sets(expr: Expr) -> Iterator[CharSet]:
    singles: set[str] = set()
    for node in nodes(expr):
        if isinstance(node, Chars):
            yield node.members
        elif isinstance(node, Literal):
            singles.update(node.text)
    yield from map(CharSet.of, sorted(singles))


def length_range(expr: Expr) -> Lengths:
    """Return the lengths of the shortest and the longest match; None means no limit.

    A reference counts as empty, since in a pattern it stands for an assertion.
    """
    if isinstance(expr, Literal):
        return len(expr.text), len(expr.text)
    if isinstance(expr, Chars):
        return 1, 1
    if isinstance(expr, Repeat):
        least, most = length_range(expr.item)
        if most is None or expr.most is None:
            return least * expr.least, 0 if most == 0 else None
        return least * expr.least, most * expr.most
    ranges = [length_range(child) for child in parts_of(expr)] or [(0, 0)]
    leasts = [least for least, _ in ranges]
    mosts = [most for _, most in ranges if most is not None]
    bounded = len(mosts) == len(ranges)
    if isinstance(expr, Choice):
        return min(leasts), max(mosts) if bounded else None
    return sum(leasts), sum(mosts) if bounded else None


def unrolled_size(expr: Expr) -> int:
    """Return how many characters the expression has once its counts are written out."""
    if isinstance(expr, Repeat):
        return unrolled_size(expr.item) * (expr.most or expr.least or 1)
    if isinstance(expr, Literal):
        return len(expr.text)
    return sum(map(unrolled_size, parts_of(expr))) or 1


def matches(expr: Expr, text: str) -> bool:
    """Return whether the expression matches the whole text.

    All positions are followed at once, as the bits of one integer, so nothing backtracks.
    """

    @cache
    def places(test: CharSet | str) -> int:
        return int("0" + "".join("01"[character in test] for character in reversed(text)), 2)

    def ends(node: Expr, starts: int) -> int:
        if not starts:
            return 0
        if isinstance(node, Chars):
            return (starts & places(node.members)) << 1
        if isinstance(node, Repeat):
            return _ends_of_repeat(node, starts, ends)
        if isinstance(node, Choice):
            reached = 0
            for option in node.options:
                reached |= ends(option, starts)
            return reached
        for character in node.text if isinstance(node, Literal) else "":
            starts = starts and (starts & places(character)) << 1
        for item in parts_of(node):
            starts = ends(item, starts)
        return starts

    return bool(ends(expr, 1) >> len(text))


def _ends_of_repeat(node: Repeat, starts: int, ends: Callable[[Expr, int], int]) -> int:
    for _ in range(node.least):
        before, starts = starts, ends(node.item, starts)
        if starts == before:
            break
    reached, count = starts, node.least
    while starts and count != node.most:
        starts = ends(node.item, starts) & ~reached
        reached |= starts
        count += 1
    return reached


def without_empty_loops(expr: Expr, budget: Budget) -> Expr:
    """Rewrite each repeat whose item can be empty, since llama.cpp aborts on those."""
    budget.spend()
    expr = with_parts(expr, lambda child: without_empty_loops(child, budget))
    if not isinstance(expr, Repeat):
        return expr
    if length_range(expr.item)[0]:
        return _flattened(expr.item, expr.least, expr.most)
    return _flattened(_non_empty(expr.item, budget), 0, expr.most)


def _flattened(item: Expr, least: int, most: int | None) -> Expr:
    """Merge nested repeats, so that `(x+){2,5}` becomes the unambiguous `x{2,}`."""
    if isinstance(item, Repeat) and item.least <= 1:
        product = None if most is None or item.most is None else most * item.most
        return repeat(item.item, least * item.least, product)
    return repeat(item, least, most)


def _non_empty(expr: Expr, budget: Budget) -> Expr:
    budget.spend(sum(1 for _ in nodes(expr)))
    if length_range(expr)[0]:
        return expr
    if isinstance(expr, Repeat):
        return repeat(expr.item, 1, expr.most)
    if isinstance(expr, Sequence):
        items = expr.items
        budget.spend(len(items) * sum(1 for _ in nodes(expr)))
        return choice(
            *(sequence(_non_empty(item, budget), *items[at + 1 :]) for at, item in enumerate(items))
        )
    return NEVER if expr == EMPTY else with_parts(expr, lambda option: _non_empty(option, budget))


def with_lengths(expr: Expr, least: int, most: int | None) -> Expr | None:
    """Fold length limits into the expression's counts: `[a-z]+` up to 255 is `[a-z]{1,255}`.

    Returns None where counts cannot express the limits, as when two repeats share the length.
    """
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
    if cases := _length_cases(expr):
        return choice(*(_fit(case, least, most, budget) for case in cases))
    if isinstance(expr, Repeat):
        return _fit_repeat(expr, least, most)
    raise OverBudgetError


def _length_cases(expr: Expr) -> tuple[Expr, ...]:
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
    elif cases := _length_cases(items[first]):
        middle = choice(*(sequence(case, *items[first + 1 : last]) for case in cases))
    else:
        raise OverBudgetError
    return sequence(*items[:first], _fit(middle, least, most, budget), *items[last:])
