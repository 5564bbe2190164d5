"""`structgen review`: a page for checking and correcting a batch."""

from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.commands.export import ForceOption
from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.errors import UsageError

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
    from structgen.batch.export.output import OutputFile
    from structgen.batch.store.originals import Originals
    from structgen.batch.store.results import Results
    from structgen.cli.display.progress import counted
    from structgen.review.entries import CONCERNS
    from structgen.review.gallery import Gallery
    from structgen.review.page import PRIVATE, write_page

    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"A browser would not open {output} as a page.", hint="End its name in .html."
        )
    with (
        Results(results) as stored,
        OutputFile(output, stored.store, "export", force=force) as target,
    ):
        with Originals(stored.store, documents or ()) as originals, target.explained():
            gallery = Gallery(originals, pictures)
            concerns = write_page(target.draft, stored, gallery)
            if force and output.exists():
                output.chmod(PRIVATE)  # The page takes the mode of the file that it replaces.
        _, waiting = stored.count()
        stored.close()  # Publishing writes to the store, which an open reader would hold up.
        target.publish()
    tally = ", ".join(f"{concerns[each]:,} {each}" for each in CONCERNS)
    console.notice(f"{counted(concerns.total(), 'document')} in {output}: {tally}.")
    held = "text and pictures" if gallery.shown else "text"
    console.notice(f"Open it in a browser. It holds the documents' whole {held}.")
    if gallery.missing:
        lost = counted(gallery.missing, "document")
        console.notice(f"No picture was found for {lost}. --documents says where to look.")
    if gallery.left_out:
        last = counted(gallery.left_out, "document")
        console.notice(f"No picture fits for {last} of least concern. --pictures makes room.")
    if waiting:
        console.notice("The batch is not finished: its own command does what is left.")
