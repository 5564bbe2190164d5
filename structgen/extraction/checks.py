"""Whether a text is an answer: valid under the constraint, and meeting every requirement."""

from dataclasses import dataclass

from structgen.errors import InvalidAnswerError
from structgen.extraction.requirements import unmet
from structgen.extraction.task import Task
from structgen.text import exact_json
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class Verdict:
    """With a `problem`, `value` is the answer as far as it could be read.

    `written` is the model's own form of it, which differs only for tool calls.
    """

    value: Json
    problem: str | None = None
    written: Json = None


def check(task: Task, text: str, document: str) -> Verdict:
    written = as_read(task, text)
    try:
        value = task.constraint.parse(text, turn=len(task.messages)) if task.constraint else text
    except InvalidAnswerError as error:
        return Verdict(written, error.message, written)
    return Verdict(value, " ".join(unmet(task.require, value, document)) or None, written)


def as_read(task: Task, text: str) -> Json:
    try:
        return exact_json.loads(text) if task.constraint and task.constraint.is_json else text
    except ValueError:
        return text
