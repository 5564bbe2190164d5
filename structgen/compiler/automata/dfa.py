"""Deterministic finite automata, over an alphabet of character classes.

Characters that an automaton treats alike form a class, and a set of classes is a bit mask. Every
automaton is made by `explore`, which removes the states that cannot reach acceptance.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias, TypeVar

from structgen.compiler.automata.budget import Budget, unlimited
from structgen.text.charset import ANY, CharSet

Mask: TypeAlias = int
T = TypeVar("T")

State = TypeVar("State", bound=Hashable)
Label = TypeVar("Label")
Row: TypeAlias = list[tuple[Mask, int]]
Lengths: TypeAlias = tuple[int, int | None]

OUTSIDE = -1
"""The dead state, which an automaton enters on a character that it has no edge for."""

STATE_COST = 4  # A state takes about as long as four edges.


class Alphabet:
    """The coarsest partition of the characters in which each given set is a union of classes."""

    def __init__(self, sets: Iterable[CharSet]) -> None:
        distinct = list(dict.fromkeys([ANY, *sets]))
        classes = _classes(distinct)
        Budget().spend(sum(owners.bit_count() for owners in classes))
        self.classes = [CharSet(tuple(ranges)) for ranges in classes.values()]
        self.everything: Mask = (1 << len(classes)) - 1
        masks = [0] * len(distinct)
        for number, owners in enumerate(classes):
            for owner in indexes(owners):
                masks[owner] |= 1 << number
        self._masks = dict(zip(distinct, masks, strict=True))
        self._members: dict[Mask, CharSet] = {}
        starts = sorted(
            (low, number) for number, ranges in enumerate(classes.values()) for low, _ in ranges
        )
        self._starts = [low for low, _ in starts]
        self._numbers = [number for _, number in starts]

    def mask(self, members: CharSet) -> Mask:
        """Return the mask of `members`, one of the sets that the alphabet was made from."""
        return self._masks[members]

    def class_of(self, character: str) -> Mask:
        """Return the mask of the character's class, or zero for a lone surrogate."""
        if "\ud800" <= character <= "\udfff":
            return 0
        return 1 << self._numbers[bisect_right(self._starts, ord(character)) - 1]

    def members(self, mask: Mask) -> CharSet:
        if mask not in self._members:
            parts = (self.classes[number].ranges for number in indexes(mask))
            self._members[mask] = CharSet.of_ranges(span for part in parts for span in part)
        return self._members[mask]


def _classes(sets: list[CharSet]) -> dict[int, list[tuple[int, int]]]:
    """Return the ranges of each class, keyed by a bit mask of the sets that hold it.

    Characters outside the first set belong to no class.
    """
    flips: defaultdict[int, int] = defaultdict(int)
    for number, members in enumerate(sets):
        for low, high in members.ranges:
            flips[low] ^= 1 << number
            flips[high + 1] ^= 1 << number
    classes: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    owners = 0
    for low, after in pairwise(sorted(flips)):
        owners ^= flips[low]
        if owners & 1:
            classes[owners].append((low, after - 1))
    return classes


def indexes(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def disjoint(groups: Iterable[tuple[Mask, list[T]]]) -> list[tuple[Mask, list[T]]]:
    """Cut overlapping masks into disjoint parts, each with the items of every mask covering it."""
    parts: list[tuple[Mask, list[T]]] = []
    covered = 0
    for mask, items in groups:
        if mask & covered:
            for index, (part, held) in enumerate(parts[:]):
                if shared := part & mask:
                    parts[index] = (shared, held + items)
                    if shared != part:
                        parts.append((part ^ shared, held))
        if fresh := mask & ~covered:
            parts.append((fresh, items))
        covered |= mask
    return parts


@dataclass(frozen=True, slots=True, eq=False)
class Dfa:
    """A deterministic automaton, as a row of edges for each state.

    State 0 is the start, and states are numbered breadth first. The empty language has no states.
    """

    alphabet: Alphabet
    rows: list[Row]
    accepting: list[bool]

    def after(self, state: int, text: str) -> int:
        for character in text:
            bit = self.alphabet.class_of(character)
            state = next((target for mask, target in self.rows[state] if mask & bit), OUTSIDE)
            if state == OUTSIDE:
                break
        return state

    def __contains__(self, text: str) -> bool:
        state = self.after(0, text) if self.rows else OUTSIDE
        return state != OUTSIDE and self.accepting[state]

    def labels(self) -> dict[Mask, CharSet]:
        masks = dict.fromkeys(mask for row in self.rows for mask, _ in row)
        return {mask: self.alphabet.members(mask) for mask in masks}

    def is_anything(self) -> bool:
        full = (sum(mask for mask, _ in row) == self.alphabet.everything for row in self.rows)
        return bool(self.rows) and all(self.accepting) and all(full)

    def words(self) -> Iterator[str]:
        """Yield every text of the language, which must be finite."""
        pending = [(0, "")] if self.rows else []
        while pending:
            state, text = pending.pop()
            if self.accepting[state]:
                yield text
            for mask, target in self.rows[state]:
                pending += ((target, text + character) for character in self.alphabet.members(mask))

    def count(self) -> int | None:
        """Return the number of texts in the language, or None if it is infinite."""
        order = topological_order(self.rows)
        if order is None:
            return None
        sizes = {mask: len(members) for mask, members in self.labels().items()}
        counts = [0] * len(order)
        for state in reversed(order):
            onward = sum(sizes[mask] * counts[target] for mask, target in self.rows[state])
            counts[state] = min(self.accepting[state] + onward, 1 << 62)
        return counts[0] if counts else 0

    def length_range(self) -> Lengths:
        if not self.rows:
            return 0, 0
        depths = {0: 0}
        for state, row in enumerate(self.rows):
            for _, target in row:
                depths.setdefault(target, depths[state] + 1)
        least = depths[self.accepting.index(True)]
        order = topological_order(self.rows)
        if order is None:
            return least, None
        longest = [0] * len(order)
        for state in reversed(order):
            longest[state] = max((longest[to] + 1 for _, to in self.rows[state]), default=0)
        return least, longest[0]


def topological_order(rows: list[list[tuple[Label, int]]]) -> list[int] | None:
    """Return the states with each before its successors, or None if there is a cycle."""
    waiting = [0] * len(rows)
    for row in rows:
        for _, target in row:
            waiting[target] += 1
    order = [0] if rows and not waiting[0] else []
    for state in order:
        for _, target in rows[state]:
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    return order if len(order) == len(rows) else None


def explore(
    start: State,
    follow: Callable[[State], Iterable[tuple[Label, State]]],
    accepts: Callable[[State], bool],
    budget: Budget,
) -> tuple[list[list[tuple[Label, int]]], list[bool]]:
    """Number the states that lie between `start` and acceptance.

    Returns the edges of each state, and whether each state accepts.
    """
    states, numbers, rows = [start], {start: 0}, []
    for state in states:
        row = []
        for label, target in follow(state):
            number = numbers.setdefault(target, len(states))
            if number == len(states):
                states.append(target)
            row.append((label, number))
        budget.spend(STATE_COST + len(row))
        rows.append(row)
    return _trimmed(rows, [accepts(state) for state in states])


def _trimmed(
    rows: list[list[tuple[Label, int]]], accepting: list[bool]
) -> tuple[list[list[tuple[Label, int]]], list[bool]]:
    sources: list[list[int]] = [[] for _ in rows]
    for state, row in enumerate(rows):
        for _, target in row:
            sources[target].append(state)
    alive = accepting[:]
    found = [state for state, accepts in enumerate(accepting) if accepts]
    for state in found:
        for source in sources[state]:
            if not alive[source]:
                alive[source] = True
                found.append(source)
    if len(found) == len(rows):
        return rows, accepting
    numbers = {state: number for number, state in enumerate(sorted(found))}
    kept = [[(label, numbers[to]) for label, to in rows[state] if alive[to]] for state in numbers]
    return kept, [accepting[state] for state in numbers]


def build_dfa(
    alphabet: Alphabet,
    start: State,
    follow: Callable[[State], Iterable[tuple[Mask, State]]],
    accepts: Callable[[State], bool],
    budget: Budget | None = None,
) -> Dfa:
    """Build the automaton that `follow` describes, whose states may be any hashable values.

    The masks that `follow` gives for one state must not overlap.
    """

    def merged(state: State) -> Iterable[tuple[Mask, State]]:
        masks: dict[State, Mask] = {}
        for mask, target in follow(state):
            masks[target] = masks.get(target, 0) | mask
        return zip(masks.values(), masks, strict=True)

    return Dfa(alphabet, *explore(start, merged, accepts, budget or Budget()))


def of_words(words: Collection[str]) -> Dfa:
    """Build the trie of the words. It is no larger than its input, so it has no budget."""
    alphabet = Alphabet(CharSet.of(character) for character in sorted(set("".join(words))))
    children: list[dict[str, int]] = [{}]
    ends = set()
    for word in sorted(words):
        node = 0
        for character in word:
            node = children[node].setdefault(character, len(children))
            if node == len(children):
                children.append({})
        ends.add(node)

    def follow(node: int) -> list[tuple[Mask, int]]:
        return [(alphabet.class_of(key), child) for key, child in children[node].items()]

    return Dfa(alphabet, *explore(0, follow, ends.__contains__, unlimited()))
