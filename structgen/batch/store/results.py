"""Reads a store's results, for tables, for review and for scoring."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from structgen.batch.store.database import STORE_SUFFIX, connect, store_errors, store_path
from structgen.batch.store.run_config import RunConfig
from structgen.errors import InputError
from structgen.records import Failure, Note, Record
from structgen.text.exact_json import loads

_SHOWN_CONFIG = (
    "SELECT id, task, model, description FROM recipes WHERE turn ORDER BY turn DESC LIMIT 1"
)
# CROSS JOIN keeps SQLite to this order of tables, in which the rows need no sorting.
_DOCUMENTS = """
    FROM files f CROSS JOIN documents d ON d.file = f.id
    LEFT JOIN answers a ON a.recipe = ? AND a.digest = d.digest AND a.copy = d.copy
    WHERE f.name IS NOT NULL"""
_FINISHED = "(d.failure IS NOT NULL OR a.failed IS NOT NULL)"


@dataclass(frozen=True)
class StoredResult:
    """A record with its document's text, which the record's spans count characters of."""

    record: Record
    text: str


class Results:
    """A batch's finished documents in order, as they stood when this was opened.

    `path` is an output of `batch` or the store beside it. The batch may be unfinished, or
    running. Each iteration reads from the disk, a row at a time.
    """

    def __init__(self, path: Path) -> None:
        self.store = path if path.suffix == STORE_SUFFIX else store_path(path)
        if not self.store.is_file():
            raise InputError(
                f"There are no results of a batch at {path}: {self.store.name} is not there.",
                hint="Name an output of `structgen batch`, and keep its store beside it.",
            )
        self._connection = connect(self.store)
        try:
            self._config_id, self.config = self._shown_config()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[StoredResult]:
        query = (
            f"SELECT d.text, d.source, d.input, d.notes, d.failure, a.record {_DOCUMENTS}"
            f" AND {_FINISHED} ORDER BY f.name, d.position"
        )
        with store_errors(self.store):
            for text, *parts in self._connection.execute(query, (self._config_id,)):
                yield StoredResult(_record(*parts), text)

    def records(self) -> Iterator[Record]:
        return (result.record for result in self)

    def count(self) -> tuple[int, int]:
        """Count the finished documents, and those that have been read but not answered."""
        query = f"SELECT count(*), count(*) FILTER (WHERE {_FINISHED}) {_DOCUMENTS}"
        with store_errors(self.store):
            listed, finished = self._connection.execute(query, (self._config_id,)).fetchone()
        return finished, listed - finished

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _shown_config(self) -> tuple[int, RunConfig]:
        with store_errors(self.store):
            self._connection.execute("BEGIN")
            row = self._connection.execute(_SHOWN_CONFIG).fetchone()
        if row is None:
            raise InputError(
                f"{self.store} holds no results yet.", hint="Run the batch's command again."
            )
        return row[0], RunConfig.from_description(row[1], row[2], loads(row[3]))


def model_in_use(output: Path) -> str | None:
    """Return the model that this output's results came from, as it was asked for."""
    try:
        with Results(output) as results:
            return results.config.model
    except InputError:
        return None  # If the store is there and unusable, opening it to write will say so.


def _record(
    source: str, cells: str | None, notes: str | None, failure: str | None, answer: str
) -> Record:
    record = (
        Record(error=Failure.from_json(loads(failure)))
        if failure
        else Record.from_json(loads(answer))
    )
    return replace(
        record,
        source=source,
        input=cells and loads(cells),
        notes=(*(Note.from_json(note) for note in loads(notes)), *record.notes)
        if notes
        else record.notes,
    )
