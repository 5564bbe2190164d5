"""For each value in an answer: how sure the model was, and where the document has it."""

import math
from collections.abc import Iterator, Mapping, Sequence

from structgen.engine.protocol import DecodeStep
from structgen.extraction.drafting import Draft
from structgen.extraction.grounding import Ground
from structgen.records import FieldReport, Note, NoteKind
from structgen.text.json_spans import value_spans

_DIGITS = 4
_UNGROUNDED = 0.1  # What is left of the confidence in a value that the document does not hold.


def json_fields(draft: Draft, ground: Ground) -> dict[str, FieldReport]:
    reports = {}
    for place in value_spans(draft.text):
        # The token after a number is the model's word that the number is over.
        steps = draft.steps_over(place.start, place.end + draft.text[place.end - 1].isdigit())
        value = place.value(draft.text)
        confidence = _confidence(steps, _UNGROUNDED if ground.lacks(value) else 1)
        reports[place.pointer] = FieldReport(confidence, ground.span(value), _was_overruled(steps))
    return reports


def text_field(draft: Draft, ground: Ground) -> dict[str, FieldReport]:
    span = ground.span(draft.text)
    return {"": FieldReport(_confidence(draft.steps), span, _was_overruled(draft.steps))}


def ranked_field(best: str, scores: Mapping[str, float], ground: Ground) -> dict[str, FieldReport]:
    top = max(scores.values())
    weights = {choice: math.exp(score - top) for choice, score in scores.items()}
    total, order = sum(weights.values()), sorted(weights, key=lambda choice: -weights[choice])
    chances = {choice: _rounded(weights[choice] / total) for choice in order}
    return {"": FieldReport(chances[best], ground.span(best), probabilities=chances)}


def ambiguities(draft: Draft, ground: Ground) -> Iterator[Note]:
    """For each value that is one of two readings of a number or date in the document."""
    for place in value_spans(draft.text):
        written = ground.source_of(place.value(draft.text))
        if written and len(written.readings) > 1:
            yield Note(
                NoteKind.AMBIGUOUS,
                f"In {place.pointer}, the document's {ground.spelling(written)} may be "
                f"{' or '.join(written.readings)}. --locale settles it.",
            )


def chance_of(steps: Sequence[DecodeStep]) -> float:
    """The model's own, before the grammar's mask."""
    return math.exp(sum(step.logprob or 0 for step in steps))


def _confidence(steps: Sequence[DecodeStep], weight: float = 1) -> float | None:
    """None where the engine tells nothing of the tokens."""
    return _rounded(chance_of(steps) * weight) if steps else None


def _was_overruled(steps: Sequence[DecodeStep]) -> bool:
    return any(step.preferred is not None for step in steps)


def _rounded(chance: float) -> float:
    """To significant digits, so that the most doubtful values keep their order."""
    return float(f"{chance:.{_DIGITS}g}")
