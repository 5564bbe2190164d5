"""`structgen review`: a page for checking and correcting a batch."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.commands.export import ForceOption
from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, Panel, output_option

_pictures = Panel("Pictures")


def review(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    output: Annotated[Path, output_option("--output -o", "An .html file.", metavar="PAGE")],
    documents: Annotated[
        list[str] | None,
        _pictures("--documents", "Where the scans are, if not nearby; repeat it.", metavar="PATH"),
    ] = None,
    pictures: Annotated[
        int, _pictures("--pictures", "The most that pictures may add.", metavar="MB", min=0)
    ] = 50,
    force: ForceOption = False,
) -> None:
    """Write a page for checking a batch, with the doubtful documents first.

    It is one file, and uses no network. Corrections made in it download as a labelled file for
    `export --corrections`, `eval` and `--examples`.

    \b
      structgen review invoices.csv --output review.html
    """
    from structgen.api.review import write_review_page
    from structgen.batch.summary import counted
    from structgen.review.entries import CONCERNS

    page = write_review_page(
        results, output, documents=documents or (), pictures=pictures, force=force
    )
    concerns = page.concerns
    tally = ", ".join(f"{concerns[each]:,} {each}" for each in CONCERNS)
    console.notice(f"{counted(concerns.total(), 'document')} in {output}: {tally}.")
    held = "text and pictures" if page.pictures_shown else "text"
    console.notice(f"Open it in a browser. It holds the documents' whole {held}.")
    if page.pictures_missing:
        lost = counted(page.pictures_missing, "document")
        console.notice(f"No picture was found for {lost}. --documents says where to look.")
    if page.pictures_left_out:
        last = counted(page.pictures_left_out, "document")
        console.notice(f"No picture fits for {last} of least concern. --pictures makes room.")
    if page.waiting:
        console.notice("The batch is not finished: its own command does what is left.")
