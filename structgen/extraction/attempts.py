"""Asks until an answer passes its checks, showing the model each one that did not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from structgen.constraints.constraint import Constraint
from structgen.constraints.tools.reports import delivered_fields
from structgen.engine.protocol import Message, Prompt, Ranking, Request
from structgen.errors import ConstraintError, FailureKind, InvalidAnswerError
from structgen.extraction import fields
from structgen.extraction.checks import Verdict, as_read, check
from structgen.extraction.copied_dates import mend_dates
from structgen.extraction.drafting import Draft, write
from structgen.extraction.grounding import Ground
from structgen.extraction.guesses import without_guesses
from structgen.extraction.inquiry import Inquiry, NoAnswerError, Work
from structgen.extraction.leanings import DocumentLeaning
from structgen.extraction.prompting import Prompter
from structgen.extraction.task import Calibration, Task
from structgen.extraction.thinking import think
from structgen.extraction.tidying import tidied
from structgen.extraction.whole_numbers import finish_numbers
from structgen.records import FieldReport, Note, NoteKind, Usage
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.json_spans import value_spans

_RANKING_MARGIN = 7.0  # A choice this far behind has less than a thousandth of the best's chance.
_SPARE_BEAMS = 3
_MOST_BEAMS = 32
_TEMPERATURE_FOR_ANOTHER = 0.8  # A server has no beams, so chance must find another answer.


@dataclass(frozen=True)
class Outcome:
    value: Json
    fields: Mapping[str, FieldReport]


def answer(inquiry: Inquiry, prompter: Prompter, document: str | None) -> Work[Outcome]:
    """With no document, the task's prompt is the text. Raises NoAnswerError."""
    task, leanings = prompter.task, prompter.leanings
    ground = Ground(prompter.ground_of(document), task.locale)
    prompt = (
        (yield from think(inquiry, prompter, document)) if task.think else prompter.asking(document)
    )
    held = _held(task, ground)
    leaning = DocumentLeaning(leanings, ground) if leanings and document else None
    request = Request(
        prompt, held, task.sampling, verbatim=held is not task.constraint, logit_penalty=leaning
    )
    if task.ranks:
        return (yield from _best_choice(inquiry, request, ground))
    failed: list[Verdict] = []
    while draft := (yield from _new_draft(inquiry, request, ground, failed)):
        verdict = check(task, draft.text, ground.text)
        if verdict.problem is None:
            if failed:
                inquiry.notes += _changes(failed[0].written, verdict.written)
            return _outcome(inquiry, task, verdict.value, draft, ground)
        failed.append(verdict)
        # An answer that a stop text cut short would be cut there again.
        if len(failed) > task.retries or draft.text.endswith(task.sampling.stop):
            break
        request = replace(
            request, prompt=_with_feedback(request.prompt, draft.text, verdict.problem)
        )
    raise _gave_up(failed)


def _held(task: Task, ground: Ground) -> Constraint | None:
    constraint = task.constraint
    if constraint is None or not (task.verbatim or constraint.has_verbatim_fields):
        return constraint
    try:
        return constraint.held_to(ground.evidence(everywhere=task.verbatim))
    except (ConstraintError, InvalidAnswerError) as error:
        raise NoAnswerError(FailureKind.INVALID, str(error)) from error


def _best_choice(inquiry: Inquiry, request: Request, ground: Ground) -> Work[Outcome]:
    """The best that meets the requirements. Scores need no second try to find the next best."""
    task = inquiry.task
    calibration = task.calibration or Calibration({})
    if known := calibration.scored.get(ground.text):
        scores = {choice: known.scores[choice] - mean for choice, mean in calibration.means.items()}
        inquiry.usage += Usage(known.prompt_tokens)
    else:
        ranking = Ranking(calibration.means, float("inf") if task.require else _RANKING_MARGIN)
        scores = dict((yield from inquiry.ask(replace(request, ranking=ranking))).scores)
    inquiry.usage += Usage(attempts=1)
    failed = []
    for choice in sorted(scores, key=lambda choice: -scores[choice]):
        verdict = check(task, choice, ground.text)
        if verdict.problem is None:
            return Outcome(verdict.value, fields.ranked_field(choice, scores, ground))
        failed.append(verdict)
    raise _gave_up(failed[::-1] or [Verdict(None, "The model can write none of the choices.")])


def _new_draft(
    inquiry: Inquiry, request: Request, ground: Ground, failed: list[Verdict]
) -> Work[Draft | None]:
    """An answer that is none of the failed ones; None where the model can find no other."""
    task = inquiry.task

    def is_old(text: str) -> bool:
        return any(as_read(task, text) == verdict.written for verdict in failed)

    inquiry.usage += Usage(attempts=1)
    try:
        draft = yield from _draft(inquiry, request, ground, is_first=not failed)
        if is_old(draft.text) and not inquiry.engine.controls_decoding:
            warmer = max(request.sampling.temperature, _TEMPERATURE_FOR_ANOTHER)
            sampling = replace(request.sampling, temperature=warmer)
            draft = yield from _draft(inquiry, replace(request, sampling=sampling), ground)
        elif is_old(draft.text):
            beams = min(_MOST_BEAMS, max(request.sampling.beams, len(failed) + _SPARE_BEAMS))
            sampling = replace(request.sampling, temperature=0.0, beams=beams)
            draft = yield from _draft(
                inquiry, replace(request, sampling=sampling, avoid=is_old), ground
            )
    except NoAnswerError as error:
        if failed and error.failure.kind not in (FailureKind.TIMEOUT, FailureKind.SERVER):
            return None  # The failed check is what the user must hear of.
        raise
    return None if is_old(draft.text) else draft


def _draft(
    inquiry: Inquiry, request: Request, ground: Ground, *, is_first: bool = False
) -> Work[Draft]:
    draft = yield from write(inquiry, request, ground.text)
    is_whole = not draft.text.endswith(request.sampling.stop)
    if is_whole and not inquiry.engine.controls_decoding:
        draft = tidied(inquiry, request, draft)
    is_json = as_read(inquiry.task, draft.text) != draft.text  # A server may send prose.
    if not (is_whole and is_json):
        return draft
    draft = yield from finish_numbers(inquiry, request, draft, ground)
    if inquiry.engine.controls_decoding:
        draft = yield from mend_dates(inquiry, request, draft, ground)
    # A draw is meant to take chances, and a requirement may have asked for the very field.
    if request.sampling.temperature == 0 and is_first:
        draft = without_guesses(inquiry, draft, ground)
    return draft


def _with_feedback(prompt: Prompt, text: str, problem: str) -> Prompt:
    complaint = f"That answer is wrong. {problem}\nAnswer again, with that put right."
    turns = (Message("assistant", text), Message("user", complaint))
    return replace(prompt, messages=(*prompt.messages, *turns), thought=None)


def _outcome(inquiry: Inquiry, task: Task, value: Json, draft: Draft, ground: Ground) -> Outcome:
    if task.constraint is None or not task.constraint.is_json:
        return Outcome(value, fields.text_field(draft, ground))
    inquiry.notes += fields.ambiguities(draft, ground)
    reports, tools = fields.json_fields(draft, ground), task.constraint.tools
    return Outcome(value, delivered_fields(reports, tools.format) if tools else reports)


def _changes(first: Json, last: Json) -> Iterator[Note]:
    """A model may bend a true value to pass a check, so each change is there to be seen."""
    before, after = _leaves(first), _leaves(last)
    for pointer in {**before, **after}:
        old, new = before.get(pointer, "nothing"), after.get(pointer, "nothing")
        if old != new:
            yield Note(
                NoteKind.RETRY, f"A retry changed {pointer or 'the answer'} from {old} to {new}."
            )


def _leaves(value: Json) -> dict[str, str]:
    text = exact_json.dumps(value)
    return {place.pointer: text[place.start : place.end] for place in value_spans(text)}


def _gave_up(failed: list[Verdict]) -> NoAnswerError:
    last = failed[-1]
    answers = (
        "The answer is not valid" if len(failed) == 1 else f"None of {len(failed)} answers is valid"
    )
    return NoAnswerError(FailureKind.INVALID, f"{answers}. {last.problem}", last.value)
