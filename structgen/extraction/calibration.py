"""A model favours some choices whatever the text. Their mean scores measure by how much."""

from collections.abc import Sequence
from statistics import fmean

from structgen.engine.protocol import Answer, Engine, Ranking, Request
from structgen.extraction.inquiry import Work
from structgen.extraction.prompting import Prompter
from structgen.extraction.pump import as_completed
from structgen.extraction.task import Task

SAMPLE_SIZE = 64
_FEWEST_DOCUMENTS = 8
_EMPTY_TEXTS = ("N/A", "...", "[text]")


def choice_means(task: Task, engine: Engine, texts: Sequence[str]) -> dict[str, float]:
    """A mean over a few documents would cancel their own evidence; empty texts stand in then."""
    sample = texts if len(texts) >= _FEWEST_DOCUMENTS else _EMPTY_TEXTS
    prompter = Prompter(task)

    def score(text: str) -> Work[Answer]:
        return (
            yield Request(prompter.asking(text), task.constraint, task.sampling, ranking=Ranking())
        )

    answers = [answer for _, answer in as_completed(engine, [score(text) for text in sample])]
    most = max(len(answer.scores) for answer in answers)
    scored = [answer.scores for answer in answers if len(answer.scores) == most]
    return {choice: round(fmean(scores[choice] for scores in scored), 4) for choice in scored[0]}
