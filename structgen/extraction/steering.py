"""Brings required phrases into a text, and the text to an end.

The grammar only forbids an end without them, which leaves a model to ramble until its budget is
spent. So the answer is taken back to where the model wanted to stop, and goes on from there.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from structgen.constraint import Constraint
from structgen.engine.protocol import Ending, Message, Prompt, Step
from structgen.extraction.inquiry import Inquiry
from structgen.extraction.loops import Loop
from structgen.extraction.passages import Passage, Passages
from structgen.grammar.matcher import mismatch
from structgen.records import Note
from structgen.text.exact_json import dumps

_END_TOKEN = re.compile(r"(<[^>]+>|\[[^\]]+\])?")
_CHARACTERS_TO_A_PAUSE = 100
_MOST_TURNS = 24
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

    def pauses(self, text: str) -> bool:
        """An observer sees only text, so now and then it halts for `review` to see the steps."""
        if len(text) < self._next_pause:
            return False
        self._next_pause = len(text) * 5 // 4 + _CHARACTERS_TO_A_PAUSE
        passage = self._passages.open_in(text)
        return passage is not None and (bool(passage.missing) or self._spare_words(passage) <= 0)

    def review(
        self, text: str, steps: Sequence[Step], ending: Ending, loop: Loop | None
    ) -> Course | None:
        """None where the answer is to stand as it ended, well or badly."""
        course = self._turn(text, steps, ending, loop) if self._turns < _MOST_TURNS else None
        if course is None:
            return Course(text) if ending is Ending.HALTED and loop is None else None
        self._turns += 1
        self._settled = len(course.text)
        self._next_pause = self._settled + _CHARACTERS_TO_A_PAUSE
        return course

    def _turn(
        self, text: str, steps: Sequence[Step], ending: Ending, loop: Loop | None
    ) -> Course | None:
        for step in steps:
            if step.wanted is None or step.start < self._settled:
                continue
            passage = self._passages.open_in(text[: step.start])
            if passage and (course := self._where_overruled(passage, step.wanted)):
                return course
        if loop and (passage := self._passages.open_in(text[: loop.start + len(loop.unit)])):
            return self._ended(passage, Note("loop", f"{loop}, so the text ends there."))
        return self._within_budget(text, steps) if ending is Ending.MAX_TOKENS else None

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

    def _within_budget(self, text: str, steps: Sequence[Step]) -> Course | None:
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
            self._inquiry.note("steered", f"Put in {dumps(phrase)}, which the model left out.")


def _shortened(option: str) -> Note:
    return Note("shortened", f"The text was ended early, to keep within {option}.")
