"""Field reports: how sure the model was of each value, and where the document has it."""

import math
from collections.abc import Iterator, Mapping, Sequence

from structgen.engine.protocol import DecodeStep
from structgen.errors import option
from structgen.extraction.decoding.generation import Generation
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.records import FieldReport, Note, NoteKind
from structgen.text.json_spans import value_spans

_DIGITS = 4
_UNGROUNDED = 0.1  # What is left of the confidence in a value that the document does not hold.


def json_fields(generation: Generation, source: SourceIndex) -> dict[str, FieldReport]:
    reports = {}
    for place in value_spans(generation.text):
        # The token after a number is the model's word that the number is over.
        steps = generation.steps_over(
            place.start, place.end + generation.text[place.end - 1].isdigit()
        )
        value = place.value(generation.text)
        confidence = _confidence(steps, _UNGROUNDED if source.lacks(value) else 1)
        reports[place.pointer] = FieldReport(confidence, source.span(value), _was_overruled(steps))
    return reports


def text_field(generation: Generation, source: SourceIndex) -> dict[str, FieldReport]:
    span = source.span(generation.text)
    return {"": FieldReport(_confidence(generation.steps), span, _was_overruled(generation.steps))}


def ranked_field(
    best: str, scores: Mapping[str, float], source: SourceIndex
) -> dict[str, FieldReport]:
    top = max(scores.values())
    weights = {choice: math.exp(score - top) for choice, score in scores.items()}
    total, order = sum(weights.values()), sorted(weights, key=lambda choice: -weights[choice])
    chances = {choice: _rounded(weights[choice] / total) for choice in order}
    return {"": FieldReport(chances[best], source.span(best), probabilities=chances)}


def ambiguities(generation: Generation, source: SourceIndex) -> Iterator[Note]:
    """Yield a note for each value that is one of two readings of a number or date."""
    for place in value_spans(generation.text):
        written = source.source_of(place.value(generation.text))
        if written and len(written.readings) > 1:
            yield Note(
                NoteKind.AMBIGUOUS,
                f"In {place.pointer}, the document's {source.spelling(written)} may be "
                f"{' or '.join(written.readings)}. {option('locale')} settles it.",
            )


def chance_of(steps: Sequence[DecodeStep]) -> float:
    """Return the chance that the model gave to these tokens, before the grammar's mask."""
    return math.exp(sum(step.logprob or 0 for step in steps))


def _confidence(steps: Sequence[DecodeStep], weight: float = 1) -> float | None:
    """Return the weighted chance of the tokens, or None if the engine reports none."""
    return _rounded(chance_of(steps) * weight) if steps else None


def _was_overruled(steps: Sequence[DecodeStep]) -> bool:
    return any(step.preferred is not None for step in steps)


def _rounded(chance: float) -> float:
    """Round to significant digits, so that the most doubtful values keep their order."""
    return float(f"{chance:.{_DIGITS}g}")
