"""Compares two JSON values: whether they are the same, which items match, and what has changed."""

from collections.abc import Iterator, Mapping

from structgen.batch.table_schema import Steps
from structgen.text.exact_json import Json
from structgen.text.json_values import leaves

ABSENT: Json = object()
"""The value of a field that an answer leaves out."""


def value_at(value: Json, steps: Steps) -> Json:
    for step in steps:
        value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def is_same(one: Json, other: Json) -> bool:
    """Compare two values as JSON does, in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def changed_values(before: Json, after: Json, name: str = "") -> Iterator[tuple[str, Json, Json]]:
    """Yield the name and both values of each thing that differs. Items are numbered from 1."""
    if is_same(before, after):
        return
    if isinstance(after, dict) and (isinstance(before, dict) or not name):
        for key in dict.fromkeys([*after, *as_object(before)]):
            inner = value_at(before, (key,)), value_at(after, (key,))
            yield from changed_values(*inner, f"{name}.{key}" if name else key)
    elif isinstance(before, list) and isinstance(after, list):
        pairs = paired_items(after, before)
        for at in sorted(set(range(len(before))) - set(pairs.values())):
            yield f"{name}[{at + 1}]", before[at], ABSENT
        for at, item in enumerate(after):
            old = before[pairs[at]] if at in pairs else ABSENT
            yield from changed_values(old, item, f"{name}[{at + 1}]")
    else:
        yield name or "answer", before, after


def best_pairs(likeness: Mapping[tuple[int, int], float]) -> dict[int, int]:
    """Pair the items of two lists by their indexes, the most alike first, each at most once."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for one, other in sorted(likeness, key=lambda pair: (-likeness[pair], abs(pair[0] - pair[1]))):
        if likeness[one, other] > 0 and one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs


def paired_items(items: list[Json], others: list[Json]) -> dict[int, int]:
    """Match each item to the other that shares the most values with it, or else its place."""
    return best_pairs(
        {
            (at, other_at): _likeness(item, other) + (at == other_at) / 2
            for at, item in enumerate(items)
            for other_at, other in enumerate(others)
        }
    )


def _likeness(one: Json, other: Json) -> int:
    others = dict(leaves(other))
    return sum(is_same(leaf, others.get(at, ABSENT)) for at, leaf in leaves(one))


def as_object(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def is_within(inner: str, outer: str) -> bool:
    """Whether one JSON Pointer is the other, or leads into its value."""
    return f"{inner}/".startswith(f"{outer}/")


def overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)
