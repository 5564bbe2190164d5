"""A person's corrections, field by field, and how they are laid over a model's answer.

A field is a value that gets a column: a path through the schema's objects that ends at a scalar or
a list. Each correction remembers the layout that its field had, so that a key which the schema has
gained since is still the model's to answer.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Self

from structgen.batch.store.differences import (
    ABSENT,
    as_object,
    is_same,
    is_within,
    paired_items,
    value_at,
)
from structgen.batch.store.run_config import RunConfig
from structgen.batch.table_schema import Steps, TableSchema
from structgen.errors import InvalidAnswerError
from structgen.records import Note, NoteKind, Record
from structgen.text.exact_json import Json, dumps, pointer, shown
from structgen.text.json_values import leaves
from structgen.validation import Problem, Validator

_FIELDS_NAMED = 5


class ReviewStatus(StrEnum):
    """How far a person has got with a document. The values are stored."""

    UNCHECKED = "unchecked"
    IN_PROGRESS = "in-progress"
    CHECKED = "checked"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Correction:
    """The right value of one field, which may be the model's own or ABSENT.

    `schema` is the field's layout when it was checked, or None for a key that was not declared.
    """

    steps: Steps
    value: Json
    schema: TableSchema | None

    @property
    def name(self) -> str:
        return ".".join(self.steps) or "the answer"

    def overlaps(self, other: "Correction") -> bool:
        return all(mine == theirs for mine, theirs in zip(self.steps, other.steps, strict=False))

    def to_json(self) -> Json:
        value = {} if self.value is ABSENT else {"value": self.value}
        return {"field": self.steps, **value, "schema": self.schema and self.schema.to_json()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        schema = None if data["schema"] is None else TableSchema.from_json(data["schema"])
        return cls(tuple(data["field"]), data.get("value", ABSENT), schema)


@dataclass(frozen=True)
class Review:
    """What is stored of a person's work on one document. `task` is the one it was saved under."""

    status: ReviewStatus = ReviewStatus.UNCHECKED
    corrections: Sequence[Correction] = ()
    task: str = ""
    draft: Json = None
    revision: int = 0


@dataclass(frozen=True)
class CorrectedRecord:
    """A record with its corrections applied.

    `unchecked` has a JSON Pointer for each field that nobody has checked, with `*` for the items of
    a list. `misfits` says, by pointer, why a correction was not applied. `obsolete` names the
    corrected fields that the schema no longer has.
    """

    record: Record
    unchecked: tuple[str, ...]
    misfits: Mapping[str, str] = field(default_factory=dict)
    obsolete: tuple[str, ...] = ()


class Corrector:
    """Makes, checks and applies corrections under one run's constraint."""

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        # Tool calls are corrected as a whole, since their columns are not independent.
        self.schema = TableSchema() if config.is_tools else config.table_schema
        self._all_unchecked = tuple(_unchecked(self.schema, {}, ()))

    def answer_of(self, given: Json) -> Json:
        """Put a person's answer in the form of a record's value: a text, JSON, or calls."""
        if self.config.is_tools and self.config.compiled and (tools := self.config.compiled.tools):
            try:
                return tools.delivered(given, 0)
            except ValueError as error:
                raise InvalidAnswerError(f"It is not an answer for tools: {error}.") from None
        return given if self._validator or isinstance(given, str) else dumps(given)

    def problems(self, value: Json) -> list[Problem]:
        """Return what the constraint has against an answer in the form that records have."""
        try:
            if self._validator:
                return self._validator.problems(value)
            if self.config.is_tools:
                from structgen.constraints.tools.calls import turn_of

                value = dumps(turn_of(value).written())
            if not isinstance(value, str):
                return [Problem("", f"must be a text, not {shown(value)}")]
            if constraint := self.config.compiled:
                constraint.parse(value)
        except (InvalidAnswerError, ValueError) as error:
            return [Problem("", f"is refused: {str(error).rstrip('.')}")]
        return []

    def split(self, value: Json, model: Json = ABSENT) -> list[Correction]:
        """Make a correction of every field of a value, and of any other key that the model gave."""
        return list(_split(value, model, self.schema, ()))

    def fitting(
        self, corrections: Sequence[Correction], model: Json
    ) -> tuple[list[Correction], dict[Steps, str]]:
        """Part the corrections that the constraint allows from those that it refuses, and why."""
        problems = self.problems(self.overlaid(corrections, model))
        misfits = {
            each.steps: str(problem)
            for problem in problems
            for each in corrections
            if is_within(problem.pointer, pointer(each.steps))
        }
        kept = [each for each in corrections if each.steps not in misfits]
        if problems and model is not ABSENT and self.problems(self.overlaid(kept, model)):
            # The fault lies in no one field, as when a required one is absent.
            candidates, kept = kept, []
            for each in candidates:
                if problems := self.problems(self.overlaid([*kept, each], model)):
                    misfits[each.steps] = str(problems[0])
                else:
                    kept.append(each)
        return kept, misfits

    def overlaid(self, corrections: Iterable[Correction], model: Json) -> Json:
        """Return the model's value with each corrected field in place of its own."""
        value = model
        for each in corrections:
            now = _schema_at(self.schema, each.steps)
            right = _updated(each.value, value_at(model, each.steps), each.schema, now)
            value = _with(value, each.steps, right, self.schema)
        return None if value is ABSENT else value

    def apply(self, answer: Record, review: Review) -> CorrectedRecord:
        """Lay a document's review over the model's record."""
        if not review.corrections:
            return CorrectedRecord(answer, self._all_unchecked)
        model = ABSENT if answer.error else answer.value
        current = [each for each in review.corrections if not self._is_obsolete(each)]
        is_marked = review.status is ReviewStatus.CHECKED
        is_proven = is_marked and review.task == self.config.task  # It was validated when saved.
        kept, misfits = (current, {}) if is_proven else self.fitting(current, model)
        unchecked = tuple(_unchecked(self.schema, {each.steps: each for each in kept}, ()))
        value = self.overlaid(kept, model)
        if not kept:
            record = answer
        elif not answer.error:
            record = _corrected(answer, value, kept, is_whole=not unchecked)
        elif is_proven or (is_marked and not self.problems(value)):
            note = Note(NoteKind.CORRECTED, f"Filled in after a failure ({answer.error.kind}).")
            record = Record(value=value, notes=(note,), model=answer.model, usage=answer.usage)
        else:
            note = Note(NoteKind.CORRECTED, "Partly filled in.")
            record = replace(answer, partial=value, notes=(*answer.notes, note))
        notes = (_misfit_note(each, misfits[each.steps]) for each in current if each not in kept)
        return CorrectedRecord(
            replace(record, notes=(*record.notes, *notes)),
            unchecked,
            {pointer(steps): why for steps, why in misfits.items()},
            tuple(
                each.name
                for each in review.corrections
                if self._is_obsolete(each) and each.value is not ABSENT
            ),
        )

    def _is_obsolete(self, correction: Correction) -> bool:
        return correction.schema is not None and _schema_at(self.schema, correction.steps) is None

    @cached_property
    def _validator(self) -> Validator | None:
        """A schema is checked without being compiled, which would take far longer."""
        match self.config.constraint:
            case {"schema": schema, "base": base}:
                return Validator(schema, base and Path(base))
        return None


def in_layout(value: Json, then: TableSchema, now: TableSchema) -> tuple[Json, tuple[str, ...]]:
    """Drop the keys that a later layout has dropped, and point to those that it has added."""
    return _updated(value, ABSENT, then, now), tuple(_added(then, now, ""))


def _split(value: Json, model: Json, schema: TableSchema, steps: Steps) -> Iterator[Correction]:
    if not (schema.properties and isinstance(value, dict)):
        yield Correction(steps, value, schema)
        return
    for name in dict.fromkeys([*schema.properties, *value, *as_object(model)]):
        inner = value.get(name, ABSENT)
        if name in schema.properties:
            yield from _split(
                inner, value_at(model, (name,)), schema.properties[name], (*steps, name)
            )
        else:
            yield Correction((*steps, name), inner, None)


def _schema_at(schema: TableSchema, steps: Steps) -> TableSchema | None:
    for step in steps:
        if step not in schema.properties:
            return None
        schema = schema.properties[step]
    return schema


def _with(value: Json, steps: Steps, new: Json, schema: TableSchema) -> Json:
    """Return a copy of the value with one field set, and its keys in the schema's order."""
    if not steps:
        return new
    name, inner = steps[0], schema.properties.get(steps[0], TableSchema())
    fields = {**as_object(value), name: _with(value_at(value, (name,)), steps[1:], new, inner)}
    order = dict.fromkeys([*schema.properties, *fields])
    return {key: fields[key] for key in order if fields.get(key, ABSENT) is not ABSENT}


def _updated(right: Json, model: Json, then: TableSchema | None, now: TableSchema | None) -> Json:
    """Bring a corrected value up to date: the model answers new keys, and dropped ones go."""
    if then is None or now is None or then == now:
        return right
    if isinstance(right, list) and then.items and now.items:
        others = model if isinstance(model, list) else []
        pairs = paired_items(right, others)
        return [
            _updated(item, others[pairs[at]] if at in pairs else ABSENT, then.items, now.items)
            for at, item in enumerate(right)
        ]
    if not (isinstance(right, dict) and then.properties and now.properties):
        return right
    fields = {}
    for name in dict.fromkeys([*now.properties, *right]):
        theirs = value_at(model, (name,))
        if name not in then.properties:
            fields[name] = right.get(name, theirs)
        elif name in now.properties:
            inner = right.get(name, ABSENT)
            fields[name] = _updated(inner, theirs, then.properties[name], now.properties[name])
    return {name: inner for name, inner in fields.items() if inner is not ABSENT}


def _unchecked(
    schema: TableSchema, checked: Mapping[Steps, Correction], steps: Steps
) -> Iterator[str]:
    if found := checked.get(steps):
        if found.schema and found.value and found.value is not ABSENT:
            yield from _added(found.schema, schema, pointer(steps))
    elif schema.properties and (not steps or any(at[: len(steps)] == steps for at in checked)):
        for name, inner in schema.properties.items():
            yield from _unchecked(inner, checked, (*steps, name))
    else:
        yield pointer(steps)


def _added(then: TableSchema, now: TableSchema, at: str) -> Iterator[str]:
    if then.items and now.items:
        yield from _added(then.items, now.items, f"{at}/*")
    for name, inner in now.properties.items() if then.properties else ():
        if name in then.properties:
            yield from _added(then.properties[name], inner, at + pointer([name]))
        else:
            yield at + pointer([name])


def _corrected(
    answer: Record, value: Json, corrections: Sequence[Correction], *, is_whole: bool
) -> Record:
    """Give a valid record its right value. A changed value loses its report and its notes."""
    before, after = dict(leaves(answer.value)), dict(leaves(value))
    standing = {pointer(at) for at, leaf in before.items() if is_same(leaf, after.get(at, ABSENT))}
    changed = [
        each.name
        for each in corrections
        if not is_same(value_at(value, each.steps), value_at(answer.value, each.steps))
    ]
    checked = [pointer(each.steps) for each in corrections]
    notes = [] if is_whole else [note for note in answer.notes if not _is_about(note, checked)]
    if changed:
        notes.append(Note(NoteKind.CORRECTED, f"{series(changed)}."))
    elif is_whole:
        notes.append(Note(NoteKind.CONFIRMED, "Found right."))
    fields = {at: report for at, report in answer.fields.items() if at in standing}
    return replace(answer, value=value, fields=fields, notes=tuple(notes))


def series(names: Collection[str]) -> str:
    """List the first few names, and count the rest."""
    more = len(names) - _FIELDS_NAMED
    return ", ".join([*names][:_FIELDS_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _is_about(note: Note, checked: Sequence[str]) -> bool:
    """Whether a note concerns only checked fields. The first release named them in the message."""
    about = note.fields or re.findall(r"(?<![^\s(])/[^\s,;:)]*[^\s,;:).]", note.message)
    return bool(about) and all(any(is_within(at, each) for each in checked) for at in about)


def _misfit_note(correction: Correction, why: str) -> Note:
    return Note(
        NoteKind.STALE_CORRECTION,
        f"The correction of {correction.name} no longer fits, and is not applied: {why}.",
    )
