"""Calibration: measuring how much a model favours each choice whatever the text says."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import fmean
from typing import Protocol, TypeVar

from structgen.documents.document import Document
from structgen.engine.protocol import Completion, Engine, Ranking, Request
from structgen.extraction.assist.assistant import Assistant
from structgen.extraction.driver import as_completed, in_order
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.vision import builder_for, shows_images
from structgen.extraction.session import Work
from structgen.extraction.task import Calibration, Task
from structgen.text.exact_json import Json

Item = TypeVar("Item")

_SAMPLE_SIZE = 64
_MEMO_KEY = "choice means"
_FEWEST_DOCUMENTS = 8
_EMPTY_TEXTS = ("N/A", "...", "[text]")


class MeansStore(Protocol):
    """Keeps the means, so that a resumed batch subtracts the same ones as its first part did."""

    def recall(self, key: str) -> Json: ...

    def remember(self, key: str, value: Json) -> None: ...


def with_calibration(
    task: Task,
    documents: Iterable[Item],
    calibrate: Callable[[Task, list[Item]], Task],
    store: MeansStore | None = None,
) -> tuple[Task, Iterable[Item]]:
    """Calibrate the task on the first documents if it asks for that, and give them all back."""
    if not task.calibrate or task.calibration is not None:
        return task, documents
    if store and (kept := store.recall(_MEMO_KEY)):
        means = {choice: float(mean) for choice, mean in kept.items()}
        return replace(task, calibration=Calibration(means)), documents
    rest = iter(documents)
    sample = list(islice(rest, _SAMPLE_SIZE))
    task = calibrate(task, sample)
    if store and task.calibration:
        store.remember(_MEMO_KEY, dict(task.calibration.means))
    return task, chain(sample, rest)


def mean_scores(task: Task, engine: Engine, documents: Sequence[Document]) -> Calibration:
    """Score every choice for each document, and return the means.

    A mean over a few documents would cancel their own evidence, so empty texts stand in for them.
    """
    sample = [each for each in documents if each.text.strip() or shows_images(task, engine, each)]
    if len(sample) < _FEWEST_DOCUMENTS:
        sample = [Document(text) for text in _EMPTY_TEXTS]
    builder, plan = PromptBuilder(task), Assistant(task).plan
    ranking = Ranking(prefixes=plan.prefixes if plan else ())

    def score(document: Document) -> Work[Completion]:
        prompt = builder_for(builder, engine, document).asking(document.text)
        return (yield Request(prompt, task.constraint, task.sampling, ranking=ranking))

    answers = list(in_order(as_completed(engine, [score(document) for document in sample])))
    most = max(len(answer.scores) for answer in answers)
    # A text that was too long, or timed out, has fewer scores.
    whole = {
        (document.text, document.pages): answer
        for document, answer in zip(sample, answers, strict=True)
        if len(answer.scores) == most > 0
    }
    choices = next((answer.scores for answer in whole.values()), {})
    means = {c: round(fmean(answer.scores[c] for answer in whole.values()), 4) for c in choices}
    # A text does not tell its document from another where there are images too.
    is_reusable = not task.think and not any(document.pages for document in sample)
    return Calibration(means, {text: answer for (text, _), answer in whole.items() if is_reusable})
