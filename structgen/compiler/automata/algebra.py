"""Operations on automata: product, complement, limits on length, minimisation, equivalence."""

from collections import defaultdict
from collections.abc import Callable

from structgen.compiler.automata.budget import STEPS, Budget, OverBudgetError, unlimited
from structgen.compiler.automata.dfa import OUTSIDE, STATE_COST, Alphabet, Dfa, Mask, Row, build_dfa

_Pair = tuple[int, int]
_Signature = tuple[bool, tuple[tuple[int, Mask], ...]]
"""Whether a state accepts, and the mask that leads to each of its successors."""
_TESTS_A_STEP = 8  # Testing two masks is far quicker than making an edge.


def product(left: Dfa, right: Dfa, keep: Callable[[bool, bool], bool]) -> Dfa:
    """Build the automaton of the texts for which `keep(in left, in right)` is true.

    `keep(False, False)` must be false.
    """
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

    return build_dfa(alphabet, (0, 0), follow, accepts, budget)


def complement(dfa: Dfa) -> Dfa:
    rows = _completed(dfa.rows, dfa.alphabet)
    accepting = [*dfa.accepting, False]
    return build_dfa(dfa.alphabet, 0, rows.__getitem__, lambda at: not accepting[at], unlimited())


def within_lengths(dfa: Dfa, least: int, most: int | None) -> Dfa:
    """Return the minimal automaton of the texts that have `least` to `most` characters.

    Each state is paired with a count, which stops growing once no limit can matter.
    """
    if not dfa.rows:
        return dfa
    last = least if most is None else most
    # A state that loops is met again at every count, so a hopeless limit is known beforehand.
    loops = [row for at, row in enumerate(dfa.rows) if any(target == at for _, target in row)]
    if (last - len(dfa.rows)) * sum(STATE_COST + len(row) for row in loops) > STEPS:
        raise OverBudgetError
    if most is not None:
        return _unrolled(dfa, least, most)

    def follow(pair: _Pair) -> list[tuple[Mask, _Pair]]:
        count = min(pair[1] + 1, least)
        return [(mask, (target, count)) for mask, target in dfa.rows[pair[0]]]

    def accepts(pair: _Pair) -> bool:
        return pair[1] == least and dfa.accepting[pair[0]]

    return minimise(build_dfa(dfa.alphabet, (0, 0), follow, accepts))


def _unrolled(dfa: Dfa, least: int, most: int) -> Dfa:
    """Pair states with counts up to `most`, merging equivalent pairs as they are made.

    The result has no cycle, so going back from the longest texts, two states are equivalent exactly
    when their edges are equal (Revuz's algorithm). That is several times quicker than `minimise`.
    """
    rows = [sorted(row, key=_first_class) for row in dfa.rows]
    budget, layers = Budget(), [{0}]
    while len(layers) <= most and layers[-1]:
        budget.spend(sum(STATE_COST + len(rows[state]) for state in layers[-1]))
        layers.append({target for state in layers[-1] for _, target in rows[state]})
    budget.spend(STATE_COST * len(layers[-1]))
    merged: dict[_Signature, int] = {}
    following: dict[int, int] = {}
    for count in reversed(range(len(layers))):
        current = {}
        for state in layers[count]:
            edges: dict[int, Mask] = {}
            for mask, target in rows[state]:
                if (number := following.get(target)) is not None:
                    edges[number] = edges.get(number, 0) | mask
            accepts = dfa.accepting[state] and count >= least
            if edges or accepts:
                current[state] = merged.setdefault((accepts, tuple(edges.items())), len(merged))
        following = current
    return _breadth_first(dfa.alphabet, list(merged), following.get(0))


def _breadth_first(alphabet: Alphabet, states: list[_Signature], start: int | None) -> Dfa:
    """Number the states as `minimise` does. With no `start`, the language is empty."""
    order = [] if start is None else [start]
    numbers, rows = dict.fromkeys(order, 0), []
    for state in order:
        row = []
        for target, mask in states[state][1]:
            if target not in numbers:
                numbers[target] = len(order)
                order.append(target)
            row.append((mask, numbers[target]))
        rows.append(row)
    return Dfa(alphabet, rows, [states[state][0] for state in order])


def equivalent(left: Dfa, right: Dfa) -> bool:
    """Return whether two minimal automata accept the same language."""

    def edges(dfa: Dfa) -> list[object]:
        return [[(dfa.alphabet.members(mask), to) for mask, to in row] for row in dfa.rows]

    return left.accepting == right.accepting and edges(left) == edges(right)


def _rows_over(alphabet: Alphabet, dfa: Dfa, *, total: bool) -> list[Row]:
    masks = {mask: alphabet.mask(members) for mask, members in dfa.labels().items()}
    rows = [[(masks[mask], target) for mask, target in row] for row in dfa.rows]
    return _completed(rows, alphabet) if total else [*rows, []]


def _completed(rows: list[Row], alphabet: Alphabet) -> list[Row]:
    """Add a dead state, and an edge to it for every character that a row lacks.

    The dead state is the last row, which `OUTSIDE` (-1) indexes.
    """
    complete = []
    for row in [*rows, []]:
        rest = alphabet.everything - sum(mask for mask, _ in row)
        complete.append([*row, (rest, OUTSIDE)] if rest else row)
    return complete


def minimise(dfa: Dfa) -> Dfa:
    """Minimise by Hopcroft's algorithm, splitting on whole masks instead of single characters.

    States are numbered canonically, so equal languages have equal rows.
    """
    if not dfa.rows:
        return dfa
    block_of = _blocks(dfa)
    member = {block: state for state, block in enumerate(block_of)}

    def follow(block: int) -> Row:
        edges = [(mask, block_of[target]) for mask, target in dfa.rows[member[block]]]
        return sorted(edges, key=_first_class) if len(edges) > 1 else edges

    def accepts(block: int) -> bool:
        return dfa.accepting[member[block]]

    return build_dfa(dfa.alphabet, block_of[0], follow, accepts, unlimited())


def _first_class(edge: tuple[Mask, int]) -> Mask:
    return edge[0] & -edge[0]


def _blocks(dfa: Dfa) -> list[int]:
    """Return a block number for each state. States that accept the same texts share one."""
    incoming: list[Row] = [[] for _ in dfa.rows]
    for state, row in enumerate(dfa.rows):
        for mask, target in row:
            incoming[target].append((mask, state))
    block_of = [int(accepts) for accepts in dfa.accepting]
    blocks = [{state for state, at in enumerate(block_of) if at == side} for side in (0, 1)]
    pending = [0, 1]
    while pending:
        reach: defaultdict[int, Mask] = defaultdict(int)
        for state in blocks[pending.pop()]:
            for mask, source in incoming[state]:
                reach[source] |= mask
        groups: defaultdict[tuple[int, Mask], set[int]] = defaultdict(set)
        for source, mask in reach.items():
            groups[block_of[source], mask].add(source)
        for group in groups.values():
            _split(group, blocks, block_of, pending)
    return block_of


def _split(
    group: set[int], blocks: list[set[int]], block_of: list[int], pending: list[int]
) -> None:
    """Split `group` from its block, and queue the smaller half, which keeps the work n log n."""
    number = block_of[next(iter(group))]
    block = blocks[number]
    if len(group) == len(block):
        return
    block -= group
    if len(group) > len(block):
        blocks[number], group = group, block
    for state in group:
        block_of[state] = len(blocks)
    pending.append(len(blocks))
    blocks.append(group)
