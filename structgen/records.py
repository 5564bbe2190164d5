"""The record of one document: its value or its failure, with notes and a report on each field."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Self

from structgen.errors import FailureKind
from structgen.text.exact_json import Json

RECORD_VERSION = 1

Box = tuple[float, float, float, float]
"""A rectangle's left, top, right and bottom. In a record they are fractions of the page."""


class NoteKind(StrEnum):
    """What a note is about. Stored records hold these values, so none is ever removed."""

    AMBIGUOUS = "ambiguous"
    ATTACHMENT = "attachment"
    CONFIRMED = "confirmed"
    CORRECTED = "corrected"
    DATE = "date"
    DISAGREEMENT = "disagreement"
    DOUBTFUL = "doubtful"
    ENCODING = "encoding"
    EARLIER = "earlier"
    GUESS = "guess"
    IGNORED = "ignored"
    LIST_END = "list-end"
    LOOP = "loop"
    NUMBER = "number"
    OCR = "ocr"
    ODD_ROW = "odd-row"
    REPAIRED = "repaired"
    REPEATS = "repeats"
    RETRY = "retry"
    SERVER = "server"
    SHORTENED = "shortened"
    SKIPPED = "skipped"
    SPLIT = "split"
    STALE_CORRECTION = "stale-correction"
    STEERED = "steered"
    UNGROUNDED = "ungrounded"
    UNREAD_PAGE = "unread-page"
    VERBATIM = "verbatim"


@dataclass(frozen=True)
class Note:
    """Something that a reader of the result should know, though it is no failure.

    `fields` has the JSON Pointers of the values that it is about.
    """

    kind: NoteKind
    message: str
    fields: tuple[str, ...] = ()

    def to_json(self) -> Json:
        about = {"fields": list(self.fields)} if self.fields else {}
        return {"kind": self.kind, "message": self.message, **about}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(NoteKind(data["kind"]), data["message"], tuple(data.get("fields", ())))


@dataclass(frozen=True)
class Failure:
    """Why a document got no valid answer."""

    kind: FailureKind
    message: str

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(FailureKind(data["kind"]), data["message"])


@dataclass(frozen=True)
class FieldReport:
    """How far to trust one value. `confidence` ranks values; it is not a calibrated chance.

    `span` is the value's place in the document's text; `page` and `box` are its place on paper.
    """

    confidence: float | None
    span: tuple[int, int] | None = None
    overruled: bool = False
    probabilities: Mapping[str, float] | None = None
    page: int | None = None
    box: Box | None = None

    def to_json(self) -> Json:
        ranked = {"probabilities": dict(self.probabilities)} if self.probabilities else {}
        placed = {"page": self.page, "box": list(self.box)} if self.box else {}
        return {
            "confidence": self.confidence,
            "span": self.span and list(self.span),
            "overruled": self.overruled,
            **ranked,
            **placed,
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        confidence, span, ranked = data["confidence"], data["span"], data.get("probabilities")
        box = data.get("box")
        return cls(
            None if confidence is None else float(confidence),
            span and (span[0], span[1]),
            data["overruled"],
            ranked and {option: float(chance) for option, chance in ranked.items()},
            data.get("page"),
            box and (float(box[0]), float(box[1]), float(box[2]), float(box[3])),
        )


@dataclass(frozen=True)
class Usage:
    """The tokens and attempts that one answer took."""

    prompt_tokens: int = 0
    output_tokens: int = 0
    attempts: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.output_tokens + other.output_tokens,
            self.attempts + other.attempts,
        )


@dataclass(frozen=True)
class Record:
    """The result for one document. Unless it has an `error`, its `value` satisfies the constraint.

    `fields` is keyed by JSON Pointer. A failed record may have `rejected`, a whole answer that
    failed a check, or `partial`, the values that were finished before the answer broke off.
    """

    source: str = ""
    value: Json = None
    error: Failure | None = None
    fields: Mapping[str, FieldReport] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    model: str = ""
    usage: Usage = Usage()
    input: Json = None
    rejected: Json = None
    reasoning: str | None = None
    partial: Json = None

    @property
    def confidence(self) -> float | None:
        """The confidence of the most doubtful field."""
        known = (report.confidence for report in self.fields.values())
        return min((confidence for confidence in known if confidence is not None), default=None)

    def to_json(self) -> Json:
        occasional = {
            "input": self.input,
            "rejected": self.rejected,
            "partial": self.partial,
            "reasoning": self.reasoning,
        }
        return {
            "version": RECORD_VERSION,
            "source": self.source,
            "value": self.value,
            "error": self.error and asdict(self.error),
            "fields": {pointer: report.to_json() for pointer, report in self.fields.items()},
            "notes": [note.to_json() for note in self.notes],
            "model": self.model,
            "usage": asdict(self.usage),
            **{key: value for key, value in occasional.items() if value is not None},
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            source=data["source"],
            value=data["value"],
            error=data["error"] and Failure.from_json(data["error"]),
            fields={at: FieldReport.from_json(report) for at, report in data["fields"].items()},
            notes=tuple(Note.from_json(note) for note in data["notes"]),
            model=data["model"],
            usage=Usage(**data["usage"]),
            input=data.get("input"),
            rejected=data.get("rejected"),
            reasoning=data.get("reasoning"),
            partial=data.get("partial"),
        )
