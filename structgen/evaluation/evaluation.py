"""What `eval` reports of a task and a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from structgen.evaluation import scoring
from structgen.evaluation.scoring import Accuracy
from structgen.records import Record, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json

_MISTAKES_SHOWN = 10


@dataclass(frozen=True)
class Evaluation:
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

    @classmethod
    def of(cls, golds: Sequence[Json], records: Sequence[Record], seconds: float) -> Self:
        marks = [scoring.marks(gold, record) for gold, record in zip(golds, records, strict=True)]
        answered = [found for found, record in zip(marks, records, strict=True) if not record.error]
        return cls(
            model=records[0].model,
            documents=len(records),
            all_right=sum(all(mark.is_right for mark in found) for found in answered),
            overall=scoring.accuracy(marks),
            fields=scoring.by_field(marks),
            mistakes=scoring.commonest_mistakes(chain(*answered), _MISTAKES_SHOWN),
            errors=dict(Counter(record.error.kind for record in records if record.error)),
            auroc=scoring.auroc(chain(*answered)),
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
