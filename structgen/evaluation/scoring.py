"""Scoring answers against labels, field by field, and the figures that come of it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from itertools import chain, product
from statistics import NormalDist
from typing import Self

from structgen.evaluation.reliability import (
    PRECISIONS,
    Coverage,
    Judged,
    calibration_error,
    coverage,
)
from structgen.records import Record, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_values import JsonPath, leaves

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

    Null and an empty list count as an absent field. Items of lists are paired by likeness.
    """
    found = []
    for path, wanted, given in _paired(gold, None if record.error else record.value, ()):
        report = record.fields.get(exact_json.pointer(path)) if given is not None else None
        name = ".".join("*" if isinstance(step, int) else step for step in path) or "answer"
        found.append(FieldComparison(name, wanted, given, report.confidence if report else None))
    return found


def invented_share(found: Iterable[FieldComparison]) -> float:
    """Return the share of the answers' values that are for a field which the label leaves empty."""
    given = [each.gold is None for each in found if each.answer is not None]
    return sum(given) / len(given) if given else 0.0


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


def _paired(gold: Json, answer: Json, path: JsonPath) -> Iterator[tuple[JsonPath, Json, Json]]:
    """Yield each scalar's path in the answer, its label and its value. One of them may be None."""
    if not isinstance(gold, dict | list) and not isinstance(answer, dict | list):
        if gold is not None or answer is not None:
            yield path, gold, answer
    elif gold is not None and answer is not None and type(gold) is not type(answer):
        yield from _paired(gold, None, path)
        yield from _paired(None, answer, path)
    elif isinstance(gold, dict) or isinstance(answer, dict):
        gold, answer = gold or {}, answer or {}
        for key in {**gold, **answer}:
            yield from _paired(gold.get(key), answer.get(key), (*path, key))
    else:
        gold, answer = gold or [], answer or []
        partners = _partners(gold, answer)
        for index, item in enumerate(answer):
            wanted = gold[partners[index]] if index in partners else None
            yield from _paired(wanted, item, (*path, index))
        for index in sorted(set(range(len(gold))) - set(partners.values())):
            yield from _paired(gold[index], None, (*path, index))


def _partners(gold: Sequence[Json], answer: Sequence[Json]) -> dict[int, int]:
    """Give the answer's items each a labelled one, by index: the most alike pairs first."""

    def unlikeness(pair: tuple[int, int]) -> tuple[int, int, int]:
        given, wanted = pair
        compared = _paired(gold[wanted], answer[given], ())
        equal = sum(_folded(one) == _folded(other) for _, one, other in compared)
        return -equal, -len(gold_words[wanted] & answer_words[given]), abs(given - wanted)

    gold_words, answer_words = [*map(_words, gold)], [*map(_words, answer)]
    partners: dict[int, int] = {}
    free = set(range(len(gold)))
    for given, wanted in sorted(product(range(len(answer)), range(len(gold))), key=unlikeness):
        if given not in partners and wanted in free:
            partners[given] = wanted
            free.remove(wanted)
    return partners


def _words(item: Json) -> set[str]:
    return {word for _, value in leaves(item) for word in str(value).casefold().split()}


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
    invented: float
    usage: Usage
    seconds: float
    records: Sequence[Record] = ()
    warnings: Sequence[str] = ()
    judged: Sequence[Sequence[Judged]] = ()
    caveat: str | None = None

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
            invented=invented_share(chain(*answered)),
            usage=sum((record.usage for record in records), Usage()),
            seconds=seconds,
            judged=[
                [(c.confidence, c.is_right) for c in found if c.confidence is not None]
                for found in answered
            ],
        )

    @property
    def calibration_error(self) -> float | None:
        """How far, on average, a confidence is from the share of such values that are right."""
        return calibration_error(chain(*self.judged))

    @property
    def coverage(self) -> list[Coverage]:
        """What share of the values could go unreviewed, at 90, 95 and 99% precision."""
        return [coverage(self.judged, precision) for precision in PRECISIONS]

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
            "invented": round(self.invented, 4),
            "errors": self.errors,
            "mistakes": mistakes,
            "auroc": self.auroc and round(self.auroc, 4),
            "calibration_error": self.calibration_error and round(self.calibration_error, 4),
            "coverage": [asdict(each) for each in self.coverage],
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
