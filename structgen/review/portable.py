"""Writes a whole batch, with pictures of its originals, into one portable review page."""

import base64
import io
from pathlib import Path

from structgen.batch.store.results import Results, StoredResult
from structgen.documents.document import PageImage
from structgen.errors import InputError, option
from structgen.review.entries import Entry, ReviewSummary
from structgen.review.forms import Forms
from structgen.review.originals import CHANGED, Originals, is_scan, may_have_pages
from structgen.review.page import about, inert_json, page_around
from structgen.review.verdicts import EditChecker
from structgen.text.exact_json import Json

PRIVATE = 0o600

_MOST_PAGES = 12
_LONGEST_SIDE = 1600
_WEBP = {"quality": 55, "method": 2}


class EmbeddedPictures:
    """The pages that a portable file holds, within a limit on their size.

    The documents that are asked for first get the room. `missing` and `left_out` count the others.
    """

    def __init__(self, originals: Originals, megabytes: int) -> None:
        self._originals = originals
        self._megabytes = megabytes
        self._room = megabytes * 1_000_000
        self.shown = self.missing = self.left_out = 0

    def of(self, entry: Entry) -> Json:
        """Return a document's pages and the places of its words, or a remark on why it has none."""
        result = entry.result
        if self._room <= 0:
            return self._without_room()
        try:
            original = self._originals.find(result)
        except InputError as error:
            self.missing += 1
            return {"pages": [], "remark": str(error)}
        try:
            count = len(self._originals.page_sizes(original))
            numbers = range(1, min(count, _MOST_PAGES) + 1)
            pages = [_inlined(self._originals.render(original, number)) for number in numbers]
        except InputError as error:
            return {"pages": [], "remark": error.message}
        words = entry.placed(self._originals.words(original, result.text, "off"))
        self._room -= len(inert_json([pages, words]))
        if self._room < 0:
            return self._without_room()
        self.shown += bool(pages)
        remarks = [] if original.is_proven else [CHANGED]
        if len(pages) < count:
            remarks.append(f"These are the first {len(pages)} of {count} pages.")
        scan = original.source if is_scan(result) or not result.text else None
        return {"pages": pages, "words": words, "remark": " ".join(remarks), "scan": scan}

    def _without_room(self) -> Json:
        self.left_out += 1
        limit = f"{option('pictures')} {self._megabytes} (megabytes)"
        return {"pages": [], "remark": f"The original is not shown: {limit} is used up."}


def write_page(path: Path, results: Results, pictures: EmbeddedPictures) -> ReviewSummary:
    """Write a new file that only its owner may read, and count what it holds."""
    forms, checker = Forms(results.config), EditChecker(results.config)
    summary = ReviewSummary(waiting=results.waiting())
    paged: list[tuple[float, str, str]] = []

    def document(result: StoredResult) -> Json:
        entry = Entry(result, forms)
        summary.add(row := entry.row())
        if may_have_pages(result):
            paged.append((row["rank"], result.key, result.answer.source))
        checks = (
            checker.failed_checks(result.answer.rejected, result.text) if entry.is_rejected else []
        )
        found = entry.to_json() | {"row": row, "verdict": {"problems": {}, "checks": checks}}
        return found if row["state"] else found | {"review": None}  # It is the answer itself.

    def original(key: str, source: str) -> Json:
        result = results.get(key, source)
        assert result
        entry = Entry(result, forms)
        return [entry.id, pictures.of(entry)]

    before, after = page_around("portable", "img-src data:")
    path.touch(PRIVATE, exist_ok=False)
    with path.open("w", encoding="utf-8") as page:
        # The two long lists are written an item at a time, so that memory stays flat.
        page.write(f'{before}{inert_json(about(results, forms))[:-1]},"documents":[')
        for at, result in enumerate(results):
            page.write(f"{',' * bool(at)}\n{inert_json(document(result))}")
        page.write('],"originals":[')
        for at, (_, key, source) in enumerate(sorted(paged, key=lambda each: each[0])):
            page.write(f"{',' * bool(at)}\n{inert_json(original(key, source))}")
        page.write(f"]}}{after}")
    summary.pictures_shown = pictures.shown
    summary.pictures_missing, summary.pictures_left_out = pictures.missing, pictures.left_out
    return summary


def _inlined(page: PageImage) -> Json:
    from PIL import Image

    image, file = Image.open(io.BytesIO(page.jpeg)), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(file, "WEBP", **_WEBP)
    address = f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"address": address, "width": page.width, "height": page.height}
