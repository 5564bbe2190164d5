"""Finishes a number that JSON's syntax cut short: the `1` of `1,234.50`, the `35` of `35,6`.

A model that copies a number writes its separator too, and the grammar can only take that for
the number's end.
"""

from collections.abc import Iterator
from decimal import Decimal

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Request
from structgen.extraction.drafting import Draft, as_spelled
from structgen.extraction.grounding import Ground
from structgen.extraction.inquiry import Inquiry, Work
from structgen.records import NoteKind
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.text.numbers import WrittenNumber


def finish_numbers(inquiry: Inquiry, request: Request, draft: Draft, ground: Ground) -> Work[Draft]:
    assert request.constraint
    # From the last, so that a change moves none of those still to be looked at.
    for place in reversed(list(value_spans(draft.text))):
        if not (longer := _continuations(place, draft, ground)):
            continue
        spelling = yield from as_spelled(inquiry, request, draft.text[: place.start], list(longer))
        short = draft.text[place.start : place.end]
        whole = _replacement(longer[spelling], place, draft, request.constraint)
        if whole != short:
            outcome = f"It is given as {whole}." if whole else "The schema does not allow that."
            inquiry.note(
                NoteKind.NUMBER,
                f"In {place.pointer}, {short} is the start of {spelling}. {outcome}",
            )
            draft = draft.spliced(place.start, place.end, whole or short)
    return draft


def _continuations(place: ValueSpan, draft: Draft, ground: Ground) -> dict[str, WrittenNumber]:
    """The document's numbers, by spelling, of which the model may have written only the start."""
    short = draft.text[place.start : place.end]
    if not short[-1:].isdigit():
        return {}
    longer = {
        spelling: number
        for number in ground.numbers
        if (spelling := ground.spelling(number)).startswith(short)
        and not spelling[len(short) :][:1].isdigit()
        and (Decimal(short) not in map(Decimal, number.readings))
        and not spelling[len(short) :].lstrip(".").isdigit()
        and spelling[-1].isdigit()
    }
    if not longer:
        return {}
    wished = {each: n for each, n in longer.items() if _was_wanted(each, place, draft)}
    # With no sign of a wish to go on, the number stands if the document has it or no comma cut it.
    stands = (
        ground.source_of(place.value(draft.text)) or draft.text[place.end : place.end + 1] != ","
    )
    return wished or ({} if stands else longer)


def _was_wanted(spelling: str, place: ValueSpan, draft: Draft) -> bool:
    """Whether the grammar overruled the model as it went on with this spelling."""
    following = (step for step in draft.steps if place.end <= step.start <= place.end + 1)
    attempts = (
        draft.text[place.start : step.start] + (step.preferred or "\0") for step in following
    )
    return any(spelling.startswith(each) or each.startswith(spelling) for each in attempts)


def _replacement(
    number: WrittenNumber, place: ValueSpan, draft: Draft, constraint: Constraint
) -> str | None:
    before, after = draft.text[: place.start], draft.text[place.end :]
    readings = _readings_then_whole_parts(number)
    return next((each for each in readings if constraint.admits(before + each + after)), None)


def _readings_then_whole_parts(number: WrittenNumber) -> Iterator[str]:
    yield from number.readings
    yield from (reading.partition(".")[0] for reading in number.readings)
