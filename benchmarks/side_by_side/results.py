"""What the trials come to, as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Self

from benchmarks.side_by_side.contenders import Trial
from benchmarks.side_by_side.jobs import Job
from structgen.evaluation.scoring import accuracy, compare_fields
from structgen.records import Record
from structgen.text.exact_json import Json

_HEADINGS = (
    "",
    "Median, s",
    "Range, s",
    "× the first",
    "By round",
    "CPU, s",
    "Peak MB",
    "Accuracy",
    "No answer",
)


@dataclass(frozen=True)
class Result:
    """One entrant's rounds. `accuracy` and `unanswered` are means, or None with no answers."""

    name: str
    seconds: list[float]
    cpu_seconds: list[float]
    megabytes: float
    accuracy: float | None
    unanswered: float | None

    @classmethod
    def of(cls, name: str, job: Job | None, trials: Sequence[Trial]) -> Self:
        answered = [trial.values for trial in trials if trial.values]
        return cls(
            name,
            [round(trial.seconds, 3) for trial in trials],
            [round(trial.cpu_seconds, 3) for trial in trials],
            round(max(trial.megabytes for trial in trials)),
            fmean(_accuracy(job, values) for values in answered) if job and answered else None,
            fmean(values.count(None) for values in answered) if answered else None,
        )

    def cells(self, first: Self) -> tuple[str, ...]:
        ratios = [own / other for own, other in zip(self.seconds, first.seconds, strict=True)]
        return (
            self.name,
            f"{median(self.seconds):.2f}",
            f"{min(self.seconds):.2f} to {max(self.seconds):.2f}",
            f"{median(self.seconds) / median(first.seconds):.2f}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
            f"{median(self.cpu_seconds):.2f}" if any(self.cpu_seconds) else "",
            f"{self.megabytes:.0f}",
            "" if self.accuracy is None else f"{self.accuracy:.1%}",
            "" if self.unanswered is None else f"{self.unanswered:.3g}",
        )


def _accuracy(job: Job, values: Sequence[Json]) -> float:
    pairs = zip(job.rows, values, strict=True)
    return accuracy(compare_fields(row.gold, Record(value=value)) for row, value in pairs).share


@dataclass(frozen=True)
class Race:
    title: str
    results: list[Result]

    def table(self) -> str:
        """Return a Markdown table, with its columns lined up."""
        rows = [_HEADINGS, *(result.cells(self.results[0]) for result in self.results)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
        lines = (
            " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in (rows[0], rule, *rows[1:])
        )
        return "\n".join([self.title, "", *(f"| {line} |" for line in lines), ""])
