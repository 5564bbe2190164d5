"""Records whose value is an instance of the caller's Pydantic class."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from structgen.errors import FailureKind, InvalidAnswerError
from structgen.records import Failure, Record
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


@dataclass(frozen=True)
class InstanceRecord(Record):
    """`written` is the model's JSON, which `fields` points into and `to_json` gives."""

    written: Json = None

    def to_json(self) -> Json:
        return {**super().to_json(), "value": self.written}


def with_instance(record: Record, constraint: "Constraint | None") -> Record:
    if record.error or not (constraint and constraint.class_check):
        return record
    try:
        instance = constraint.class_check.instance(record.value)
    except InvalidAnswerError as error:  # A validator may ask a clock or a database.
        failure = Failure(FailureKind.INVALID, error.message)
        return replace(record, value=None, error=failure, fields={}, rejected=record.value)
    return InstanceRecord(**{**vars(record), "value": instance}, written=record.value)
