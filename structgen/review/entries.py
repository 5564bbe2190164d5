"""One document as the page holds it: its text, its answer, and the reasons to look at it."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import asdict
from decimal import Decimal

from structgen.batch.store.results import StoredResult
from structgen.records import FieldReport
from structgen.review.forms import Forms, ValuePath, node_of
from structgen.text.dates import WrittenDate, find_dates
from structgen.text.exact_json import Json, dumps, pointer
from structgen.text.numbers import WrittenNumber, find_numbers

CONCERNS = ("failed", "ungrounded", "doubtful")

_DOUBTFUL_BELOW = 0.5
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_NOTHING_KNOWN = FieldReport(None)


class Entry:
    def __init__(self, result: StoredResult, forms: Forms) -> None:
        self._record, self._text, self._forms = result.record, result.text, forms
        self._astral = [found.start() for found in _ASTRAL.finditer(result.text)]
        self._reports: list[Json] = []
        self._value = None if result.record.error else node_of(result.record.value, self._report)

    @property
    def concern(self) -> str | None:
        """The gravest reason to look at this document, out of CONCERNS, if there is one."""
        if self._record.error:
            return "failed"
        if any(report["ungrounded"] for report in self._reports):
            return "ungrounded"
        if self._record.notes or any(each["low"] or each["overruled"] for each in self._reports):
            return "doubtful"
        return None

    @property
    def rank(self) -> tuple[int, float]:
        """The key that sorts the documents in most need of a look first."""
        confidence = self._record.confidence
        return (*CONCERNS, None).index(self.concern), 1 if confidence is None else confidence

    def to_json(self) -> Json:
        record, text = self._record, self._text
        return {
            "id": fingerprint([record.source, text]),
            "answerId": fingerprint([record.value, record.rejected]),
            "source": record.source,
            "text": text,
            "concern": self.concern,
            "confidence": record.confidence,
            "value": self._value,
            "error": record.error and asdict(record.error),
            "notes": [note.to_json() for note in record.notes],
            "rejected": None if record.rejected is None else node_of(record.rejected),
            "reasoning": record.reasoning,
            "numbers": self._readings(find_numbers(text)) if self._forms.take_numbers else [],
            "dates": self._readings(find_dates(text)) if self._forms.take_dates else [],
        }

    def _report(self, path: ValuePath, value: Json) -> Json:
        known = self._record.fields.get(pointer(path), _NOTHING_KNOWN)
        report = {
            **known.to_json(),
            "span": known.span and self._in_utf16(known.span),
            "probabilities": known.probabilities and list(known.probabilities.items()),
            "low": known.confidence is not None and known.confidence < _DOUBTFUL_BELOW,
            "ungrounded": not known.span and self._is_free(path, value),
        }
        self._reports.append(report)
        return report

    def _is_free(self, path: ValuePath, value: Json) -> bool:
        """Whether the model spelled the value itself, and so should have it from the text."""
        if not (self._forms.quote_the_text and self._text.strip()):
            return False
        if isinstance(value, bool) or not isinstance(value, str | int | Decimal):
            return False
        return bool(str(value).strip()) and value not in self._forms.at(path).choices

    def _readings(self, found: Iterable[WrittenNumber | WrittenDate]) -> Json:
        """List what each number or date in the text means, so that it can fill a field."""
        return [[*self._in_utf16(written.span), *written.readings] for written in found]

    def _in_utf16(self, span: tuple[int, int]) -> list[int]:
        """Convert a span of code points to JavaScript's, which counts those past U+FFFF twice."""
        return [offset + bisect_left(self._astral, offset) for offset in span]


def fingerprint(value: Json) -> str:
    return hashlib.sha256(dumps(value).encode(errors="surrogatepass")).hexdigest()[:20]
