"""Merging the answers of a document's chunks into one value, which the caller validates."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.extraction.chunking.splitter import Chunk
from structgen.records import Note, NoteKind
from structgen.text.exact_json import Json, dumps, pointer

_Item = list["Claim"]
"""The claims that are about one item of the joined list."""
_LONGEST_QUOTE = 60
_MOST_RIVALS_NAMED = 5


class Origin(NamedTuple):
    """The chunk that gave a value, and the value's pointer in that chunk's answer."""

    chunk: int
    pointer: str


@dataclass(frozen=True)
class Merged:
    """A merged value. `origins` says, by pointer, where each leaf that a chunk gave came from."""

    value: Json
    notes: tuple[Note, ...]
    origins: Mapping[str, Origin]


@dataclass(frozen=True)
class Claim:
    """One chunk's value for one place in the answer. `at` is its pointer in that chunk's answer."""

    chunk: int
    at: str
    value: Json

    def inner(self, step: str | int) -> "Claim":
        return Claim(self.chunk, self.at + pointer([step]), self.value[step])


def merge(
    chunks: Sequence[Chunk], values: Sequence[Json], schema: Json, base: Path | None = None
) -> Merged:
    """Merge the chunks' `values` under the original `schema`, whose file is `base`.

    Where chunks disagree, a value that its chunk's text holds beats one that it does not, then
    the one that most chunks gave, then the first.
    """
    merger = _Merger(chunks)
    claims = [Claim(index, "", value) for index, value in enumerate(values)]
    value = merger.value(claims, Expectation.of(schema, base), "")
    return Merged(value, tuple(merger.notes), merger.origins)


class _Merger:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._pieces = chunks
        self._texts = [folded(chunk.text) for chunk in chunks]
        self.notes: list[Note] = []
        self.origins: dict[str, Origin] = {}

    def value(self, claims: Sequence[Claim], expected: Expectation, at: str) -> Json:
        given = [claim for claim in claims if not is_blank(claim.value)]
        if not given:
            return self._absent(claims, expected, at)
        if all(isinstance(claim.value, dict) for claim in given):
            return self._object(given, expected, at)
        if all(isinstance(claim.value, list) for claim in given) and not _is_tuple(expected):
            return self._list(given, expected, at)
        return self._taken(self._settle(given, at), at)

    def _absent(self, claims: Sequence[Claim], expected: Expectation, at: str) -> Json:
        """Return the emptiest value that the schema allows, where no chunk found anything."""
        if _allows_null(expected):
            nulls = [claim for claim in claims if claim.value is None]
            return self._taken(nulls[0], at) if nulls else None
        if "array" in expected.types:
            return []
        if "object" in expected.types:
            return self._object([c for c in claims if isinstance(c.value, dict)], expected, at)
        empties = [claim for claim in claims if claim.value is not None]
        return self._taken(empties[0], at) if empties else None

    def _object(self, claims: Sequence[Claim], expected: Expectation, at: str) -> Json:
        required = _required(expected)
        given = [key for claim in claims for key in claim.value]
        merged = {}
        for key in dict.fromkeys([*expected.keys, *given]):
            member, inner = expected.at(key), at + pointer([key])
            about = [claim.inner(key) for claim in claims if key in claim.value]
            if any(_says_something(claim.value) for claim in about):
                merged[key] = self.value(about, member, inner)
            elif key in required or (about and _allows_null(member)):
                value = self._absent(about, member, inner)
                if value is not None or _allows_null(member):
                    merged[key] = value
        return merged

    def _list(self, claims: Sequence[Claim], expected: Expectation, at: str) -> Json:
        items = join(claims, self._pieces)
        if any(expected.stated("uniqueItems")):
            items = [
                item
                for index, item in enumerate(items)
                if not any(is_same(item[0].value, other[0].value) for other in items[:index])
            ]
        if not items:
            return self._taken(claims[0], at)
        return [
            self._taken(item[0], f"{at}/{index}")
            if len(item) == 1
            else self.value(item, expected.at(index), f"{at}/{index}")
            for index, item in enumerate(items)
        ]

    def _settle(self, claims: Sequence[Claim], at: str) -> Claim:
        groups: list[list[Claim]] = []
        for claim in sorted(claims, key=self._is_held, reverse=True):
            if group := next((c for c in groups if is_same(c[0].value, claim.value)), None):
                group.append(claim)
            else:
                groups.append([claim])
        groups.sort(key=lambda group: (self._is_held(group[0]), len(group)), reverse=True)
        if len(groups) > 1:
            kept, *rivals = map(_described, groups[: _MOST_RIVALS_NAMED + 1])
            message = f"The pieces disagree on {at or 'the answer'}: kept {kept}, not "
            self.notes.append(
                Note(NoteKind.DISAGREEMENT, message + " or ".join(rivals) + ".", (at,))
            )
        return groups[0][0]

    def _is_held(self, claim: Claim) -> bool:
        text = self._texts[claim.chunk]
        return any(occurrences(spelling, text) for spelling in spellings(claim.value))

    def _taken(self, claim: Claim, at: str) -> Json:
        value = claim.value
        if isinstance(value, dict | list) and value:
            for step in value if isinstance(value, dict) else range(len(value)):
                self._taken(claim.inner(step), at + pointer([step]))
        else:
            self.origins[at] = Origin(claim.chunk, claim.at)
        return value


def join(lists: Sequence[Claim], chunks: Sequence[Chunk]) -> list[_Item]:
    """Join the chunks' lists. Two equal items are one only where the overlap explains it."""
    joined: list[_Item] = []
    earlier: list[_Item] = []
    for claim in lists:
        items = [claim.inner(index) for index in range(len(claim.value))]
        repeats = _repeats(earlier, items, chunks) if earlier and items else {}
        earlier = [repeats.get(index, []) for index in range(len(items))]
        for item, group in zip(items, earlier, strict=True):
            if not group:
                joined.append(group)
            group.append(item)
    return joined


def is_blank(value: Json) -> bool:
    """Tell whether a value is null or an empty string, which is how a chunk says nothing."""
    return value is None or (isinstance(value, str) and not value.strip())


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def is_same(one: Json, other: Json) -> bool:
    """Compare two values, ignoring case and spacing. True is not 1."""
    if isinstance(one, str) and isinstance(other, str):
        return folded(one) == folded(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return all(is_same(one.get(key), other.get(key)) for key in one.keys() | other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def spellings(value: Json) -> Iterator[str]:
    """Yield the strings and numbers in a value, as they might stand in folded text."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from spellings(inner)
    elif not is_blank(value) and not isinstance(value, bool):
        yield folded(str(value))


def occurrences(spelling: str, folded_text: str) -> int:
    """Count a spelling in a text, except inside a longer word or number."""
    if spelling not in folded_text:
        return 0
    return len(re.findall(rf"(?<![a-z0-9]){re.escape(spelling)}(?![a-z0-9])", folded_text))


def _repeats(earlier: list[_Item], items: list[Claim], chunks: Sequence[Chunk]) -> dict[int, _Item]:
    """Map the index of each item that the previous chunk also gave to that chunk's item."""
    before, chunk = chunks[earlier[0][-1].chunk], chunks[items[0].chunk]
    overlap = folded(chunk.text[: max(0, before.end - chunk.start)])
    if not overlap:
        return {}
    text = folded(chunk.text)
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
    """Return the item's most telling value that the text holds, a word before a number."""
    held = [spelling for spelling in spellings(value) if occurrences(spelling, text)]
    return max(held, key=lambda each: (any(map(str.isalpha, each)), len(each)), default=None)


def _shared_run(earlier: Sequence[Json], later: Sequence[Json]) -> int:
    """Count the items that end the one list and begin the other."""
    lengths = range(min(len(earlier), len(later)), 0, -1)
    return next((n for n in lengths if all(map(_agree, earlier[-n:], later[:n]))), 0)


def _twin(value: Json, candidates: Sequence[_Item]) -> _Item | None:
    """Find the same item among the earlier chunk's, from its end, where the overlap is."""
    tests = (is_same, _agree)
    twins = (group for test in tests for group in candidates[::-1] if test(group[-1].value, value))
    return next(twins, None)


def _agree(one: Json, other: Json) -> bool:
    """Tell whether two values can be one item cut by a border: alike in all that both know."""
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return is_same(one, other)
    known = [
        key
        for key in one.keys() & other.keys()
        if not any(is_blank(value) or isinstance(value, list) for value in (one[key], other[key]))
    ]
    return all(_agree(one[key], other[key]) for key in known) if known else is_same(one, other)


def _allows_null(expected: Expectation) -> bool:
    return not expected.types or "null" in expected.types


def _is_tuple(expected: Expectation) -> bool:
    places = expected.stated("prefixItems") + expected.stated("items")
    return any(isinstance(each, list) for each in places)


def _required(expected: Expectation) -> set[str]:
    """Return the required keys. Of several alternatives, only those that all require count."""
    choices = expected.stated("anyOf") + expected.stated("oneOf")
    forms = sum(form != {"type": "null"} for choice in choices for form in choice)
    if forms > len(choices) or expected.stated("if"):
        return expected.required.intersection(*expected.stated("required"))
    return expected.required


def _says_something(value: Json) -> bool:
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    return not is_blank(value) and value != []


def _described(group: Sequence[Claim]) -> str:
    quote = dumps(group[0].value)
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "…"
    numbers = ", ".join(str(number + 1) for number in sorted(claim.chunk for claim in group))
    return f"{quote} (piece{'s' * (len(group) > 1)} {numbers})"
