"""The retry loop: ask until an answer passes its checks, showing the model each that failed."""

from collections.abc import Iterator
from dataclasses import replace

from structgen.engine.protocol import Message, Prompt, Ranking, Request
from structgen.errors import FailureKind
from structgen.extraction.assist.assistant import Assistant
from structgen.extraction.checks import CheckResult, Outcome, accept, as_read, check
from structgen.extraction.decoding.generation import Generation, think
from structgen.extraction.grounding import reports
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.session import NoAnswerError, Session, Work
from structgen.extraction.task import Calibration, Task
from structgen.records import FieldReport, Note, NoteKind, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans

_RANKING_MARGIN = 7.0  # A choice this far behind has less than a thousandth of the best's chance.
_SPARE_BEAMS = 3
_MOST_BEAMS = 32


def answer(
    session: Session, builder: PromptBuilder, assistant: Assistant, document: str | None
) -> Work[Outcome]:
    """Get a valid answer for one text, or raise NoAnswerError.

    With no document, the task's prompt is the text.
    """
    task = builder.task
    session.require_room(document or "", builder.asking)
    source = SourceIndex(builder.source_text(document), task.locale)
    prompt = (
        (yield from think(session, builder, document)) if task.think else builder.asking(document)
    )
    request = yield from assistant.request(session, prompt, document, source)
    if task.ranks and task.constraint and task.constraint.choices:
        return (yield from _best_choice(session, request, source))
    failed: list[CheckResult] = []
    known = len(session.notes)
    session.usage += Usage(attempts=1)
    generation: Generation | None
    generation = yield from assistant.first_answer(session, request, document, source)
    while generation:
        checked = check(task, generation.text, source.text)
        if checked.problem is None:
            if failed:
                session.notes += _changes(failed[0].written, checked.written)
            fields = _fields(session, task, generation, source)
            if task.specialist:
                fields = task.specialist.scale.applied(fields)
            return accept(session, task, checked, fields, source.text)
        failed.append(checked)
        # An answer that a stop text cut short would be cut there again.
        if len(failed) > task.retries or generation.text.endswith(task.sampling.stop):
            break
        session.notes[known:] = [note for note in session.notes[known:] if not note.fields]
        request = replace(
            request, prompt=_with_feedback(request.prompt, generation.text, checked.problem)
        )
        generation = yield from _another(session, assistant, request, source, failed)
    raise _gave_up(failed)


def _best_choice(session: Session, request: Request, source: SourceIndex) -> Work[Outcome]:
    """Return the highest-scoring choice that passes every `require` check."""
    task = session.task
    calibration = task.calibration or Calibration({})
    if known := calibration.scored.get(source.text):
        scores = {choice: known.scores[choice] - mean for choice, mean in calibration.means.items()}
        session.usage += Usage(known.prompt_tokens)
    else:
        ranking = Ranking(calibration.means, float("inf") if task.require else _RANKING_MARGIN)
        scores = dict((yield from session.ask(replace(request, ranking=ranking))).scores)
    session.usage += Usage(attempts=1)
    failed = []
    for choice in sorted(scores, key=lambda choice: -scores[choice]):
        checked = check(task, choice, source.text)
        if checked.problem is None:
            fields = {"": reports.ranked_field(choice, scores, source)}
            return accept(session, task, checked, fields, source.text)
        failed.append(checked)
    raise _gave_up(failed[::-1] or [CheckResult(None, "The model can write none of the choices.")])


def _another(
    session: Session,
    assistant: Assistant,
    request: Request,
    source: SourceIndex,
    failed: list[CheckResult],
) -> Work[Generation | None]:
    """Generate an answer unlike the failed ones, or None if the model can find no other."""

    def is_old(text: str) -> bool:
        return any(as_read(session.task, text) == checked.written for checked in failed)

    session.usage += Usage(attempts=1)
    try:
        generation = yield from assistant.answer(session, request, source)
        if is_old(generation.text):
            if session.engine.controls_decoding:
                beams = min(_MOST_BEAMS, max(request.sampling.beams, len(failed) + _SPARE_BEAMS))
                sampling = replace(request.sampling, temperature=0.0, beams=beams)
                request = replace(request, sampling=sampling)
            generation = yield from assistant.answer(
                session, replace(request, avoid=is_old), source
            )
    except NoAnswerError as error:
        if error.failure.kind not in (FailureKind.TIMEOUT, FailureKind.SERVER):
            return None  # The failed check is what the user must hear of.
        raise
    return None if is_old(generation.text) else generation


def _with_feedback(prompt: Prompt, text: str, problem: str) -> Prompt:
    complaint = f"That answer is wrong. {problem}\nAnswer again, with that put right."
    turns = (Message("assistant", text), Message("user", complaint))
    return replace(prompt, messages=(*prompt.messages, *turns), thought=None)


def _fields(
    session: Session, task: Task, generation: Generation, source: SourceIndex
) -> dict[str, FieldReport]:
    if task.constraint is None or not task.constraint.is_json:
        return reports.text_field(generation, source)
    fields, notes = reports.json_fields(
        generation, source, task.constraint.expected, is_calls=bool(task.constraint.tools)
    )
    # A reply to the user is not meant to be in the text, and calls are delivered at other pointers.
    if task.constraint.tools:
        notes = [replace(note, fields=()) for note in notes if note.fields != ("/reply",)]
    session.notes += notes
    return fields


def _changes(first: Json, last: Json) -> Iterator[Note]:
    """Note each value that a retry changed, since a model may bend a true one to pass a check."""
    before, after = _leaves(first), _leaves(last)
    for pointer in {**before, **after}:
        old, new = before.get(pointer, "nothing"), after.get(pointer, "nothing")
        if old != new:
            yield Note(
                NoteKind.RETRY,
                f"A retry changed {pointer or 'the answer'} from {old} to {new}.",
                (pointer,),
            )


def _leaves(value: Json) -> dict[str, str]:
    text = exact_json.dumps(value)
    return {place.pointer: text[place.start : place.end] for place in value_spans(text)}


def _gave_up(failed: list[CheckResult]) -> NoAnswerError:
    last = failed[-1]
    answers = (
        "The answer is not valid" if len(failed) == 1 else f"None of {len(failed)} answers is valid"
    )
    return NoAnswerError(FailureKind.INVALID, f"{answers}. {last.problem}", last.value)
