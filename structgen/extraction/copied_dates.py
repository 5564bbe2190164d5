"""Mends a date that the format bent out of shape: `07 Dec 2026` copied as `0726-02-20`.

A model that starts to copy a date as the document has it is overruled halfway, and what it then
writes is a valid date and no more.
"""

import re

from structgen.engine.protocol import Request
from structgen.extraction.drafting import Draft, as_spelled
from structgen.extraction.grounding import Ground
from structgen.extraction.inquiry import Inquiry, Work
from structgen.records import NoteKind
from structgen.text.json_spans import ValueSpan, value_spans

_DATE = re.compile(r'"\d{4}-\d\d-\d\d"')


def mend_dates(inquiry: Inquiry, request: Request, draft: Draft, ground: Ground) -> Work[Draft]:
    assert request.constraint
    for place in list(value_spans(draft.text)):
        start, end = place.start + 1, place.end - 1
        if not _was_copying(start, end, draft, ground) or not _is_strange_date(
            place, request, draft, ground
        ):
            continue
        dates = {
            ground.spelling(date): reading
            for date in ground.dates
            for reading in reversed(date.readings)
            if request.constraint.admits(draft.text[:start] + reading + draft.text[end:])
        }
        if dates:
            spelling = yield from as_spelled(inquiry, request, draft.text[:start], list(dates))
            inquiry.note(
                NoteKind.DATE,
                f"In {place.pointer}, the model garbled a date as {draft.text[start:end]}. "
                f"It is given as {dates[spelling]}, from the document's {spelling}.",
            )
            draft = draft.spliced(start, end, dates[spelling])  # Of the same length.
    return draft


def _was_copying(start: int, end: int, draft: Draft, ground: Ground) -> bool:
    """One that only wanted to begin with a word, and then wrote a date, may have worked it out."""
    return any(
        step.start > start
        or any(
            ground.spelling(date).startswith(step.preferred.strip(' "')) for date in ground.dates
        )
        for step in draft.steps_over(start, end)
        if step.preferred
    )


def _is_strange_date(place: ValueSpan, request: Request, draft: Draft, ground: Ground) -> bool:
    assert request.constraint
    if not _DATE.fullmatch(draft.text, place.start, place.end):
        return False  # The field may allow a word in place of a date.
    is_date = "date" in request.constraint.expected.within(place.path).stated("format")
    return is_date and ground.lacks(place.value(draft.text))
