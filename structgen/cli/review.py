"""`structgen review`: a page for checking and correcting a batch."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli import console
from structgen.cli.export import ForceOption
from structgen.cli.options import LogOptions, output_option
from structgen.errors import UsageError


def review(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    output: Annotated[Path, output_option("--output -o", "An .html file.", metavar="PAGE")],
    force: ForceOption = False,
) -> None:
    """Write a page for checking a batch, with the doubtful documents first.

    It is one file, and uses no network. Corrections made in it download as a labelled file for
    `export --corrections`, `eval` and `--examples`.

    \b
      structgen review invoices.csv --output review.html
    """
    from structgen.batch.output import Output
    from structgen.batch.results import Results
    from structgen.cli.progress import counted
    from structgen.report.review.page import PRIVATE, write_page

    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"A browser would not open {output} as a page.", hint="End its name in .html."
        )
    with Results(results) as stored, Output(output, stored.store, "export", force=force) as target:
        with target.explained():
            concerns = write_page(target.draft, stored)
            if force and output.exists():
                output.chmod(PRIVATE)  # The page takes the mode of the file that it replaces.
        _, waiting = stored.count()
        stored.close()  # Publishing writes to the store, which an open reader would hold up.
        target.publish()
    tally = ", ".join(f"{concerns[each]:,} {each}" for each in ("failed", "ungrounded", "doubtful"))
    console.notice(f"{counted(concerns.total(), 'document')} in {output}: {tally}.")
    console.notice("Open it in a browser. It holds the documents' whole text.")
    if waiting:
        console.notice("The batch is not finished: its own command does what is left.")
