"""Removes left recursion, empty loops, and chains of rules too long for llama.cpp to load.

A rule is read as an equation, `a = text | b rest-after-b | c rest-after-c`, in which b and c are
its left corners. Substitution removes a corner, and `a = x | a y` is solved as `a = x y*`.
"""

from collections.abc import Container, Iterator

from structgen.compiler.gbnf.analysis import Descents, components, cycles, is_nullable, left_corners
from structgen.compiler.gbnf.passes.rewriter import Rewriter
from structgen.compiler.gbnf.tree import (
    EMPTY,
    Choice,
    Expr,
    Grammar,
    Ref,
    Repeat,
    Sequence,
    choice,
    optional,
    parts_of,
    repeat,
    sequence,
    with_parts,
)

# An equation maps each left corner to what may follow it, and None to the options that have no
# corner. It describes only non-empty matches, of its rule and of its corners alike.
_Equation = dict[str | None, list[Expr]]

_MAX_LEVELS = 50
_MAX_VISITS = 2_000


def remove_left_recursion(rewriter: Rewriter) -> None:
    for cycle in cycles(_corner_graph(rewriter)):
        members = set(cycle)
        unsolved = {
            name: _equation(rewriter.rules[name], members, rewriter, name) for name in cycle
        }
        for name in reversed(cycle):
            equation = _solved(unsolved.pop(name), name, rewriter)
            rewriter.spend(len(unsolved), name)
            users = [other for other in unsolved.values() if name in other]
            if users and None in equation:
                equation[None] = [rewriter.copyable(choice(*equation[None]), name)]
            for other in users:
                _substitute(other, name, equation, rewriter)
            _define(name, equation, rewriter)


def shorten_descents(rewriter: Rewriter) -> None:
    """Inline left corners wherever the chain of rules before a character has grown too long."""
    graph = _corner_graph(rewriter)
    order = {name: place for place, (name,) in enumerate(components(graph))}
    descents = Descents(rewriter.rules, max_levels=4 * _MAX_LEVELS)
    for name in order:
        descent = descents.of_rule(name)
        if descent.levels > _MAX_LEVELS or descent.visits > _MAX_VISITS:
            equation = _equation(rewriter.rules[name], order, rewriter, name)
            while corners := [corner for corner in equation if corner is not None]:
                rewriter.spend(len(corners) // 10, name)
                top = max(corners, key=order.__getitem__)
                _substitute(
                    equation, top, _equation(rewriter.rules[top], order, rewriter, top), rewriter
                )
            body = choice(*equation.get(None, ()))
            rewriter.rules[name] = optional(body) if descent.nullable else body
            descents.forget(name)
            descents.of_rule(name)


def _corner_graph(rewriter: Rewriter) -> dict[str, list[str]]:
    return {name: left_corners(body, rewriter.nullable) for name, body in rewriter.rules.items()}


def _equation(expr: Expr, corners: Container[str], rewriter: Rewriter, owner: str) -> _Equation:
    equation: _Equation = {}

    def add(part: Expr, rest: Expr) -> None:
        rewriter.spend(1, owner)
        if isinstance(part, Choice):
            for option in part.options:
                add(option, rest)
        elif not any(name in corners for name in left_corners(part, rewriter.nullable)):
            equation.setdefault(None, []).append(sequence(rewriter.nonempty(part, owner), rest))
        elif isinstance(part, Ref):
            equation.setdefault(part.name, []).append(rest)
        elif isinstance(part, Repeat):
            least = 0 if is_nullable(part, rewriter.nullable) else part.least - 1
            more = repeat(part.item, least, part.most and part.most - 1)
            add(part.item, sequence(more, rest))
        elif isinstance(part, Sequence):
            for place, item in enumerate(part.items, 1):
                rewriter.spend(len(part.items) - place, owner)
                add(item, sequence(*part.items[place:], rest))
                if not is_nullable(item, rewriter.nullable):
                    break

    add(expr, EMPTY)
    return equation


def _solved(equation: _Equation, name: str, rewriter: Rewriter) -> _Equation:
    if name not in equation:
        return equation
    loop = repeat(rewriter.nonempty(choice(*equation.pop(name)), name))
    if len(equation) > 1:
        loop = rewriter.copyable(loop, name)
    return {corner: [sequence(choice(*rests), loop)] for corner, rests in equation.items()}


def _substitute(equation: _Equation, name: str, definition: _Equation, rewriter: Rewriter) -> None:
    after = rewriter.copyable(choice(*equation.pop(name)), name)
    for corner, rests in definition.items():
        rewriter.spend(len(rests), name)
        rest = choice(*rests) if corner is None else rewriter.copyable(choice(*rests), name)
        equation.setdefault(corner, []).append(sequence(rest, after))


def _define(name: str, equation: _Equation, rewriter: Rewriter) -> None:
    def start(corner: str | None) -> Expr:
        return EMPTY if corner is None else rewriter.nonempty(Ref(corner), name)

    body = choice(*(sequence(start(corner), choice(*rests)) for corner, rests in equation.items()))
    if name in rewriter.nullable:
        body = optional(rewriter.define_nonempty(name, body))
    rewriter.rules[name] = body


def loadable(grammar: Grammar) -> Grammar:
    """Apply the passes without which llama.cpp refuses a grammar or crashes on it."""
    return with_short_descents(without_empty_cycles(grammar))


def with_short_descents(grammar: Grammar) -> Grammar:
    rewriter = Rewriter(grammar)
    shorten_descents(rewriter)
    return rewriter.finished()


def without_empty_cycles(grammar: Grammar) -> Grammar:
    """Rewrite the grammar so that every rule and repeat reads a character before it recurs."""
    rewriter = Rewriter(grammar)
    remove_left_recursion(rewriter)
    for name, body in list(rewriter.rules.items()):
        rewriter.rules[name] = _without_empty_repeats(body, name, rewriter)
    return rewriter.finished()


def _without_empty_repeats(expr: Expr, owner: str, rewriter: Rewriter) -> Expr:
    if isinstance(expr, Sequence):
        expr = _with_repeats_joined(expr)
    expr = with_parts(expr, lambda part: _without_empty_repeats(part, owner, rewriter))
    if (
        not isinstance(expr, Repeat)
        or expr.most == 1
        or not is_nullable(expr.item, rewriter.nullable)
    ):
        return expr
    item = rewriter.nonempty(expr.item, owner)
    if isinstance(item, Repeat) and item.least == 1:
        return repeat(item.item, 0, item.most and expr.most and item.most * expr.most)
    return repeat(item, 0, expr.most)


def _with_repeats_joined(expr: Sequence) -> Expr:
    """Join adjacent repeats of one item: `x? x? x?` keeps a stack for each x, `x{0,3}` only one."""
    items: list[Expr] = []
    for item in expr.items:
        last = items[-1] if items else None
        if isinstance(item, Repeat) and isinstance(last, Repeat) and item.item == last.item:
            most = item.most and last.most and item.most + last.most
            items[-1] = repeat(item.item, item.least + last.least, most)
        else:
            items.append(item)
    return sequence(*items)


def separate_operands(rewriter: Rewriter) -> None:
    """Rewrite operator rules, such as `e ::= e "+" e | "-" e | n`, as an operand and a loop.

    Without its left recursion that rule is `e ::= ("-" e | n) ("+" e)*`. An `e` that ends either
    part may stop at its first operand, since the loop reads whatever else it would have read. That
    leaves one derivation of each text, where llama.cpp would keep a stack for each bracketing.
    """
    graph = {
        name: [last for part in _start_and_loop(body) or (body,) for last in _last_rules(part)]
        for name, body in rewriter.rules.items()
    }
    for cycle in cycles(graph):
        members = set(cycle)
        for name in cycle:
            if parts := _start_and_loop(rewriter.rules[name]):
                _separate(name, *parts, members, rewriter)


def _start_and_loop(body: Expr) -> tuple[Expr, Expr] | None:
    if isinstance(body, Sequence):
        *start, last = body.items
        if isinstance(last, Repeat) and (last.least, last.most) == (0, None):
            return sequence(*start), last.item
    return None


def _has_last_parts(expr: Expr) -> bool:
    return isinstance(expr, Choice) or (isinstance(expr, Repeat) and expr.most == 1)


def _last_rules(expr: Expr) -> Iterator[str]:
    if isinstance(expr, Ref):
        yield expr.name
    elif isinstance(expr, Sequence):
        yield from _last_rules(expr.items[-1])
    elif _has_last_parts(expr):
        for part in parts_of(expr):
            yield from _last_rules(part)


def _separate(
    name: str, start: Expr, loop: Expr, cycle: Container[str], rewriter: Rewriter
) -> None:
    """Split the operand from rule `name`, copying the rules of `cycle` to end in that operand."""

    def shortened(expr: Expr) -> Expr:
        rewriter.spend(1, name)
        if isinstance(expr, Ref) and expr.name in cycle:
            if expr.name not in copies:
                copies[expr.name] = rewriter.derive(expr.name, "operand", rewriter.rules[expr.name])
                pending.append(copies[expr.name].name)
            return copies[expr.name]
        if isinstance(expr, Sequence):
            return sequence(*expr.items[:-1], shortened(expr.items[-1]))
        return with_parts(expr, shortened) if _has_last_parts(expr) else expr

    operand = rewriter.derive(name, "operand", start)
    copies, pending = {name: operand}, [operand.name]
    body = sequence(operand, repeat(shortened(loop)))
    while pending:
        copy = pending.pop()
        rewriter.rules[copy] = shortened(rewriter.rules[copy])
    rewriter.rules[name] = body
