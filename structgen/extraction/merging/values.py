"""The pieces' answers as one value. The caller validates it against the whole schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.documents.splitting import Piece
from structgen.extraction.merging.claims import (
    Claim,
    folded,
    is_blank,
    is_same,
    occurrences,
    spellings,
)
from structgen.extraction.merging.lists import join
from structgen.records import Note, NoteKind
from structgen.text.exact_json import Json, dumps, pointer

_LONGEST_QUOTE = 60
_MOST_RIVALS_NAMED = 5


class Origin(NamedTuple):
    piece: int
    pointer: str


@dataclass(frozen=True)
class Merged:
    """`origins` is keyed by each leaf's pointer, but for those that no piece gave."""

    value: Json
    notes: tuple[Note, ...]
    origins: Mapping[str, Origin]


def merge(
    pieces: Sequence[Piece], values: Sequence[Json], schema: Json, base: Path | None = None
) -> Merged:
    """`values` are the answers of `pieces`, in order; `schema` is the original, from `base`.

    Where pieces disagree, a value that its piece's text holds beats one that it does not, then
    the one that most pieces gave, then the first.
    """
    merger = _Merger(pieces)
    claims = [Claim(index, "", value) for index, value in enumerate(values)]
    value = merger.value(claims, Expectation.of(schema, base), "")
    return Merged(value, tuple(merger.notes), merger.origins)


class _Merger:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._texts = [folded(piece.text) for piece in pieces]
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
        """The emptiest value that the schema allows, for a place where no piece found anything."""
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
        camps: list[list[Claim]] = []
        for claim in sorted(claims, key=self._is_held, reverse=True):
            if camp := next((c for c in camps if is_same(c[0].value, claim.value)), None):
                camp.append(claim)
            else:
                camps.append([claim])
        camps.sort(key=lambda camp: (self._is_held(camp[0]), len(camp)), reverse=True)
        if len(camps) > 1:
            kept, *rivals = map(_described, camps[: _MOST_RIVALS_NAMED + 1])
            message = f"The pieces disagree on {at or 'the answer'}: kept {kept}, not "
            self.notes.append(Note(NoteKind.DISAGREEMENT, message + " or ".join(rivals) + "."))
        return camps[0][0]

    def _is_held(self, claim: Claim) -> bool:
        text = self._texts[claim.piece]
        return any(occurrences(spelling, text) for spelling in spellings(claim.value))

    def _taken(self, claim: Claim, at: str) -> Json:
        value = claim.value
        if isinstance(value, dict | list) and value:
            for step in value if isinstance(value, dict) else range(len(value)):
                self._taken(claim.inner(step), at + pointer([step]))
        else:
            self.origins[at] = Origin(claim.piece, claim.at)
        return value


def _allows_null(expected: Expectation) -> bool:
    return not expected.types or "null" in expected.types


def _is_tuple(expected: Expectation) -> bool:
    places = expected.stated("prefixItems") + expected.stated("items")
    return any(isinstance(each, list) for each in places)


def _required(expected: Expectation) -> set[str]:
    """Where the schema offers several forms, only what all of them require."""
    choices = expected.stated("anyOf") + expected.stated("oneOf")
    forms = sum(form != {"type": "null"} for choice in choices for form in choice)
    if forms > len(choices) or expected.stated("if"):
        return expected.required.intersection(*expected.stated("required"))
    return expected.required


def _says_something(value: Json) -> bool:
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    return not is_blank(value) and value != []


def _described(camp: Sequence[Claim]) -> str:
    quote = dumps(camp[0].value)
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "…"
    numbers = ", ".join(str(number + 1) for number in sorted(claim.piece for claim in camp))
    return f"{quote} (piece{'s' * (len(camp) > 1)} {numbers})"
