"""Intersection, union, difference and limits on length, as crawls over pairs of states."""

from collections.abc import Callable, Iterator

from structgen.compiler.automata.alphabet import Alphabet, Mask
from structgen.compiler.automata.budget import STEPS, Budget, OverBudgetError, unlimited
from structgen.compiler.automata.dfa import OUTSIDE, STATE_COST, Dfa, Row, crawl

_Pair = tuple[int, int]
_TESTS_A_STEP = 8  # Testing two masks is far quicker than making an edge.


def product(left: Dfa, right: Dfa, keep: Callable[[bool, bool], bool]) -> Dfa:
    """The texts for which `keep(in left, in right)` holds. `keep(False, False)` must not."""
    alphabet = Alphabet([*left.labels().values(), *right.labels().values()])
    left_rows = _rows_over(alphabet, left, total=keep(False, True))
    right_rows = _rows_over(alphabet, right, total=keep(True, False))
    left_accepts, right_accepts = [*left.accepting, False], [*right.accepting, False]
    budget = Budget()

    def follow(pair: _Pair) -> list[tuple[Mask, _Pair]]:
        mine, theirs = left_rows[pair[0]], right_rows[pair[1]]
        budget.spend(len(mine) * len(theirs) // _TESTS_A_STEP)
        return [(shared, (a, b)) for m, a in mine for n, b in theirs if (shared := m & n)]

    def accepts(pair: _Pair) -> bool:
        return keep(left_accepts[pair[0]], right_accepts[pair[1]])

    return crawl(alphabet, (0, 0), follow, accepts, budget)


def complement(dfa: Dfa) -> Dfa:
    rows = _completed(dfa.rows, dfa.alphabet)
    accepting = [*dfa.accepting, False]
    return crawl(dfa.alphabet, 0, rows.__getitem__, lambda at: not accepting[at], unlimited())


def within_lengths(dfa: Dfa, least: int, most: int | None) -> Dfa:
    """Counts characters beside the state, and stops counting once no limit can matter."""
    if not dfa.rows:
        return dfa
    last = least if most is None else most
    # A state that loops is met again at every count, so a hopeless limit is known beforehand.
    loops = [row for at, row in enumerate(dfa.rows) if any(target == at for _, target in row)]
    if (last - len(dfa.rows)) * sum(STATE_COST + len(row) for row in loops) > STEPS:
        raise OverBudgetError

    def follow(pair: _Pair) -> Iterator[tuple[Mask, _Pair]]:
        state, count = pair
        if count != most:
            count = min(count + 1, last)
            for mask, target in dfa.rows[state]:
                yield mask, (target, count)

    return crawl(dfa.alphabet, (0, 0), follow, lambda at: at[1] >= least and dfa.accepting[at[0]])


def same(left: Dfa, right: Dfa) -> bool:
    """Whether two minimal automata are one language: minimising numbers states canonically."""

    def edges(dfa: Dfa) -> list[object]:
        return [[(dfa.alphabet.members(mask), to) for mask, to in row] for row in dfa.rows]

    return left.accepting == right.accepting and edges(left) == edges(right)


def _rows_over(alphabet: Alphabet, dfa: Dfa, *, total: bool) -> list[Row]:
    masks = {mask: alphabet.mask(members) for mask, members in dfa.labels().items()}
    rows = [[(masks[mask], target) for mask, target in row] for row in dfa.rows]
    return _completed(rows, alphabet) if total else [*rows, []]


def _completed(rows: list[Row], alphabet: Alphabet) -> list[Row]:
    """With an edge for every character. The row added last is the one that `OUTSIDE` indexes."""
    complete = []
    for row in [*rows, []]:
        rest = alphabet.everything - sum(mask for mask, _ in row)
        complete.append([*row, (rest, OUTSIDE)] if rest else row)
    return complete
