"""The figures that `eval` and `learn` both print: accuracies, and how much review can be spared."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structgen.evaluation.scoring import Accuracy, Evaluation


def accuracy_table(
    subject: str, rows: Sequence[tuple[str, "Accuracy"]], measure: str = "accuracy"
) -> list[str]:
    width = max(len(name) for name in (subject, *dict(rows)))
    lines = [f"{subject:<{width}}  {measure}  95% interval    right"]
    for name, accuracy in rows:
        low, high = accuracy.interval
        interval, counts = f"{low:.0%} to {high:.0%}", f"{accuracy.right}/{accuracy.total}"
        share = f"{accuracy.share:>{len(measure)}.1%}"
        lines.append(f"{name:<{width}}  {share}  {interval:>12}  {counts:>7}")
    return lines


def coverage_lines(evaluation: "Evaluation") -> list[str]:
    """Say, for each precision, what share of the values could go unreviewed, or why none can."""
    rows = sum(map(bool, evaluation.judged))
    lines = ["Values that could go unreviewed:"] if rows else []
    for each in evaluation.coverage if rows else ():
        if each.share is not None:
            claim = f"{each.share:.0%}, with --min-confidence {each.min_confidence:g}"
        elif rows < each.rows_needed:
            claim = (
                f"not known; it takes {each.rows_needed} rows with no error, and there are {rows}"
            )
        else:
            claim = "none that these rows can show"
        lines.append(f"  at {each.precision:.0%} precision: {claim}")
    return [*lines, *([evaluation.caveat] if rows and evaluation.caveat else [])]
