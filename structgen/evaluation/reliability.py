"""What confidence is worth: its fit to labels, its error, and how much review it can spare."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from structgen.extraction.specialist import ConfidenceScale, log_odds

PRECISIONS = (0.9, 0.95, 0.99)
_RISK = 0.05  # Of claiming a precision that the values do not have.
_BINS = 10
_PRIOR = 1.0  # How hard a fit is pulled toward leaving confidence as it is.
_NEWTON_STEPS = 50

Judged = tuple[float, bool]
"""A value's confidence, and whether it is right."""


@dataclass(frozen=True)
class Coverage:
    """The share of values that reach `min_confidence`, of which at least `precision` are right.

    Both are None where the rows support no such claim. `rows_needed` rows with no error would.
    """

    precision: float
    share: float | None
    min_confidence: float | None
    rows_needed: int


def coverage(documents: Sequence[Sequence[Judged]], precision: float) -> Coverage:
    """Find the lowest threshold whose Clopper-Pearson bound reaches the precision.

    The values of one document tend to be wrong together, so the trials are documents, not values.
    """
    values = sorted(
        ((*value, number) for number, found in enumerate(documents) for value in found),
        reverse=True,
    )
    rows_needed = math.ceil(math.log(_RISK) / math.log(precision))
    passed, wrong, rows, thresholds = 0, 0, set(), []
    for threshold, alike in groupby(values, key=lambda value: value[0]):
        for _, is_right, number in alike:
            passed, wrong = passed + 1, wrong + (not is_right)
            rows.add(number)
        thresholds.append((threshold, passed, math.ceil(wrong * len(rows) / passed), len(rows)))
    for threshold, passed, errors, trials in reversed(thresholds):
        if errors < trials * (1 - precision) and _at_most(errors, trials, 1 - precision) <= _RISK:
            return Coverage(precision, passed / len(values), threshold, rows_needed)
    return Coverage(precision, None, None, rows_needed)


def calibration_error(values: Iterable[Judged]) -> float | None:
    """Return the expected calibration error, over ten bins of equal width."""
    edges = [step / _BINS for step in range(1, _BINS)]
    gaps: dict[int, float] = defaultdict(float)
    count = 0
    for count, (confidence, is_right) in enumerate(values, 1):  # noqa: B007
        gaps[bisect_right(edges, confidence)] += confidence - is_right
    return sum(map(abs, gaps.values())) / count if count else None


def fit_scale(values: Sequence[Judged]) -> ConfidenceScale:
    """Fit Platt's scaling. His softened targets keep a few lucky rows from promising certainty."""
    import numpy as np

    if not values:
        return ConfidenceScale()
    inputs = np.array([(log_odds(confidence), 1.0) for confidence, _ in values])
    is_right = np.array([right for _, right in values])
    right, wrong = is_right.sum(), (~is_right).sum()
    targets = np.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2))
    prior, weights = np.array([1.0, 0.0]), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(inputs @ weights / 2)) / 2
        gradient = inputs.T @ (chances - targets) + _PRIOR * (weights - prior)
        hessian = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1.0, np.abs(step).max())
    return ConfidenceScale.keeping_order(float(weights[0]), float(weights[1]))


def _at_most(errors: int, trials: int, chance: float) -> float:
    """Return the binomial chance of so few errors."""
    return sum(
        math.exp(
            math.lgamma(trials + 1)
            - math.lgamma(count + 1)
            - math.lgamma(trials - count + 1)
            + count * math.log(chance)
            + (trials - count) * math.log1p(-chance)
        )
        for count in range(errors + 1)
    )
