"""Labelled documents from Python: scoring a task against them, and reading them as examples."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from structgen.api.model import Model, ModelSpec, with_learned_constraint
from structgen.batch.progress import ProgressCallback, ProgressTracker
from structgen.constraints.constraint import Constraint
from structgen.constraints.tools.calls import scored_form, scored_record
from structgen.documents.document import KeepImages
from structgen.documents.reader import DocumentReader
from structgen.errors import UsageError, option
from structgen.evaluation.labels import Label, examples_of, read_labels
from structgen.evaluation.scoring import Evaluation
from structgen.extraction.driver import in_order
from structgen.extraction.task import Example, Task
from structgen.models.interaction import Interaction
from structgen.records import Record


def evaluate(
    task: Task,
    labelled: str | PathLike[str],
    model: Model | ModelSpec | str | PathLike[str] | None = None,
    *,
    limit: int | None = None,
    ocr: str = "eng",
    encoding: str | None = None,
    vision: bool = True,
    progress: ProgressCallback | None = None,
    ui: Interaction | None = None,
) -> Evaluation:
    """Answer each document of a labelled file, and score the answers against their labels.

    `labelled` may be a batch's output: its checked fields are the labels, and a task with no
    constraint takes the batch's, with its prompt.
    A model that is given by name or as a `ModelSpec` is loaded once the file has been read.
    `vision=False` shows it no images.
    """
    if limit is not None and limit < 1:
        raise UsageError(f"{option('limit')} must be at least 1, not {limit}.")
    task = with_learned_constraint(task, model)
    images = KeepImages.of(all_pages=task.vision, allowed=vision)
    with DocumentReader(ocr, images, encoding) as reader:
        labels = read_labels(Path(labelled), reader, task.constraint, task.locale)
    if labels.constraint is not task.constraint:
        prompt, system = task.prompt or labels.prompt, task.system or labels.system
        task = replace(
            task, constraint=labels.constraint, prompt=prompt, system=system, locale=labels.locale
        )
    rows, warnings = labels.rows[:limit], labels.warnings
    shown = {example.text for example in task.examples}
    if leaked := sum(row.document.text in shown for row in rows):
        warnings.append(f"{leaked} of the rows are among the examples, which flatters the score.")

    if not isinstance(model, Model | ModelSpec):
        model = ModelSpec(model)
    if isinstance(model, ModelSpec):
        model = replace(model, bulk=True)  # So it is scored on the weights that a batch gets.
    with nullcontext(model) if isinstance(model, Model) else model.load(ui) as loaded:
        evaluation = evaluate_labels(task, rows, loaded, progress)
    return replace(evaluation, warnings=warnings, caveat=labels.caveat)


def evaluate_labels(
    task: Task, rows: Sequence[Label], model: Model, progress: ProgressCallback | None = None
) -> Evaluation:
    """Answer the rows' documents, and score the answers."""
    records, tracker = [], ProgressTracker(progress)
    started = time.perf_counter()
    tracker.start(lambda: len(rows))
    for record in in_order(model.as_completed(task, [row.document for row in rows])):
        records.append(record)
        tracker.advance(answered=1, failed=record.error is not None)
    return score_labels(task, rows, records, time.perf_counter() - started)


def score_labels(
    task: Task, rows: Sequence[Label], records: Sequence[Record], seconds: float
) -> Evaluation:
    """Score each row's record, on the fields that were checked for that row."""
    golds = [row.checked_part(row.gold) for row in rows]
    scored = [
        replace(record, value=row.checked_part(record.value))
        for row, record in zip(rows, records, strict=True)
    ]
    if tools := task.constraint and task.constraint.tools:
        golds = [scored_form(gold) for gold in golds]
        scored = [scored_record(record, tools.format) for record in records]
    return replace(Evaluation.of(golds, scored, seconds), records=records)


def read_examples(
    labelled: str | PathLike[str],
    constraint: Constraint | None,
    *,
    locale: str | None = None,
    ocr: str = "eng",
    encoding: str | None = None,
) -> tuple[Example, ...]:
    """Read a labelled file, or a batch's checked rows, as `examples` that fit the constraint."""
    with DocumentReader(ocr, encoding=encoding) as reader:
        labels = read_labels(Path(labelled), reader, constraint, locale)
    return examples_of(labels, Path(labelled))
