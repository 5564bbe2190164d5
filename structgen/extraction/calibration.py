"""A model favours some choices whatever the text. Their mean scores measure by how much."""

from collections.abc import Sequence
from statistics import fmean

from structgen.engine.protocol import Answer, Engine, Ranking, Request
from structgen.extraction.inquiry import Work
from structgen.extraction.prompting import Prompter
from structgen.extraction.pump import as_completed, in_order
from structgen.extraction.task import Calibration, Task

SAMPLE_SIZE = 64
_FEWEST_DOCUMENTS = 8
_EMPTY_TEXTS = ("N/A", "...", "[text]")


def calibrate(task: Task, engine: Engine, texts: Sequence[str]) -> Calibration:
    """A mean over a few documents would cancel their own evidence; empty texts stand in then."""
    sample = texts if len(texts) >= _FEWEST_DOCUMENTS else _EMPTY_TEXTS
    prompter = Prompter(task)

    def score(text: str) -> Work[Answer]:
        prompt = prompter.asking(text)
        return (yield Request(prompt, task.constraint, task.sampling, ranking=Ranking()))

    answers = list(in_order(as_completed(engine, [score(text) for text in sample])))
    most = max(len(answer.scores) for answer in answers)
    # A text that was too long, or timed out, has fewer scores.
    whole = {t: a for t, a in zip(sample, answers, strict=True) if len(a.scores) == most > 0}
    choices = next((answer.scores for answer in whole.values()), {})
    means = {c: round(fmean(answer.scores[c] for answer in whole.values()), 4) for c in choices}
    return Calibration(means, {} if task.think else whole)
