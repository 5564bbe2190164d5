"""Writes one run's documents and answers to a store."""

import contextlib
import sqlite3
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from structgen.batch.store.database import connect, storable, store_errors
from structgen.batch.store.run_config import RunConfig
from structgen.documents.document import Document
from structgen.records import Record
from structgen.text.exact_json import Json, dumps, loads

_ADD_DOCUMENT = """
    INSERT INTO documents (file, position, digest, copy, source, input, notes, failure, text)
    VALUES (:file, :position, :digest, coalesce((
        SELECT copy + 1 FROM documents WHERE file = :file AND digest = :digest
        ORDER BY position DESC LIMIT 1
    ), 0), :source, :input, :notes, :failure, :text)"""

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


class StoreWriter:
    """One run's connection to a store, for any thread. The output's lock keeps other runs away.

    Until the run has an answer or ends well, readers see the run config of the run before it, so
    that a mistake in the command hides no results.
    """

    def __init__(self, path: Path, config: RunConfig) -> None:
        self._path = path
        self._config = config
        self._lock = threading.Lock()
        self._connection = connect(path, create=True)
        self.answers_saved = 0
        try:
            self._config_id, self._run = self._begin()
        except BaseException:
            self.close()
            raise

    def find_file(self, name: str) -> ListedFile | None:
        with self._transaction() as database:
            row = database.execute(_FIND_FILE, (name,)).fetchone()
        return row and ListedFile(*row)

    def keep_file(self, file: int) -> None:
        with self._transaction() as database:
            database.execute("UPDATE files SET run = ? WHERE id = ?", (self._run, file))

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

    def name_file(self, file: int, name: str, fingerprint: str | None) -> None:
        """Show a new file to readers, in place of any that had this name."""
        with self._transaction() as database:
            database.execute("DELETE FROM files WHERE name = ?", (name,))
            database.execute(
                "UPDATE files SET name = ?, fingerprint = ? WHERE id = ?", (name, fingerprint, file)
            )

    def forget_fingerprint(self, file: int) -> None:
        """Have the next run read the file again."""
        with self._transaction() as database:
            database.execute("UPDATE files SET fingerprint = NULL WHERE id = ?", (file,))

    def drop_files_not_found(self) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM files WHERE run < ?", (self._run,))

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
            query = _UNANSWERED.format(columns=", d.source, d.text")
            rows = database.execute(query, wanted).fetchall()
        texts = {position: Document(text, source) for position, _, _, source, text in rows}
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

    def finish(self) -> None:
        with self._transaction(synced=True) as database:
            self._show_config(database)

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
        with self._lock:
            # At rest a store is one file, which can be read where nothing may be written.
            with contextlib.suppress(sqlite3.Error):
                self._connection.execute("PRAGMA busy_timeout = 0")
                self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _begin(self) -> tuple[int, int]:
        with store_errors(self._path):
            for setting in ("journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON"):
                self._connection.execute(f"PRAGMA {setting}")
        identity = (self._config.task, storable(self._config.model))
        with self._transaction() as database:
            database.execute("DELETE FROM files WHERE name IS NULL")
            database.execute(
                "INSERT OR IGNORE INTO recipes (task, model, description) VALUES (?, ?, '{}')",
                identity,
            )
            config, run = database.execute(
                "SELECT id, (SELECT coalesce(max(run), 0) + 1 FROM files)"
                " FROM recipes WHERE task = ? AND model = ?",
                identity,
            ).fetchone()
        return config, run

    def _show_config(self, database: sqlite3.Connection) -> None:
        database.execute(
            "UPDATE recipes SET description = ?,"
            " turn = (SELECT coalesce(max(turn), 0) + 1 FROM recipes) WHERE id = ?",
            (storable(dumps(self._config.description())), self._config_id),
        )

    @contextlib.contextmanager
    def _transaction(self, *, synced: bool = False) -> Iterator[sqlite3.Connection]:
        """Every commit outlives the process; one that is `synced` outlives a power cut too."""
        with self._lock, store_errors(self._path), self._connection as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            database.execute("BEGIN")
            yield database


def _row(file: int, position: int, document: Document) -> dict[str, object]:
    extras = {
        "input": document.input,
        "notes": [note.to_json() for note in document.notes] or None,
        "failure": document.failure and asdict(document.failure),
    }
    return {
        "file": file,
        "position": position,
        "digest": document.digest(),
        "source": storable(document.source),
        "text": storable(document.text),
        **{key: None if value is None else storable(dumps(value)) for key, value in extras.items()},
    }
