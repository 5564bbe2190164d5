"""Field reports: how sure the model was of each value, and where the document has it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.engine.protocol import DecodeStep
from structgen.errors import option
from structgen.extraction.decoding.generation import Generation
from structgen.extraction.grounding.alignment import align
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.grounding.support import own_support, shared_support
from structgen.records import FieldReport, Note, NoteKind
from structgen.text.exact_json import Json, pointer
from structgen.text.json_spans import value_spans
from structgen.text.json_values import JsonPath, leaves

_DIGITS = 4
_MOST_NAMED = 8


def json_fields(
    generation: Generation, source: SourceIndex, expected: Expectation, *, is_calls: bool = False
) -> tuple[dict[str, FieldReport], list[Note]]:
    """Report on each value of a JSON answer, and note those that are ungrounded or ambiguous.

    A list of tool calls is no table in the document, so its arguments share no doubt.
    """
    spans = list(value_spans(generation.text))
    values = {span.path: span.value(generation.text) for span in spans}
    placements = align(values.items(), source)
    # A picture with no text may hold anything.
    held = values.items() if source.text.strip() else ()
    copyable = {path: value for path, value in held if is_copyable(value, expected.within(path))}
    weights = (own_support if is_calls else shared_support)(copyable, placements, source)
    ungrounded = [pointer(path) for path in copyable if path not in placements]
    reports = {}
    for span in spans:
        steps, placement = generation.steps_of(span), placements.get(span.path)
        reports[span.pointer] = FieldReport(
            _confidence(steps, weights.get(span.path, 1)),
            placement.span if placement else None,
            _was_overruled(steps),
            _ordered(generation.probabilities.get(span.pointer, {})) or None,
        )
    return reports, [*_ambiguities(reports, source), *ungrounded_note(ungrounded)]


def text_field(generation: Generation, source: SourceIndex) -> dict[str, FieldReport]:
    span = source.span(generation.text)
    return {"": FieldReport(_confidence(generation.steps), span, _was_overruled(generation.steps))}


def ranked_field(best: str, scores: Mapping[str, float], source: SourceIndex) -> FieldReport:
    top = max(scores.values())
    weights = {choice: math.exp(score - top) for choice, score in scores.items()}
    total = sum(weights.values())
    chances = _ordered({choice: weight / total for choice, weight in weights.items()})
    return FieldReport(chances[best], source.span(best), probabilities=chances)


def is_copyable(value: Json, expected: Expectation) -> bool:
    """Tell whether a document would be expected to spell the value, as it need not a label."""
    is_text = isinstance(value, str) and bool(value.strip())
    is_free = not expected.choices and False not in expected.stated("x-verbatim")
    return is_free and (is_text or type(value) in (int, Decimal))


def copyable_values(value: Json, root: Expectation, path: JsonPath = ()) -> dict[JsonPath, Json]:
    """Return, by path, the values in an answer, or its part at `path`, that a text could spell."""
    return {at: leaf for at, leaf in leaves(value, path) if is_copyable(leaf, root.within(at))}


def rounded(chance: float) -> float:
    """Round to significant digits, so that the most doubtful values keep their order."""
    return float(f"{chance:.{_DIGITS}g}")


def ungrounded_note(pointers: Sequence[str]) -> Iterator[Note]:
    """Yield one note that names the values which the document does not hold, if there are any."""
    if pointers:
        message = f"Not found in the text: {named(pointers)}."
        yield Note(NoteKind.UNGROUNDED, message, tuple(pointers))


def named(pointers: Sequence[str]) -> str:
    """List the first few pointers for a note, and count the rest."""
    names = ", ".join(at or "the answer" for at in pointers[:_MOST_NAMED])
    return f"{names} and {more} more" if (more := len(pointers[_MOST_NAMED:])) else names


def _ambiguities(reports: Mapping[str, FieldReport], source: SourceIndex) -> Iterator[Note]:
    """Yield a note for each value that is one of two readings of a number or date."""
    for at, report in reports.items():
        written = report.span and source.written_at(report.span)
        if written and len(written.readings) > 1:
            yield Note(
                NoteKind.AMBIGUOUS,
                f"In {at}, the document's {source.spelling(written)} may be "
                f"{' or '.join(written.readings)}. {option('locale')} settles it.",
                (at,),
            )


def _ordered(chances: Mapping[str, float]) -> dict[str, float]:
    return {each: rounded(chances[each]) for each in sorted(chances, key=lambda c: -chances[c])}


def _confidence(steps: Sequence[DecodeStep], weight: float = 1) -> float | None:
    """Return the tokens' weighted chance before the mask, or None if the engine reports none."""
    return rounded(math.exp(sum(step.logprob or 0 for step in steps)) * weight) if steps else None


def _was_overruled(steps: Sequence[DecodeStep]) -> bool:
    return any(step.preferred is not None for step in steps)
