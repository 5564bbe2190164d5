"""A model favours some choices whatever the text. Their mean scores measure by how much."""

from collections.abc import Sequence
from statistics import fmean

from structgen.documents.document import Document
from structgen.engine.protocol import Completion, Engine, Ranking, Request
from structgen.extraction.driver import as_completed, in_order
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.vision import PagePromptBuilder, shows_images
from structgen.extraction.session import Work
from structgen.extraction.task import Calibration, Task

SAMPLE_SIZE = 64
_FEWEST_DOCUMENTS = 8
_EMPTY_TEXTS = ("N/A", "...", "[text]")


def calibrate(task: Task, engine: Engine, documents: Sequence[Document]) -> Calibration:
    """A mean over a few documents would cancel their own evidence; empty texts stand in then."""
    sample = [each for each in documents if each.text.strip() or shows_images(task, engine, each)]
    if len(sample) < _FEWEST_DOCUMENTS:
        sample = [Document(text) for text in _EMPTY_TEXTS]
    builder = PromptBuilder(task)

    def score(document: Document) -> Work[Completion]:
        own = (
            PagePromptBuilder(task, document.pages)
            if shows_images(task, engine, document)
            else builder
        )
        prompt = own.asking(document.text)
        return (yield Request(prompt, task.constraint, task.sampling, ranking=Ranking()))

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
