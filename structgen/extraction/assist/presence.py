"""Deciding whether a document gives an optional field at all.

A small model almost never writes null, but its probabilities still move with the document. They
are measured against the same prompt with no document, which takes out what the model would say
whatever it read. The surer the model, the less the constants here matter.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from structgen.compiler.automata.unicode import SPACELESS
from structgen.extraction.assist.plan import opening
from structgen.extraction.grounding.source_index import SourceIndex, Span
from structgen.text.exact_json import Json

Scores = Mapping[str, float]
"""The log-probability of each of a plan's prefixes."""


@dataclass(frozen=True)
class _Weights:
    """What each sign adds to the log-odds of a field: a logistic regression over several tasks."""

    constant: float
    key_gain: float
    value_gain: float
    logprob: float


_OF_AN_OPTION = _Weights(constant=-1.1, key_gain=0.8, value_gain=2.0, logprob=1.1)
_NAMED_FIRST, _SPELLED = 3.0, 2.0

_OF_A_VALUE = _Weights(constant=-0.15, key_gain=0.55, value_gain=0.9, logprob=0.55)
_MOST_OF_THE_TEXT, _NOT_IN_THE_TEXT, _IN_ITS_OWN_WORDS = -2.0, -2.0, 1.0
_SAME_AS_ANOTHER, _AROUND_ANOTHER, _INSIDE_ANOTHER = -3.0, -4.0, -1.0
_LIKELIER_FOR_ANOTHER = -1.1

_LEAST_CHANCE, _LEAST_CHANCE_IF_SPELLED = 1 / 2, 1 / 3
# After examples, an empty document is so unusual that any real one seems to favour every field.
_GAIN_AFTER_EXAMPLES = 0.7
_LEAST_LOGPROB = -6.0
_MOST = 0.6  # Of the text's length.
_DOCUMENT_GAIN = 20.0  # Nats. Less can come of a name or two that a made-up text borrows.
_FEWEST_WORDS = 4
_PRIOR_SHARE = 0.3  # How much of the model's leaning to an option, with no document, is taken out.


@dataclass(frozen=True)
class Candidate:
    """The value that a field has if the document gives it, with the model's `logprob` for that.

    `document_gain` is how much likelier the document makes a value that it does not spell.
    `is_reworded` says that the schema does not expect the document to spell it, and `is_formed`
    that it gives a format or a pattern. `prior` is the field's log-odds among the user's examples.
    """

    key: str
    value: Json
    logprob: float
    is_option: bool = False
    document_gain: float = 0.0
    is_reworded: bool = False
    is_formed: bool = False
    prior: float | None = None


def decide(
    candidates: Sequence[Candidate],
    scores: Scores,
    baseline: Scores,
    source: SourceIndex,
    taken: Iterable[Span],
) -> dict[str, float]:
    """Return the log-odds that the document gives each candidate.

    A run of text belongs to one field. `taken` are the runs that the required fields have, and the
    likeliest candidates take theirs next.
    """
    taken = list(taken)
    values = [each for each in candidates if not each.is_option]
    odds = {each.key: _value_odds(each, values, scores, baseline, source) for each in values}
    for each in sorted(values, key=lambda each: -odds[each.key]):
        if places := source.occurrences(each.value):
            place = max(places, key=lambda span: _conflict(span, taken))
            odds[each.key] += _conflict(place, taken)
            taken += [place] * is_kept(each, logistic(odds[each.key]), source)
    for each in (each for each in candidates if each.is_option):
        odds[each.key] = _weighed(_OF_AN_OPTION, each, each.logprob, scores, baseline)
        odds[each.key] += _NAMED_FIRST * math.exp(scores[opening(each.key)])
        if any(not _conflict(span, taken) for span in source.occurrences(each.value)):
            odds[each.key] += _SPELLED
    return odds


def prior(key: str, answers: Sequence[Json]) -> float | None:
    """Return the log-odds that a field has a value, going by the examples' answers."""
    given = sum(isinstance(answer, dict) and answer.get(key) is not None for answer in answers)
    return math.log((given + 0.5) / (len(answers) - given + 0.5)) if answers else None


def is_kept(candidate: Candidate, chance: float, source: SourceIndex) -> bool:
    """Tell whether a candidate goes in the answer, given the chance that the document gives it.

    A value that the document spells is checked at a glance, while nobody sees one that is missed.
    """
    return chance > (_LEAST_CHANCE_IF_SPELLED if source.span(candidate.value) else _LEAST_CHANCE)


def option_chances(prefixes: Sequence[str], scores: Scores, baseline: Scores) -> list[float]:
    """Return the chance of each of a field's options, given that it has one."""
    return softmax([scores[each] - _PRIOR_SHARE * baseline[each] for each in prefixes])


def gains(key: str, scores: Scores, baseline: Scores) -> tuple[float, float]:
    """Return how far the document draws the model to name a field, and to give it a value."""

    def value_odds(found: Scores) -> float:
        null = min(found[f"{opening(key)} null"] - found[opening(key)], -1e-4)
        return math.log(-math.expm1(null)) - null

    return scores[opening(key)] - baseline[opening(key)], value_odds(scores) - value_odds(baseline)


def softmax(logits: Sequence[float]) -> list[float]:
    weights = [math.exp(logit - max(logits)) for logit in logits]
    return [weight / sum(weights) for weight in weights]


def logistic(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


def _value_odds(
    candidate: Candidate,
    others: Iterable[Candidate],
    scores: Scores,
    baseline: Scores,
    source: SourceIndex,
) -> float:
    place = source.span(candidate.value)
    # A summary is long, and any long text is unlikely.
    if candidate.is_reworded or (not place and _is_in_its_own_words(candidate, source)):
        return _weighed(_OF_A_VALUE, candidate, 0, scores, baseline) + _IN_ITS_OWN_WORDS
    # Few runs of a text fit a form, as few spell an option. The form may overrule the model's own
    # spelling of a date, and may have it write `USD` for `$`.
    if candidate.is_formed and place:
        odds = _weighed(_OF_A_VALUE, candidate, 0, scores, baseline) + _SPELLED
    else:
        odds = _weighed(_OF_A_VALUE, candidate, candidate.logprob, scores, baseline)
    if not place:
        is_code = candidate.is_formed and str(candidate.value).isalpha()
        return odds + _NOT_IN_THE_TEXT * (not is_code)
    if any(source.span(o.value) == place and o.logprob > candidate.logprob for o in others):
        odds += _LIKELIER_FOR_ANOTHER
    return odds + _MOST_OF_THE_TEXT * (place[1] - place[0] > _MOST * len(source.text))


def _is_in_its_own_words(candidate: Candidate, source: SourceIndex) -> bool:
    """Tell a summary or a translation, which the model would not have written with no document."""
    text = str(candidate.value)
    words = len(text.split()) + sum(character in SPACELESS for character in text)
    is_miscopy = all(map(source.occurrences, text.split()))
    return words >= _FEWEST_WORDS and not is_miscopy and candidate.document_gain >= _DOCUMENT_GAIN


def _weighed(
    weights: _Weights, candidate: Candidate, logprob: float, scores: Scores, baseline: Scores
) -> float:
    key_gain, value_gain = gains(candidate.key, scores, baseline)
    # Where a document gives many fields, they cannot all be named first.
    key_gain = min(max(key_gain, -3), 4)
    evidence = weights.key_gain * key_gain + weights.value_gain * value_gain
    if candidate.prior is not None:
        evidence = candidate.prior + _GAIN_AFTER_EXAMPLES * evidence
    return weights.constant + evidence + weights.logprob * max(logprob, _LEAST_LOGPROB)


def _conflict(span: Span, taken: Iterable[Span]) -> float:
    """Return what it costs a value to stand where others do. A city may be inside an address."""

    def cost(other: Span) -> float:
        if span == other:
            return _SAME_AS_ANOTHER
        return _AROUND_ANOTHER if span[1] - span[0] > other[1] - other[0] else _INSIDE_ANOTHER

    return min((cost(each) for each in taken if span[0] < each[1] and each[0] < span[1]), default=0)
