"""Leaves out an optional choice that the model only guessed at.

A small model fills in every key that it is offered. Where the document is silent, its own doubt
between the options gives it away.
"""

import re

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.extraction import fields
from structgen.extraction.drafting import Draft
from structgen.extraction.grounding import Ground
from structgen.extraction.inquiry import Inquiry
from structgen.records import NoteKind
from structgen.text.json_spans import ValueSpan, value_spans

_SURE = 0.8


def without_guesses(inquiry: Inquiry, draft: Draft, ground: Ground) -> Draft:
    constraint = inquiry.task.constraint
    assert constraint
    # From the last, so that a cut moves none of those still to be looked at.
    for place in reversed(list(value_spans(draft.text))):
        steps = draft.steps_over(place.start, place.end)
        chance, value = fields.chance_of(steps), place.value(draft.text)
        if chance >= _SURE or place.lead == place.start or not ground.lacks(value):
            continue
        holder = constraint.expected.within(place.path[:-1])
        if _is_optional_choice(holder, place) and (shorter := _without(place, draft, constraint)):
            guess = draft.text[place.start : place.end]
            inquiry.note(
                NoteKind.GUESS,
                f"{place.pointer} is left out: the document does not say {guess}, and the model "
                f"gave it a chance of {chance:.0%}.",
            )
            draft = shorter
    return draft


def _is_optional_choice(holder: Expectation, place: ValueSpan) -> bool:
    key = place.path[-1]
    return key not in holder.required and len(holder.at(key).choices) > 1


def _without(place: ValueSpan, draft: Draft, constraint: Constraint) -> Draft | None:
    """None if the answer needs it after all."""
    before = draft.text[: place.lead].rstrip()
    if before.endswith(","):
        shorter = draft.without(len(before) - 1, place.end)
    else:
        comma = re.match(r"\s*,?\s*", draft.text[place.end :])
        shorter = draft.without(place.lead, place.end + (comma.end() if comma else 0))
    return shorter if constraint.admits(shorter.text) else None
