"""A batch under review: what the served page reads from the store, and writes to it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from structgen.batch.store.results import Results, StoredResult
from structgen.batch.store.reviews import Reviews, RevisionConflictError
from structgen.errors import InputError, UsageError
from structgen.review import page
from structgen.review.edits import save_review
from structgen.review.entries import Entry, ReviewSummary
from structgen.review.forms import Forms
from structgen.review.originals import CHANGED, Originals
from structgen.review.table_writer import TableWriter
from structgen.review.verdicts import EditChecker, EditedValue, EditVerdict
from structgen.text.exact_json import Json


class NoSuchDocumentError(LookupError):
    """The page asked for a document that the batch does not have, or no longer has."""


@dataclass(frozen=True)
class _Listed:
    """A document in the list. `cursor` says when its row last changed."""

    key: str
    row: dict[str, Json]
    words: str
    cursor: int


class LiveReview:
    """Answers the page's requests from any thread, while a batch may be running beside it.

    Only the list's rows and the words to search are kept in memory. A document is read from the
    store when it is asked for.
    """

    def __init__(self, results: Path, folders: Sequence[str] = ()) -> None:
        self._reviews = Reviews(results)
        self._lock = threading.RLock()
        self._listed: dict[str, _Listed] = {}
        self._versions: dict[tuple[str, str], tuple[object, str]] = {}
        self._gone: dict[str, int] = {}
        self._cursor = 0
        self._version: object = None
        self._task: str | None = None
        try:
            self._originals = Originals(self._reviews.store, folders)
            self._refresh()
        except BaseException:
            self._reviews.close()
            raise
        self.table = TableWriter(self._reviews.store)
        # A server that was killed may have stored changes that never reached the table.
        if any(each.row["state"] for each in self._listed.values()):
            self.table.mark_stale()

    def about(self) -> dict[str, Json]:
        with self._lock:
            self._refresh()
            return self._about

    def summary(self) -> ReviewSummary:
        with self._lock:
            summary = ReviewSummary(waiting=self._about["waiting"])
            for each in self._listed.values():
                summary.add(each.row)
            return summary

    def changes(self, since: int) -> Json:
        """Return what has changed in the list since the `cursor` of an earlier reply."""
        with self._lock:
            self._refresh()
            return {
                "cursor": self._cursor,
                "rows": [each.row for each in self._listed.values() if each.cursor > since],
                "gone": [id for id, cursor in self._gone.items() if cursor > since],
                "about": {key: self._about[key] for key in ("id", "waiting")},
                "warning": self.table.warning,
            }

    def search(self, terms: Json) -> list[str]:
        if not (isinstance(terms, list) and all(isinstance(term, str) for term in terms)):
            raise UsageError("The terms to search for must be a list of texts.")
        with self._lock:
            listed = self._listed.items()
            return [id for id, each in listed if all(term in each.words for term in terms)]

    def document(self, id: str) -> Json:
        entry = self._entry(id)
        verdict = EditVerdict({}, [])
        if value := entry.review["value"]:
            verdict = self._checker.verdict(EditedValue(value), entry.result.text)
        if entry.review["status"] != "marked":
            # The page adds blanks for the fields that the answer lacks, and judges those itself.
            verdict = replace(verdict, problems={})
        return entry.to_json() | {"verdict": asdict(verdict)}

    def save(self, id: str, stamp: Json, review: Json) -> Json:
        """Store a review, if the page has seen the document as it is. Otherwise send it that."""
        with self._lock:
            entry = self._entry(id)
            with suppress(RevisionConflictError):
                if stamp == entry.stamp:
                    saved, verdict = save_review(self._reviews, entry.result, review, self._checker)
                    self.table.mark_stale()
                    return {"row": self._list(saved).row, "verdict": asdict(verdict)}
            return {"document": self.document(id)}

    def original(self, id: str) -> Json:
        result = self._entry(id).result
        try:
            original = self._originals.find(result)
            sizes = self._originals.page_sizes(original)
        except InputError as error:
            return {"pages": [], "remark": str(error)}
        pages = [{"width": width, "height": height} for width, height in sizes]
        return {"pages": pages, "remark": "" if original.is_proven else CHANGED}

    def page(self, id: str, number: int) -> bytes:
        return self._originals.render(self._originals.find(self._entry(id).result), number).jpeg

    def words(self, id: str) -> Json:
        entry = self._entry(id)
        result = entry.result
        original = self._originals.find(result)
        return entry.placed(self._originals.words(original, result.text, result.config.ocr))

    def close(self) -> None:
        with self._lock:
            self.table.close()
            self._originals.close()
            self._reviews.close()

    def _entry(self, id: str) -> Entry:
        with self._lock, self._results() as results:
            listed = self._listed.get(id)
            if not (result := listed and results.get(listed.key, listed.row["source"])):
                raise NoSuchDocumentError(id)
            return Entry(result, self._forms)

    @contextmanager
    def _results(self) -> Iterator[Results]:
        """Open the store as it stands, and follow it if a batch has brought another task."""
        with self._reviews.results() as results:
            if results.config.task != self._task:
                self._forms, self._checker = Forms(results.config), EditChecker(results.config)
                self._task = results.config.task
            yield results

    def _refresh(self) -> None:
        """Read the rows that have changed in the store, if any have."""
        if (version := self._reviews.version()) == self._version:
            return
        known, versions = self._versions, {}
        with self._results() as results:
            self._about = page.about(results, self._forms)
            stamps = {(stamp.key, stamp.source): stamp.version for stamp in results.stamps()}
            stale = {at for at, now in stamps.items() if at not in known or known[at][0] != now}
            # One pass is quicker than a query for each, where most rows are new.
            is_most = 2 * len(stale) > len(stamps)
            for result in results if is_most else filter(None, (results.get(*at) for at in stale)):
                at = result.key, result.answer.source
                versions[at] = stamps[at], self._list(result).row["id"]
        self._versions = {at: versions.get(at) or known[at] for at in stamps}
        for id in self._listed.keys() - {id for _, id in self._versions.values()}:
            del self._listed[id]
            self._gone[id] = self._cursor = self._cursor + 1
        self._version = version

    def _list(self, result: StoredResult) -> _Listed:
        entry = Entry(result, self._forms)
        self._cursor += 1
        self._gone.pop(entry.id, None)
        self._listed[entry.id] = _Listed(result.key, entry.row(), entry.searchable(), self._cursor)
        return self._listed[entry.id]
