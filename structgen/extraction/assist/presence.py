"""Deciding whether a document gives an optional field at all.

A small model almost never writes null, but its probabilities still move with the document. Each
sign is measured against the same prompt with no document, which takes out what the model would say
whatever it read. A model that is sure outweighs all the constants here.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from structgen.extraction.assist.plan import opening
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.text.exact_json import Json

Scores = Mapping[str, float]
"""The log-probability of each of a plan's prefixes."""

# The weights of a logistic regression, fitted once over several tasks and two sizes of model.
_PER_KEY_GAIN = 0.8
_PER_VALUE_GAIN = 2.0
_PER_OPTION_LOGPROB, _FOR_A_SPELLED_OPTION, _FOR_ANY_OPTION = 1.9, 1.7, -0.65
_PER_TEXT_LOGPROB, _FOR_ANY_TEXT = 0.6, -0.8
_FOR_ANOTHERS_TEXT = -3.0
_LEAST_LOGPROB = -8.0
_PRIOR_SHARE = 0.3  # How much of the model's leaning to an option, with no document, is taken out.


@dataclass(frozen=True)
class Candidate:
    """The value that a field has if the document gives it. `logprob` is the model's, for that."""

    key: str
    value: Json
    logprob: float
    is_option: bool = False
    document_gain: float | None = None
    is_reworded: bool = False


def option_chances(prefixes: Sequence[str], scores: Scores, baseline: Scores) -> list[float]:
    """Return the chance of each of a field's options, given that it has one."""
    return softmax([scores[each] - _PRIOR_SHARE * baseline[each] for each in prefixes])


def softmax(logits: Sequence[float]) -> list[float]:
    weights = [math.exp(logit - max(logits)) for logit in logits]
    return [weight / sum(weights) for weight in weights]


def logistic(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def rests_on_the_document(gain: float) -> bool:
    """Tell whether a text is so much likelier with the document that it must come from it."""
    return gain >= 10


def gains(key: str, scores: Scores, baseline: Scores) -> tuple[float, float]:
    """Return how far the document raises the log-odds of naming a field, and of giving it a value."""

    def value_odds(found: Scores) -> float:
        null = min(found[f"{opening(key)} null"] - found[opening(key)], -1e-4)
        return math.log(-math.expm1(null)) - null

    return scores[opening(key)] - baseline[opening(key)], value_odds(scores) - value_odds(baseline)


def decide(
    candidates: Sequence[Candidate],
    scores: Scores,
    baseline: Scores,
    source: SourceIndex,
    taken: Iterable[Span],
) -> dict[str, float]:
    """Return the log-odds that the document gives each candidate.

    `taken` are the runs of text that other fields have. The likeliest candidates take theirs first.
    """
    taken = list(taken)
    odds = {}
    for each in candidates:
        key_gain, value_gain = gains(each.key, scores, baseline)
        logprob = max(each.logprob, _LEAST_LOGPROB)
        odds[each.key] = _PER_KEY_GAIN * key_gain + _PER_VALUE_GAIN * value_gain
        if each.is_option:
            odds[each.key] += _FOR_ANY_OPTION + _PER_OPTION_LOGPROB * logprob
        else:
            odds[each.key] += _FOR_ANY_TEXT + _PER_TEXT_LOGPROB * logprob
    for each in sorted(candidates, key=lambda each: (each.is_option, -odds[each.key])):
        places = source.occurrences(each.value)
        free = next((span for span in places if not _overlaps(span, taken)), None)
        if each.is_option:
            odds[each.key] += _FOR_A_SPELLED_OPTION if free else 0
        elif places and not free:
            odds[each.key] += _FOR_ANOTHERS_TEXT
        elif not places and (each.document_gain or 0) < 10:
            odds[each.key] -= 5
        if free and odds[each.key] > 0:
            taken.append(free)
    return odds


def _overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(span[0] < end and start < span[1] for start, end in others)
