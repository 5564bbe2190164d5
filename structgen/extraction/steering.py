"""Leads a text to its required phrases, around its banned ones, and to an end.

The grammar acts at the last moment. It forbids an end without a phrase, so the model rambles, and
the space after a banned word, so the model misspells it. Here the answer is taken back to where
that happened, and goes on another way.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from structgen.compiler.gbnf.matcher import mismatch
from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import DecodeStep, FinishReason, Message, Prompt, Request
from structgen.extraction.inquiry import Inquiry
from structgen.extraction.loops import Loop
from structgen.extraction.passages import Passage, Passages
from structgen.records import Note, NoteKind
from structgen.text.exact_json import dumps

_END_TOKEN = re.compile(r"(<[^>]+>|\[[^\]]+\])?")
_CHARACTERS_TO_A_PAUSE = 100
_MOST_TURNS = 32
_SHUNNED_BIAS = -100.0
_MOST_CUTS_OF_A_PASSAGE = 3
_TOKENS_OF_A_CLAUSE = 12
_WORDS_OF_A_CLAUSE = 4


class Course(NamedTuple):
    """The answer is `text`, or else is to go on from it."""

    text: str
    is_finished: bool = False


class Steering:
    """For one answer under a constraint that `needs_steering`."""

    def __init__(self, inquiry: Inquiry, constraint: Constraint, max_tokens: int) -> None:
        self._inquiry = inquiry
        self._constraint = constraint
        self._passages = Passages(constraint)
        self._max_tokens = max_tokens
        self._next_pause = _CHARACTERS_TO_A_PAUSE
        self._settled = 0
        self._turns = 0
        self._offered: set[tuple[str, str]] = set()
        self._cuts: Counter[str] = Counter()
        self._shunned: defaultdict[str, set[str]] = defaultdict(set)
        self._is_biased = False

    def biased(self, request: Request) -> Request:
        """Against the tokens with which a banned phrase has started at this point."""
        shunned = dict.fromkeys(self._shunned.get(request.prefill, ()), _SHUNNED_BIAS)
        self._is_biased = bool(shunned)
        bias = {**request.sampling.logit_bias, **shunned}
        return replace(request, sampling=replace(request.sampling, logit_bias=bias))

    def pauses(self, text: str) -> bool:
        """An observer sees only text, so now and then it halts for `review` to see the steps."""
        if self._is_biased:  # The bias is for one token.
            return len(text) > self._settled
        if len(text) < self._next_pause:
            return False
        self._next_pause = len(text) * 5 // 4 + _CHARACTERS_TO_A_PAUSE
        passage = self._passages.open_in(text)
        if passage is None:
            return False
        return bool(passage.banned or passage.missing) or self._spare_words(passage) <= 0

    def review(
        self, text: str, steps: Sequence[DecodeStep], finish_reason: FinishReason, loop: Loop | None
    ) -> Course | None:
        """None where the answer is to stand as it ended, well or badly."""
        course = self._turn(text, steps, finish_reason, loop) if self._turns < _MOST_TURNS else None
        if course is None:
            return Course(text) if finish_reason is FinishReason.HALTED and loop is None else None
        self._turns += 1
        self._settled = len(course.text)
        self._next_pause = self._settled + _CHARACTERS_TO_A_PAUSE
        return course

    def _turn(
        self, text: str, steps: Sequence[DecodeStep], finish_reason: FinishReason, loop: Loop | None
    ) -> Course | None:
        new = [step for step in steps if step.start >= self._settled]
        for number, step in enumerate(new):
            if step.preferred is None or not (
                passage := self._passages.open_in(text[: step.start])
            ):
                continue
            course = self._around_ban(passage, text[: step.start], new[:number], step.preferred)
            if course := course or self._where_overruled(passage, step.preferred):
                return course
        if finish_reason is FinishReason.MAX_TOKENS:
            return self._within_budget(text, steps)
        passage = self._passages.open_in(text[: loop.start + len(loop.unit)] if loop else text)
        if passage and loop and (passage.phrases or self._constraint.words.max_words):
            return self._ended(passage, Note(NoteKind.LOOP, f"{loop}, so the text ends there."))
        if (
            passage
            and passage.missing
            and finish_reason is FinishReason.STOP_TEXT
            and not passage.is_quoted
        ):
            return self._ended(passage)
        return None

    def _around_ban(
        self, passage: Passage, text: str, steps: Sequence[DecodeStep], wanted: str
    ) -> Course | None:
        """Back to the token that began the phrase, if `wanted` would have finished one."""
        if passage.bans(wanted) or not passage.bans(passage.said + wanted):
            return None
        for step in reversed(steps):
            before, token = text[: step.start], text[step.start : step.end]
            if passage.bans(text[step.start :] + wanted):
                if not token or token in self._shunned[before]:
                    return None
                self._shunned[before].add(token)
                return Course(before)
        return None

    def _where_overruled(self, passage: Passage, wanted: str) -> Course | None:
        rest, quote, _ = wanted.partition('"')
        if quote if passage.is_quoted else _END_TOKEN.fullmatch(wanted):
            passage = replace(passage, said=passage.said + rest * passage.is_quoted)
            return (self._led_on(passage) or self._ended(passage)) if passage.missing else None
        if self._spare_words(replace(passage, said=passage.said + wanted)) < 0:
            return self._ended(passage, _shortened("--max-words"))
        return None

    def _led_on(self, passage: Passage) -> Course | None:
        """Where there is room, the model makes a clause of the phrase. It gets one chance."""
        phrase, missing = passage.missing[0], " ".join(passage.missing)
        needed = self._tokens(f"{passage.open_text} {missing}") + _TOKENS_OF_A_CLAUSE
        has_room = needed <= self._max_tokens and self._spare_words(passage) >= _WORDS_OF_A_CLAUSE
        if not has_room or (passage.before, phrase) in self._offered:
            return None
        self._offered.add((passage.before, phrase))
        for longer in passage.leading_to(phrase):
            if self._course_to(longer.open_text):
                self._note_put_in([phrase])
                return Course(longer.open_text)
        return None

    def _within_budget(self, text: str, steps: Sequence[DecodeStep]) -> Course | None:
        """Only a passage that must say something gives way; any other answer is cut off."""
        for passage in self._passages.all_in(text)[::-1]:
            self._cuts[passage.before] += 1
            if not passage.phrases or self._cuts[passage.before] > _MOST_CUTS_OF_A_PASSAGE:
                continue
            if (most := self._share_of(passage)) < len(steps):
                length = max(0, steps[most].start - len(passage.before))
                passage = replace(passage, said=passage.said[:length])
            if course := self._ended(passage, _shortened("--max-tokens")):
                return course
        return None

    def _ended(self, passage: Passage, reason: Note | None = None) -> Course | None:
        """The longest ending that fits. With no `reason`, the model had finished by itself."""
        most = self._share_of(passage)
        for shorter in passage.shortenings(is_whole=reason is None):
            if shorter.said and self._spare_words(shorter) < 0:
                continue
            courses = (self._course_to(each.closed_text) for each in shorter.endings())
            course = next(filter(None, courses), None)
            if course and self._tokens(course.text) <= (most if shorter.said else self._max_tokens):
                self._note_put_in(shorter.missing)
                if reason:
                    self._inquiry.note(reason.kind, reason.message)
                return course
        return None

    def _share_of(self, passage: Passage) -> int:
        """The token at which it must end. What follows gets more each time that they run out."""
        if not (passage.is_quoted or self._constraint.pattern):
            return self._max_tokens
        used = self._tokens(passage.before)
        return used + ((self._max_tokens - used) >> self._cuts[passage.before])

    def _spare_words(self, passage: Passage) -> float:
        most = self._constraint.words.max_words or float("inf")
        return most - len(" ".join([passage.said, *passage.missing]).split())

    def _course_to(self, text: str) -> Course | None:
        """None unless the text is an answer, or the start of one."""
        found = mismatch(self._constraint.rules, text)
        return None if found and found.offset < len(text) else Course(text, found is None)

    def _tokens(self, text: str) -> int:
        return self._inquiry.engine.count_tokens(Prompt((Message("user", text),), raw=True))

    def _note_put_in(self, phrases: Sequence[str]) -> None:
        for phrase in phrases:
            self._inquiry.note(
                NoteKind.STEERED, f"Put in {dumps(phrase)}, which the model left out."
            )


def _shortened(option: str) -> Note:
    return Note(NoteKind.SHORTENED, f"The text was ended early, to keep within {option}.")
