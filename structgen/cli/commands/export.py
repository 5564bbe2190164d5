"""`structgen export`: a batch's results in another format."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, output_option
from structgen.cli.options.output import ExplodeOption, ForceOption


def export(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    output: Annotated[
        Path, output_option("--output -o", ".csv, .xlsx, .sqlite or .jsonl.", metavar="FILE")
    ],
    corrections: Annotated[
        Path | None,
        output_option(
            "--corrections", "The review page's download, to store first.", metavar="FILE"
        ),
    ] = None,
    explode: ExplodeOption = None,
    force: ForceOption = False,
) -> None:
    """Write a batch's results in another format, with its corrections and no model.

    \b
      structgen export invoices.csv --output invoices.xlsx
      structgen export invoices.csv --explode items --output lines.csv
    """
    from structgen.api.results import export_results
    from structgen.batch.summary import counted

    summary = export_results(results, output, corrections=corrections, explode=explode, force=force)
    corrected = summary.corrections
    applied = f", with {counted(corrected, 'correction')}" if corrected else ""
    console.notice(f"{counted(summary.finished, 'document')} in {output}{applied}.")
    for warning in summary.warnings:
        console.notice(warning)
    if summary.waiting:
        console.notice("The batch is not finished: its own command does what is left.")
