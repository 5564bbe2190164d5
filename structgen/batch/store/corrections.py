"""Right answers that a person gave, laid over a batch's records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.batch.store.database import storable
from structgen.batch.store.results import StoredResult
from structgen.errors import InputError, InvalidAnswerError
from structgen.records import Note, NoteKind, Record
from structgen.text.decoding import read_text
from structgen.text.exact_json import Json, dumps, loads, pointer

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_SHAPE = 'Each line is {"source": …, "text": …, "gold": …}; the text may be left out.'


@dataclass(frozen=True)
class _Correction:
    line: int
    text: str | None
    gold: Json


class Corrections:
    """A JSONL file of corrections, checked against the constraint. A source's last line wins."""

    def __init__(self, path: Path, constraint: "Constraint | None") -> None:
        self._path = path
        self._constraint = constraint
        self._by_source: dict[str, _Correction] = {}
        for number, line in enumerate(read_text(path, what="corrections file").split("\n"), 1):
            if line.strip():
                row = self._parsed(number, line)
                gold = self._checked(number, row["gold"])
                self._by_source[row["source"]] = _Correction(number, row.get("text"), gold)

    def __len__(self) -> int:
        return len(self._by_source)

    def applied(self, results: Iterable[StoredResult]) -> Iterator[Record]:
        """Yield the corrected records. A correction whose document changed or went is an error."""
        unused = dict(self._by_source)
        for result in results:
            source = result.record.source
            if (correction := unused.pop(source, None)) is None:
                yield result.record
            elif correction.text in (None, result.text):
                yield _corrected(result.record, correction.gold)
            else:
                fault = f"corrects another text than {source} has now."
                raise self._error(correction.line, fault, "Review it again, or delete the line.")
        for source, correction in unused.items():
            fault = f"corrects {source}, which is not among these results."
            raise self._error(correction.line, fault, "Mend the source, or delete the line.")

    def _parsed(self, number: int, line: str) -> Json:
        try:
            row = loads(storable(dumps(loads(line))))
        except ValueError as error:
            raise self._error(number, f"is not JSON: {error}.", _SHAPE) from None
        if not (isinstance(row, dict) and isinstance(row.get("source"), str) and "gold" in row):
            raise self._error(number, "needs a source and a gold value.", _SHAPE)
        return row

    def _checked(self, number: int, gold: Json) -> Json:
        is_json = self._constraint and self._constraint.kind == "schema"
        text = gold if isinstance(gold, str) and not is_json else dumps(gold)
        try:
            return self._constraint.parse(text) if self._constraint else text
        except InvalidAnswerError as error:
            fault = f"has a gold value that the batch's constraint refuses. {error.message}"
            raise self._error(number, fault, "Mend the value, or delete the line.") from None

    def _error(self, line: int, fault: str, hint: str) -> InputError:
        return InputError(f"Line {line} of {self._path} {fault}", hint=hint)


def _corrected(record: Record, gold: Json) -> Record:
    """Give the record its right value. A field keeps its report only if it did not change."""
    before, after = dict(_leaves(record.value, "")), dict(_leaves(gold, ""))
    standing = {at for at, leaf in before.items() if at in after and _is_same(leaf, after[at])}
    changed = [at for at in after | before if at not in standing]
    if record.error:
        note = Note(NoteKind.CORRECTED, f"Given in review, after a failure ({record.error.kind}).")
    elif changed:
        note = Note(NoteKind.CORRECTED, f"Changed in review: {', '.join(changed) or 'the answer'}.")
    else:
        note = Note(NoteKind.CONFIRMED, "Found right in review.")
    return replace(
        record,
        value=gold,
        error=None,
        rejected=None,
        fields={at: report for at, report in record.fields.items() if at in standing},
        notes=(*record.notes, note),
    )


def _is_same(one: Json, other: Json) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _leaves(value: Json, at: str) -> Iterator[tuple[str, Json]]:
    if value and isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, at + pointer([step]))
    else:
        yield at, value
