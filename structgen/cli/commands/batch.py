"""`structgen batch`: one record for each document."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.commands.export import ExplodeOption, ForceOption
from structgen.cli.display import console
from structgen.cli.options.cluster import ClusterOptions
from structgen.cli.options.documents import DocumentOptions
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.model import ModelOptions
from structgen.cli.options.task import TaskOptions
from structgen.documents.document import Document
from structgen.errors import StructgenError, UsageError
from structgen.extraction.task import Calibration, Task
from structgen.records import Record

if TYPE_CHECKING:
    from structgen.api.model import Model
    from structgen.batch.inputs.sources import Sources
    from structgen.batch.progress import Answer, BatchSummary, Memos
    from structgen.batch.ray.cluster import Cluster

_batch, _prompt = Panel("Batch"), Panel("Prompt")

_MEANS = "choice means"


@dataclass(frozen=True)
class SourceOptions:
    glob: Annotated[
        list[str] | None, _batch("--glob", "In folders, take only such files; repeat it.")
    ] = None
    column: Annotated[
        list[str] | None,
        _batch("--column", "A document a row, made of this column; repeat it.", metavar="NAME"),
    ] = None
    lines: Annotated[bool, _batch("--lines", "A document a line.")] = False
    limit: Annotated[int | None, _batch("--limit", "A trial on the first N.", min=1)] = None

    @contextmanager
    def open(
        self, paths: list[str], documents: DocumentOptions, output: Path | None
    ) -> Iterator["Sources"]:
        from structgen.batch.inputs.own_files import OwnFiles
        from structgen.batch.inputs.sources import Sources

        own_files = OwnFiles(output)
        own_files.refuse(paths)
        with documents.reader() as reader:
            yield Sources(
                paths,
                reader,
                ocr=documents.ocr,
                globs=self.glob or (),
                columns=self.column or (),
                lines=self.lines,
                limit=self.limit,
                is_ours=own_files,
            )


@dataclass(frozen=True)
class ResultOptions:
    output: Annotated[
        Path | None,
        output_option(
            "--output -o", ".csv, .xlsx, .sqlite or .jsonl; else stdout.", metavar="FILE"
        ),
    ] = None
    explode: ExplodeOption = None
    force: ForceOption = False
    retry_failed: Annotated[bool, _batch("--retry-failed", "Redo the failures too.")] = False

    def __post_init__(self) -> None:
        if self.retry_failed and not self.output:
            raise UsageError("--retry-failed needs the --output of an earlier run.")


@dataclass(frozen=True)
class _Work:
    task: Task
    models: ModelOptions
    cluster: ClusterOptions
    parallel: int | None
    has_images: bool

    @contextmanager
    def open_model(self, name: str | None, memos: "Memos") -> Iterator["Answer"]:
        with (
            self.models.load(name, parallel=self.parallel)
            if self.cluster.ray is None
            else self.cluster.open(self.models, name, self.parallel, has_images=self.has_images)
        ) as model:
            yield partial(self._answer, model, memos)

    def _answer(
        self, model: "Model | Cluster", memos: "Memos", documents: Iterable[Document]
    ) -> Iterator[tuple[int, Record]]:
        """A resumed batch subtracts the same means as its first part did."""
        task = self.task
        if task.calibrate and (kept := memos.recall(_MEANS)):
            means = {choice: float(mean) for choice, mean in kept.items()}
            task = replace(task, calibration=Calibration(means))
        elif task.calibrate:
            task, documents = model.calibrated_on_first(task, documents)
            memos.remember(_MEANS, task.calibration and dict(task.calibration.means))
        return model.as_completed(task, documents)

    def model_for(self, output: Path) -> str:
        """The name to keep in the store: one that means the same model from any folder."""
        from structgen.batch.store.results import model_in_use
        from structgen.cli.display.interaction import TerminalInteraction
        from structgen.engine.server.address import ServerAddress, names_a_server
        from structgen.models.resolve import as_path, default_name

        if self.models.server is not None:
            address = ServerAddress.parse(self.models.server)
            return address.naming(self.models.asked_for, self.models.server_kind)
        if asked := self.models.asked_for:
            path = as_path(asked)
            return os.path.abspath(path) if path else asked  # noqa: PTH100  (links keep their names)
        if (kept := model_in_use(output)) and names_a_server(kept):
            raise UsageError(
                f"The results in {output} came from {kept}.",
                hint="Give the same --server to go on, or --model to answer them all here.",
            )
        return kept or default_name(offline=self.models.offline, ui=TerminalInteraction())


def batch(
    options: TaskOptions,
    models: ModelOptions,
    inputs: SourceOptions,
    results: ResultOptions,
    cluster: ClusterOptions,
    log: LogOptions,
    paths: Annotated[
        list[str], typer.Argument(help="Folders, files, or - for stdin.", metavar="PATH...")
    ],
    prompt: Annotated[str | None, _prompt("--prompt -p", "The instruction.")] = None,
    parallel: Annotated[
        int | None, _batch("--parallel", "Documents answered at once.", min=1, max=256)
    ] = None,
) -> None:
    """Give a record for each document. With --output, a rerun does only what is left.

    \b
      structgen batch invoices/ --schema invoice --output invoices.csv
      structgen batch tickets.csv --column body --choice bug --choice billing -o tickets.xlsx
      tail -f app.log | structgen batch - --lines --schema incident
    """
    from structgen.batch.export.formats import check_format

    check_format(results.output, results.explode)
    cluster.check(models)
    has_images = options.documents.vision is not False and not (inputs.column or inputs.lines)
    work = _Work(options.build(prompt), models, cluster, parallel, has_images)
    with inputs.open(paths, options.documents, results.output) as sources:
        if results.output:
            tally = _to_file(sources, work, results, results.output)
        else:
            tally = _to_stdout(sources, work)
    if tally.failures:
        raise typer.Exit(1)


def _to_stdout(sources: "Sources", work: _Work) -> "BatchSummary":
    from structgen.batch.export.formats import record_line
    from structgen.batch.runner import stream_batch
    from structgen.cli.display.progress import BatchProgress, summarize

    with BatchProgress(prints_records=True) as progress:
        tally = stream_batch(
            sources,
            partial(work.open_model, None),
            lambda record: console.emit(record_line(record)),
            progress,
        )
    summarize(tally, "all")
    return tally


def _to_file(sources: "Sources", work: _Work, results: ResultOptions, path: Path) -> "BatchSummary":
    from structgen.batch.export.output import OutputFile
    from structgen.batch.runner import Job
    from structgen.batch.store.database import store_path
    from structgen.batch.store.run_config import RunConfig
    from structgen.cli.display.progress import BatchProgress, summarize

    with OutputFile(path, store_path(path), "batch", force=results.force) as output:
        model = work.model_for(path)
        projector = f" {work.models.mmproj.resolve()}" if work.models.mmproj else ""
        recipe = RunConfig.of(
            work.task.fingerprint() + projector, model, work.task.constraint, results.explode
        )
        progress = BatchProgress(prints_records=False)
        job = Job(sources, recipe, output, progress, results.retry_failed)
        try:
            with progress:
                tally = job.run(partial(work.open_model, model))
        except (KeyboardInterrupt, StructgenError) as stop:
            if job.tally:
                summarize(job.tally, str(path))
            if job.tally or isinstance(stop, KeyboardInterrupt):
                console.notice("Stopped early. The same command does what is left.")
            raise
    summarize(tally, str(path))
    if tally.failures and not results.retry_failed:
        console.notice("--retry-failed tries the failures again.")
    return tally
