"""Operator grammars, such as `e ::= e "+" e | "-" e | n`, as an operand and a list of the rest.

Once its left recursion is gone that rule is `e ::= ("-" e | n) ("+" e)*`. An `e` that ends either
part may stop at its first operand, since the loop reads whatever else it would have read. That
leaves one derivation of each text, where llama.cpp would keep a stack for each bracketing.
"""

from collections.abc import Container, Iterator

from structgen.compiler.gbnf.analysis import cycles
from structgen.compiler.gbnf.draft import Draft
from structgen.compiler.gbnf.tree import (
    Choice,
    Expr,
    Ref,
    Repeat,
    Sequence,
    parts_of,
    repeat,
    sequence,
    with_parts,
)


def separate_operands(draft: Draft) -> None:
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


def _separate(name: str, start: Expr, loop: Expr, cycle: Container[str], draft: Draft) -> None:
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
