"""Thompson's construction, the subset construction, and an estimate of ambiguity."""

from collections import defaultdict
from collections.abc import Iterable

from structgen.compiler.automata.budget import STEPS, Budget, OverBudgetError
from structgen.compiler.automata.dfa import Alphabet, Dfa, Mask, build_dfa, disjoint
from structgen.compiler.automata.expressions import ANY_TEXT, character_sets
from structgen.compiler.gbnf.tree import (
    Chars,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    parts_of,
    repeat,
    with_parts,
)

FINAL = 0
MATCHED = 1
"""The state that accepts whatever text follows."""

_Subset = frozenset[int]
_STATES_A_STEP = 4
_STEPS_A_COPY = 8  # Spent in advance, so that a count that cannot fit is refused at once.

_HEAVIEST = 7
_WILDCARD_WEIGHT = 4
_WILDCARD_SIZE = 1000


class Nfa:
    """A nondeterministic automaton, in which a state with mask 0 has only empty transitions.

    Any other state reads one character of its mask. The state made for a reference is listed in
    `guards`, and may be passed only where that assertion holds.
    """

    def __init__(self, alphabet: Alphabet, budget: Budget) -> None:
        self.alphabet, self.budget = alphabet, budget
        self.masks: list[Mask] = [0, alphabet.everything]
        self.exits: list[tuple[int, ...]] = [(), (MATCHED,)]
        self.guards: dict[int, Ref] = {}
        self._twins: dict[int, int] = {}
        self._closures: dict[int, _Subset] = {}

    def state(self, mask: Mask, *exits: int) -> int:
        self.budget.spend()
        self.masks.append(mask)
        self.exits.append(exits)
        return len(self.masks) - 1

    def add(self, expr: Expr, then: int) -> int:
        """Add the states of `expr`, leading to state `then`, and return the first of them."""
        if isinstance(expr, Chars):
            mask = self.alphabet.mask(expr.members)
            return self.state(mask, then) if mask else self.state(0)
        if isinstance(expr, Choice):
            return self.state(0, *(self.add(option, then) for option in expr.options))
        if isinstance(expr, Repeat):
            return self._add_repeat(expr, then)
        if isinstance(expr, Ref):
            then = self.state(0, then)
            self.guards[then] = expr
        elif isinstance(expr, Literal):
            for mask in map(self.alphabet.class_of, reversed(expr.text)):
                then = self.state(mask, then) if mask else self.state(0)
        else:
            for item in reversed(parts_of(expr)):
                then = self.add(item, then)
        return then

    def _add_repeat(self, expr: Repeat, then: int) -> int:
        if then in (FINAL, MATCHED) and expr == ANY_TEXT:
            return MATCHED
        start, copies = then, expr.least
        self.budget.spend(_STEPS_A_COPY * (expr.most or expr.least))
        if expr.most is None:
            loop = self.state(0)
            body = self.add(expr.item, loop)
            self.exits[loop] = (body, then)
            start, copies = (body, copies - 1) if copies else (loop, 0)
        else:
            start = self._add_optional_copies(expr.item, expr.most - expr.least, then)
        for _ in range(copies):
            start = self.add(expr.item, start)
        return start

    def _add_optional_copies(self, item: Expr, count: int, then: int) -> int:
        start, first = then, len(self.masks)
        for _ in range(count):
            before = len(self.masks)
            start = self.state(0, self.add(item, start), then)
            for state in range(before, len(self.masks)) if count > 1 else ():
                self._twins.setdefault(state, first + state - before)
        return start

    def strongest(self, states: Iterable[int]) -> _Subset:
        """Drop each state that its twin in an earlier copy of the same repeat subsumes.

        The twin with the most copies left accepts all that the others do. Without this pruning,
        `.*a.{0,30}` has 2**30 subsets.
        """
        if not self._twins:
            return frozenset(states)
        return frozenset({self._twins.get(at, at): at for at in sorted(states)}.values())

    def closure(self, start: int) -> _Subset:
        """Return the epsilon closure of `start`, keeping only states that read or accept."""
        if start not in self._closures:
            seen, pending = {start}, [start]
            for state in pending:
                if not self.masks[state]:
                    fresh = [target for target in self.exits[state] if target not in seen]
                    seen.update(fresh)
                    pending += fresh
            self.budget.spend(len(seen) // 2)
            self._closures[start] = frozenset(at for at in seen if self.masks[at] or at == FINAL)
        return self._closures[start]

    def readers(self, states: _Subset) -> list[tuple[Mask, list[int]]]:
        """Group the states by the disjoint sets of characters that they can read."""
        by_mask: defaultdict[Mask, list[int]] = defaultdict(list)
        for state in states:
            by_mask[self.masks[state]].append(state)
        self.budget.spend(1 + len(states) // 2)
        return disjoint(by_mask.items())

    def after(self, readers: Iterable[int]) -> _Subset:
        closures = [self.closure(self.exits[state][0]) for state in readers]
        self.budget.spend(1 + sum(map(len, closures)) // _STATES_A_STEP)
        reached = closures[0].union(*closures[1:]) if len(closures) > 1 else closures[0]
        return self.closure(MATCHED) if MATCHED in reached else reached


def determinise(expr: Expr) -> Dfa:
    nfa = Nfa(Alphabet(character_sets(expr)), Budget())

    def follow(states: _Subset) -> list[tuple[Mask, _Subset]]:
        return [(mask, nfa.strongest(nfa.after(readers))) for mask, readers in nfa.readers(states)]

    def accepts(states: _Subset) -> bool:
        return FINAL in states or MATCHED in states

    return build_dfa(nfa.alphabet, nfa.closure(nfa.add(expr, FINAL)), follow, accepts, nfa.budget)


def is_nearly_deterministic(expr: Expr) -> bool:
    """Estimate whether llama.cpp can follow the expression quickly as it stands.

    llama.cpp keeps a stack for each live alternative, and tests every token against each. A few
    narrow stacks cost little, but two that take almost any character double the cost of a token
    mask. The estimate affects only speed, never the language.
    """
    try:
        nfa = Nfa(Alphabet(character_sets(expr)), Budget(STEPS // 3))
        # Not straight to FINAL: llama.cpp keeps its other stacks even once anything may follow.
        return _stays_light(nfa, nfa.add(_shortened(expr), nfa.state(0, FINAL)))
    except OverBudgetError:
        return False


def _stays_light(nfa: Nfa, start: int) -> bool:
    weights = {
        mask: _WILDCARD_WEIGHT if len(nfa.alphabet.members(mask)) > _WILDCARD_SIZE else 1
        for mask in set(nfa.masks)
    }
    pending = [nfa.closure(start)]
    seen = set(pending)
    while pending:
        for _, readers in nfa.readers(pending.pop()):
            if len(readers) > 1 and sum(weights[nfa.masks[at]] for at in readers) > _HEAVIEST:
                return False
            if (reached := nfa.after(readers)) not in seen:
                seen.add(reached)
                pending.append(reached)
    return True


def _shortened(expr: Expr) -> Expr:
    """Lower each count to the least at which an ambiguous repeat is still found too heavy."""
    expr = with_parts(expr, _shortened)
    if not isinstance(expr, Repeat):
        return expr
    least = min(expr.least, _HEAVIEST + 1)
    most = expr.most and least + min(expr.most - expr.least, _HEAVIEST + 1)
    return repeat(expr.item, least, most)
