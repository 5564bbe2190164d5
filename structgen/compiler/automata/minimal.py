"""Hopcroft's minimisation, splitting by whole masks instead of one character at a time."""

from collections import defaultdict

from structgen.compiler.automata.alphabet import Mask
from structgen.compiler.automata.budget import unlimited
from structgen.compiler.automata.dfa import Dfa, Row, crawl


def minimal(dfa: Dfa) -> Dfa:
    """The fewest states, numbered so that equal languages have equal rows."""
    if not dfa.rows:
        return dfa
    block_of = _blocks(dfa)
    member = {block: state for state, block in enumerate(block_of)}

    def follow(block: int) -> Row:
        edges = [(mask, block_of[target]) for mask, target in dfa.rows[member[block]]]
        return sorted(edges, key=_first_class) if len(edges) > 1 else edges

    def accepts(block: int) -> bool:
        return dfa.accepting[member[block]]

    return crawl(dfa.alphabet, block_of[0], follow, accepts, unlimited())


def _first_class(edge: tuple[Mask, int]) -> Mask:
    return edge[0] & -edge[0]


def _blocks(dfa: Dfa) -> list[int]:
    """For each state, a number that it shares with the states that accept the same texts."""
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
    """The smaller part takes a new number and is queued, which bounds the work by n log n."""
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
