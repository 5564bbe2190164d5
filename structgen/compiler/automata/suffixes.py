"""The suffix automaton: every run of a sequence, in at most twice as many states as items."""

from collections.abc import Iterable


def suffix_automaton(items: Iterable[str]) -> list[dict[str, int]]:
    """The edges of each state, by Blumer's online construction. Each path from state 0 is a run."""
    edges: list[dict[str, int]] = [{}]
    links, lengths = [-1], [0]

    def add(exits: dict[str, int], link: int, length: int) -> int:
        edges.append(exits)
        links.append(link)
        lengths.append(length)
        return len(edges) - 1

    last = 0
    for item in items:
        state, last = last, add({}, 0, lengths[last] + 1)
        while state >= 0 and item not in edges[state]:
            edges[state][item] = last
            state = links[state]
        if state < 0:
            continue
        links[last] = old = edges[state][item]
        if lengths[old] != lengths[state] + 1:
            links[old] = links[last] = clone = add(dict(edges[old]), links[old], lengths[state] + 1)
            while state >= 0 and edges[state].get(item) == old:
                edges[state][item] = clone
                state = links[state]
    return edges
