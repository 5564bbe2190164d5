"""Fields that the labels copy from their documents, and new rows made by swapping such values."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from structgen.constraints.constraint import Constraint
from structgen.evaluation.labels import Label
from structgen.extraction.assist.specialist import is_copied
from structgen.extraction.grounding.reports import is_copyable
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.extraction.specialist import Field, field_of
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans
from structgen.text.json_values import JsonPath, leaves

_COPIED_SHARE = 0.95  # Not all, since a label or a scan has a slip now and then.
_FEWEST_VALUES = 3
_SWAPPED_SHARE = 0.5


def copied_fields(
    labels: Sequence[Label], constraint: Constraint, locale: str | None
) -> tuple[Field, ...]:
    """Return the free fields whose labels are, with hardly an exception, in their documents."""
    if not constraint.is_json or constraint.tools:
        return ()
    verdicts: dict[Field, list[bool]] = defaultdict(list)
    for label in labels:
        source = SourceIndex(label.document.text, locale)
        for path, value in leaves(label.checked_part(label.gold)):
            if is_copyable(value, constraint.expected.within(path)):
                verdicts[field_of(path)].append(is_copied(value, source))
    return tuple(
        field
        for field, found in verdicts.items()
        if len(found) >= _FEWEST_VALUES and sum(found) >= _COPIED_SHARE * len(found)
    )


class ValueSwapper:
    """Puts other documents' values into a row, so that a model learns places and not the values.

    Only texts are swapped, since a document's numbers depend on each other.
    """

    def __init__(
        self, labels: Sequence[Label], constraint: Constraint, copied: Sequence[Field], seed: int
    ) -> None:
        self._constraint, self._copied, self._rng = constraint, copied, random.Random(seed)
        self._donors: dict[Field, list[tuple[str, str]]] = defaultdict(list)
        for label in labels:
            values = dict(leaves(label.gold))
            for path, span in self._places(label).items():
                spelling = label.document.text[slice(*span)]
                self._donors[field_of(path)].append((values[path], spelling))

    def __call__(self, label: Label) -> Label:
        places = self._places(label)
        swaps = {
            path: self._rng.choice(self._donors[field_of(path)])
            for path in places
            if self._rng.random() < _SWAPPED_SHARE
        }
        if not swaps:
            return label
        text, answer = label.document.text, exact_json.dumps(label.gold)
        for path in sorted(swaps, key=places.__getitem__, reverse=True):
            start, end = places[path]
            text = text[:start] + swaps[path][1] + text[end:]
        for span in reversed([span for span in value_spans(answer) if span.path in swaps]):
            answer = (
                answer[: span.start] + exact_json.dumps(swaps[span.path][0]) + answer[span.end :]
            )
        if not self._constraint.admits(answer):
            return label
        document = replace(label.document, text=text)
        return replace(label, document=document, gold=exact_json.loads(answer))

    def _places(self, label: Label) -> dict[JsonPath, Span]:
        """Find each copied text that stands once in its document, clear of every other value."""
        source = SourceIndex(label.document.text, None)
        values: dict[JsonPath, Json] = dict(leaves(label.gold)) if self._copied else {}
        found = {path: source.occurrences(value) for path, value in values.items()}
        return {
            path: spans[0]
            for path, spans in found.items()
            if field_of(path) in self._copied and isinstance(values[path], str) and len(spans) == 1
            if label.has_checked(path)
            if not any(
                other != path and places and all(_overlap(spans[0], each) for each in places)
                for other, places in found.items()
            )
        }


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
