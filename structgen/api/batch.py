"""Batches from Python: answer many documents into a table, or as a stream of records."""

import hashlib
import logging
import os
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from structgen.api.model import Model, ModelSpec, with_learned_constraint
from structgen.batch.export.formats import check_format
from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.sources import InputReader, Inputs, PathName
from structgen.batch.inputs.walk import STDIN
from structgen.batch.progress import ProgressCallback, ProgressTracker
from structgen.batch.runner import BatchModel, BatchRunner
from structgen.batch.store.database import sibling_stores, store_path
from structgen.batch.store.results import model_in_use
from structgen.batch.store.run_config import RunConfig
from structgen.batch.store.writer import StoreWriter
from structgen.batch.summary import BatchSummary
from structgen.errors import UsageError, option
from structgen.extraction.assist.specialist import as_taught
from structgen.extraction.specialist import Specialist
from structgen.extraction.task import Task
from structgen.models.interaction import Interaction
from structgen.models.names import split_adapter, split_weight_type, with_adapter
from structgen.records import Record

_PIECES, _PIECE_BYTES = 1024, 8192


def run_batch(
    task: Task,
    inputs: Inputs | PathName | list[PathName],
    output: PathName,
    model: Model | ModelSpec | PathName | None = None,
    *,
    explode: str | None = None,
    force: bool = False,
    retry_failed: bool = False,
    ray: str | None = None,
    ray_workers: int | None = None,
    progress: ProgressCallback | None = None,
    ui: Interaction | None = None,
) -> BatchSummary:
    """Answer the documents into a table, doing only what its store does not already have.

    A model that is given by name or as a `ModelSpec` is loaded only if there is work for it. With
    none, the batch keeps the model of its last run. `ray` is the address of a Ray cluster.
    """
    path = Path(output)
    check_format(path, explode)
    loader = _ModelLoader.of(model, ray, ray_workers, ui)
    with (
        _reader(inputs, task, path) as reader,
        OutputFile(path, store_path(path), "batch", force=force) as file,
    ):
        name, mmproj = loader.stored_name(path), loader.spec.mmproj
        task = with_learned_constraint(task, model if loader.spec.name else name)
        config = RunConfig.of(task, name, explode=explode, ocr=reader.ocr)
        if mmproj:
            config = replace(config, task=f"{config.task} {Path(mmproj).resolve()}")
        open_model = partial(loader.open, task, name, reader)
        runner = BatchRunner(task, reader, open_model, ProgressTracker(progress))
        return runner.run(config, file, weights=_weights_hash(name), retry_failed=retry_failed)


def stream_batch(
    task: Task,
    inputs: Inputs | PathName | list[PathName],
    model: Model | ModelSpec | PathName | None = None,
    *,
    ray: str | None = None,
    ray_workers: int | None = None,
    progress: ProgressCallback | None = None,
    ui: Interaction | None = None,
) -> Generator[Record, None, None]:
    """Yield the documents' records in order, and store nothing. The input may be endless."""
    loader = _ModelLoader.of(model, ray, ray_workers, ui)
    task = with_learned_constraint(task, model)
    with _reader(inputs, task, None) as reader:
        open_model = partial(loader.open, task, None, reader)
        yield from BatchRunner(task, reader, open_model, ProgressTracker(progress)).stream()


def _reader(
    inputs: Inputs | PathName | list[PathName], task: Task, output: Path | None
) -> InputReader:
    inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
    return InputReader(inputs, output, all_pages=task.vision)


def _weights_hash(name: str) -> str | None:
    """Hash the files that a stored name refers to: the model's, and its adapter's."""
    model, lora = split_adapter(name)
    own = _file_hash(Path(split_weight_type(model)[0]))
    if lora is None:
        return own
    adapter = _file_hash(Path(lora))
    return adapter and f"{own or ''}+{adapter}"


def _file_hash(path: Path) -> str | None:
    """Tell apart the files that have had one name, by pieces from all through: they are large."""
    try:
        if not (path.is_absolute() and path.is_file()):
            return None
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
                digest.update(os.pread(file.fileno(), _PIECE_BYTES, offset))
    except OSError:
        return None
    return digest.hexdigest()[:32]


@dataclass(frozen=True)
class _ModelLoader:
    """Names a batch's model for the store, and opens it here or on a Ray cluster."""

    spec: ModelSpec
    loaded: Model | None
    ray: str | None
    ray_workers: int | None
    ui: Interaction

    @classmethod
    def of(
        cls,
        model: Model | ModelSpec | PathName | None,
        ray: str | None,
        ray_workers: int | None,
        ui: Interaction | None,
    ) -> "_ModelLoader":
        loaded = None
        if isinstance(model, Model):
            loaded, model = model, model.spec
        spec = model if isinstance(model, ModelSpec) else ModelSpec(model)
        if ray is not None:
            from structgen.batch.ray.connection import check_usable

            if spec.server is not None:
                raise UsageError(
                    f"{option('ray')} and {option('server')} cannot be used together.",
                    hint="Give one.",
                )
            check_usable(ray)
        elif ray_workers:
            raise UsageError(f"{option('ray_workers')} needs {option('ray')}.")
        return cls(spec, loaded, ray, ray_workers, ui or Interaction())

    def stored_name(self, output: Path) -> str:
        """Return the name for the store to keep: one that means the same model from any folder."""
        from structgen.engine.server.address import ServerAddress, names_a_server
        from structgen.models.resolve import absolute_name, default_name

        asked = os.fspath(self.spec.name) if self.spec.name else None
        if self.spec.server is not None:
            return ServerAddress.parse(self.spec.server).naming(asked, self.spec.server_kind)
        lora = self.spec.lora and Path(self.spec.lora).expanduser().absolute()
        if asked:
            return with_adapter(absolute_name(asked), lora or None)
        stores = [output, *sibling_stores(store_path(output))]
        if (kept := next(filter(None, map(model_in_use, stores)), None)) and names_a_server(kept):
            raise UsageError(
                f"The results in {output} came from {kept}.",
                hint=f"Give the same {option('server')} to go on, "
                f"or {option('model')} to answer them all here.",
            )
        model, kept_lora = split_adapter(
            kept or default_name(offline=self.spec.offline, ui=self.ui)
        )
        return with_adapter(model, lora or kept_lora)

    def open(
        self, task: Task, name: str | None, reader: InputReader, store: StoreWriter | None
    ) -> AbstractContextManager[BatchModel]:
        """Open the model, with the type of weights that the batch began with.

        `name` stands in where none was asked for.
        """
        spec = self.spec
        if name and not spec.name and spec.server is None:
            name, lora = split_adapter(name)
            spec = replace(spec, name=name, lora=lora)
        spec = replace(spec, weight_type=(store and store.weight_type) or spec.weight_type)
        opened: AbstractContextManager[BatchModel]
        if self.ray is not None:
            opened, weight_type = self._on_cluster(self.ray, task, spec, reader.may_have_images)
        elif self.loaded:
            opened, weight_type = nullcontext(self.loaded), spec.weight_type
        else:
            # Lines from a pipe may come one at a time, which favours another type.
            model = replace(spec, bulk=spec.bulk or reader.paths != [STDIN]).load(self.ui)
            opened, weight_type = model, model.spec.weight_type
        if store:
            store.weight_type = weight_type
        return opened

    def _on_cluster(
        self, address: str, task: Task, spec: ModelSpec, has_images: bool
    ) -> tuple[AbstractContextManager[BatchModel], str | None]:
        """Find or fetch the model on this machine, and have the cluster's workers load it."""
        from structgen.batch.ray.cluster import open_cluster
        from structgen.batch.ray.connection import ResourceRequest
        from structgen.models.gguf_file import checked_adapter, checked_projector
        from structgen.models.names import parts_of
        from structgen.models.resolve import projector, resolve

        name = os.fspath(spec.name) if spec.name else None
        found = resolve(name, offline=spec.offline, ui=self.ui, weight_type=spec.weight_type)
        mmproj = checked_projector(Path(spec.mmproj)) if spec.mmproj else None
        if has_images and not mmproj:
            mmproj = projector(found, offline=spec.offline, ui=self.ui)
        lora = checked_adapter(Path(spec.lora)) if spec.lora else None
        parts = map(found.path.with_name, parts_of(found.path.name))
        files = [path.absolute() for path in (*parts, lora, mmproj) if path]
        request = ResourceRequest(
            self.ray_workers, spec.threads, spec.parallel, use_gpus=spec.gpu_layers != 0
        )
        load = replace(spec, mmproj=mmproj).load_files
        shown = with_adapter(found.name, lora and lora.name)
        specialist = Specialist.read(found.path)
        if specialist and (warning := as_taught(task, specialist)[1]):  # No worker's log is shown.
            logging.getLogger("structgen").warning("%s %s", shown, warning)
        cluster = open_cluster(address, request, shown, files, load, self.ui.notice)
        return cluster, found.weight_type
