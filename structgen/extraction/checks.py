"""The checks that an answer must pass: its constraint, its requirements, and its confidence."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from structgen.constraints.constraint import Constraint
from structgen.constraints.tools.calls import delivered_fields
from structgen.errors import FailureKind, InvalidAnswerError, option
from structgen.extraction.requirements import unmet
from structgen.extraction.session import NoAnswerError, Session
from structgen.extraction.task import Task
from structgen.records import FieldReport, NoteKind
from structgen.text import exact_json
from structgen.text.exact_json import Json, pointer
from structgen.text.json_values import JsonPath, leaves, pruned


@dataclass(frozen=True)
class CheckResult:
    """The result of checking an answer. With a `problem`, `value` is as much as could be read.

    `written` is the model's own form of the value, which differs only for tool calls.
    """

    value: Json
    problem: str | None = None
    written: Json = None


@dataclass(frozen=True)
class Outcome:
    """A valid answer, with a report on each of its values."""

    value: Json
    fields: Mapping[str, FieldReport]


def check(task: Task, text: str, document: str) -> CheckResult:
    """Check an answer against the task's constraint and requirements."""
    written = as_read(task, text)
    try:
        value = task.constraint.parse(text, turn=len(task.messages)) if task.constraint else text
    except InvalidAnswerError as error:
        return CheckResult(written, error.message, written)
    return CheckResult(value, " ".join(unmet(task.require, value, document)) or None, written)


def as_read(task: Task, text: str) -> Json:
    """Parse an answer if it should be JSON and is, and else return its text."""
    try:
        return exact_json.loads(text) if task.constraint and task.constraint.is_json else text
    except ValueError:
        return text


def accept(
    session: Session,
    task: Task,
    checked: CheckResult,
    fields: Mapping[str, FieldReport],
    document: str,
) -> Outcome:
    """Make the outcome of a valid answer, whose `fields` point into what the model wrote.

    Values below the task's `min_confidence` are left empty. Raises NoAnswerError if one cannot be.
    """
    if doubtful := _doubtful(task, checked, fields):
        checked, fields = _without(session, task, checked, fields, doubtful, document)
    tools = task.constraint and task.constraint.tools
    return Outcome(checked.value, delivered_fields(fields, tools.format) if tools else fields)


def _doubtful(
    task: Task, checked: CheckResult, fields: Mapping[str, FieldReport]
) -> dict[JsonPath, str]:
    """Describe each value that is below the task's least confidence."""
    found = {}
    for path, value in leaves(checked.written) if task.min_confidence else ():
        report = fields.get(pointer(path))
        if report is None or value in (None, [], {}) or _is_fixed(task.constraint, path):
            continue
        if report.confidence is None:
            raise NoAnswerError(
                FailureKind.DOUBTFUL,
                f"{option('min_confidence')} needs the model's probabilities, and this answer "
                "came without them.",
                checked.value,
            )
        if report.confidence < task.min_confidence:
            found[path] = (
                f"{exact_json.dumps(value)} has a confidence of {report.confidence:.2g}, below "
                f"{task.min_confidence:g}"
            )
    return found


def _is_fixed(constraint: Constraint | None, path: JsonPath) -> bool:
    """Whether every answer has the same value here, as it has the name of a forced tool."""
    if not (constraint and constraint.is_json):
        return False
    expected = constraint.expected.common
    for step in path:
        expected = expected.at(step).common
    return len(expected.choices) == 1


def _without(
    session: Session,
    task: Task,
    checked: CheckResult,
    fields: Mapping[str, FieldReport],
    doubtful: Mapping[JsonPath, str],
    document: str,
) -> tuple[CheckResult, dict[str, FieldReport]]:
    removed: set[JsonPath] = set()
    nulled: set[JsonPath] = set()
    for path, doubt in doubtful.items():
        if not _make_empty(task.constraint, checked.written, path, removed, nulled):
            message = f"In {pointer(path) or 'the answer'}, {doubt}, and cannot be left empty."
            raise NoAnswerError(FailureKind.DOUBTFUL, message, checked.value)
    written, moves = pruned(checked.written, removed, nulled)
    after = check(task, exact_json.dumps(written), document)
    if after.problem:
        names = ", ".join(map(pointer, doubtful))
        message = f"Without the doubtful {names}, the answer is not valid. {after.problem}"
        raise NoAnswerError(FailureKind.DOUBTFUL, message, checked.value)
    renamed = {pointer(old): pointer(new) for old, new in moves.items()}
    session.notes = [
        replace(note, fields=kept)
        for note in session.notes
        if (kept := tuple(renamed[at] for at in note.fields if at in renamed)) or not note.fields
    ]
    for path, doubt in doubtful.items():
        at = pointer(path)
        session.note(NoteKind.DOUBTFUL, f"{at} is left empty: {doubt}.", at)
    return after, {renamed[at]: report for at, report in fields.items() if at in renamed}


def _make_empty(
    constraint: Constraint | None,
    written: Json,
    path: JsonPath,
    removed: set[JsonPath],
    nulled: set[JsonPath],
) -> bool:
    """Add the path to `nulled` or `removed`, whichever the constraint allows, if either."""
    for paths in (nulled, removed) if constraint and constraint.is_json and path else ():
        paths.add(path)
        if constraint and constraint.admits(exact_json.dumps(pruned(written, removed, nulled)[0])):
            return True
        paths.remove(path)
    return False
