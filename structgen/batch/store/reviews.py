"""Saves a person's corrections in a store, beside any running batch and any other editor."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from structgen.batch.store.corrections import Correction, Corrector, ReviewStatus
from structgen.batch.store.database import WritableStore, existing_store, storable
from structgen.batch.store.differences import ABSENT, is_same, value_at
from structgen.batch.store.results import Results, StoredResult
from structgen.batch.store.run_config import RunConfig
from structgen.constraints.constraint import raise_if_invalid
from structgen.errors import InputError, InvalidAnswerError, OutputError
from structgen.text.exact_json import Json, dumps

_SAVE = """
    INSERT INTO reviews VALUES (?, ?, ?, ?, ?, 1, ?) ON CONFLICT (key) DO UPDATE SET
        status = excluded.status, corrections = excluded.corrections, task = excluded.task,
        draft = excluded.draft, revision = revision + 1, saved = excluded.saved"""


class RevisionConflictError(OutputError):
    """Someone else saved the document after this editor read it. `current` is what they saved."""

    def __init__(self, current: StoredResult) -> None:
        super().__init__(
            f"{current.record.source} was changed elsewhere in the meantime.",
            hint="Look at it again, and repeat the change if it is still needed.",
        )
        self.current = current


class Reviews:
    """A store that is open for corrections, from any thread. Each save is on the disk at once."""

    def __init__(self, path: Path) -> None:
        self.store = existing_store(path)
        self._database = WritableStore(self.store)
        self._saves = 0

    def results(self) -> Results:
        """Open the results as they stand now. Close them soon, or use them as a context manager."""
        return Results(self.store)

    def get(self, key: str, source: str | None = None) -> StoredResult | None:
        with self.results() as results:
            return results.get(key, source)

    def version(self) -> tuple[int, int]:
        """Return a value that changes whenever anything in the store does."""
        return self._database.data_version(), self._saves

    def save(
        self,
        key: str,
        value: Json,
        status: ReviewStatus,
        *,
        draft: Json = None,
        revision: int | None = None,
        confirmed: Collection[str] = (),
    ) -> StoredResult:
        """Replace a document's corrections, given its whole answer as a person has edited it.

        CHECKED keeps every field, and raises InvalidAnswerError if the answer is not valid.
        IN_PROGRESS and SKIPPED keep the valid fields that differ from the model's or that lie under
        a `confirmed` key. UNCHECKED takes everything back. A `revision` that is no longer the
        document's raises RevisionConflictError.
        """
        with self.editing() as editor:
            result = editor.get(key)
            if revision is not None and revision != result.revision:
                raise RevisionConflictError(result)
            corrector = Corrector(editor.results.config)
            corrections: Sequence[Correction] = ()
            if status is ReviewStatus.CHECKED:
                corrections = _all_fields(corrector, result, value)
            elif status is not ReviewStatus.UNCHECKED and value is not None:
                corrections = _edited_fields(corrector, result, value, confirmed)
            editor.write(key, status, corrections, corrector.config, draft)
            return editor.get(key)

    @contextmanager
    def editing(self) -> Iterator["ReviewEditor"]:
        """Make many changes as one, during which nothing else writes to the store."""
        with self._database.transaction(synced=True) as connection:
            yield ReviewEditor(Results(self.store, connection), connection)
        self._saves += 1

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ReviewEditor:
    """Changes to a store's corrections within one transaction."""

    def __init__(self, results: Results, connection: sqlite3.Connection) -> None:
        self.results = results
        self._connection = connection

    def get(self, key: str) -> StoredResult:
        if (result := self.results.get(key)) is None:
            raise InputError("The document is no longer among the batch's results.")
        return result

    def check(self, result: StoredResult, value: Json, config: RunConfig) -> None:
        """Store a whole answer as right. It must be valid under its own task, `config`.

        Corrections of fields which that task did not have are kept.
        """
        given = _all_fields(Corrector(config), result, value)
        if config is not self.results.config:
            given = [each for each in given if each.schema or each.value is not ABSENT]
            given = _laid_over(result.review.corrections, given)
        self.write(result.key, ReviewStatus.CHECKED, given, config)

    def amend(
        self, result: StoredResult, changes: Sequence[Correction], *, is_checked: bool = False
    ) -> None:
        """Correct some fields, and leave the others as they are. The answer must come out valid."""
        corrector, stored = Corrector(self.results.config), result.review.corrections
        before = result.corrected if result.record.error else result.record.value
        value = corrector.overlaid(changes, before)
        # The answer of an earlier task may have faults under this one that are not the person's.
        known = corrector.problems(before) if result.is_earlier and not result.record.error else []
        raise_if_invalid([str(each) for each in corrector.problems(value) if each not in known])
        touched = [*changes, *(each for each in stored if any(map(each.overlaps, changes)))]
        fields = corrector.split(value, _model_value(result))
        given = [each for each in fields if any(map(each.overlaps, touched))]
        # A document that was marked before the schema grew stays marked for the fields it had.
        is_marked = is_checked or result.review.status is ReviewStatus.CHECKED
        status = ReviewStatus.CHECKED if is_marked else ReviewStatus.IN_PROGRESS
        is_whole = is_marked and len(given) == len(fields) and not known
        config = corrector.config if is_whole else None
        self.write(result.key, status, given if is_whole else _laid_over(stored, given), config)

    def write(
        self,
        key: str,
        status: ReviewStatus,
        corrections: Sequence[Correction],
        config: RunConfig | None,
        draft: Json = None,
    ) -> None:
        """Store a review. A CHECKED one with a `config` is trusted to be valid under it."""
        fields = storable(dumps([each.to_json() for each in corrections]))
        drafted = None if draft is None else storable(dumps(draft))
        task = config.task if config else ""
        review = (bytes.fromhex(key), status.value, fields, task, drafted, time.time())
        self._connection.execute(_SAVE, review)


def _model_value(result: StoredResult) -> Json:
    return ABSENT if result.answer.error else result.answer.value


def _all_fields(corrector: Corrector, result: StoredResult, value: Json) -> list[Correction]:
    value = corrector.answer_of(value)
    raise_if_invalid([*map(str, corrector.problems(value))])
    return corrector.split(value, _model_value(result))


def _edited_fields(
    corrector: Corrector, result: StoredResult, value: Json, confirmed: Collection[str]
) -> list[Correction]:
    model = _model_value(result)
    try:
        fields = corrector.split(corrector.answer_of(value), model)
    except InvalidAnswerError:
        return []
    edited = [
        each
        for each in fields
        if not is_same(each.value, value_at(model, each.steps))
        or (each.steps[0] if each.steps else "") in confirmed
    ]
    return corrector.fitting(edited, model)[0]


def _laid_over(old: Sequence[Correction], new: Sequence[Correction]) -> list[Correction]:
    return [*(each for each in old if not any(map(each.overlaps, new))), *new]
