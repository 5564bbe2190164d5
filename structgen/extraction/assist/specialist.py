"""Asking a learned model exactly as it was taught, in place of the help that others get.

The prompt is the document alone, and the answer has every key, with null for what is absent.
Specialists that people have stored depend on both, so a change to either is a new version.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.constraints.schema import SchemaConstraint
from structgen.engine.protocol import Request
from structgen.errors import option
from structgen.extraction.assist.assistant import Assistant
from structgen.extraction.assist.nulls import (
    added_nulls,
    every_key_schema,
    has_independent_keys,
    with_every_key,
    without_added_nulls,
)
from structgen.extraction.checks import as_read
from structgen.extraction.decoding.generation import Generation, ScoredValue, generate
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.grounding.verbatim import held_request
from structgen.extraction.prompt.builder import in_key_order
from structgen.extraction.session import NoAnswerError, Session, Work
from structgen.extraction.specialist import Field, Specialist, field_of
from structgen.extraction.task import Task
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans

_REPLY_FOR_NO_CALL = "No tool is needed."


def as_taught(
    task: Task, specialist: Specialist, *, has_documents: bool = True
) -> tuple[Task, str | None]:
    """Return the task to run on a specialist, and what its user should be told of the model.

    Without documents, the task's prompt is the text and no instruction.
    """
    constraint = task.constraint or specialist.constraint
    if not specialist.was_taught(constraint):
        return task, (
            "was taught another constraint. It is asked here as any model would be, and may "
            "answer poorly. Give no constraint to use its own."
        )
    if task.raw or task.think:
        return replace(task, constraint=constraint), (
            f"was not taught with {option('raw')} or {option('think')}, and may answer poorly."
        )
    given = {
        "prompt": has_documents and task.prompt,
        "system": task.system,
        "examples": task.examples,
    }
    unused = " or ".join(option(name) for name, value in given.items() if value)
    taught = replace(task, constraint=constraint, system="", examples=(), specialist=specialist)
    return taught, f"reads the text alone, and makes no use of {unused}." if unused else None


def specialist_answer(gold: Json, constraint: Constraint) -> str:
    """Return the text that a specialist is taught to write for a label."""
    if not constraint.is_json:
        return str(gold)
    if constraint.tools and "reply" in gold:  # MCP has no reply, and OpenAI's cannot be empty.
        is_mcp = constraint.tools.format == "mcp"
        gold = {"reply": "" if is_mcp else gold["reply"] or _REPLY_FOR_NO_CALL}
    if _has_every_key(constraint):
        return exact_json.dumps(with_every_key(gold, constraint.expected))
    return exact_json.dumps(in_key_order(gold, constraint.expected))


@lru_cache(maxsize=8)
def specialist_constraint(constraint: Constraint, copied: tuple[Field, ...] = ()) -> Constraint:
    """Return the constraint that a specialist writes under, with `copied` fields made verbatim."""
    schema = every_key_schema(constraint.schema) if _has_every_key(constraint) else None
    if copied and isinstance(constraint, SchemaConstraint):
        schema = _with_part(
            schema or constraint.schema, _verbatim_marks(copied, constraint.expected)
        )
    if schema is None:
        return constraint
    return Constraint.from_schema(schema, faithful=constraint.faithful, base=constraint.base)


def is_copied(value: Json, source: SourceIndex) -> bool:
    """Tell whether the document has the value, in its own case, as a verbatim field would."""
    if isinstance(value, str) and " ".join(value.split()) in " ".join(source.text.split()):
        return True
    places = source.occurrences(value)
    return any(not isinstance(value, str) or source.written_at(place) for place in places)


def assistant_for(task: Task, *, asks_separately: bool = True) -> Assistant:
    if task.specialist:
        return SpecialistAssistant(task)
    return Assistant(task, asks_separately=asks_separately)


class SpecialistAssistant(Assistant):
    """Gets a learned model's answers. Its one step of help holds copied fields to the document."""

    def __init__(self, task: Task) -> None:
        super().__init__(replace(task, assist=False))
        self._copied = task.specialist.copied if task.specialist and task.assist else ()

    def answer(self, session: Session, request: Request, source: SourceIndex) -> Work[Generation]:
        original = self._task.constraint
        assert original
        if (avoid := request.avoid) and original.is_json:  # It knows answers without their nulls.
            request = replace(request, avoid=lambda text: avoid(self._without_nulls(text)))
        generation = yield from self._written(session, request, source, ())
        if not original.is_json or generation.text.endswith(request.sampling.stop):
            return generation
        # A grammar of the document is slow to build, and changes nothing until a value strays.
        if self._strays(generation.text, source):
            with suppress(NoAnswerError):  # Where nothing fits, the stray value gets its note.
                generation = yield from self._written(session, request, source, self._copied)
        answer = ScoredValue.of(generation)
        return answer.without(added_nulls(answer.value, original.expected)).generation()

    def _written(
        self, session: Session, request: Request, source: SourceIndex, copied: tuple[Field, ...]
    ) -> Work[Generation]:
        assert self._task.constraint
        constraint = specialist_constraint(self._task.constraint, copied)
        request = held_request(request, constraint, source, everywhere=session.task.verbatim)
        return (yield from generate(session, request, source.text))

    def _without_nulls(self, text: str) -> str:
        assert self._task.constraint
        value = as_read(self._task, text)
        return exact_json.dumps(without_added_nulls(value, self._task.constraint.expected))

    def _strays(self, text: str, source: SourceIndex) -> bool:
        """Tell whether a copied field has a value that the document does not."""
        spans = (span for span in value_spans(text) if field_of(span.path) in self._copied)
        return any((value := span.value(text)) and not is_copied(value, source) for span in spans)


def _has_every_key(constraint: Constraint) -> bool:
    is_plain = isinstance(constraint, SchemaConstraint) and not constraint.faithful
    return is_plain and has_independent_keys(constraint.schema)


def _with_part(schema: Json, part: Json) -> Json:
    """Add a subschema to a schema's `allOf`. A `$ref` moves there, lest it hide its siblings."""
    rest = dict(schema) if isinstance(schema, dict) else {}
    reference = [{"$ref": rest.pop("$ref")}] if "$ref" in rest else []
    return {**rest, "allOf": [*reference, *rest.get("allOf", ()), part]}


def _verbatim_marks(fields: Iterable[Field], expected: Expectation) -> Json:
    """Build a schema that limits nothing, but has `x-verbatim` at each of the fields."""
    inner: dict[str | None, list[Field]] = {}
    for field in fields:
        if not field:
            return {"x-verbatim": True}
        inner.setdefault(field[0], []).append(field[1:])
    if None in inner:
        return {"items": _verbatim_marks(inner[None], expected.at(0))}
    # Every key is named, so that they keep their order.
    return {
        "properties": {
            key: _verbatim_marks(inner[key], expected.at(key)) if key in inner else {}
            for key in expected.keys
        }
    }
