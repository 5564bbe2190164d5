"""Columns as people name them, and the rows that have them."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from structgen.errors import InputError, UsageError
from structgen.text.exact_json import Json

_MOST_LISTED = 40


class MissingColumnError(UsageError):
    """The table has no column of a name that was asked for."""


@dataclass(frozen=True)
class Row:
    """`place` is "12", or "Sheet!12". A row that cannot be parsed has an `error` and no cells."""

    place: str
    cells: Mapping[str, Json]
    doubt: str | None = None
    error: InputError | None = None
    is_json: bool = False


@dataclass(frozen=True)
class Columns:
    """The columns that a table must have: all of `names`, or with `needs=any`, one of them."""

    names: Sequence[str]
    needs: Callable[[Iterable[bool]], bool] = all

    def are_among(self, present: Sequence[str]) -> bool:
        return self.needs(find_name(name, present) is not None for name in self.names)

    def near_miss(self, present: Sequence[str]) -> str | None:
        by_key = {_key(name): name for name in present}
        for name in self._absent(present):
            if close := get_close_matches(_key(name), by_key, n=1):
                return by_key[close[0]]
        return None

    def missing(self, present: Sequence[str]) -> MissingColumnError:
        absent = " or ".join(f'"{name}"' for name in self._absent(present))
        listed = ", ".join(f'"{name[:60]}"' for name in present[:_MOST_LISTED])
        guess = self.near_miss(present)
        return MissingColumnError(
            f"The table has no column {absent}.",
            hint=(f'Did you mean "{guess}"? ' if guess else "")
            + f"Its columns are {listed}{' and more' * (len(present) > _MOST_LISTED)}.",
        )

    def _absent(self, present: Sequence[str]) -> list[str]:
        return [name for name in self.names if find_name(name, present) is None]


def find_name(name: str, present: Sequence[str] | Mapping[str, Json]) -> str | None:
    """The name itself, or else one that differs only in case, spacing or underscores."""
    if name in present:
        return name
    key = _key(name)
    return next((each for each in present if _key(each) == key), None)


def _key(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).casefold()
    return " ".join((words[:1] + words[1:].replace("_", " ")).split())
