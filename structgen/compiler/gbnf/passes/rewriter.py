"""The working copy of a grammar, and the operations that all passes share."""

from collections import Counter
from itertools import islice

from structgen.compiler.gbnf.analysis import can_end, is_nullable, nodes, reachable, rules_that
from structgen.compiler.gbnf.tree import (
    NEVER,
    ROOT,
    Choice,
    Expr,
    Grammar,
    Ref,
    Repeat,
    Sequence,
    choice,
    derived_name,
    origin,
    parts_of,
    repeat,
    sequence,
    with_parts,
)
from structgen.errors import ConstraintError

MAX_DEPTH = 24
"""Expressions nest no deeper, so that code may recurse over them."""
_MOST_NODES_COPIED = 12
_WORK_LIMIT = 2_000_000


class Rewriter:
    """A grammar under rewriting. A pass may change `rules` if each keeps its language."""

    def __init__(self, grammar: Grammar) -> None:
        self.rules = reachable(grammar)
        self.nullable: set[str] = set()
        self._derived: Counter[str] = Counter()
        self._nonempty: dict[str, Ref] = {}
        self._undefined: set[str] = set()
        self._work = 0
        self._cut_deep_expressions()
        self.rules = _without_dead_rules(self.rules)
        self.nullable = rules_that(is_nullable, self.rules)

    def finished(self) -> dict[str, Expr]:
        while self._undefined:
            for name in sorted(self._undefined):
                self.define_nonempty(name, self.nonempty(self.rules[name], name))
        return _without_dead_rules(self.rules)

    def spend(self, work: int, rule: str) -> None:
        self._work += work
        if self._work > _WORK_LIMIT:
            raise ConstraintError(
                f"Rule '{origin(rule)}' begins with too many other rules to be rewritten "
                "for llama.cpp.",
                hint="Begin more rules with text of their own, or join small rules into one.",
            )

    def derive(self, owner: str, role: str, body: Expr = NEVER) -> Ref:
        """Add a rule that plays `role` for rule `owner`, and return a reference to it."""
        name = stem = derived_name(owner, role)
        while name in self.rules:
            self._derived[stem] += 1
            name = f"{stem}-{self._derived[stem] + 1}"
        self.rules[name] = body
        if is_nullable(body, self.nullable):
            self.nullable.add(name)
        return Ref(name)

    def copyable(self, expr: Expr, owner: str) -> Expr:
        """Return `expr` if it is small enough to copy, or else a reference to a rule for it."""
        large = next(islice(nodes(expr), _MOST_NODES_COPIED, None), None)
        return self.derive(owner, "part", expr) if large else expr

    def nonempty(self, expr: Expr, owner: str) -> Expr:
        """Return `expr` less the empty text. `finished` defines the rules that this needs."""
        if not is_nullable(expr, self.nullable):
            return expr
        if isinstance(expr, Ref):
            return self._nonempty_rule(expr.name)
        if isinstance(expr, Choice):
            return choice(*(self.nonempty(option, owner) for option in expr.options))
        if isinstance(expr, Repeat):
            return repeat(self.nonempty(expr.item, owner), 1, expr.most)
        if isinstance(expr, Sequence):
            middle = len(expr.items) // 2
            front = self.nonempty(sequence(*expr.items[:middle]), owner)
            back = self.copyable(sequence(*expr.items[middle:]), owner)
            return choice(sequence(front, back), self.nonempty(back, owner))
        return NEVER

    def define_nonempty(self, name: str, body: Expr) -> Ref:
        """Define the rule that `nonempty` uses in place of rule `name`."""
        rule = self._nonempty_rule(name)
        self.rules[rule.name] = body
        self._undefined.discard(name)
        return rule

    def _nonempty_rule(self, name: str) -> Ref:
        if name not in self._nonempty:
            self._nonempty[name] = self.derive(name, "nonempty")
            self._undefined.add(name)
        return self._nonempty[name]

    def _cut_deep_expressions(self) -> None:
        def cut(expr: Expr, depth: int) -> Expr:
            if not parts_of(expr):
                return expr
            if depth < MAX_DEPTH:
                return with_parts(expr, lambda part: cut(part, depth + 1))
            rule = self.derive(name, "part")
            self.rules[rule.name] = expr
            pending.append(rule.name)
            return rule

        pending = list(self.rules)
        while pending:
            name = pending.pop()
            self.rules[name] = cut(self.rules[name], 0)


def _without_dead_rules(grammar: Grammar) -> dict[str, Expr]:
    def alive(expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr.name not in ending:
            return NEVER
        return with_parts(expr, alive)

    ending = rules_that(can_end, grammar)
    if ROOT not in ending:
        raise ConstraintError("No text satisfies the grammar.")
    if len(ending) == len(grammar):
        return reachable(grammar)
    return reachable({name: alive(body) for name, body in grammar.items()})
