"""What a training run tells its caller: while it runs, and when it is done."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from structgen.evaluation.scoring import Evaluation
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class TrainingProgress:
    """The state of training after a step. `loss` is the mean of the last few steps."""

    step: int
    steps: int
    loss: float
    seconds_left: float


TrainingCallback = Callable[[TrainingProgress], None]


@dataclass(frozen=True)
class LearningReport:
    """The base model and the specialist on the same held-back rows.

    `left_out` has, by reason, the place of each row that was not used. With `is_agreement`, some
    of the labels are another model's answers, so the figures measure agreement with it.
    """

    output: Path
    base: str
    taught: int
    left_out: Mapping[str, Sequence[str]]
    before: Evaluation
    after: Evaluation
    is_agreement: bool
    training_seconds: float
    warnings: Sequence[str] = ()

    @property
    def is_better(self) -> bool:
        return self.after.overall.share > self.before.overall.share

    @property
    def is_clearly_better(self) -> bool:
        """Whether the two 95% intervals lie apart."""
        return self.after.overall.interval[0] > self.before.overall.interval[1]

    def to_json(self) -> Json:
        return {
            "output": str(self.output),
            "base": self.base,
            "taught": self.taught,
            "held_back": self.after.documents,
            "left_out": {reason: list(places) for reason, places in self.left_out.items()},
            "measures": "agreement" if self.is_agreement else "accuracy",
            "before": self.before.to_json(),
            "after": self.after.to_json(),
            "is_better": self.is_better,
            "training_seconds": round(self.training_seconds, 1),
            "warnings": list(self.warnings),
        }
