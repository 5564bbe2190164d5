"""Rewritings of rules that begin with rules: left recursion, and descents too long to load.

A rule is read as an equation, `a = text | b rest-after-b | c rest-after-c`, in which b and c are
its left corners. Substitution removes a corner, and `a = x | a y` is solved as `a = x y*`.
"""

from collections.abc import Container

from structgen.compiler.gbnf.analysis import components, cycles, is_nullable, left_corners
from structgen.compiler.gbnf.descent import Descents
from structgen.compiler.gbnf.draft import Draft
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Ref,
    Repeat,
    Sequence,
    choice,
    optional,
    repeat,
    sequence,
)

# What may follow each corner; under None, the options that have no corner. An equation is about
# matches that are not empty, of its rule and of its corners alike.
_Equation = dict[str | None, list[Expr]]

_MAX_LEVELS = 50
_MAX_VISITS = 2_000


def remove_left_recursion(draft: Draft) -> None:
    for cycle in cycles(_corner_graph(draft)):
        members = set(cycle)
        unsolved = {name: _equation(draft.rules[name], members, draft, name) for name in cycle}
        for name in reversed(cycle):
            equation = _solved(unsolved.pop(name), name, draft)
            draft.spend(len(unsolved), name)
            users = [other for other in unsolved.values() if name in other]
            if users and None in equation:
                equation[None] = [draft.brief(choice(*equation[None]), name)]
            for other in users:
                _substitute(other, name, equation, draft)
            _define(name, equation, draft)


def shorten_descents(draft: Draft) -> None:
    """Makes a rule begin with text wherever the way down from it has grown too long."""
    graph = _corner_graph(draft)
    order = {name: place for place, (name,) in enumerate(components(graph))}
    descents = Descents(draft.rules, max_levels=4 * _MAX_LEVELS)
    for name in order:
        descent = descents.of_rule(name)
        if descent.levels > _MAX_LEVELS or descent.visits > _MAX_VISITS:
            equation = _equation(draft.rules[name], order, draft, name)
            while corners := [corner for corner in equation if corner is not None]:
                draft.spend(len(corners) // 10, name)
                top = max(corners, key=order.__getitem__)
                _substitute(equation, top, _equation(draft.rules[top], order, draft, top), draft)
            body = choice(*equation.get(None, ()))
            draft.rules[name] = optional(body) if descent.nullable else body
            descents.forget(name)
            descents.of_rule(name)


def _corner_graph(draft: Draft) -> dict[str, list[str]]:
    return {name: left_corners(body, draft.nullable) for name, body in draft.rules.items()}


def _equation(expr: Expr, corners: Container[str], draft: Draft, owner: str) -> _Equation:
    equation: _Equation = {}

    def add(part: Expr, rest: Expr) -> None:
        draft.spend(1, owner)
        if isinstance(part, Choice):
            for option in part.options:
                add(option, rest)
        elif not any(name in corners for name in left_corners(part, draft.nullable)):
            equation.setdefault(None, []).append(sequence(draft.nonempty(part, owner), rest))
        elif isinstance(part, Ref):
            equation.setdefault(part.name, []).append(rest)
        elif isinstance(part, Repeat):
            least = 0 if is_nullable(part, draft.nullable) else part.least - 1
            more = repeat(part.item, least, part.most and part.most - 1)
            add(part.item, sequence(more, rest))
        elif isinstance(part, Sequence):
            for place, item in enumerate(part.items, 1):
                draft.spend(len(part.items) - place, owner)
                add(item, sequence(*part.items[place:], rest))
                if not is_nullable(item, draft.nullable):
                    break

    add(expr, EMPTY)
    return equation


def _solved(equation: _Equation, name: str, draft: Draft) -> _Equation:
    if name not in equation:
        return equation
    loop = repeat(draft.nonempty(choice(*equation.pop(name)), name))
    if len(equation) > 1:
        loop = draft.brief(loop, name)
    return {corner: [sequence(choice(*rests), loop)] for corner, rests in equation.items()}


def _substitute(equation: _Equation, name: str, definition: _Equation, draft: Draft) -> None:
    after = draft.brief(choice(*equation.pop(name)), name)
    for corner, rests in definition.items():
        draft.spend(len(rests), name)
        rest = choice(*rests) if corner is None else draft.brief(choice(*rests), name)
        equation.setdefault(corner, []).append(sequence(rest, after))


def _define(name: str, equation: _Equation, draft: Draft) -> None:
    def start(corner: str | None) -> Expr:
        return EMPTY if corner is None else draft.nonempty(Ref(corner), name)

    body = choice(*(sequence(start(corner), choice(*rests)) for corner, rests in equation.items()))
    if name in draft.nullable:
        body = optional(draft.define_nonempty(name, body))
    draft.rules[name] = body
