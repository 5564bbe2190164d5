"""Writes one run's documents and answers to a store."""

import hashlib
import sqlite3
import sys
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from structgen.batch.store.database import (
    WritableStore,
    connect,
    sibling_stores,
    storable,
    store_errors,
)
from structgen.batch.store.run_config import RunConfig
from structgen.documents.boxes import WordBoxes
from structgen.documents.document import Document
from structgen.errors import StructgenError
from structgen.records import Record
from structgen.text.exact_json import Json, dumps, loads

_ADD_DOCUMENT = """
    INSERT INTO documents
        (file, position, digest, copy, key, source, input, notes, failure, text, boxes)
    SELECT :file, :position, :digest, copy, document_key(:digest, copy, :unread),
        :source, :input, :notes, :failure, :text, :boxes
    FROM (SELECT coalesce((
        SELECT copy + 1 FROM documents WHERE file = :file AND digest = :digest
        ORDER BY position DESC LIMIT 1
    ), 0) AS copy)"""

_COPY_DOCUMENTS = """
    INSERT INTO documents
        (file, position, digest, copy, key, source, input, notes, failure, text, boxes)
    SELECT ?, position, digest, copy, key, ? || substr(source, length(?) + 1),
        input, notes, failure, text, boxes
    FROM documents WHERE file = ?"""

_SUPERSEDE_FILE = """
    UPDATE files SET former_name = name, name = name || char(1) || (999999999999999 - id)
    WHERE name = ?"""

# From a store of the same batch in another format. Of two reviews, the later one wins.
_ADOPT = (
    """INSERT INTO answers SELECT :mine, digest, copy, failed, record FROM other.answers
    WHERE recipe = :theirs ON CONFLICT (recipe, digest, copy)
    DO UPDATE SET failed = 0, record = excluded.record WHERE failed AND NOT excluded.failed""",
    "INSERT OR IGNORE INTO memos SELECT :mine, key, value FROM other.memos WHERE recipe = :theirs",
    "INSERT OR IGNORE INTO origins SELECT * FROM other.origins",
    """INSERT INTO reviews SELECT * FROM other.reviews WHERE true ON CONFLICT (key) DO UPDATE SET
        status = excluded.status, corrections = excluded.corrections, task = excluded.task,
        draft = excluded.draft, revision = revision + 1, saved = excluded.saved
    WHERE excluded.saved > saved""",
    """UPDATE models SET weight_type = (SELECT weight_type FROM other.models WHERE name = :model)
    WHERE name = :model AND weight_type IS NULL""",
)

_UNANSWERED = """
    SELECT d.position, d.digest, d.copy {columns} FROM documents d
    LEFT JOIN answers a ON a.recipe = ? AND a.digest = d.digest AND a.copy = d.copy
    WHERE d.file = ? AND d.position >= ? AND d.position < ? AND d.failure IS NULL
        AND (a.failed IS NULL OR a.failed AND ?)
    ORDER BY d.position"""

_SAVE_ANSWER = """
    INSERT INTO answers (recipe, digest, copy, failed, record) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (recipe, digest, copy)
    DO UPDATE SET failed = excluded.failed, record = excluded.record WHERE failed"""

_OF_AN_EMPTY_FILE = hashlib.sha256().digest()

_FIND_FILE = """
    SELECT id, fingerprint,
        (SELECT coalesce(max(position) + 1, 0) FROM documents WHERE file = files.id),
        EXISTS (SELECT 1 FROM documents WHERE file = files.id
            AND (failure IS NOT NULL OR notes IS NOT NULL))
    FROM files WHERE name = ?"""


class AnswerKey(NamedTuple):
    """Where an answer belongs: a document's digest, and which copy of it within its file."""

    digest: bytes
    copy: int


@dataclass(frozen=True)
class ListedFile:
    """A file as the store last read it. It `has_gaps` if some part could not be read."""

    id: int
    fingerprint: str | None
    documents: int
    has_gaps: bool = False


@dataclass(frozen=True)
class FoundFile:
    """A file as this run has found it. `is_whole` says that it is not read by rows or lines."""

    name: str
    path: Path | None = None
    digest: bytes | None = None
    fingerprint: str | None = None
    is_whole: bool = False


class StoreWriter:
    """One run's connection to a store, for any thread. The output's lock keeps other runs away.

    Until the run has an answer or ends well, readers see the run config of the run before it, so
    that a mistake in the command hides no results.
    """

    def __init__(self, path: Path, config: RunConfig, weights: str | None = None) -> None:
        """`weights` is a hash of the model's file, if it is one and is there to be read."""
        self._config = config
        self._database = WritableStore(path, create=True)
        self._transaction = self._database.transaction
        self.answers_saved = 0
        try:
            self._config_id, task = self._begin(weights)
            for sibling in sibling_stores(path):
                self._adopt(sibling, task)
            with self._transaction() as database:
                self._run = database.execute(
                    "SELECT coalesce(max(run), 0) + 1 FROM files"
                ).fetchone()[0]
        except BaseException:
            self.close()
            raise

    @property
    def weight_type(self) -> str | None:
        """The type of weights that the batch began with under this model, if it has begun."""
        with self._transaction() as database:
            query = "SELECT weight_type FROM models WHERE name = ?"
            kept: str | None = database.execute(query, (self._model,)).fetchone()[0]
        return kept

    @weight_type.setter
    def weight_type(self, weight_type: str | None) -> None:
        with self._transaction() as database:
            query = "UPDATE models SET weight_type = ? WHERE name = ?"
            database.execute(query, (weight_type, self._model))

    def find_file(self, name: str) -> ListedFile | None:
        with self._transaction() as database:
            row = database.execute(_FIND_FILE, (name,)).fetchone()
        return row and ListedFile(*row)

    def keep_file(self, file: int, found: FoundFile) -> None:
        """Note that this run has found a file unchanged."""
        with self._transaction() as database:
            self._note_found(database, file, found, is_new=False)

    def copy_renamed(self, found: FoundFile) -> ListedFile | None:
        """List a file from an earlier one with the same bytes, which saves reading it again."""
        if found.digest in (None, _OF_AN_EMPTY_FILE):
            return None
        with self._transaction() as database:
            query = "SELECT id, coalesce(former_name, name) FROM files WHERE fingerprint = ?"
            twins = database.execute(query, (found.fingerprint,))
            ending = Path(found.name).suffix  # It can change how the bytes are read.
            twin = next((each for each in twins if Path(each[1]).suffix == ending), None)
        if twin is None:
            return None
        file = self.new_file()
        with self._transaction() as database:
            database.execute(_COPY_DOCUMENTS, (file, found.name, twin[1], twin[0]))
        self.name_file(file, found, is_copy=True)
        return self.find_file(found.name)

    def new_file(self) -> int:
        """Add a file that readers will not see until it is named, and return its id."""
        with self._transaction() as database:
            added = database.execute("INSERT INTO files (run) VALUES (?)", (self._run,))
        assert added.lastrowid
        return added.lastrowid

    def add_documents(self, file: int, start: int, documents: Iterable[Document]) -> None:
        rows = [_row(file, at, document) for at, document in enumerate(documents, start)]
        with self._transaction() as database:
            database.executemany(_ADD_DOCUMENT, rows)

    def name_file(self, file: int, found: FoundFile, *, is_copy: bool = False) -> None:
        """Show a new file to readers. Any earlier reading of it stays until a full run ends."""
        with self._transaction() as database:
            database.execute(_SUPERSEDE_FILE, (found.name,))
            query = "UPDATE files SET name = ?, fingerprint = ? WHERE id = ?"
            database.execute(query, (found.name, found.fingerprint, file))
            self._note_found(database, file, found, is_new=not is_copy)

    def forget_fingerprint(self, file: int) -> None:
        """Have the next run read the file again."""
        with self._transaction() as database:
            database.execute("UPDATE files SET fingerprint = NULL WHERE id = ?", (file,))

    def unanswered(self, file: int, positions: range, *, or_failed: bool) -> dict[int, AnswerKey]:
        """Return the key of each of these documents that needs an answer, by its position."""
        wanted = (self._config_id, file, positions.start, positions.stop, or_failed)
        with self._transaction() as database:
            rows = database.execute(_UNANSWERED.format(columns=""), wanted)
            return {position: AnswerKey(digest, copy) for position, digest, copy in rows}

    def unanswered_texts(self, file: int, *, or_failed: bool) -> dict[int, Document] | None:
        """Return the documents that an earlier run read and this one must answer, by position.

        The result is None if any of them has images, which a store does not keep.
        """
        wanted = (self._config_id, file, 0, sys.maxsize, or_failed)
        with self._transaction() as database:
            query = _UNANSWERED.format(columns=", d.source, d.text, d.boxes")
            rows = database.execute(query, wanted).fetchall()
        texts = {
            position: Document(text, source, boxes=WordBoxes(boxes or b""))
            for position, _, _, source, text, boxes in rows
        }
        return texts if all(texts[row[0]].digest() == row[1] for row in rows) else None

    def save(self, key: AnswerKey, record: Record, *, synced: bool) -> None:
        """Keep an answer, which replaces a failure but never a value.

        A `synced` save also makes all earlier ones safe from a power cut.
        """
        answer = storable(dumps(replace(record, source="").to_json()))
        with self._transaction(synced=synced) as database:
            database.execute(_SAVE_ANSWER, (self._config_id, *key, bool(record.error), answer))
            if not self.answers_saved:
                self._show_config(database)
        self.answers_saved += 1

    def finish(self, *, is_full_run: bool) -> None:
        """End a run that went well. Only one that saw all its input can say what has gone."""
        with self._transaction(synced=True) as database:
            self._show_config(database)
            if is_full_run:
                query = "DELETE FROM files WHERE run < ? OR former_name IS NOT NULL"
                database.execute(query, (self._run,))

    def recall(self, key: str) -> Json:
        """Return what was remembered for this task and model, or None."""
        with self._transaction() as database:
            query = "SELECT value FROM memos WHERE recipe = ? AND key = ?"
            row = database.execute(query, (self._config_id, key)).fetchone()
        return row and loads(row[0])

    def remember(self, key: str, value: Json) -> None:
        """Keep a value that the task must find unchanged when it is resumed."""
        with self._transaction(synced=True) as database:
            memo = (self._config_id, key, storable(dumps(value)))
            database.execute("INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", memo)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _model(self) -> str:
        return storable(self._config.model)

    def _begin(self, weights: str | None) -> tuple[int, str]:
        """Return the id of this run's config, and its task as the store knows it."""
        with self._transaction() as database:
            database.execute("DELETE FROM files WHERE name IS NULL")
            database.execute("INSERT OR IGNORE INTO models (name) VALUES (?)", (self._model,))
            query = "SELECT weights FROM models WHERE name = ?"
            known = database.execute(query, (self._model,)).fetchone()[0]
            if weights and not known:  # Format 1 kept no hash, so its answers count as this file's.
                query = "UPDATE recipes SET task = task || ' ' || ? WHERE model = ?"
                database.execute(query, (weights, self._model))
            weights = weights or known
            database.execute("UPDATE models SET weights = ? WHERE name = ?", (weights, self._model))
            identity = (self._config.task + (f" {weights}" if weights else ""), self._model)
            database.execute(
                "INSERT OR IGNORE INTO recipes (task, model, description) VALUES (?, ?, '{}')",
                identity,
            )
            query = "SELECT id FROM recipes WHERE task = ? AND model = ?"
            return database.execute(query, identity).fetchone()[0], identity[0]

    def _adopt(self, sibling: Path, task: str) -> None:
        """Take the answers and corrections of another store, if it has run this task and model."""
        try:
            with closing(connect(sibling)) as other, store_errors(sibling):
                query = "SELECT id FROM recipes WHERE task IN (?, ?) AND model = ? AND turn"
                found = other.execute(query, (task, self._config.task, self._model)).fetchone()
                is_upgraded = bool(other.execute("PRAGMA database_list").fetchone()[2])
        except StructgenError:
            return  # What is wrong with another batch's store is for that batch to report.
        if not (found and is_upgraded):
            return
        names = {"mine": self._config_id, "theirs": found[0], "model": self._model}
        with self._database.attached(sibling), self._transaction() as database:
            for statement in _ADOPT:
                database.execute(statement, names)
            if not database.execute("SELECT 1 FROM main.files").fetchone():  # It saves reading.
                database.execute("INSERT INTO main.files SELECT * FROM other.files")
                database.execute("INSERT INTO main.documents SELECT * FROM other.documents")

    def _note_found(
        self, database: sqlite3.Connection, file: int, found: FoundFile, *, is_new: bool
    ) -> None:
        """Keep where a file is, and give its documents the keys that its bytes had before."""
        path = found.path and storable(str(found.path.absolute()))
        query = "UPDATE files SET run = ?, path = ?, digest = ? WHERE id = ?"
        database.execute(query, (self._run, path, found.digest, file))
        if not (found.is_whole and found.digest) or found.digest == _OF_AN_EMPTY_FILE:
            return
        query = "SELECT position, source, key, failure FROM documents WHERE file = ?"
        for position, source, key, failure in database.execute(query, (file,)).fetchall():
            origin = hashlib.sha256(
                found.digest + source.removeprefix(found.name).encode()
            ).digest()
            first = origin if failure and is_new else key
            database.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", (origin, first))
            database.execute(
                "UPDATE documents SET key = o.key FROM origins o"
                " WHERE o.origin = ? AND file = ? AND position = ? AND documents.key != o.key",
                (origin, file, position),
            )

    def _show_config(self, database: sqlite3.Connection) -> None:
        database.execute(
            "UPDATE recipes SET description = ?,"
            " turn = (SELECT coalesce(max(turn), 0) + 1 FROM recipes) WHERE id = ?",
            (storable(dumps(self._config.description())), self._config_id),
        )


def _row(file: int, position: int, document: Document) -> dict[str, object]:
    extras = {
        "input": document.input,
        "notes": [note.to_json() for note in document.notes] or None,
        "failure": document.failure and asdict(document.failure),
    }
    texts = {
        key: None if value is None else storable(dumps(value)) for key, value in extras.items()
    }
    source = storable(document.source)
    return {
        "file": file,
        "position": position,
        "digest": document.digest(),
        "source": source,
        "text": storable(document.text),
        "boxes": document.boxes.data or None,
        "unread": texts["failure"] and (texts["input"] or source),
        **texts,
    }
