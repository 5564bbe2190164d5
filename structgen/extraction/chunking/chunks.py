"""Answering a long document chunk by chunk, under a schema that lets a chunk hold any part."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from structgen.constraints.constraint import Constraint
from structgen.errors import FailureKind, InputError
from structgen.extraction.assist.specialist import assistant_for
from structgen.extraction.checks import Outcome, accept, check
from structgen.extraction.chunking.merge import Merged, Origin, merge
from structgen.extraction.chunking.splitter import Chunk, split
from structgen.extraction.grounding.reports import ungrounded_note
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.retry import answer
from structgen.extraction.session import NoAnswerError, Session, Work
from structgen.extraction.task import Task
from structgen.records import FieldReport, Note, NoteKind
from structgen.text import exact_json
from structgen.text.exact_json import Json

_OF_THE_WHOLE = {
    *("required", "minProperties", "dependentRequired", "dependencies", "dependentSchemas", "not"),
    *("minItems", "contains", "minContains", "maxContains"),
}
_NAMES_AND_DEFINITIONS = {
    *("$id", "id", "$anchor", "$dynamicAnchor", "$schema", "$defs"),
    *("definitions",),
}
_NULL = {"type": "null"}


def chunk_task(task: Task) -> Task:
    """Return the task for one chunk, which need not hold every field."""
    whole = task.constraint
    assert whole
    lenient = Constraint.from_schema(
        chunk_schema(whole.schema), faithful=whole.faithful, base=whole.base
    )
    return replace(task, constraint=lenient, require=(), min_confidence=0.0)


def fits(session: Session, builder: PromptBuilder, text: str) -> bool:
    """Tell whether the text fits the context with room for an answer as long as itself."""
    task, limit = session.task, session.engine.context_limit
    room = limit - task.think - min(task.sampling.max_tokens, limit // 3)
    # Tokenizing a book only to learn that it is too long would be wasted.
    return len(text) < 32 * limit and session.engine.count_tokens(builder.asking(text)) <= room


def answer_in_chunks(session: Session, builder: PromptBuilder, document: str) -> Work[Outcome]:
    """Answer each chunk with `builder`, which is the chunk task's, then merge and check them."""
    task = session.task
    assert task.constraint
    chunks = _chunks(session, builder, document)
    # Every field of a chunk is optional, which says nothing of the fields of the document.
    assistant = assistant_for(builder.task, asks_separately=False)
    outcomes: list[Outcome] = []
    notes: list[tuple[int, Note]] = []
    schema, base = task.constraint.schema, task.constraint.base
    for number, chunk in enumerate(chunks):
        known = len(session.notes)
        try:
            outcomes.append((yield from answer(session, builder, assistant, chunk.text)))
        except NoAnswerError as error:
            message = f"In piece {number + 1} of {len(chunks)}: {error.failure.message}"
            values = [*(outcome.value for outcome in outcomes), error.partial]
            partial = merge(chunks, values, schema, base).value if any(values) else None
            raise NoAnswerError(
                error.failure.kind, message, error.rejected, partial=partial
            ) from error
        notes += ((number, note) for note in session.notes[known:])
        del session.notes[known:]
    merged = merge(chunks, [outcome.value for outcome in outcomes], schema, base)
    session.notes += _merged_notes(notes, merged)
    session.note(NoteKind.SPLIT, f"The document was read in {len(chunks)} pieces.")
    session.notes += merged.notes
    verdict = check(task, exact_json.dumps(merged.value), document)
    if verdict.problem:
        message = f"What the {len(chunks)} pieces gave is not valid as a whole. {verdict.problem}"
        raise NoAnswerError(FailureKind.INVALID, message, verdict.value)
    reports = {
        pointer: _moved(report, chunks[origin.chunk].start)
        for pointer, origin in merged.origins.items()
        if (report := outcomes[origin.chunk].fields.get(origin.pointer))
    }
    return accept(session, task, verdict, reports, document)


def _merged_notes(notes: Sequence[tuple[int, Note]], merged: Merged) -> list[Note]:
    """Point the chunks' notes at the merged value, and drop those on values that it lacks."""
    pointers = {origin: at for at, origin in merged.origins.items()}
    kept: list[Note] = []
    ungrounded: list[str] = []
    for chunk, note in notes:
        origins = (Origin(chunk, at) for at in note.fields)
        fields = tuple(pointers[origin] for origin in origins if origin in pointers)
        if note.kind is NoteKind.UNGROUNDED:
            ungrounded += fields
        elif len(fields) == len(note.fields) == 1:
            message = note.message.replace(note.fields[0], fields[0], 1)
            kept.append(Note(note.kind, message, fields))
        elif fields or not note.fields:
            kept.append(replace(note, fields=fields))
    return [*dict.fromkeys(kept), *ungrounded_note(ungrounded)]


def _chunks(session: Session, builder: PromptBuilder, document: str) -> list[Chunk]:
    try:
        return split(document, lambda text: fits(session, builder, text))
    except InputError as error:
        raise NoAnswerError(FailureKind.TOO_LONG, str(error)) from error


def _moved(report: FieldReport, offset: int) -> FieldReport:
    return replace(report, span=report.span and (report.span[0] + offset, report.span[1] + offset))


def chunk_schema(schema: Json) -> Json:
    """Relax a schema so that every field may be null or left out, and every list may be empty.

    An item of a list keeps its rules: a chunk can leave it out, and the overlap shows it whole.
    """
    if not isinstance(schema, dict):
        return schema
    relaxer = _Relaxer(schema)
    # A document's own object or list need not be null to be empty.
    relaxed = relaxer.relax(schema, nullable="object" not in _types_of(schema))
    if relaxer.definitions:
        relaxed["$defs"] = {**schema.get("$defs", {}), **relaxer.definitions}
    return relaxed


class _Relaxer:
    """Relaxes the subschemas of one schema, and collects relaxed copies of its definitions."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._names: dict[str, str] = {}
        self.definitions: dict[str, Json] = {}

    def relax(self, schema: Json, *, nullable: bool = True) -> Json:
        if not isinstance(schema, dict):
            return schema
        relaxed = {key: value for key, value in schema.items() if key not in _OF_THE_WHOLE}
        if "properties" in schema:
            relaxed["properties"] = {k: self.relax(v) for k, v in schema["properties"].items()}
        for keyword in {"then", "else"} & schema.keys():
            relaxed[keyword] = self.relax(schema[keyword])
        for keyword in {"allOf", "anyOf", "oneOf"} & schema.keys():
            relaxed[keyword] = [self.relax(branch) for branch in schema[keyword]]
        if "oneOf" in relaxed:  # A part of one branch may well be a part of another.
            either = {"anyOf": relaxed.pop("oneOf")}
            relaxed |= (
                {"allOf": [*relaxed.get("allOf", []), either]} if "anyOf" in schema else either
            )
        if "$ref" in relaxed:
            relaxed |= self._reference(relaxed.pop("$ref"), relaxed)
        return _or_null(relaxed) if nullable else relaxed

    def _reference(self, reference: str, siblings: Json) -> Json:
        """Refer to a relaxed copy of the target, since a list's items may share the original."""
        target = _local_target(self._root, reference)
        if not isinstance(target, dict):
            return {"allOf": [*siblings.get("allOf", []), {"anyOf": [{"$ref": reference}, _NULL]}]}
        if reference not in self._names:
            name = self._names[reference] = f"part-{len(self._names) + 1}"
            copy = {key: v for key, v in target.items() if key not in _NAMES_AND_DEFINITIONS}
            self.definitions[name] = self.relax(copy)
        return {"$ref": f"#/$defs/{self._names[reference]}"}


def _or_null(schema: Json) -> Json:
    kinds = _types_of(schema)
    if kinds == ["array"] and not {"enum", "const"} & schema.keys():
        return schema
    widened = dict(schema)
    if kinds and "null" not in kinds:
        widened["type"] = [*kinds, "null"]
    if "const" in widened:
        widened["enum"] = [widened.pop("const")]
    if "enum" in widened and None not in widened["enum"]:
        widened["enum"] = [*widened["enum"], None]
    return widened


def _local_target(root: Json, reference: Json) -> Json:
    """Resolve a `$ref` of the form "#/a/b", or return None for any other."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    target = root
    for escaped in unquote(reference).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return target


def _types_of(schema: Json) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)
