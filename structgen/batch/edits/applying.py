"""Stores the edits that a file holds, and reports what came of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from structgen.batch.export.tables import shown_value
from structgen.batch.store.corrections import Correction, ReviewStatus
from structgen.batch.store.differences import ABSENT, changed_values
from structgen.batch.store.reviews import ReviewEditor, Reviews
from structgen.batch.store.run_config import RunConfig
from structgen.errors import InputError, InvalidAnswerError
from structgen.text.exact_json import Json

# A batch that runs beside this waits for each transaction to end.
_EDITS_AT_ONCE = 200


@dataclass(frozen=True)
class WholeAnswer:
    """A document's whole right answer, under the task `config`. `place` is its line in the file."""

    place: str
    key: str
    source: str
    value: Json
    config: RunConfig


@dataclass(frozen=True)
class FieldEdits:
    """The right values of some fields. `is_checked` says that a person has read the whole row."""

    place: str
    key: str
    source: str
    corrections: Sequence[Correction]
    is_checked: bool


class BadRow(NamedTuple):
    """A row that cannot be used: its place in the file, and what is wrong with it."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


Edit = WholeAnswer | FieldEdits | BadRow


class Change(NamedTuple):
    """One value that a correction changed. `before` or `after` is None where there is no value."""

    source: str
    field: str
    before: Json
    after: Json


@dataclass
class CorrectionReport:
    """What a file of corrections came to.

    `checked` counts the documents that it marked as wholly checked. `problems` has a line for each
    row that could not be used. `output` is the batch's table, if that was written anew.
    """

    changes: list[Change] = field(default_factory=list)
    checked: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    output: Path | None = None


def store_edits(reviews: Reviews, edits: Iterable[Edit]) -> CorrectionReport:
    """Store every edit that can be used, and name the others."""
    report, rest = CorrectionReport(), iter(edits)
    while some := list(islice(rest, _EDITS_AT_ONCE)):
        with reviews.editing() as editor:
            for edit in some:
                if bad := _store(editor, edit, report):
                    report.problems.append(str(bad))
    return report


def store_all_or_none(reviews: Reviews, edits: Iterable[Edit], path: Path) -> None:
    """Store the edits of a file, or none of them if any cannot be used."""
    with reviews.editing() as editor:
        for edit in edits:
            if bad := _store(editor, edit, CorrectionReport()):
                raise InputError(
                    f"{bad.place} of {path}: {bad.message}",
                    hint="Mend or delete it. `structgen correct` takes the other lines without it.",
                )


def _store(editor: ReviewEditor, edit: Edit, report: CorrectionReport) -> BadRow | None:
    if isinstance(edit, BadRow):
        return edit
    try:
        before = editor.get(edit.key)
        if isinstance(edit, WholeAnswer):
            editor.check(before, edit.value, edit.config)
        else:
            editor.amend(before, edit.corrections, is_checked=edit.is_checked)
        after = editor.get(edit.key)
    except InvalidAnswerError as error:
        return BadRow(edit.place, f"The constraint refuses {edit.source}: {error.message}")
    except InputError as error:
        return BadRow(edit.place, error.message)
    is_marked = isinstance(edit, WholeAnswer) or edit.is_checked
    report.checked += is_marked and after.status is ReviewStatus.CHECKED
    report.changes += (
        Change(edit.source, name, *(None if each is ABSENT else each for each in values))
        for name, *values in changed_values(shown_value(before.record), shown_value(after.record))
    )
    return None
