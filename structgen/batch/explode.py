"""A row for each item of a list: the value and its outline with an item in the list's place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from structgen.batch.outline import Outline
from structgen.errors import UsageError
from structgen.text.exact_json import Json, pointer

Steps = tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    """`chosen` has the pointer of each list that gave way, and the index of the item there."""

    value: Json
    chosen: tuple[tuple[str, int], ...] = ()

    def holds(self, field: str) -> bool:
        """Whether the field at this pointer into the whole value is part of this row."""
        return all(
            not field.startswith(f"{items}/") or f"{field}/".startswith(f"{items}/{index}/")
            for items, index in self.chosen
        )


class Explosion:
    """Every list on the way to `field` gives way, as does an answer that is itself a list."""

    def __init__(self, outline: Outline, field: str | None) -> None:
        self._whole = outline
        self._steps = _steps_to(field, outline) if field else ()
        self.outline = _exploded(outline, self._steps)
        self.is_idle = not self._steps and outline.items is None

    def variants(self, value: Json) -> Iterator[Variant]:
        """At least one, so that a document with an empty list keeps its row."""
        return _variants(value, self._whole, self._steps, "")


def _steps_to(field: str, outline: Outline) -> Steps:
    lists = {".".join(steps): steps for steps in _lists(outline, ())}
    if field not in lists:
        raise UsageError(
            f"--explode takes a field that is a list, and {field!r} is none.",
            hint=f"The lists are {', '.join(lists)}." if lists else "This task has no such field.",
        )
    return lists[field]


def _lists(outline: Outline, steps: Steps) -> Iterator[Steps]:
    for name, inner in (outline.items or outline).properties.items():
        if inner.items:
            yield (*steps, name)
        yield from _lists(inner, (*steps, name))


def _exploded(outline: Outline, steps: Sequence[str]) -> Outline:
    outline = outline.items or outline
    if not steps:
        return outline
    inner = _exploded(outline.properties[steps[0]], steps[1:])
    return replace(outline, properties={**outline.properties, steps[0]: inner})


def _variants(value: Json, outline: Outline, steps: Steps, at: str) -> Iterator[Variant]:
    if not (outline.items and isinstance(value, list)):
        yield from _within(value, outline.items or outline, steps, at)
        return
    for index, item in enumerate(value or [None]):
        for inner in _within(item, outline.items, steps, f"{at}/{index}"):
            yield Variant(inner.value, ((at, index), *inner.chosen))


def _within(value: Json, outline: Outline, steps: Steps, at: str) -> Iterator[Variant]:
    if not (steps and isinstance(value, dict) and steps[0] in value):
        yield Variant(value)
        return
    name = steps[0]
    for inner in _variants(value[name], outline.properties[name], steps[1:], at + pointer([name])):
        yield Variant({**value, name: inner.value}, inner.chosen)
