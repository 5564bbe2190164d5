"""The rewritings without which llama.cpp refuses a grammar, or dies of it."""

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

# What may follow each corner; under None, the options that have no corner. An equation is about
# matches that are not empty, of its rule and of its corners alike.
_Equation = dict[str | None, list[Expr]]

_MAX_LEVELS = 50
_MAX_VISITS = 2_000


def remove_left_recursion(draft: Rewriter) -> None:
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


def shorten_descents(draft: Rewriter) -> None:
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


def _corner_graph(draft: Rewriter) -> dict[str, list[str]]:
    return {name: left_corners(body, draft.nullable) for name, body in draft.rules.items()}


def _equation(expr: Expr, corners: Container[str], draft: Rewriter, owner: str) -> _Equation:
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


def _solved(equation: _Equation, name: str, draft: Rewriter) -> _Equation:
    if name not in equation:
        return equation
    loop = repeat(draft.nonempty(choice(*equation.pop(name)), name))
    if len(equation) > 1:
        loop = draft.brief(loop, name)
    return {corner: [sequence(choice(*rests), loop)] for corner, rests in equation.items()}


def _substitute(equation: _Equation, name: str, definition: _Equation, draft: Rewriter) -> None:
    after = draft.brief(choice(*equation.pop(name)), name)
    for corner, rests in definition.items():
        draft.spend(len(rests), name)
        rest = choice(*rests) if corner is None else draft.brief(choice(*rests), name)
        equation.setdefault(corner, []).append(sequence(rest, after))


def _define(name: str, equation: _Equation, draft: Rewriter) -> None:
    def start(corner: str | None) -> Expr:
        return EMPTY if corner is None else draft.nonempty(Ref(corner), name)

    body = choice(*(sequence(start(corner), choice(*rests)) for corner, rests in equation.items()))
    if name in draft.nullable:
        body = optional(draft.define_nonempty(name, body))
    draft.rules[name] = body


def loadable(grammar: Grammar) -> Grammar:
    return with_short_descents(without_empty_cycles(grammar))


def with_short_descents(grammar: Grammar) -> Grammar:
    draft = Rewriter(grammar)
    shorten_descents(draft)
    return draft.finished()


def without_empty_cycles(grammar: Grammar) -> Grammar:
    """The same language, by rules and repeats that read a character before they come round."""
    draft = Rewriter(grammar)
    remove_left_recursion(draft)
    for name, body in list(draft.rules.items()):
        draft.rules[name] = _with_sound_repeats(body, name, draft)
    return draft.finished()


def _with_sound_repeats(expr: Expr, owner: str, draft: Rewriter) -> Expr:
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


def separate_operands(draft: Rewriter) -> None:
    graph = {
        name: [last for part in _start_and_loop(body) or (body,) for last in _last_rules(part)]
        for name, body in draft.rules.items()
    }
    for cycle in cycles(graph):
        members = set(cycle)
        for name in cycle:
            if parts := _start_and_loop(draft.rules[name]):
                _separate(name, *parts, members, draft)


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


def _separate(name: str, start: Expr, loop: Expr, cycle: Container[str], draft: Rewriter) -> None:
    """Other rules of `cycle` end in rule `name` too, and get copies that end in its operand."""

    def shortened(expr: Expr) -> Expr:
        draft.spend(1, name)
        if isinstance(expr, Ref) and expr.name in cycle:
            if expr.name not in copies:
                copies[expr.name] = draft.derive(expr.name, "operand", draft.rules[expr.name])
                pending.append(copies[expr.name].name)
            return copies[expr.name]
        if isinstance(expr, Sequence):
            return sequence(*expr.items[:-1], shortened(expr.items[-1]))
        return with_parts(expr, shortened) if _has_last_parts(expr) else expr

    operand = draft.derive(name, "operand", start)
    copies, pending = {name: operand}, [operand.name]
    body = sequence(operand, repeat(shortened(loop)))
    while pending:
        copy = pending.pop()
        draft.rules[copy] = shortened(draft.rules[copy])
    draft.rules[name] = body
