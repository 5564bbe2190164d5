"""One document as the page shows it: its text, its answer, its doubts and its review so far."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from structgen.batch.store.differences import ABSENT
from structgen.batch.store.results import StoredResult
from structgen.errors import FailureKind
from structgen.extraction.grounding.alignment import locate_values
from structgen.records import FieldReport, NoteKind
from structgen.review import doubts
from structgen.review.edits import new_fields, review_of, state_of
from structgen.review.forms import Forms, ValuePath, fingerprint, node_of, texts_in
from structgen.review.originals import Word, may_have_pages
from structgen.text.dates import WrittenDate, find_dates
from structgen.text.exact_json import Json, dumps, pointer
from structgen.text.numbers import WrittenNumber, find_numbers

_CONCERNS = ("failed", "doubtful")

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_NOTHING_KNOWN = FieldReport(None)


class Entry:
    """`row` is all that the list needs of a document, and `to_json` all that its page does."""

    def __init__(self, result: StoredResult, forms: Forms) -> None:
        self.result = result
        self.id = fingerprint([result.answer.source, result.text])
        self._record, self._text, self._forms = result.answer, result.text, forms
        self.is_rejected = self._has_whole_rejection()
        self._start = self._record.rejected if self.is_rejected else self._answered()
        self._reports = self._record.fields or self._places_in_text()
        self._notes: dict[str | None, list[str]] = defaultdict(list)
        for note in self._record.notes:
            for at in (note.fields or [None]) if note.kind is not NoteKind.EARLIER else ():
                self._notes[at].append(doubts.note_in_words(note))
        self._doubts = 0
        is_blank = self._record.error and self._start is None
        self._answer = None if is_blank else node_of(self._start, self._report)
        # What is left concerns the whole document, or a value that the answer leaves out.
        self._loose_notes = list(
            dict.fromkeys(
                f"{doubts.field_in_words(at)}: {words}" if at else words
                for at, notes in self._notes.items()
                for words in notes
            )
        )

    @property
    def stamp(self) -> str:
        """Changes with the document's answer or review, so that a save can say what it saw."""
        return fingerprint([self.result.revision, self._start, self._forms.id])

    @property
    def concern(self) -> str | None:
        """The gravest reason to look at this document, "failed" or "doubtful", if there is one."""
        if self._record.error:
            return "failed"
        return "doubtful" if self._doubts or self._loose_notes else None

    def row(self) -> dict[str, Json]:
        confidence = self._record.confidence
        group = (*_CONCERNS, None).index(self.concern)
        return {
            "id": self.id,
            "stamp": self.stamp,
            "source": self._record.source,
            "concern": self.concern,
            "summary": self._summary(),
            "rank": 2 * group + (1 if confidence is None else confidence),
            "state": state_of(self.result),
        }

    @cached_property
    def review(self) -> Json:
        return review_of(self.result, self._start if self._answer else ABSENT)

    def searchable(self) -> str:
        """Return all the words that find this document, in lower case."""
        nodes = self._answer, self.review["value"] if self.result.revision else None
        values = {text for node in nodes if node for text in texts_in(node)}
        words = [self._record.source, self._text, self._failure() or "", *self._loose_notes]
        return unicodedata.normalize("NFC", "\n".join([*words, *values])).lower()

    def to_json(self) -> dict[str, Json]:
        text, forms = self._text, self._forms
        return {
            "id": self.id,
            "stamp": self.stamp,
            "source": self._record.source,
            "text": text,
            "answer": self._answer,
            "failure": self._failure(),
            "notes": self._loose_notes,
            "details": self._details(),
            "review": self.review,
            "newFields": new_fields(self.result),
            "hasPages": may_have_pages(self.result),
            "numbers": self._readings(find_numbers(text)) if forms.take_numbers else [],
            "dates": self._readings(find_dates(text)) if forms.take_dates else [],
        }

    def placed(self, words: Iterable[Word]) -> Json:
        """Give the page each word's span, page and box."""
        return [[*self._in_utf16((start, end)), page, *box] for start, end, (page, box) in words]

    def _has_whole_rejection(self) -> bool:
        """Whether the failure left a whole answer to correct. A loop leaves only debris."""
        error, rejected = self._record.error, self._record.rejected
        is_whole = error and error.kind in (FailureKind.INVALID, FailureKind.DOUBTFUL)
        return bool(is_whole) and rejected is not None and self._forms.at(()).takes(rejected)

    def _answered(self) -> Json:
        return self._record.partial if self._record.error else self._record.value

    def _places_in_text(self) -> Mapping[str, FieldReport]:
        """Find the values of a failed answer, whose record does not say where they stand."""
        if not (self._record.error and self._start):
            return {}
        spans = locate_values(self._start, self._text, self.result.config.locale)
        return {at: FieldReport(None, span) for at, span in spans.items()}

    def _in_utf16(self, span: tuple[int, int]) -> list[int]:
        """Convert a span of code points to JavaScript's, which counts those past U+FFFF twice."""
        return [offset + bisect_left(self._astral, offset) for offset in span]

    @cached_property
    def _astral(self) -> list[int]:
        return [found.start() for found in _ASTRAL.finditer(self._text)]

    def _summary(self) -> str:
        if self._record.error:
            if self.is_rejected:
                return "answer rejected"
            return "answer unfinished" if self._start else "no answer"
        if self._doubts:
            return f"{self._doubts} value{'s' * (self._doubts > 1)} in doubt"
        return "see the note" if self._loose_notes else ""

    def _failure(self) -> str | None:
        error = self._record.error
        return doubts.failure_in_words(error.kind, has_start=bool(self._start)) if error else None

    def _details(self) -> list[tuple[str, str]]:
        """List what the record says in its own terms, for whoever set up the batch."""
        record = self._record
        rejected = (
            record.rejected if isinstance(record.rejected, str | None) else dumps(record.rejected)
        )
        known = ((at, each.confidence) for at, each in record.fields.items())
        scores = (f"{score:.2f} {at}" for at, score in known if score is not None)
        passages = {
            "Error": record.error and f"{record.error.kind}: {record.error.message}",
            "Notes": "\n".join(f"{note.kind}: {note.message}" for note in record.notes),
            "Rejected answer": rejected,
            "Reasoning": record.reasoning,
            "Confidence, from 0 to 1": "\n".join(scores),
            "Model": record.model,
        }
        return [(title, text) for title, text in passages.items() if text]

    def _report(self, path: ValuePath, value: Json) -> Json:
        at = pointer(path)
        found = self._notes.pop(at, [])
        known = self._reports.get(at, _NOTHING_KNOWN)
        if not (value and isinstance(value, dict | list)):
            is_free = self._forms.quote_the_text and value not in self._forms.at(path).choices
            is_quoted = is_free and bool(self._text.strip())
            found += doubts.doubts_about(value, known, is_quoted=is_quoted)
        self._doubts += bool(found)
        report = {
            "doubts": list(dict.fromkeys(found)),
            "span": known.span and self._in_utf16(known.span),
            "boxes": known.box and [[known.page, *known.box]],
        }
        return {key: each for key, each in report.items() if each}

    def _readings(self, found: Iterable[WrittenNumber | WrittenDate]) -> Json:
        """List what each number or date in the text means, so that it can fill a field."""
        return [[*self._in_utf16(written.span), *written.readings] for written in found]


@dataclass
class ReviewSummary:
    """Counts of a review's documents. The `waiting` ones are not in it, as they have no answer yet.

    The counts of pictures are those of a portable page.
    """

    documents: int = 0
    failed: int = 0
    doubtful: int = 0
    checked: int = 0
    unfinished: int = 0
    skipped: int = 0
    waiting: int = 0
    pictures_shown: int = 0
    pictures_missing: int = 0
    pictures_left_out: int = 0

    def add(self, row: Json) -> None:
        self.documents += 1
        self.failed += row["concern"] == "failed"
        self.doubtful += row["concern"] == "doubtful"
        self.checked += row["state"] in ("confirmed", "corrected")
        self.unfinished += row["state"] in ("editing", "invalid")
        self.skipped += row["state"] == "skipped"
