"""`structgen export`: a batch's results in another format."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, output_option

ExplodeOption = Annotated[
    str | None, output_option("--explode", "A row for each item of this list.", metavar="FIELD")
]
ForceOption = Annotated[
    bool, output_option("--force", "Replace a file that structgen did not write.")
]


def export(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    output: Annotated[
        Path, output_option("--output -o", ".csv, .xlsx, .sqlite or .jsonl.", metavar="FILE")
    ],
    corrections: Annotated[
        Path | None,
        output_option("--corrections", "JSONL rows of source, text and gold.", metavar="FILE"),
    ] = None,
    explode: ExplodeOption = None,
    force: ForceOption = False,
) -> None:
    """Write a batch's results in another format, with no model.

    \b
      structgen export invoices.csv --output invoices.xlsx
      structgen export invoices.csv --corrections fixes.jsonl --output final.sqlite
    """
    from structgen.api.batch import export_results
    from structgen.cli.display.progress import counted

    summary = export_results(results, output, corrections=corrections, explode=explode, force=force)
    for warning in summary.warnings:
        console.notice(warning)
    applied = f", with {counted(summary.corrections, 'correction')}" if corrections else ""
    console.notice(f"{counted(summary.finished, 'document')} in {output}{applied}.")
    if summary.waiting:
        console.notice("The batch is not finished: its own command does what is left.")
