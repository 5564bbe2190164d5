"""Checking a batch by eye, as `structgen review` does."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

from structgen.batch.export.output import OutputFile
from structgen.batch.store.results import Results
from structgen.errors import UsageError
from structgen.review.entries import ReviewSummary
from structgen.review.live import LiveReview
from structgen.review.originals import Originals
from structgen.review.portable import PRIVATE, EmbeddedPictures, write_page
from structgen.review.server import ReviewServer


def serve_review(
    results: str | PathLike[str], *, documents: Sequence[str | PathLike[str]] = ()
) -> ReviewServer:
    """Start serving a batch's review page on loopback, and return at once.

    The page is at the server's `url`, and each change made in it is stored. Close the server, or
    use it as a context manager. `documents` are folders to search for originals that have moved.
    """
    return ReviewServer(LiveReview(Path(results), [fspath(each) for each in documents]))


def write_review_page(
    results: str | PathLike[str],
    output: str | PathLike[str],
    *,
    documents: Sequence[str | PathLike[str]] = (),
    pictures: int = 50,
    force: bool = False,
) -> ReviewSummary:
    """Write one portable HTML file for checking and correcting a batch.

    `documents` are folders to search for the originals, and `pictures` is the most megabytes
    that their pictures may add.
    """
    page = Path(output)
    if page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"A browser would not open {page} as a page.", hint="End its name in .html."
        )
    with (
        Results(Path(results)) as stored,
        OutputFile(page, stored.store, "export", force=force) as target,
    ):
        with (
            Originals(stored.store, [fspath(each) for each in documents]) as originals,
            target.write_errors(),
        ):
            summary = write_page(target.draft, stored, EmbeddedPictures(originals, pictures))
            if force and page.exists():
                page.chmod(PRIVATE)  # The page takes the mode of the file that it replaces.
        stored.close()  # Publishing writes to the store, which an open reader would hold up.
        target.publish()
    return summary
