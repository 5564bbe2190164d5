"""Answers against labels, field by field."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import NormalDist

from structgen.records import Record
from structgen.text import exact_json
from structgen.text.exact_json import Json

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Mark:
    """One field of one document. `gold` or `answer` is None where it lacks the field."""

    field: str
    gold: Json
    answer: Json
    confidence: float | None

    @property
    def is_right(self) -> bool:
        return _folded(self.gold) == _folded(self.answer)


@dataclass(frozen=True)
class Accuracy:
    """`interval` is the 95% one."""

    right: int
    total: int
    interval: tuple[float, float]

    @property
    def share(self) -> float:
        return self.right / self.total if self.total else 1.0


def marks(gold: Json, record: Record) -> list[Mark]:
    """A field counts when the gold or the answer has it. Null and an empty list are absence.

    Items of lists are paired by position.
    """
    golds = dict(_leaves(gold, ()))
    answers = {} if record.error else dict(_leaves(record.value, ()))
    found = []
    for path in {**golds, **answers}:
        report = record.fields.get(exact_json.pointer(path))
        name = ".".join("*" if isinstance(step, int) else step for step in path) or "answer"
        confidence = report.confidence if report else None
        found.append(Mark(name, golds.get(path), answers.get(path), confidence))
    return found


def accuracy(documents: Iterable[Sequence[Mark]]) -> Accuracy:
    """Wilson's interval, widened as far as a document's fields tend to be wrong together."""
    counts = [(sum(mark.is_right for mark in found), len(found)) for found in documents if found]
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


def by_field(documents: Sequence[Sequence[Mark]]) -> dict[str, Accuracy]:
    grouped: dict[str, dict[int, list[Mark]]] = defaultdict(lambda: defaultdict(list))
    for number, found in enumerate(documents):
        for mark in found:
            grouped[mark.field][number].append(mark)
    return {field: accuracy(found.values()) for field, found in grouped.items()}


def commonest_mistakes(found: Iterable[Mark], most: int) -> list[tuple[tuple[str, str, str], int]]:
    """Each is a field, its gold and its answer as JSON, with a count."""
    wrong = (mark for mark in found if not mark.is_right)
    keys = ((m.field, exact_json.dumps(m.gold), exact_json.dumps(m.answer)) for m in wrong)
    return Counter(keys).most_common(most)


def auroc(found: Iterable[Mark]) -> float | None:
    """The chance that a right value has more confidence than a wrong one; None without both."""
    tallies: dict[float, list[int]] = defaultdict(lambda: [0, 0])
    for mark in found:
        if mark.confidence is not None and mark.answer is not None:
            tallies[mark.confidence][mark.is_right] += 1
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
    """Case and whitespace do not count, nor how a number is spelled."""
    if isinstance(value, str):
        return " ".join(value.split()).casefold()
    if isinstance(value, bool) or value is None:
        return (value,)
    return Decimal(str(value))
