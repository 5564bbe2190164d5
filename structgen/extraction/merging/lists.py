"""Joining the pieces' lists. Two equal items are one only where the overlap explains it."""

from collections import Counter
from collections.abc import Sequence

from structgen.documents.splitting import Piece
from structgen.extraction.merging.claims import (
    Claim,
    folded,
    is_blank,
    is_same,
    occurrences,
    spellings,
)
from structgen.text.exact_json import Json

_Item = list[Claim]
"""The claims that are about one item of the joined list."""


def join(lists: Sequence[Claim], pieces: Sequence[Piece]) -> list[_Item]:
    joined: list[_Item] = []
    earlier: list[_Item] = []
    for claim in lists:
        items = [claim.inner(index) for index in range(len(claim.value))]
        repeats = _repeats(earlier, items, pieces) if earlier and items else {}
        earlier = [repeats.get(index, []) for index in range(len(items))]
        for item, group in zip(items, earlier, strict=True):
            if not group:
                joined.append(group)
            group.append(item)
    return joined


def _repeats(earlier: list[_Item], items: list[Claim], pieces: Sequence[Piece]) -> dict[int, _Item]:
    """For each of `items` that the piece before also gave, by its index, that piece's item."""
    before, piece = pieces[earlier[0][-1].piece], pieces[items[0].piece]
    overlap = folded(piece.text[: max(0, before.end - piece.start)])
    if not overlap:
        return {}
    text = folded(piece.text)
    run = _shared_run([group[-1].value for group in earlier], [item.value for item in items])
    repeats: dict[int, _Item] = {}
    spent: Counter[str] = Counter()
    for index, item in enumerate(items):
        anchor = _anchor(item.value, text)
        if anchor is not None and spent[anchor] >= occurrences(anchor, overlap):
            continue
        free = [group for group in earlier if not any(group is g for g in repeats.values())]
        if anchor is None:  # Reworded by the model, so only its place can tell.
            free = [group for group in free if index < run and group is earlier[index - run]]
        if twin := _twin(item.value, free):
            repeats[index] = twin
            spent[anchor or ""] += 1
    return repeats


def _anchor(value: Json, text: str) -> str | None:
    """The item's most telling value among those that the text holds: a word before a number."""
    held = [spelling for spelling in spellings(value) if occurrences(spelling, text)]
    return max(held, key=lambda each: (any(map(str.isalpha, each)), len(each)), default=None)


def _shared_run(earlier: Sequence[Json], later: Sequence[Json]) -> int:
    """How many items end the one list and begin the other."""
    lengths = range(min(len(earlier), len(later)), 0, -1)
    return next((n for n in lengths if all(map(_agree, earlier[-n:], later[:n]))), 0)


def _twin(value: Json, candidates: Sequence[_Item]) -> _Item | None:
    """The overlap is at the end of the earlier piece, so its last items are tried first."""
    tests = (is_same, _agree)
    twins = (group for test in tests for group in candidates[::-1] if test(group[-1].value, value))
    return next(twins, None)


def _agree(one: Json, other: Json) -> bool:
    """Whether they can be one item that a border cut: alike in all that both of them know."""
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return is_same(one, other)
    known = [
        key
        for key in one.keys() & other.keys()
        if not any(is_blank(value) or isinstance(value, list) for value in (one[key], other[key]))
    ]
    return all(_agree(one[key], other[key]) for key in known) if known else is_same(one, other)
