"""`structgen batch`: one record for each document."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from structgen.cli.display import console
from structgen.cli.options.documents import DocumentOptions
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.model import ModelOptions
from structgen.cli.options.output import ExplodeOption, ForceOption
from structgen.cli.options.task import TaskOptions
from structgen.errors import StructgenError, UsageError

if TYPE_CHECKING:
    from structgen.batch.inputs.sources import Inputs

_batch, _prompt, _elsewhere = Panel("Batch"), Panel("Prompt"), Panel("Elsewhere")


@dataclass(frozen=True)
class BatchInputOptions:
    glob: Annotated[
        list[str] | None, _batch("--glob", "In folders, take only such files; repeat it.")
    ] = None
    column: Annotated[
        list[str] | None,
        _batch(
            "--column",
            "Make each row a document, with this column as its text; repeat it.",
            metavar="NAME",
        ),
    ] = None
    lines: Annotated[bool, _batch("--lines", "Make each line a document.")] = False
    limit: Annotated[
        int | None, _batch("--limit", "Answer only the first N, as a trial.", min=1)
    ] = None

    def build(self, paths: list[str], documents: DocumentOptions) -> "Inputs":
        from structgen.batch.inputs.sources import Inputs

        return Inputs(
            paths,
            glob=self.glob or (),
            column=self.column or (),
            lines=self.lines,
            limit=self.limit,
            ocr=documents.ocr,
            encoding=documents.encoding,
            vision=documents.vision is not False,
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
class ClusterOptions:
    ray: Annotated[
        str | None,
        _elsewhere(
            "--ray",
            "Spread the batch over a Ray cluster; `local` starts one. "
            "--threads and --parallel are then each worker's.",
            metavar="ADDRESS",
        ),
    ] = None
    ray_workers: Annotated[
        int | None,
        _elsewhere("--ray-workers", "How many workers; else as many as fit.", min=1, max=4096),
    ] = None


def batch(
    options: TaskOptions,
    models: ModelOptions,
    inputs: BatchInputOptions,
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
    from structgen.api.batch import run_batch, stream_batch
    from structgen.batch.export.formats import check_format, record_line
    from structgen.cli.display.interaction import TerminalInteraction
    from structgen.cli.display.progress import ProgressDisplay

    check_format(results.output, results.explode)
    task, documents = options.build(prompt, models), inputs.build(paths, options.documents)
    display = ProgressDisplay(prints_records=not results.output)
    shared: dict[str, Any] = {
        "model": models.spec(parallel=parallel),
        "ray": cluster.ray,
        "ray_workers": cluster.ray_workers,
        "progress": display.callback,
        "ui": TerminalInteraction(),
    }
    failed = False
    try:
        with display:
            if results.output:
                summary = run_batch(task, documents, **vars(results), **shared)
                failed = bool(summary.failures)
            else:
                with closing(stream_batch(task, documents, **shared)) as records:
                    for record in records:
                        console.emit(record_line(record))
                        failed |= bool(record.error)
    except (KeyboardInterrupt, StructgenError) as stop:
        display.summarize(results.output)
        if results.output and (display.summary or isinstance(stop, KeyboardInterrupt)):
            console.notice("Stopped early. The same command does what is left.")
        raise
    display.summarize(results.output)
    if failed and results.output and not results.retry_failed:
        console.notice("--retry-failed tries the failures again.")
    if failed:
        raise typer.Exit(1)
