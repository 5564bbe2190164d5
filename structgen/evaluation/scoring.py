"""Scoring answers against labels, field by field, and the figures that come of it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from statistics import NormalDist
from typing import Self

from structgen.records import Record, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json

_Z = NormalDist().inv_cdf(0.975)
_MISTAKES_SHOWN = 10


@dataclass(frozen=True)
class FieldComparison:
    """One field's label beside its answer. Either is None where it lacks the field."""

    field: str
    gold: Json
    answer: Json
    confidence: float | None

    @property
    def is_right(self) -> bool:
        return _folded(self.gold) == _folded(self.answer)


@dataclass(frozen=True)
class Accuracy:
    """How many fields were right, with the 95% confidence interval of their share."""

    right: int
    total: int
    interval: tuple[float, float]

    @property
    def share(self) -> float:
        return self.right / self.total if self.total else 1.0


def compare_fields(gold: Json, record: Record) -> list[FieldComparison]:
    """Compare each field that the label or the answer has.

    Null and an empty list count as an absent field. Items of lists are paired by position.
    """
    golds = dict(_leaves(gold, ()))
    answers = {} if record.error else dict(_leaves(record.value, ()))
    found = []
    for path in {**golds, **answers}:
        report = record.fields.get(exact_json.pointer(path))
        name = ".".join("*" if isinstance(step, int) else step for step in path) or "answer"
        confidence = report.confidence if report else None
        found.append(FieldComparison(name, golds.get(path), answers.get(path), confidence))
    return found


def accuracy(documents: Iterable[Sequence[FieldComparison]]) -> Accuracy:
    """Return the accuracy over all the documents' fields.

    The interval is Wilson's, widened as far as a document's fields tend to be wrong together.
    """
    counts = [(sum(each.is_right for each in found), len(found)) for found in documents if found]
    right, total = sum(right for right, _ in counts), sum(total for _, total in counts)
    if not total:
        return Accuracy(0, 0, (0.0, 1.0))
    share = right / total
    variance = sum((some - share * of) ** 2 for some, of in counts) / total**2
    size = min(total, share * (1 - share) / variance) if variance else len(counts)
    centre = share + _Z**2 / (2 * size)
    reach = _Z * math.sqrt(share * (1 - share) / size + (_Z / (2 * size)) ** 2)
    scale = 1 + _Z**2 / size
    return Accuracy(
        right, total, (max(0, (centre - reach) / scale), min(1, (centre + reach) / scale))
    )


def by_field(documents: Sequence[Sequence[FieldComparison]]) -> dict[str, Accuracy]:
    grouped: dict[str, dict[int, list[FieldComparison]]] = defaultdict(lambda: defaultdict(list))
    for number, found in enumerate(documents):
        for each in found:
            grouped[each.field][number].append(each)
    return {field: accuracy(found.values()) for field, found in grouped.items()}


def commonest_mistakes(
    found: Iterable[FieldComparison], most: int
) -> list[tuple[tuple[str, str, str], int]]:
    """Count the wrong answers by their field, and by their label and answer as JSON text."""
    wrong = (each for each in found if not each.is_right)
    keys = ((m.field, exact_json.dumps(m.gold), exact_json.dumps(m.answer)) for m in wrong)
    return Counter(keys).most_common(most)


def auroc(found: Iterable[FieldComparison]) -> float | None:
    """Return the chance that a right value has more confidence than a wrong one, if both occur."""
    tallies: dict[float, list[int]] = defaultdict(lambda: [0, 0])
    for each in found:
        if each.confidence is not None and each.answer is not None:
            tallies[each.confidence][each.is_right] += 1
    wins, wrong_below, all_right = 0.0, 0, 0
    for _, (wrong, right) in sorted(tallies.items()):
        wins += right * (wrong_below + wrong / 2)
        wrong_below, all_right = wrong_below + wrong, all_right + right
    return wins / (wrong_below * all_right) if wrong_below and all_right else None


def _leaves(
    value: Json, path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], Json]]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, step))
    elif value is not None:
        yield path, value


def _folded(value: Json) -> object:
    """Normalise a value, so that case, whitespace and the spelling of a number do not count."""
    if isinstance(value, str):
        return " ".join(value.split()).casefold()
    if isinstance(value, bool) or value is None:
        return (value,)
    return Decimal(str(value))


@dataclass(frozen=True)
class Evaluation:
    """The figures of one task and model on labelled documents, and the records behind them."""

    model: str
    documents: int
    all_right: int
    overall: Accuracy
    fields: dict[str, Accuracy]
    mistakes: list[tuple[tuple[str, str, str], int]]
    errors: dict[str, int]
    auroc: float | None
    usage: Usage
    seconds: float
    records: Sequence[Record] = ()
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, golds: Sequence[Json], records: Sequence[Record], seconds: float) -> Self:
        compared = [
            compare_fields(gold, record) for gold, record in zip(golds, records, strict=True)
        ]
        answered = [
            found for found, record in zip(compared, records, strict=True) if not record.error
        ]
        return cls(
            model=records[0].model,
            documents=len(records),
            all_right=sum(all(each.is_right for each in found) for found in answered),
            overall=accuracy(compared),
            fields=by_field(compared),
            mistakes=commonest_mistakes(chain(*answered), _MISTAKES_SHOWN),
            errors=dict(Counter(record.error.kind for record in records if record.error)),
            auroc=auroc(chain(*answered)),
            usage=sum((record.usage for record in records), Usage()),
            seconds=seconds,
        )

    def to_json(self) -> Json:
        mistakes = [
            {
                "field": field,
                "gold": exact_json.loads(gold),
                "answer": exact_json.loads(answer),
                "count": count,
            }
            for (field, gold, answer), count in self.mistakes
        ]
        return {
            **_figures(self.overall),
            "fields": {name: _figures(accuracy) for name, accuracy in self.fields.items()},
            "documents": self.documents,
            "all_right": self.all_right,
            "errors": self.errors,
            "mistakes": mistakes,
            "auroc": self.auroc and round(self.auroc, 4),
            "model": self.model,
            "seconds": round(self.seconds, 2),
            "prompt_tokens": self.usage.prompt_tokens,
            "output_tokens": self.usage.output_tokens,
        }


def _figures(accuracy: Accuracy) -> dict[str, Json]:
    return {
        "accuracy": round(accuracy.share, 4),
        "interval": [round(bound, 4) for bound in accuracy.interval],
        "right": accuracy.right,
        "total": accuracy.total,
    }
