"""Post-processing: steps that mend or remove a value after generation. Each leaves a note."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request
from structgen.extraction.decoding.generation import Generation, as_spelled
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.session import Session, Work
from structgen.records import NoteKind
from structgen.repair import RepairError, repair
from structgen.text import exact_json
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.text.numbers import WrittenNumber

_SURE = 0.8
_DATE = re.compile(r'"\d{4}-\d\d-\d\d"')
_DRESSING = " \t\r\n\"'`*"


def without_guesses(session: Session, generation: Generation, source: SourceIndex) -> Generation:
    """Leave out each optional enum value that the document lacks and the model doubted."""
    constraint = session.task.constraint
    assert constraint
    # From the last, so that a cut moves none of those still to be looked at.
    for place in reversed(list(value_spans(generation.text))):
        steps = generation.steps_over(place.start, place.end)
        chance, value = (
            math.exp(sum(step.logprob or 0 for step in steps)),
            place.value(generation.text),
        )
        if (
            chance >= _SURE
            or place.lead == place.start
            or source.span(value)
            or value in ("yes", "no")
            or not source.text.strip()
            or not isinstance(value, str)
        ):
            continue
        holder = constraint.expected.within(place.path[:-1])
        if _is_optional_choice(holder, place) and (
            shorter := _without(place, generation, constraint)
        ):
            guess = generation.text[place.start : place.end]
            session.note(
                NoteKind.GUESS,
                f"{place.pointer} is left out: the document does not say {guess}, and the model "
                f"gave it a chance of {chance:.0%}.",
            )
            generation = shorter
    return generation


def _is_optional_choice(holder: Expectation, place: ValueSpan) -> bool:
    key = place.path[-1]
    return key not in holder.required and len(holder.at(key).choices) > 1


def _without(place: ValueSpan, generation: Generation, constraint: Constraint) -> Generation | None:
    """Return the generation without one value, or None if the schema needs it."""
    before = generation.text[: place.lead].rstrip()
    if before.endswith(","):
        shorter = generation.without(len(before) - 1, place.end)
    else:
        comma = re.match(r"\s*,?\s*", generation.text[place.end :])
        shorter = generation.without(place.lead, place.end + (comma.end() if comma else 0))
    return shorter if constraint.admits(shorter.text) else None


def finish_numbers(
    session: Session, request: Request, generation: Generation, source: SourceIndex
) -> Work[Generation]:
    """Finish each number that JSON's syntax cut short, such as the `1` of `1,234.50`."""
    assert request.constraint
    # From the last, so that a change moves none of those still to be looked at.
    for place in reversed(list(value_spans(generation.text))):
        if not (longer := _continuations(place, generation, source)):
            continue
        spelling = yield from as_spelled(
            session, request, generation.text[: place.start], list(longer)
        )
        short = generation.text[place.start : place.end]
        whole = _replacement(longer[spelling], place, generation, request.constraint)
        if whole != short:
            outcome = f"It is given as {whole}." if whole else "The schema does not allow that."
            session.note(
                NoteKind.NUMBER,
                f"In {place.pointer}, {short} is the start of {spelling}. {outcome}",
            )
            generation = generation.spliced(place.start, place.end, whole or short)
    return generation


def _continuations(
    place: ValueSpan, generation: Generation, source: SourceIndex
) -> dict[str, WrittenNumber]:
    """Find the document's numbers of which the model may have written only the start."""
    short = generation.text[place.start : place.end]
    if not short[-1:].isdigit():
        return {}
    longer = {
        spelling: number
        for number in source.numbers
        if (spelling := source.spelling(number)).startswith(short)
        and not spelling[len(short) :][:1].isdigit()
        and (Decimal(short) not in map(Decimal, number.readings))
        and not spelling[len(short) :].lstrip(".").isdigit()
        and spelling[-1].isdigit()
    }
    if not longer:
        return {}
    wished = {each: n for each, n in longer.items() if _was_wanted(each, place, generation)}
    # With no sign of a wish to go on, the number stands if the document has it or no comma cut it.
    stands = (
        source.span(place.value(generation.text))
        or generation.text[place.end : place.end + 1] != ","
    )
    return wished or ({} if stands else longer)


def _was_wanted(spelling: str, place: ValueSpan, generation: Generation) -> bool:
    """Tell whether the grammar overruled the model as it went on with this spelling."""
    following = (step for step in generation.steps if place.end <= step.start <= place.end + 1)
    attempts = (
        generation.text[place.start : step.start] + (step.preferred or "\0") for step in following
    )
    return any(spelling.startswith(each) or each.startswith(spelling) for each in attempts)


def _replacement(
    number: WrittenNumber, place: ValueSpan, generation: Generation, constraint: Constraint
) -> str | None:
    before, after = generation.text[: place.start], generation.text[place.end :]
    readings = _readings_then_whole_parts(number)
    return next((each for each in readings if constraint.admits(before + each + after)), None)


def _readings_then_whole_parts(number: WrittenNumber) -> Iterator[str]:
    yield from number.readings
    yield from (reading.partition(".")[0] for reading in number.readings)


def mend_dates(
    session: Session, request: Request, generation: Generation, source: SourceIndex
) -> Work[Generation]:
    """Replace a date that the format garbled, such as `07 Dec 2026` copied as `0726-02-20`."""
    assert request.constraint
    for place in list(value_spans(generation.text)):
        start, end = place.start + 1, place.end - 1
        if not _was_copying(start, end, generation, source) or not _is_strange_date(
            place, request, generation, source
        ):
            continue
        dates = {
            source.spelling(date): reading
            for date in source.dates
            for reading in reversed(date.readings)
            if request.constraint.admits(generation.text[:start] + reading + generation.text[end:])
        }
        if dates:
            spelling = yield from as_spelled(session, request, generation.text[:start], list(dates))
            session.note(
                NoteKind.DATE,
                f"In {place.pointer}, the model garbled a date as {generation.text[start:end]}. "
                f"It is given as {dates[spelling]}, from the document's {spelling}.",
            )
            generation = generation.spliced(start, end, dates[spelling])  # Of the same length.
    return generation


def _was_copying(start: int, end: int, generation: Generation, source: SourceIndex) -> bool:
    """Tell whether the grammar overruled the model while it copied one of the document's dates."""
    return any(
        step.start > start
        or any(
            source.spelling(date).startswith(step.preferred.strip(' "')) for date in source.dates
        )
        for step in generation.steps_over(start, end)
        if step.preferred
    )


def _is_strange_date(
    place: ValueSpan, request: Request, generation: Generation, source: SourceIndex
) -> bool:
    assert request.constraint
    if not _DATE.fullmatch(generation.text, place.start, place.end):
        return False  # The field may allow a word in place of a date.
    is_date = "date" in request.constraint.expected.within(place.path).stated("format")
    return is_date and not source.span(place.value(generation.text))


def repaired_for_server(session: Session, request: Request, generation: Generation) -> Generation:
    """Repair the text of a server that could not hold its model to the constraint.

    A text that is valid, or beyond repair, is returned as it was.
    """
    constraint = request.constraint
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
