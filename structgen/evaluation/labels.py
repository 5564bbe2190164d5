"""Labelled documents for scoring, examples and learning: from a file, or from a batch's results."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from structgen.batch.edits.applying import store_edits
from structgen.batch.store.corrections import in_layout, series
from structgen.batch.store.database import (
    STORE_SUFFIX,
    OutputManifest,
    copy_store,
    existing_store,
    store_path,
)
from structgen.batch.store.results import Results, StoredResult
from structgen.batch.store.reviews import Reviews
from structgen.batch.summary import counted
from structgen.batch.table_schema import TableSchema, table_schema_of
from structgen.constraints.constraint import Constraint
from structgen.constraints.tools.calls import turn_of
from structgen.documents.document import Document, KeepImages
from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.documents.tables.typed_cells import golds_of
from structgen.errors import FailureKind, InputError, InvalidAnswerError
from structgen.extraction.task import Example
from structgen.records import Failure
from structgen.text.exact_json import Json, dumps, pointer

_log = logging.getLogger("structgen")

_PARTLY_CHECKED = (
    "Only {:,} of the batch's {:,} documents were checked. If the doubtful were checked first, "
    "they are no random sample, and these figures need not hold for the rest."
)


@dataclass(frozen=True)
class Label:
    """A document with its right answer, `gold`. `place` says where it stands, for messages.

    `unchecked` has a JSON Pointer, with `*` for a list's items, for each field that no person has
    checked: there `gold` is the model's own. A row of a batch that nobody has touched is not
    `is_checked`, and has the model's `confidence`, or its `failure` and no gold.
    """

    document: Document
    gold: Json
    place: str
    is_checked: bool = True
    unchecked: tuple[str, ...] = ()
    confidence: float | None = None
    failure: Failure | None = None

    def has_checked(self, path: tuple[str | int, ...]) -> bool:
        """Tell whether the value at this path in the gold is a label, and not just the model's."""
        at = pointer("*" if isinstance(step, int) else step for step in path) + "/"
        return not any(at.startswith(f"{each}/") for each in self.unchecked)

    def checked_part(self, value: Json) -> Json:
        """Return a gold or an answer without the fields that were never checked for this row."""
        return _without(value, "", self.unchecked) if self.unchecked else value


@dataclass(frozen=True)
class Labels:
    """Labelled rows. Those of a batch come with its constraint, prompt and the like."""

    rows: list[Label]
    constraint: Constraint | None
    prompt: str = ""
    system: str = ""
    locale: str | None = None
    warnings: list[str] = field(default_factory=list)
    caveat: str | None = None
    """Why figures on these rows may not hold for the batch's other documents."""


def is_batch(path: Path) -> bool:
    """Tell whether a path names a batch's output or its store."""
    return path.suffix == STORE_SUFFIX or store_path(path).is_file()


def read_labels(
    path: Path,
    reader: DocumentReader,
    constraint: Constraint | None = None,
    locale: str | None = None,
    *,
    unchecked: bool = False,
) -> Labels:
    """Read a labelled file, or the rows of a batch that a person has checked.

    A `constraint` or `locale` that is given replaces the batch's. `unchecked` adds its other rows.
    """
    if not is_batch(path):
        rows = read_labelled(path, reader)
        pairs = zip(rows, golds_of(rows, constraint, locale), strict=True)
        each = [Label(row.document, gold, f"line {row.line}") for row, gold in pairs]
        return Labels(each, constraint, locale=locale)
    store = existing_store(path)
    is_table = path.suffix.lower() in (".csv", ".xlsx") and path.is_file()
    if not is_table or OutputManifest(store).writers_of(path):
        return _of_batch(store, reader, constraint, locale, unchecked)
    with tempfile.TemporaryDirectory() as folder:
        edited = copy_store(store, Path(folder))
        _apply_edits(path, edited, reader, locale)
        labels = _of_batch(edited, reader, constraint, locale, unchecked)
    labels.warnings.append(
        f"{path} has been edited, so all its rows are taken as checked. "
        f"`structgen correct {path} --checked` stores them."
    )
    return labels


def examples_of(labels: Labels, path: Path) -> tuple[Example, ...]:
    """Turn labels into examples. One that breaks the constraint would mislead, and is an error.

    Rows that were checked in part serve only if there are no others, and only if they have a value
    in each unchecked field, so that none is taught as absent.
    """
    rows = [row for row in labels.rows if not row.unchecked]
    if not rows:
        rows = [row for row in labels.rows if _has_all(row.gold, row.unchecked)]
        if not rows:
            fields = series(dict.fromkeys(at for row in labels.rows for at in row.unchecked))
            raise InputError(
                f"No row of {path} is a whole example: nobody has checked {fields}.",
                hint="Run the batch with this schema, and check those fields in a few documents.",
            )
        _log.warning("%s: the examples have fields that nobody has checked.", path)
    constraint = labels.constraint
    for row in rows:
        try:
            if constraint and constraint.tools:
                constraint.tools.check_example(row.gold)
            elif constraint:
                constraint.parse(dumps(row.gold) if constraint.is_json else row.gold)
        except InvalidAnswerError as error:
            raise InputError(
                f"{path}, {row.place}: the example is not a valid answer. {error.message}",
                hint="Correct its gold, or leave it out.",
            ) from None
    return tuple(Example(row.document.text, row.gold) for row in rows)


def _has_all(gold: Json, pointers: Sequence[str]) -> bool:
    return all(_without(gold, "", [at]) != gold for at in pointers)


def _apply_edits(table: Path, store: Path, reader: DocumentReader, locale: str | None) -> None:
    from structgen.batch.edits.spreadsheet import EditedTable

    with Reviews(store) as reviews, reviews.results() as results:
        edited = EditedTable(table, results, locale=locale, encoding=reader.encoding)
        for problem in store_edits(reviews, edited.edits(is_checked=True)).problems:
            raise InputError(f"{table}: {problem}")


def _of_batch(
    store: Path,
    reader: DocumentReader,
    constraint: Constraint | None,
    locale: str | None,
    unchecked: bool,
) -> Labels:
    with Results(store) as results:
        config = results.config
        layout = config.table_schema
        if constraint is not None:
            is_json = constraint.is_json
            layout = (
                table_schema_of(constraint.value_schema, constraint.base) if is_json else layout
            )
        wanted = (each for each in results if unchecked or _is_checked(each))
        total = sum(1 for _ in results)
        labels = [_label(each, _document(each, reader), layout) for each in wanted]
    readable = [
        each for each in labels if each.failure or each.document.text or each.document.pages
    ]
    if not readable:
        raise InputError(
            f"No document of {store.stem} has been checked yet."
            if not labels
            else f"The checked documents of {store.stem} have no text to read.",
            hint=f"Check some with `structgen review {store.stem}`, or with `structgen correct`.",
            kind=FailureKind.EMPTY,
        )
    warnings = []
    if unread := len(labels) - len(readable):
        warnings.append(f"Left out, having no text to read: {counted(unread, 'checked document')}.")
    if partly := sum(each.is_checked and bool(each.unchecked) for each in readable):
        warnings.append(f"Only some fields were checked in {counted(partly, 'document')}.")
    caveat = None if len(labels) == total else _PARTLY_CHECKED.format(len(labels), total)
    constraint, locale = constraint or config.compiled, locale or config.locale
    return Labels(readable, constraint, config.prompt, config.system, locale, warnings, caveat)


def _is_checked(result: StoredResult) -> bool:
    applied = len(result.review.corrections) - len(result.misfits) - len(result.obsolete)
    return applied > 0 and not result.record.error


def _label(result: StoredResult, document: Document, layout: TableSchema) -> Label:
    record, is_checked = result.record, _is_checked(result)
    gold, added = in_layout(record.value, result.config.table_schema, layout)
    if result.config.is_tools and not record.error:
        gold, added = turn_of(record.value).written(), ()
    confidence = None if is_checked and not result.unchecked else record.confidence
    unchecked = (*result.unchecked, *added) if is_checked else tuple(added)
    return Label(document, gold, record.source, is_checked, unchecked, confidence, record.error)


def _document(result: StoredResult, reader: DocumentReader) -> Document:
    """Return a result's document, read again from its file if the store lacks its images."""
    stored = Document(result.text, result.record.source, result.record.input)
    if stored.digest() == result.digest or reader.images is KeepImages.NONE or not result.path:
        return stored
    read = reader.read(result.path, result.file)
    return next((each for each in read if each.digest() == result.digest), stored)


def _without(value: Json, at: str, pointers: Sequence[str]) -> Json:
    if isinstance(value, list):
        return [_without(item, f"{at}/*", pointers) for item in value]
    if isinstance(value, dict):
        places = {key: at + pointer([key]) for key in value}
        kept = (key for key in value if places[key] not in pointers)
        return {key: _without(value[key], places[key], pointers) for key in kept}
    return value
