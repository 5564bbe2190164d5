"""Answering field by field, so that each optional field is a decision of its own.

In one JSON object a small model fills every key that it comes to, and each guess leads to the
next. Here the required fields are written together, and then each optional one as if it came next.
The engine reads the document once for all of them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from string import punctuation

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import DecodeStep, FinishReason, Prompt, Request
from structgen.extraction.assist import postprocessing, presence
from structgen.extraction.assist.plan import SPARE_KEY, FieldPlan, opening
from structgen.extraction.assist.presence import Candidate, Scores
from structgen.extraction.decoding.generation import Generation, ScoredValue
from structgen.extraction.decoding.loops import find_repetition
from structgen.extraction.grounding.alignment import align
from structgen.extraction.grounding.reports import copyable_values, named
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.grounding.verbatim import held_request
from structgen.extraction.session import NoAnswerError, Session, Shared, Work
from structgen.records import NoteKind, Usage
from structgen.text.exact_json import Json, dumps, pointer
from structgen.text.json_spans import value_spans
from structgen.text.json_values import JsonPath

_LONGEST_CONTEXT = 400  # Characters of the required fields that each optional one is shown.
_MOST_GAIN_OF_AN_INVENTION = 10.0  # Nats.

WriteObject = Callable[[Constraint], Work[ScoredValue]]


@dataclass(frozen=True)
class Baseline:
    """A task's prompt with no document in it, and the scores of the plan's prefixes under that."""

    prompt: Prompt
    scores: Shared[Scores] = field(default_factory=Shared)


@dataclass(frozen=True)
class FieldByField:
    """The questions about one document. `request` has the prompt that they are asked under."""

    session: Session
    plan: FieldPlan
    baseline: Baseline
    request: Request
    source: SourceIndex

    def answer(self, write_object: WriteObject) -> Work[ScoredValue | None]:
        """Return None if the answer is made up, as it may be meant to be, or a value has no end."""
        scores, baseline = yield from self._survey()
        required = yield from self._written_together(write_object)
        if self.plan.optional and (yield from self._is_made_up(required)):
            return None
        written = yield from self._written_separately(required)
        if written is None:
            return None
        candidates = yield from self._candidates(written)
        chances = {key: self._option_chances(key, scores, baseline) for key in self.plan.options}
        for key, found in chances.items():
            best = found.index(max(found))
            option = self.plan.options[key][best]
            candidates.append(Candidate(key, option, math.log(found[best]), is_option=True))
        values = copyable_values(required.value, self.plan.constraint.expected)
        shown = [example.gold for example in self.session.task.examples]
        odds = presence.decide(
            [
                replace(each, prior=presence.prior(each.key, shown))
                for each in candidates
                if each.key in self.plan.optional
            ],
            scores,
            baseline,
            self.source,
            [placement.span for placement in align(values.items(), self.source).values()],
        )
        known = ScoredValue(required.value, {**required.steps, **written.steps})
        answer = self._assembled(known, candidates, odds)
        return replace(answer, probabilities=self._probabilities(chances))

    def _survey(self) -> Work[tuple[Scores, Scores]]:
        """Score the starts of an answer, for this document and for none."""
        score = partial(self.session.score, prefixes=self.plan.prefixes)
        baseline: Scores = {}
        if self.plan.optional:
            baseline = yield from self.baseline.scores.get(partial(score, self.baseline.prompt))
        calibration = self.session.task.calibration
        if known := calibration and calibration.scored.get(self.source.text):
            return known.scores, baseline
        return (yield from score(self.request.prompt)), baseline

    def _written_together(self, write_object: WriteObject) -> Work[ScoredValue]:
        if not self.plan.together:
            self.session.usage += Usage(self.session.engine.count_tokens(self.request.prompt))
            return ScoredValue({}, {})
        try:
            written = yield from write_object(self.plan.together_constraint)
        except NoAnswerError as error:
            if isinstance(error.partial, dict):
                error.partial.pop(SPARE_KEY, None)
            raise
        return written.without({(SPARE_KEY,)})

    def _is_made_up(self, required: ScoredValue) -> Work[bool]:
        """Tell whether the model would have written its required texts as readily with no text."""
        values = copyable_values(required.value, self.plan.constraint.expected)
        # A model with nothing to say may echo the request, and that is no invention.
        asked = SourceIndex(self.baseline.prompt.messages[-1].content, None)
        texts = {
            path: value
            for path, value in values.items()
            if isinstance(value, str) and not asked.occurrences(value.strip(punctuation))
        }
        if not texts or any(map(self.source.occurrences, values.values())):
            return False
        top = {str(path[0]): texts[path] for path in texts if len(path) == 1}
        gains = yield from self._document_gains(top, required)
        return all(gain < _MOST_GAIN_OF_AN_INVENTION for gain in gains.values())

    def _written_separately(self, required: ScoredValue) -> Work[ScoredValue | None]:
        """Let the model write each free field, side by side, after the required ones."""
        keys, context = self.plan.free, ""
        if not keys:
            return ScoredValue({}, {})
        for key in self.plan.context:
            member = f"{dumps(key)}: {dumps(required.value[key])}, "
            context += member if len(context + member) <= _LONGEST_CONTEXT else ""

        def is_over(text: str) -> bool:
            return _has_ended(text, context) or find_repetition(text) is not None

        everywhere = self.session.task.verbatim
        request = held_request(
            self.request, self.plan.free_constraint, self.source, everywhere=everywhere
        )
        branches = tuple(opening(key, context) for key in keys)
        completion = yield from self.session.ask(
            replace(request, branches=branches, observer=is_over), is_aside=True
        )
        values: dict[str, Json] = {}
        steps: dict[JsonPath, DecodeStep] = {}
        for key, branch in zip(keys, completion.branches, strict=True):
            is_complete = branch.finish_reason is FinishReason.COMPLETE
            if not (is_complete or _has_ended(branch.text, context)):
                return None
            end = next(span.end for span in value_spans(branch.text) if span.path == (key,))
            closed = Generation(branch.text[:end] + "}", branch.steps)
            mended = yield from postprocessing.mended(self.session, request, closed, self.source)
            scored = ScoredValue.of(mended)
            values[key], steps[key,] = scored.value[key], scored.steps[key,]
        return ScoredValue(values, steps)

    def _candidates(self, written: ScoredValue) -> Work[list[Candidate]]:
        nothing = (None,) if self.source.occurrences("null") else (None, "null")
        given = {key: value for key, value in written.value.items() if value not in nothing}
        lacking = {key: v for key, v in given.items() if not self.source.occurrences(v)}
        gains = yield from self._document_gains(lacking, written)
        root = self.plan.constraint.expected
        return [
            Candidate(
                key,
                value,
                written.steps[key,].logprob or 0,
                document_gain=gains.get(key, 0),
                is_reworded=False in root.at(key).stated("x-verbatim"),
                is_formed=root.at(key).has_form,
            )
            for key, value in given.items()
        ]

    def _document_gains(
        self, values: Mapping[str, Json], answer: ScoredValue
    ) -> Work[dict[str, float]]:
        """Measure, in nats, how much likelier each value is with the document than with none."""
        if not values:
            return {}
        starts = {key: f"{opening(key)} {dumps(values[key])}".removesuffix('"') for key in values}
        prefixes = [*starts.values(), *map(opening, starts)]
        alone = yield from self.session.score(self.baseline.prompt, prefixes)
        return {
            key: (answer.steps[key,].logprob or 0) - (alone[start] - alone[opening(key)])
            for key, start in starts.items()
        }

    def _option_chances(self, key: str, scores: Scores, baseline: Scores) -> list[float]:
        task, prefixes = self.session.task, self.plan.option_prefixes(key)
        if task.calibration:
            return presence.softmax(
                [scores[p] - task.calibration.means.get(p, 0) for p in prefixes]
            )
        if task.ranks:
            return presence.softmax([scores[prefix] for prefix in prefixes])
        return presence.option_chances(prefixes, scores, baseline)

    def _assembled(
        self, known: ScoredValue, candidates: list[Candidate], odds: Mapping[str, float]
    ) -> ScoredValue:
        """Add the candidates that are kept, with the chance of each in its confidence."""
        members, steps, guesses = dict(known.value), dict(known.steps), []
        for each in candidates:
            chance = presence.logistic(odds.get(each.key, math.inf))
            step = steps.get((each.key,), DecodeStep(0, 0, each.logprob))
            if not presence.is_kept(each, chance, self.source):
                guesses.append(pointer([each.key]))
                steps[each.key,] = DecodeStep(0, 0, math.log(1 - chance))
                continue
            steps[each.key,] = replace(step, logprob=each.logprob + math.log(chance))
            if each.value is not None:
                members[each.key] = each.value
        self.session.notes = [
            note for note in self.session.notes if not (note.fields and note.fields[0] in guesses)
        ]
        if guesses:
            message = f"Left empty, since the text does not seem to give them: {named(guesses)}."
            self.session.note(NoteKind.GUESS, message, *guesses)
        root = self.plan.constraint.expected
        kept = (key for key in root.keys if key in members or key in root.required)
        return ScoredValue({key: members.get(key) for key in kept}, steps)

    def _probabilities(self, chances: Mapping[str, list[float]]) -> dict[str, dict[str, float]]:
        return {
            pointer([key]): {
                option if isinstance(option, str) else dumps(option): chance
                for option, chance in zip(self.plan.options[key], found, strict=True)
            }
            for key, found in chances.items()
            if self.session.task.ranks
        }


def _has_ended(text: str, context: str) -> bool:
    """Tell whether the member after the context is finished.

    After a number it takes a token beyond the comma to see whether the model meant `1,250`.
    """
    member = "{" + text[len(context) + 1 :]
    span = next(value_spans(member), None)
    if span is None or span.is_open_string:
        return False
    written = member[span.start : span.end]
    if written.startswith('"') or written in ("null", "true", "false"):
        return True
    return len(member) >= span.end + 2
