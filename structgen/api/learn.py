"""Learning from Python: labelled rows to a specialist, measured on rows that it has not seen."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from os import PathLike, fspath
from pathlib import Path
from statistics import fmean

from structgen.api.evaluate import evaluate_labels, score_labels
from structgen.api.model import Model
from structgen.batch.inputs.sources import PathName
from structgen.constraints.constraint import Constraint
from structgen.documents.reader import DocumentReader
from structgen.engine.llama.engine import LlamaEngine
from structgen.engine.machine import usual_threads
from structgen.engine.protocol import EngineSettings, Sampling
from structgen.errors import ModelError, UsageError, option
from structgen.evaluation.labels import Label, Labels, is_batch, read_labels
from structgen.evaluation.reliability import fit_scale
from structgen.evaluation.scoring import Evaluation
from structgen.extraction.specialist import Specialist
from structgen.extraction.task import Task
from structgen.learning import dataset
from structgen.learning.batches import Batch, schedule
from structgen.learning.copying import copied_fields
from structgen.learning.encoding import RowEncoder
from structgen.learning.files import publish, workspace
from structgen.learning.report import LearningReport, TrainingCallback, TrainingProgress
from structgen.models.conversion.convert import convert
from structgen.models.interaction import Interaction
from structgen.models.names import WeightType
from structgen.models.resolve import as_path, find_checkpoint, resolve

DEFAULT_BASE = "tiny"
_STEPS_IN_LOSS = 10
PACKAGES = ("torch", "transformers", "peft", "psutil")


def learn(
    labelled: PathName | Sequence[PathName],
    output: PathName,
    constraint: Constraint | None = None,
    *,
    base: PathName = DEFAULT_BASE,
    unchecked: bool = False,
    seed: int = 0,
    locale: str | None = None,
    ocr: str = "eng",
    encoding: str | None = None,
    ctx_size: int | None = None,
    threads: int | None = None,
    gpu: bool = True,
    offline: bool = False,
    progress: TrainingCallback | None = None,
    ui: Interaction | None = None,
) -> LearningReport:
    """Train a specialist on labelled files or batches' results, and write it as one GGUF file.

    A batch brings its own constraint. `unchecked` also takes its answers that nobody has checked.
    A run that was stopped goes on from its checkpoint when it is given the same arguments.
    """
    _require_packages()
    ui, path, name = ui or Interaction(), Path(output), fspath(base)
    settings = EngineSettings(gpu_layers=None if gpu else 0, ctx_size=ctx_size, threads=threads)
    with workspace(path) as folder:
        with DocumentReader(ocr, encoding=encoding) as reader:
            labels = _read(labelled, reader, constraint, locale, unchecked)
        constraint, locale = labels.constraint, labels.locale
        assert constraint
        # The name of a folder on this machine says too much in a file that may be shared.
        specialist = Specialist.of(Path(name).name if as_path(name) else name, constraint)
        checkpoint = find_checkpoint(name, offline=offline, ui=ui)
        found = resolve(name, offline=offline, ui=ui)
        engine = LlamaEngine(found.path, found.name, settings)
        with closing(engine):
            encoder = RowEncoder(engine, specialist, seed)
            rows = dataset.prepare(labels.rows, constraint, encoder.fault, seed)
            for line in (*labels.warnings, *dataset.described(rows.left_out)):
                ui.notice(line)
            specialist = replace(specialist, copied=copied_fields(rows.taught, constraint, locale))
            batches = schedule(rows.taught, encoder.encode, seed)
            sampling = Sampling(max_tokens=encoder.answer_budget)
        ui.notice(
            f"Learning from {len(rows.taught):,} rows, with {len(rows.held_back):,} held back."
        )
        merged = folder / "merged"
        seconds = _train(checkpoint, batches, folder, merged, settings, seed, progress, ui)

        ui.notice(f"Answering the held-back rows with {name}, and with the specialist.")
        task = Task(constraint, locale=locale, sampling=sampling)
        with Model(LlamaEngine(found.path, found.name, settings)) as model:
            untaught = replace(task, prompt=labels.prompt, system=labels.system)
            before = evaluate_labels(untaught, rows.held_back, model)
        draft = folder / "draft.gguf"
        write = partial(convert, merged, draft, WeightType.BF16, title=path.stem)
        write(metadata=specialist.metadata())
        with Model(LlamaEngine(draft, path.name, settings), specialist=specialist) as model:
            unscaled = evaluate_labels(task, rows.held_back, model)
        specialist, after = _calibrated(specialist, task, rows.held_back, unscaled)
        write(metadata=specialist.metadata())
        publish(draft, path)
    after = replace(after, caveat=labels.caveat)
    is_agreement = not all(row.is_checked for row in rows.held_back)
    return LearningReport(
        path,
        name,
        len(rows.taught),
        rows.left_out,
        before,
        after,
        is_agreement,
        seconds,
        labels.warnings,
    )


def _require_packages() -> None:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        raise ModelError(
            f"Learning needs {', '.join(missing)}, which running a model does not.",
            hint="In a clone of structgen, run `make learn` or `pip install '.[learn]'`.",
        )


def _read(
    labelled: PathName | Sequence[PathName],
    reader: DocumentReader,
    constraint: Constraint | None,
    locale: str | None,
    unchecked: bool,
) -> Labels:
    """Read all the files as one. Without a constraint, that of the first batch holds for all."""
    paths = [
        Path(each) for each in ([labelled] if isinstance(labelled, str | PathLike) else labelled)
    ]
    parts: list[Labels] = []
    for path in sorted(paths, key=lambda each: not is_batch(each)):
        if constraint or is_batch(path):
            part = read_labels(path, reader, constraint, locale, unchecked=unchecked)
            named = [replace(row, place=f"{path.name}, {row.place}") for row in part.rows]
            parts.append(replace(part, rows=named) if len(paths) > 1 else part)
            constraint, locale = part.constraint, part.locale
    if not constraint:
        raise UsageError(
            "Learning needs a constraint, and only a batch's results bring their own.",
            hint=f"Give {option('constraint', '--schema, --choices, --regex or --tools')}.",
        )
    rows = [row for part in parts for row in part.rows]
    warnings = [warning for part in parts for warning in part.warnings]
    caveat = next((part.caveat for part in parts if part.caveat), None)
    return replace(parts[0], rows=rows, constraint=constraint, warnings=warnings, caveat=caveat)


def _train(
    checkpoint: Path,
    batches: Sequence[Batch],
    folder: Path,
    merged: Path,
    settings: EngineSettings,
    seed: int,
    progress: TrainingCallback | None,
    ui: Interaction,
) -> float:
    """Train, write the merged checkpoint, and return the seconds that it took."""
    from structgen.learning.trainer import Device, Trainer

    device = Device.best(use_gpu=settings.gpu_layers != 0)
    trainer = Trainer(checkpoint, batches, device, seed)
    ui.notice(f"Training in {len(batches):,} steps ({device}).")
    losses: deque[float] = deque(maxlen=_STEPS_IN_LOSS)

    def on_step(step: int, loss: float, seconds_left: float) -> None:
        if not losses and step > 1:
            ui.notice(f"Going on from the checkpoint at step {step - 1:,}.")
        losses.append(loss)
        if progress:
            progress(TrainingProgress(step, len(batches), fmean(losses), seconds_left))

    started = time.monotonic()
    trainer.train(folder / "checkpoint", merged, settings.threads or usual_threads(), on_step)
    return time.monotonic() - started


def _calibrated(
    specialist: Specialist, task: Task, rows: Sequence[Label], unscaled: Evaluation
) -> tuple[Specialist, Evaluation]:
    """Fit the specialist's confidence to the held-back rows, and score them again under it."""
    scale = fit_scale([value for found in unscaled.judged for value in found])
    records = [replace(each, fields=scale.applied(each.fields)) for each in unscaled.records]
    return replace(specialist, scale=scale), score_labels(task, rows, records, unscaled.seconds)
