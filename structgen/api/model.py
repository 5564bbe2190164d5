"""`Model`: a loaded model, and the one path by which every caller gets records from it."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Self

from structgen.documents.document import Document, KeepImages
from structgen.engine.protocol import Engine, EngineSettings
from structgen.errors import FailureKind, InvalidAnswerError, UsageError, option
from structgen.extraction import calibration, driver
from structgen.extraction.assist.specialist import as_taught
from structgen.extraction.extractor import Extractor
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.selection import with_fitting_examples
from structgen.extraction.prompt.vision import builder_for, check_vision
from structgen.extraction.session import Callbacks
from structgen.extraction.specialist import Specialist
from structgen.extraction.task import Task
from structgen.models.interaction import Interaction
from structgen.records import Failure, Note, NoteKind, Record
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

Source = str | Path | Document | None
"""A text, or a file that is read as `--input` reads it."""

_log = logging.getLogger("structgen")


@dataclass(frozen=True)
class ModelSpec:
    """A model that is not loaded yet: the arguments of `Model.load`, or of `Model.connect`.

    It is plain data, so a batch can load it only when there is work, or send it to other machines.
    """

    name: str | PathLike[str] | None = None
    _: KW_ONLY
    lora: str | PathLike[str] | None = None
    mmproj: str | PathLike[str] | None = None
    offline: bool = False
    gpu_layers: int | None = None
    ctx_size: int | None = None
    threads: int | None = None
    parallel: int | None = None
    cache: bool = True
    bulk: bool = False
    weight_type: str | None = None
    server: str | None = None
    server_kind: str | None = None

    def __post_init__(self) -> None:
        if self.server_kind and self.server is None:
            raise UsageError(f"{option('server_kind')} needs {option('server')}.")
        for name, is_given in {
            option("lora"): self.lora,
            option("mmproj"): self.mmproj,
            option("gpu_layers"): self.gpu_layers is not None,
            option("threads"): self.threads,
            option("cache", "--no-cache"): not self.cache,
        }.items():
            if is_given and self.server is not None:
                raise UsageError(
                    f"{name} is for a model that runs here.",
                    hint=f"With {option('server')}, set it where the server is started.",
                )

    def load(self, ui: Interaction | None = None) -> "Model":
        if self.server is not None:
            return Model.connect(
                self.server,
                None if self.name is None else fspath(self.name),
                kind=self.server_kind,
                ctx_size=self.ctx_size,
                parallel=self.parallel,
            )
        return Model.load(
            self.name,
            lora=self.lora,
            mmproj=self.mmproj,
            offline=self.offline,
            gpu_layers=self.gpu_layers,
            ctx_size=self.ctx_size,
            threads=self.threads,
            parallel=self.parallel,
            cache=self.cache,
            bulk=self.bulk,
            weight_type=self.weight_type,
            ui=ui,
        )

    def load_files(self, files: Sequence[Path], threads: int) -> "Model":
        """Load the model on a Ray node, from its parts, its adapter and its projector, in order."""
        mmproj = self.mmproj and files[-1]
        lora = self.lora and files[-2 if mmproj else -1]
        return replace(self, name=files[0], lora=lora, mmproj=mmproj, threads=threads).load()


class Model:
    """A local or served model that answers tasks.

    Use it as a context manager, from one thread and for one call at a time. A document that gets
    no valid answer gets a record with an `error`. Only a fault in the task or the model is raised.
    """

    def __init__(
        self,
        engine: Engine,
        spec: ModelSpec | None = None,
        *,
        specialist: Specialist | None = None,
    ) -> None:
        self._specialist = specialist
        self._warnings: set[str] = set()
        self._open_engine: Engine | None = engine
        self.spec = spec or ModelSpec(engine.name)  # What a batch's store knows it by.

    @classmethod
    def load(
        cls,
        name: str | PathLike[str] | None = None,
        *,
        lora: str | PathLike[str] | None = None,
        mmproj: str | PathLike[str] | None = None,
        offline: bool = False,
        gpu_layers: int | None = None,
        ctx_size: int | None = None,
        threads: int | None = None,
        parallel: int | None = None,
        cache: bool = True,
        bulk: bool = False,
        weight_type: str | None = None,
        ui: Interaction | None = None,
    ) -> Self:
        """Load a GGUF by alias, path or repository, fetching it if need be.

        `lora` is a GGUF adapter to apply on top of it.

        A setting that is None is chosen automatically. A converted or learned model whose name
        has no type gets `weight_type`, or else the fastest for one answer or, with `bulk`, many.
        """
        from structgen.engine.llama.engine import LlamaEngine
        from structgen.engine.llama.runtime.processor import bf16_budget
        from structgen.models.gguf_file import checked_adapter, checked_projector
        from structgen.models.names import split_weight_type, with_adapter
        from structgen.models.resolve import projector, resolve

        settings = EngineSettings(
            lora=None if lora is None else checked_adapter(Path(lora)),
            gpu_layers=gpu_layers,
            ctx_size=ctx_size,
            threads=threads,
            parallel=parallel,
            cache=cache,
        )
        named = None if mmproj is None else checked_projector(Path(mmproj))
        found = resolve(
            None if name is None else fspath(name),
            offline=offline,
            ui=ui,
            weight_type=weight_type,
            bf16_bytes=bf16_budget(gpu_layers) if bulk else 0,
        )

        def find_projector() -> Path | None:
            return named or projector(found, offline=offline, ui=ui)

        shown = with_adapter(found.name, settings.lora and settings.lora.name)
        engine = LlamaEngine(found.path, shown, settings, find_projector)
        asked = name or split_weight_type(found.name)[0]
        spec = ModelSpec(
            asked, mmproj=mmproj, offline=offline, weight_type=found.weight_type, **vars(settings)
        )
        return cls(engine, spec, specialist=Specialist.read(found.path))

    @classmethod
    def connect(
        cls,
        url: str,
        name: str | None = None,
        *,
        kind: str | None = None,
        api_key: str | None = None,
        ctx_size: int | None = None,
        parallel: int | None = None,
    ) -> Self:
        """Connect to a model on an OpenAI-compatible server, by the server's name for it.

        The defaults take the server's only model, detect its kind, and read STRUCTGEN_API_KEY.
        """
        from structgen.engine.server.address import ServerAddress
        from structgen.engine.server.engine import ServerEngine

        settings = EngineSettings(ctx_size=ctx_size, parallel=parallel)
        engine = ServerEngine(ServerAddress.parse(url, api_key), name, kind, settings)
        return cls(engine, ModelSpec(name, server=url, server_kind=kind))

    def run(self, task: Task, document: Source = None) -> Record:
        """Answer one text or file. With no document, the task's prompt is the text."""
        return next(self.run_many(task, [document]))

    def run_many(self, task: Task, documents: Iterable[Source]) -> Iterator[Record]:
        """Yield a record for each document, in order. Documents are pulled lazily, on a thread.

        For a Pydantic class, each `value` is an instance.
        """
        records = driver.in_order(self.as_completed(task, documents))
        return (_with_instance(record, task.constraint) for record in records)

    def as_completed(self, task: Task, documents: Iterable[Source]) -> Iterator[tuple[int, Record]]:
        """Yield each document's position and record as soon as it is finished. Values are JSON."""
        if isinstance(documents, str | bytes | PathLike):
            raise UsageError(
                "`documents` is one text or path, where many are expected.",
                hint="Put it in a list, or use `run`. `run_batch` takes a folder.",
            )
        is_bare = isinstance(documents, Sequence) and all(each is None for each in documents)
        task = self._prepared(task, has_documents=not is_bare)
        task, documents = calibration.with_calibration(task, documents, self.calibrate)
        extractor = Extractor(task, self._engine)
        works = (extractor.extract(_as_document(task, document)) for document in documents)
        is_at_hand = isinstance(documents, Sequence) and not any(
            isinstance(document, Path) for document in documents
        )
        yield from driver.as_completed(self._engine, list(works) if is_at_hand else works)

    def draw(
        self, task: Task, document: Source, count: int, callbacks: Callbacks | None = None
    ) -> Iterator[Record]:
        """Yield several answers for one document, under successive seeds."""
        task = self._prepared(task, has_documents=document is not None)
        found = _as_document(task, document)
        task, _ = calibration.with_calibration(task, [found], self.calibrate)
        first = task.sampling.seed
        seeds = [None if first is None else first + number for number in range(count)]
        tasks = (replace(task, sampling=replace(task.sampling, seed=seed)) for seed in seeds)
        works = [Extractor(each, self._engine, callbacks).extract(found) for each in tasks]
        return driver.in_order(driver.as_completed(self._engine, works))

    def calibrate(self, task: Task, sample: Iterable[Source]) -> Task:
        """Return the task with the sample's mean score for each choice, which ranking subtracts."""
        check_vision(task, self._engine)
        documents = [found for each in sample if (found := _as_document(task, each))]
        task = replace(self._prepared(task, has_documents=True), calibrate=True)
        return replace(task, calibration=calibration.mean_scores(task, self._engine, documents))

    def render(self, task: Task, document: Source = None) -> str:
        """Return the exact text that the model is first given."""
        task = self._prepared(task, has_documents=document is not None)
        found, engine = _as_document(task, document), self._engine
        check_vision(task, engine)
        builder = builder_for(PromptBuilder(task), engine, found)
        text = found.text if found else None
        return engine.render(builder.first(text, has_block=engine.can_think))

    def close(self) -> None:
        if self._open_engine:
            self._open_engine.close()
            self._open_engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prepared(self, task: Task, *, has_documents: bool) -> Task:
        """Fit the task to this model. Warn once of each setting that a specialist ignores."""
        if self._specialist and not task.specialist:
            task, warning = as_taught(task, self._specialist, has_documents=has_documents)
            if warning and warning not in self._warnings:
                self._warnings.add(warning)
                _log.warning("%s %s", self._engine.name, warning)
        return with_fitting_examples(task, self._engine)

    @property
    def _engine(self) -> Engine:
        if self._open_engine is None:
            raise UsageError("The model is closed.", hint="Use it inside its `with` block.")
        return self._open_engine


def learned_constraint(
    model: "Model | ModelSpec | str | PathLike[str] | None",
) -> "Constraint | None":
    """Return the constraint that a learned model brings, without loading it, or None."""
    from structgen.models.names import split_weight_type

    if isinstance(model, Model):
        return model._specialist.constraint if model._specialist else None
    spec = model if isinstance(model, ModelSpec) else ModelSpec(model)
    if spec.server is not None or not spec.name:
        return None
    name = split_weight_type(fspath(spec.name))[0]
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown ~user.
    specialist = Specialist.read(path) if os.access(path, os.R_OK) and path.is_file() else None
    return specialist.constraint if specialist else None


def with_learned_constraint(
    task: Task, model: "Model | ModelSpec | str | PathLike[str] | None"
) -> Task:
    """Give a task that has no constraint that of its model, if the model was learned."""
    learned = None if task.constraint else learned_constraint(model)
    return replace(task, constraint=learned) if learned else task


def without_attachments(documents: Sequence[Document]) -> Document:
    """Return the first of a file's documents, with a note for each attachment that is left out."""
    first, *attachments = documents
    unread = (
        Note(
            NoteKind.ATTACHMENT, f"{each.source} was not read. `structgen batch` reads attachments."
        )
        for each in attachments
        if not first.is_collection
    )
    return replace(first, notes=(*first.notes, *unread))


def _as_document(task: Task, document: Source) -> Document | None:
    if isinstance(document, str | Document | None):
        return Document(document) if isinstance(document, str) else document
    if not isinstance(document, Path):
        raise UsageError(
            f"A document cannot be a {type(document).__name__}.",
            hint="Give its text as a str, or its file as a pathlib.Path.",
        )
    from structgen.documents.reader import DocumentReader

    with DocumentReader(images=KeepImages.of(all_pages=task.vision)) as reader:
        return without_attachments(reader.read(document, str(document)))


@dataclass(frozen=True)
class InstanceRecord(Record):
    """A record whose value is an instance of the caller's Pydantic class.

    `written` is the model's JSON, which `fields` points into and `to_json` gives.
    """

    written: Json = None

    def to_json(self) -> Json:
        return {**super().to_json(), "value": self.written}


def _with_instance(record: Record, constraint: "Constraint | None") -> Record:
    if record.error or not (constraint and constraint.class_check):
        return record
    try:
        instance = constraint.class_check.instance(record.value)
    except InvalidAnswerError as error:  # A validator may ask a clock or a database.
        failure = Failure(FailureKind.INVALID, error.message)
        return replace(record, value=None, error=failure, fields={}, rejected=record.value)
    return InstanceRecord(**{**vars(record), "value": instance}, written=record.value)
