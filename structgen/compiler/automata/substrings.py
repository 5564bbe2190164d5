"""A document's substrings: the language of a verbatim field, and the boundaries that it keeps."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import groupby
from typing import TypeAlias

from structgen.compiler.automata.budget import STEPS, Budget, unlimited
from structgen.compiler.automata.dfa import (
    OUTSIDE,
    Alphabet,
    Dfa,
    Lengths,
    Mask,
    build_dfa,
    explore,
    topological_order,
)
from structgen.compiler.automata.expressions import shared_length
from structgen.compiler.automata.language import Language
from structgen.compiler.automata.rules import LanguageWriter, one_of
from structgen.compiler.automata.unicode import SPACELESS
from structgen.compiler.gbnf.tree import NEVER, Expr, optional, sequence
from structgen.text.charset import CharSet

_Edge: TypeAlias = tuple[str, int]
_Subset: TypeAlias = frozenset[_Edge]
"""The edges that a text may be partway along, each as its unread characters and its target."""

_DEEPEST = 8
_STEPS_A_STATE = 20

_SURROGATE = re.compile("[\ud800-\udfff]")


class WordGraph(Language):
    """An acyclic automaton whose edges read whole segments, so that a long document stays small.

    State 0 is the start, and every state leads to acceptance.
    """

    def __init__(self, rows: list[list[_Edge]], accepting: list[bool]) -> None:
        self._rows, self._accepting = rows, accepting

    def __contains__(self, text: str) -> bool:
        pending = [(0, 0)] if self._rows else []
        while pending:
            state, at = pending.pop()
            if at == len(text) and self._accepting[state]:
                return True
            row = self._rows[state]
            pending += (
                (to, at + len(segment)) for segment, to in row if text.startswith(segment, at)
            )
        return False

    def is_empty(self) -> bool:
        return not self._rows

    def words(self, limit: int) -> list[str] | None:
        found: list[str] = []
        pending = [("", 0)] if self._rows else []
        while pending and len(found) <= limit:
            text, state = pending.pop()
            found += [text] * self._accepting[state]
            pending += ((text + segment, target) for segment, target in self._rows[state])
        return sorted(found) if len(found) <= limit else None

    def shortcut_to_intersection(self, other: Language) -> Language:
        if other.limits_only_length():
            return self._within(*other.length_range())
        if other.is_empty():
            return other
        return self._product(cache(other.dfa.after), other.dfa.accepting.__getitem__)

    def _within(self, least: int, most: int | None) -> Language:
        shortest, longest = self.length_range()
        if most is not None and most >= (longest or 0):
            most = None
        if most is None and least <= shortest:
            return self

        def after(count: int, segment: str) -> int:
            count += len(segment)
            return min(count, least) if most is None else count if count <= most else OUTSIDE

        return self._product(after, lambda count: count >= least)

    def _product(
        self, after: Callable[[int, str], int], accepts: Callable[[int], bool]
    ) -> Language:
        """Intersect with a second automaton, given by its transition and acceptance functions."""

        def follow(pair: tuple[int, int]) -> Iterator[tuple[str, tuple[int, int]]]:
            for segment, target in self._rows[pair[0]]:
                if (other := after(pair[1], segment)) != OUTSIDE:
                    yield segment, (target, other)

        def both(pair: tuple[int, int]) -> bool:
            return self._accepting[pair[0]] and accepts(pair[1])

        budget = Budget(STEPS + _STEPS_A_STATE * len(self._rows))
        return WordGraph(*explore((0, 0), follow, both, budget)) if self._rows else self

    def build(self) -> Dfa:
        characters = {c for row in self._rows for segment, _ in row for c in segment}
        alphabet = Alphabet(map(CharSet.of, sorted(characters)))

        def follow(subset: _Subset) -> list[tuple[Mask, _Subset]]:
            onward: defaultdict[str, set[_Edge]] = defaultdict(set)
            for left, state in subset:
                for segment, target in [(left, state)] if left else self._rows[state]:
                    onward[segment[0]].add((segment[1:], target))
            return [(alphabet.class_of(c), frozenset(onward[c])) for c in sorted(onward)]

        def accepts(subset: _Subset) -> bool:
            return any(not left and self._accepting[state] for left, state in subset)

        return build_dfa(alphabet, frozenset([("", 0)] if self._rows else []), follow, accepts)

    def write(self, writer: LanguageWriter) -> Expr:
        entries = Counter(target for row in self._rows for _, target in row)
        written: list[Expr] = [NEVER] * len(self._rows)
        depths = [0] * len(self._rows)
        for state in self._reverse_order:
            row = self._rows[state]
            body = _trie(writer, sorted(row), written)
            if self._accepting[state]:
                body = optional(body)
            depths[state] = 1 + max((depths[target] for _, target in row), default=0)
            if row and body != NEVER and (entries[state] != 1 or depths[state] > _DEEPEST):
                body, depths[state] = writer.builder.add(writer.name, body), 0
            written[state] = body
        return written[0] if written else NEVER

    @cached_property
    def _reverse_order(self) -> list[int]:
        return (topological_order(self._rows) or [])[::-1]

    @cached_property
    def _lengths(self) -> Lengths:
        shortest, longest = [0] * len(self._rows), [0] * len(self._rows)
        for state in self._reverse_order:
            if row := self._rows[state]:
                longest[state] = max(len(segment) + longest[to] for segment, to in row)
            if not self._accepting[state]:
                shortest[state] = min(len(segment) + shortest[to] for segment, to in row)
        return (shortest[0], longest[0]) if self._rows else (0, 0)


def _trie(writer: LanguageWriter, edges: list[_Edge], targets: list[Expr], depth: int = 0) -> Expr:
    """Write sorted edges with common prefixes shared, since llama.cpp tries every alternative."""
    if len(edges) == 1 or depth > _DEEPEST:
        return one_of([sequence(writer.text(segment), targets[to]) for segment, to in edges])
    options = []
    for _, group in groupby(edges, key=lambda edge: edge[0][:1]):
        alike = list(group)
        shared = shared_length(alike[0][0], alike[-1][0]) if len(alike) > 1 else 0
        rest = _trie(writer, [(segment[shared:], to) for segment, to in alike], targets, depth + 1)
        options.append(sequence(writer.text(alike[0][0][:shared]), rest) if shared else rest)
    return one_of(options)


def suffix_automaton(items: Iterable[str]) -> list[dict[str, int]]:
    """Build the suffix automaton of a sequence by Blumer's online construction.

    Returns the edges of each state. The paths from state 0 are the contiguous parts of the
    sequence, and there are at most twice as many states as items.
    """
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


def substrings_of(text: str) -> Language:
    """Return the substrings that start and end at a boundary, with no space at either end.

    Whitespace is folded to one space. There is a boundary everywhere except inside a word and
    before a combining mark. A word is made of letters and digits of scripts that use spaces.
    """
    folded = _SURROGATE.sub("\ufffd", " ".join(text.split()))
    edges = suffix_automaton(_segments(folded))
    after_space = {row[" "] for row in edges if " " in row}
    edges[0].pop(" ", None)

    def accepts(state: int) -> bool:
        return state != 0 and state not in after_space

    return WordGraph(*explore(0, lambda state: edges[state].items(), accepts, unlimited()))


def _segments(text: str) -> list[str]:
    """Cut the text at every boundary."""
    present = set(text)
    letters = _any_of(filter(_is_letter, present))
    marks = _any_of(filter(_is_mark, present))
    return re.findall(rf"{letters}(?:{letters}|{marks})*| |.{marks}*", text)


def _any_of(characters: Iterable[str]) -> str:
    """Return a regex class of the characters.

    A tab, which folded text never holds, keeps the class from being empty.
    """
    return f"[\t{''.join(sorted(characters))}]"


def is_boundary(text: str, at: int) -> bool:
    """Tell whether a substring may start or end at this offset."""
    if at in (0, len(text)) or text[at - 1].isspace():
        return True
    before = at - 1
    while before and _is_mark(text[before]):
        before -= 1
    return not (_is_mark(text[at]) or (_is_letter(text[at]) and _is_letter(text[before])))


def _is_letter(character: str) -> bool:
    return character.isalnum() and character not in SPACELESS


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
