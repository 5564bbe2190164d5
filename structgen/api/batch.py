"""Batches from Python: answer many documents into a table, and export it in other formats."""

import os
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from structgen.api.model import Model, ModelSpec
from structgen.batch.export.formats import check_format, write_results
from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.sources import InputReader, Inputs, PathName
from structgen.batch.progress import BatchSummary, ProgressCallback, ProgressTracker
from structgen.batch.runner import BatchModel, BatchRunner
from structgen.batch.store.database import store_path
from structgen.batch.store.results import Results, model_in_use
from structgen.batch.store.run_config import RunConfig
from structgen.errors import UsageError, option
from structgen.extraction.task import Task
from structgen.models.interaction import Interaction
from structgen.records import Record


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
        fingerprint = task.fingerprint() + (f" {Path(mmproj).resolve()}" if mmproj else "")
        config = RunConfig.of(fingerprint, name, task.constraint, explode)
        open_model = partial(loader.open, name, has_images=reader.may_have_images)
        runner = BatchRunner(task, reader, open_model, ProgressTracker(progress))
        return runner.run(config, file, retry_failed=retry_failed)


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
    with _reader(inputs, task, None) as reader:
        open_model = partial(loader.open, None, has_images=reader.may_have_images)
        yield from BatchRunner(task, reader, open_model, ProgressTracker(progress)).stream()


def export_results(
    results: PathName,
    output: PathName,
    *,
    corrections: PathName | None = None,
    explode: str | None = None,
    force: bool = False,
) -> BatchSummary:
    """Write a batch's results to another file, with no model. `results` is the batch's output."""
    path, fixes = Path(output), None if corrections is None else Path(corrections)
    check_format(path, explode)
    if fixes and fixes.resolve() == path.resolve():
        raise UsageError(f"{path} is both an input and the output.", hint="Write to another file.")
    with Results(Path(results)) as stored:
        store = stored.store
    with OutputFile(path, store, "export", force=force) as file:
        return write_results(file, explode=explode, corrections=fixes)


def _reader(
    inputs: Inputs | PathName | list[PathName], task: Task, output: Path | None
) -> InputReader:
    inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
    return InputReader(inputs, output, all_pages=task.vision)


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
        if asked:
            return absolute_name(asked)
        if (kept := model_in_use(output)) and names_a_server(kept):
            raise UsageError(
                f"The results in {output} came from {kept}.",
                hint=f"Give the same {option('server')} to go on, "
                f"or {option('model')} to answer them all here.",
            )
        return kept or default_name(offline=self.spec.offline, ui=self.ui)

    def open(self, name: str | None, *, has_images: bool) -> AbstractContextManager[BatchModel]:
        """Open the model. `name` stands in where none was asked for."""
        spec = self.spec
        if not spec.name and spec.server is None:
            spec = replace(spec, name=name)
        if self.ray is not None:
            return self._on_cluster(self.ray, spec, has_images)
        return nullcontext(self.loaded) if self.loaded else spec.load(self.ui)

    def _on_cluster(
        self, address: str, spec: ModelSpec, has_images: bool
    ) -> AbstractContextManager[BatchModel]:
        """Find or fetch the model on this machine, and have the cluster's workers load it."""
        from structgen.batch.ray.cluster import open_cluster
        from structgen.batch.ray.connection import ResourceRequest
        from structgen.models.names import parts_of
        from structgen.models.resolve import checked_projector, projector, resolve

        name = os.fspath(spec.name) if spec.name else None
        found = resolve(name, offline=spec.offline, ui=self.ui)
        mmproj = checked_projector(Path(spec.mmproj)) if spec.mmproj else None
        if has_images and not mmproj:
            mmproj = projector(found, offline=spec.offline, ui=self.ui)
        parts = map(found.path.with_name, parts_of(found.path.name))
        files = [path.absolute() for path in (*parts, mmproj) if path]
        request = ResourceRequest(
            self.ray_workers, spec.threads, spec.parallel, use_gpus=spec.gpu_layers != 0
        )
        load = replace(spec, mmproj=mmproj).load_files
        return open_cluster(address, request, found.name, files, load, self.ui.notice)
