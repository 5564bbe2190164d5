"""`structgen export`: a batch's results in another format."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, output_option
from structgen.errors import UsageError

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
    from structgen.batch.export import formats
    from structgen.batch.export.output import OutputFile
    from structgen.batch.store.corrections import Corrections
    from structgen.batch.store.results import Results
    from structgen.cli.display.progress import counted

    formats.check_format(output, explode)
    if corrections and corrections.resolve() == output.resolve():
        raise UsageError(
            f"{output} is both an input and the output.", hint="Write to another file."
        )
    with (
        Results(results) as stored,
        OutputFile(output, stored.store, "export", force=force) as target,
    ):
        recipe = stored.config
        fixes = Corrections(corrections, recipe.compile()) if corrections else None
        with target.explained():
            formats.write(
                target.draft,
                lambda: stored.records() if fixes is None else fixes.applied(stored),
                recipe.outline,
                recipe.explode if explode is None else explode,
                console.notice,
            )
        finished, waiting = stored.count()
        stored.close()  # Publishing writes to the store, which an open reader would hold up.
        target.publish()
    applied = "" if fixes is None else f", with {counted(len(fixes), 'correction')}"
    console.notice(f"{counted(finished, 'document')} in {output}{applied}.")
    if waiting:
        console.notice("The batch is not finished: its own command does what is left.")
