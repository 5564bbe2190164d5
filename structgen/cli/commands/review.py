"""`structgen review`: a page for checking and correcting a batch."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structgen.cli.display import console
from structgen.cli.options.groups import LogOptions, Panel, output_option
from structgen.cli.options.output import ForceOption
from structgen.errors import OutputError, UsageError

if TYPE_CHECKING:
    from structgen.review.entries import ReviewSummary

_originals = Panel("Originals")

_USUAL_PICTURES = 50
_SIGNS_OF_A_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")


def review(
    log: LogOptions,
    results: Annotated[Path, typer.Argument(help="An output of `batch`.", metavar="RESULTS")],
    output: Annotated[
        Path | None,
        output_option("--output -o", "Write one portable .html file instead.", metavar="PAGE"),
    ] = None,
    documents: Annotated[
        list[str] | None,
        _originals(
            "--documents", "A folder that the documents have moved to; repeat it.", metavar="PATH"
        ),
    ] = None,
    pictures: Annotated[
        int,
        _originals(
            "--pictures", "The most megabytes of pictures in --output.", metavar="MB", min=0
        ),
    ] = _USUAL_PICTURES,
    force: ForceOption = False,
) -> None:
    """Check and correct a batch in the browser, with the doubtful documents first.

    Each change is stored as it is made, and the batch's table follows. The page is served to this
    machine alone, until Ctrl-C.

    \b
      structgen review invoices.csv
      structgen review invoices.csv --output review.html
    """
    if output:
        _write(results, output, documents or [], pictures, force)
    elif force or pictures != _USUAL_PICTURES:
        raise UsageError("--pictures and --force are for a page that --output writes.")
    else:
        _serve(results, documents or [])


def _serve(results: Path, documents: list[str]) -> None:
    from structgen.api.review import serve_review

    # Ctrl-C is how a review ends, so it is no failure.
    with serve_review(results, documents=documents) as server, suppress(KeyboardInterrupt):
        _describe(server.summary(), results)
        console.emit(server.url)
        console.notice("Open that address. Each change is stored at once. Ctrl-C ends the review.")
        if _has_desktop():
            import webbrowser

            address = server.single_use_url()
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.wait()
    summary = server.summary()
    console.notice(
        f"{summary.checked:,} of {summary.documents:,} checked, {summary.unfinished:,} in "
        f"progress, {summary.skipped:,} skipped."
    )
    if server.warning:
        raise OutputError(server.warning)


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    is_graphical = sys.platform == "darwin" or any(map(os.environ.get, _SIGNS_OF_A_DESKTOP))
    return is_graphical and sys.stdout.isatty()


def _write(results: Path, output: Path, documents: list[str], pictures: int, force: bool) -> None:
    from structgen.api.review import write_review_page
    from structgen.batch.summary import counted

    page = write_review_page(results, output, documents=documents, pictures=pictures, force=force)
    _describe(page, output)
    held = "text and pictures" if page.pictures_shown else "text"
    console.notice(f"Open it in a browser. It holds the documents' whole {held}.")
    if page.pictures_missing:
        lost = counted(page.pictures_missing, "document")
        console.notice(f"No picture was found for {lost}. --documents says where to look.")
    if page.pictures_left_out:
        last = counted(page.pictures_left_out, "document")
        console.notice(f"No picture fits for {last} of least concern. --pictures makes room.")


def _describe(summary: "ReviewSummary", place: Path) -> None:
    from structgen.batch.summary import counted

    console.notice(
        f"{counted(summary.documents, 'document')} in {place}: {summary.failed:,} failed, "
        f"{summary.doubtful:,} in doubt, {summary.checked:,} checked."
    )
    if summary.waiting:
        console.notice("The batch is not finished: its own command does what is left.")
