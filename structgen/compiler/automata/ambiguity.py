"""Whether an expression can be given to llama.cpp as it stands.

llama.cpp keeps a stack for each alternative that is still alive, and tests every token against
each. A few narrow ones cost little; two that take almost any character double the cost of a mask.
"""

from structgen.compiler.automata.alphabet import Alphabet
from structgen.compiler.automata.budget import STEPS, Budget, OverBudgetError
from structgen.compiler.automata.expressions import character_sets
from structgen.compiler.automata.nfa import FINAL, Nfa
from structgen.compiler.gbnf.tree import Expr, Repeat, repeat, with_parts

_HEAVIEST = 7
_WILDCARD_WEIGHT = 4
_WILDCARD_SIZE = 1000


def is_nearly_deterministic(expr: Expr) -> bool:
    """An estimate, made with the counts cut short. It decides speed, never the language."""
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
    """Keeps just enough of each count for an ambiguous one to be too heavy."""
    expr = with_parts(expr, _shortened)
    if not isinstance(expr, Repeat):
        return expr
    least = min(expr.least, _HEAVIEST + 1)
    most = expr.most and least + min(expr.most - expr.least, _HEAVIEST + 1)
    return repeat(expr.item, least, most)
