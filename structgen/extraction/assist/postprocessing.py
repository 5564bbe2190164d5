"""Post-processing: steps that mend or remove a value after generation. Each leaves a note.

A value is replaced only where the grammar overruled the model while it copied from the document.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request
from structgen.extraction.decoding.generation import Generation
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.session import Session, Work
from structgen.records import NoteKind
from structgen.text import exact_json
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.text.numbers import WrittenNumber

_DATE = re.compile(r'"\d{4}-\d\d-\d\d"')
_DRESSING = " \t\r\n\"'`*"
_MOST_CANDIDATES = 32


def mended(
    session: Session, request: Request, generation: Generation, source: SourceIndex
) -> Work[Generation]:
    """Mend the numbers and dates that the grammar garbled."""
    # From the last, so that a change moves none of those still to be looked at.
    following = ""
    for span in reversed(list(value_spans(generation.text))):
        written = generation.text[span.start : span.end]
        if longer := _numbers_cut_short(span, following, generation, source):
            generation = yield from _finished_number(session, request, generation, span, longer)
        elif _is_garbled_date(span, request, generation, source):
            generation = yield from _chosen_date(session, request, generation, span, source)
        following = written
    return generation


def _numbers_cut_short(
    span: ValueSpan, following: str, generation: Generation, source: SourceIndex
) -> dict[str, WrittenNumber]:
    """Find, by spelling, the numbers that the model was copying when JSON ended one at `1,`.

    If the rest of the number is the `following` value, the comma was one between two numbers.
    """
    short = generation.text[span.start : span.end]
    attempts = [
        short + separator * (step.start - span.end) + step.preferred
        for separator in ", "
        for step in generation.steps_over(span.end, span.end + 2)
        if step.preferred and step.start >= span.end and short[-1].isdigit()
    ]
    return {
        spelling: number
        for number in (source.numbers if attempts else ())
        if (spelling := source.spelling(number)).startswith(short)
        and not spelling[len(short) :][:1].isdigit()
        and Decimal(short) not in map(Decimal, number.readings)
        and spelling[-1].isdigit()
        and any(spelling.startswith(each) or each.startswith(spelling) for each in attempts)
        and spelling != f"{short},{following}"
    }


def _finished_number(
    session: Session,
    request: Request,
    generation: Generation,
    span: ValueSpan,
    numbers: Mapping[str, WrittenNumber],
) -> Work[Generation]:
    assert request.constraint
    before, after = generation.text[: span.start], generation.text[span.end :]
    short = generation.text[span.start : span.end]
    spelling = yield from _likeliest(session, request, before, {each: [each] for each in numbers})
    readings = _readings_then_whole_parts(numbers[spelling])
    whole = next((r for r in readings if request.constraint.admits(before + r + after)), None)
    if whole == short:
        return generation
    outcome = f"It is given as {whole}." if whole else "The schema does not allow that."
    message = f"In {span.pointer}, {short} is the start of {spelling}. {outcome}"
    session.note(NoteKind.NUMBER, message, span.pointer)
    return generation.spliced(span.start, span.end, whole or short)


def _readings_then_whole_parts(number: WrittenNumber) -> Iterator[str]:
    yield from number.readings
    yield from (reading.partition(".")[0] for reading in number.readings)


def _is_garbled_date(
    span: ValueSpan, request: Request, generation: Generation, source: SourceIndex
) -> bool:
    """Tell whether the format overruled the model as it copied `07 Dec 2026`, giving `0726-02-20`.

    A model that only wanted to begin with a word, and then wrote a date, may have worked it out.
    """
    assert request.constraint
    if not _DATE.fullmatch(generation.text, span.start, span.end):
        return False
    is_date = "date" in request.constraint.expected.within(span.path).stated("format")
    if not is_date or source.occurrences(span.value(generation.text)):
        return False
    spellings = [source.spelling(date) for date in source.dates]
    return any(
        step.start > span.start + 1
        or any(each.startswith(step.preferred.strip(' "')) for each in spellings)
        for step in generation.steps_over(span.start + 1, span.end - 1)
        if step.preferred
    )


def _chosen_date(
    session: Session, request: Request, generation: Generation, span: ValueSpan, source: SourceIndex
) -> Work[Generation]:
    """Let the model choose among the document's dates, as it spells them or as the format does."""
    assert request.constraint
    before, after = generation.text[: span.start], generation.text[span.end :]
    forms: dict[str, list[str]] = {}
    for date in source.dates[:_MOST_CANDIDATES]:
        allowed = (r for r in date.readings if request.constraint.admits(f'{before}"{r}"{after}'))
        if reading := next(allowed, None):
            forms.setdefault(reading, [f'"{reading}']).append(f'"{source.spelling(date)}')
    if not forms or not session.engine.controls_decoding:
        return generation
    chosen = yield from _likeliest(session, request, before, forms)
    session.note(
        NoteKind.DATE,
        f"In {span.pointer}, the model garbled a date as {span.value(generation.text)}. It is "
        f"given as {chosen}, from the document's {forms[chosen][1][1:]}.",
        span.pointer,
    )
    return generation.spliced(span.start + 1, span.end - 1, chosen)


def _likeliest(
    session: Session, request: Request, before: str, forms: Mapping[str, Sequence[str]]
) -> Work[str]:
    """Return the candidate whose written forms the model finds likeliest after `before`."""
    if len(forms) == 1 or not session.engine.controls_decoding:
        return next(iter(forms))
    # A space goes with the candidates, since it may share a token with their start.
    head = before.rstrip()
    prompt = replace(request.prompt, opening=request.prompt.opening + head)
    lead = before[len(head) :]
    scores = yield from session.score(prompt, (lead + f for each in forms.values() for f in each))
    return max(forms, key=lambda each: sum(math.exp(scores[lead + f]) for f in set(forms[each])))


def repaired_for_server(session: Session, generation: Generation) -> Generation:
    """Repair the text of a server that could not hold its model to the constraint.

    A text that is valid, or beyond repair, is returned as it was.
    """
    from structgen.repair import RepairError, repair

    constraint = session.task.constraint
    if constraint is None or constraint.admits(generation.text):
        return generation
    if not constraint.is_json:
        bare = _undressed(generation.text, constraint)
        if bare is not None and bare != generation.text.strip():
            session.note(NoteKind.REPAIRED, f"The model wrote {generation.text.strip()!r}.")
        return generation if bare is None else Generation(bare)
    try:
        repaired = repair(
            generation.text, constraint.schema, base=constraint.base, locale=session.task.locale
        )
    except RepairError:
        return generation
    if repaired.warnings:
        return generation  # Some of it may be lost, and asking again loses nothing.
    session.note(NoteKind.REPAIRED, " ".join(repaired.changes))
    return Generation(exact_json.dumps(repaired.value))


def _undressed(text: str, constraint: Constraint) -> str | None:
    """Strip quotes, stars or a full stop from an answer, and give a choice its own case."""
    bare = text.lstrip(_DRESSING).rstrip(f"{_DRESSING}.")
    alike = [choice for choice in constraint.choices if choice.casefold() == bare.casefold()]
    readings = [text.strip(), bare, *(alike if len(alike) == 1 else ())]
    return next((each for each in readings if constraint.admits(each)), None)
