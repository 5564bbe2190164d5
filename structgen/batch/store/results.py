"""Reads a store's results with their corrections applied, for tables, review and labels."""

import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from structgen.batch.store.corrections import Correction, Corrector, Review, ReviewStatus
from structgen.batch.store.database import connect, existing_store, store_errors
from structgen.batch.store.differences import ABSENT
from structgen.batch.store.run_config import RunConfig
from structgen.errors import InputError
from structgen.records import Failure, Note, NoteKind, Record
from structgen.text.exact_json import Json, loads

# A document has the answer of the latest run that gave it one, so a trial hides no earlier rows.
# CROSS JOIN keeps SQLite to this order of tables, in which the rows need no sorting.
_DOCUMENTS = """
    FROM files f CROSS JOIN documents d ON d.file = f.id
    LEFT JOIN answers a ON a.digest = d.digest AND a.copy = d.copy AND a.recipe = (
        SELECT p.id FROM recipes p CROSS JOIN answers x
        WHERE p.turn AND x.recipe = p.id AND x.digest = d.digest AND x.copy = d.copy
        ORDER BY p.turn DESC LIMIT 1
    )
    LEFT JOIN reviews r ON r.key = d.key
    WHERE f.name IS NOT NULL"""
_IS_FINISHED = "(d.failure IS NOT NULL OR a.failed IS NOT NULL)"
_IN_A_LATER_READING = """EXISTS (
    SELECT 1 FROM files g CROSS JOIN documents e ON e.file = g.id
    WHERE g.name >= f.former_name AND g.name < f.name AND {})"""
_IS_READ_AGAIN = _IN_A_LATER_READING.format("e.digest = d.digest AND e.copy = d.copy")
_IS_REPLACED = _IN_A_LATER_READING.format(
    """e.position = d.position AND e.input IS d.input AND (e.failure IS NOT NULL OR EXISTS (
        SELECT 1 FROM recipes p CROSS JOIN answers x
        WHERE p.turn AND x.recipe = p.id AND x.digest = e.digest AND x.copy = e.copy))"""
)
_IS_DISPLACED = _IN_A_LATER_READING.format("e.position = d.position AND e.input IS NOT d.input")

ROWS = f"""{_DOCUMENTS} AND {_IS_FINISHED}
    AND (f.former_name IS NULL OR NOT {_IS_READ_AGAIN} AND NOT {_IS_REPLACED})"""
"""The FROM and WHERE clauses that give an output's rows."""

SOURCE = f"""CASE WHEN f.former_name IS NOT NULL AND {_IS_DISPLACED}
    THEN d.source || ' (earlier)' ELSE d.source END"""
"""A row's source. Where another row has taken its place in the file, it says so."""

_COLUMNS = f"""d.key, d.digest, d.text, {SOURCE} AS source, d.input, d.notes, d.failure,
    f.name, f.former_name, f.path, f.digest AS file_digest, a.recipe, a.record,
    r.status, r.corrections, r.task, r.draft, r.revision"""
_IN_ORDER = "ORDER BY f.name, d.position"
_CONFIGS = "SELECT id, task, model, description FROM recipes WHERE turn ORDER BY turn DESC"

_EARLIER_TASK = Note(NoteKind.EARLIER, "Answered under an earlier task or model.")
_EARLIER_INPUT = Note(NoteKind.EARLIER, "From the input as an earlier run read it.")


@dataclass(frozen=True)
class StoredResult:
    """One document of a batch, with the model's `answer`, and the `record` that corrections make.

    The records' spans count characters of `text`. `key` stands for the document's content, and
    `digest` for its text and images. `unchecked`, `misfits` and `obsolete` are those of
    `CorrectedRecord`. `file` is its file's name in the batch; `path` and `file_digest` are None
    where they are not known. `config` is the run that it was answered and corrected under.
    """

    key: str
    digest: bytes
    text: str
    answer: Record
    record: Record
    review: Review
    config: RunConfig
    file: str
    path: Path | None = None
    file_digest: bytes | None = None
    is_earlier: bool = False
    unchecked: tuple[str, ...] = ()
    misfits: Mapping[str, str] = field(default_factory=dict)
    obsolete: tuple[str, ...] = ()

    @property
    def status(self) -> ReviewStatus:
        """A checked document is in progress again once it has a field that nobody has checked."""
        is_open = self.unchecked or self.record.error
        if self.review.status is ReviewStatus.CHECKED and is_open:
            return ReviewStatus.IN_PROGRESS
        return self.review.status

    @property
    def corrected(self) -> Json:
        """The fields that a person gave or confirmed, fitting or not, as one value; or None."""
        return Corrector(self.config).overlaid(self.review.corrections, ABSENT)

    @property
    def draft(self) -> Json:
        return self.review.draft

    @property
    def revision(self) -> int:
        return self.review.revision


class Stamp(NamedTuple):
    """A row of the output, with a `version` that changes whenever its result may."""

    key: str
    source: str
    version: tuple[object, ...]


class Results:
    """A batch's finished documents in order, as they stood when this was opened.

    `path` is an output of `batch` or the store beside it. The batch may be unfinished, or
    running. Each iteration reads from the disk, a row at a time. `configs` has every run that gave
    answers, the latest first, and `config` is that one.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection | None = None) -> None:
        """A `connection` that is given is in a transaction already, and stays its owner's."""
        self.store = existing_store(path)
        self._owns_connection = connection is None
        self._connection = connection or connect(self.store)
        try:
            self._configs = self._read_configs()
        except BaseException:
            self.close()
            raise
        self.configs = list(self._configs.values())
        self.config = self.configs[0]
        self._correctors: dict[int, Corrector] = {}

    def __iter__(self) -> Iterator[StoredResult]:
        return map(self._result, self._rows(f"SELECT {_COLUMNS} {ROWS} {_IN_ORDER}"))

    def records(self) -> Iterator[Record]:
        return (result.record for result in self)

    def get(self, key: str, source: str | None = None) -> StoredResult | None:
        """Return the document with this key. Documents with one content differ by `source`."""
        try:
            wanted = bytes.fromhex(key)
        except ValueError:
            return None
        rows = f"{ROWS} AND f.id IN (SELECT file FROM documents WHERE key = ?1) AND d.key = ?1"
        found = self._rows(f"SELECT {_COLUMNS} {rows}", wanted)
        return next((self._result(row) for row in found if source in (None, row["source"])), None)

    def versions(self, result: StoredResult) -> list[Record]:
        """Return each record that an output may have shown for a document, the latest first."""
        query = """SELECT p.id, a.record FROM documents d CROSS JOIN recipes p CROSS JOIN answers a
            WHERE d.key = ? AND p.turn AND a.recipe = p.id AND a.digest = d.digest
                AND a.copy = d.copy ORDER BY p.turn DESC"""
        versions = [result.record, result.answer]
        for run, stored in self._rows(query, bytes.fromhex(result.key)):
            answer = Record.from_json(loads(stored))
            versions += [self._corrector(run).apply(answer, result.review).record, answer]
        return versions

    def stamps(self) -> Iterator[Stamp]:
        """List the rows in order without parsing them, to tell cheaply which have changed."""
        version = "r.revision, a.rowid, a.failed, length(a.record), d.file, f.former_name, f.path"
        for key, source, *rest in self._rows(
            f"SELECT d.key, {SOURCE}, {version} {ROWS} {_IN_ORDER}"
        ):
            yield Stamp(key.hex(), source, (self.config.task, self.config.model, *rest))

    def waiting(self) -> int:
        """Count the documents that have been read, but that no run has answered."""
        query = f"SELECT count(*) {_DOCUMENTS} AND f.former_name IS NULL AND NOT {_IS_FINISHED}"
        return int(next(self._rows(query))[0])

    def close(self) -> None:
        if self._owns_connection:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rows(self, query: str, *arguments: object) -> Iterator[Any]:
        with store_errors(self.store):
            cursor = self._connection.cursor()
            cursor.row_factory = sqlite3.Row
            yield from cursor.execute(query, arguments)

    def _read_configs(self) -> dict[int, RunConfig]:
        if self._owns_connection:
            with store_errors(self.store):
                self._connection.execute("BEGIN")
        configs = {
            number: RunConfig.from_description(task, model, loads(description))
            for number, task, model, description in self._rows(_CONFIGS)
        }
        if not configs:
            raise InputError(
                f"{self.store} holds no results yet.", hint="Run the batch's command again."
            )
        return configs

    def _corrector(self, run: int) -> Corrector:
        if run not in self._correctors:
            self._correctors[run] = Corrector(self._configs[run])
        return self._correctors[run]

    def _result(self, row: sqlite3.Row) -> StoredResult:
        review, latest = _review(row), next(iter(self._configs))
        if row["failure"]:
            answer, run = Record(error=Failure.from_json(loads(row["failure"]))), latest
        else:
            answer, run = Record.from_json(loads(row["record"])), row["recipe"]
        is_whole = review.status is ReviewStatus.CHECKED and review.task == self.config.task
        notes = [Note.from_json(note) for note in loads(row["notes"] or "[]")]
        if row["former_name"] or run != latest:
            notes.append(_EARLIER_INPUT if row["former_name"] else _EARLIER_TASK)
        run = latest if is_whole else run
        corrected = self._corrector(run).apply(answer, review)

        def of_document(record: Record) -> Record:
            cells = row["input"] and loads(row["input"])
            return replace(record, source=row["source"], input=cells, notes=(*notes, *record.notes))

        whole_answer = of_document(answer)
        return StoredResult(
            key=row["key"].hex(),
            digest=row["digest"],
            text=row["text"],
            answer=whole_answer,
            record=whole_answer if corrected.record is answer else of_document(corrected.record),
            review=review,
            config=self._configs[run],
            file=row["former_name"] or row["name"],
            path=row["path"] and Path(row["path"]),
            file_digest=row["file_digest"],
            is_earlier=any(note.kind is NoteKind.EARLIER for note in notes),
            unchecked=corrected.unchecked,
            misfits=corrected.misfits,
            obsolete=corrected.obsolete,
        )


def model_in_use(output: Path) -> str | None:
    """Return the model that this output's results came from, as it was asked for."""
    try:
        with Results(output) as results:
            return results.config.model
    except InputError:
        return None  # If the store is there and unusable, opening it to write will say so.


def _review(row: sqlite3.Row) -> Review:
    if row["status"] is None:
        return Review()
    corrections = [Correction.from_json(each) for each in loads(row["corrections"])]
    draft = row["draft"] and loads(row["draft"])
    return Review(ReviewStatus(row["status"]), corrections, row["task"], draft, row["revision"])
