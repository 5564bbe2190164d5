"""Steering a text to its required phrases, around its banned ones, and to an end.

The grammar acts at the last moment. It forbids an end without a phrase, so the model rambles, and
the space after a banned word, so the model misspells it. Steering takes the answer back to where
that happened, and goes on another way.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from structgen.compiler.gbnf.match import mismatch
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import DecodeStep, FinishReason, Message, Prompt, Request
from structgen.errors import option
from structgen.extraction.decoding.loops import Loop
from structgen.extraction.session import Session
from structgen.records import Note, NoteKind
from structgen.text import exact_json
from structgen.text.exact_json import dumps
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.validation.patterns import phrase_faults

_STOPS = ".!?。！？…"
_SENTENCE_END = re.compile(r"(?<!\d)[.!?…]+[\"”’)]*(?=\s|$)|[。！？]")
_WORD_END = re.compile(r"(?<=\S)(?=\s)")
_LOOSE_ENDS = ' \t\r\n,;:-–—(["“、，'
_CUTS_OF_A_KIND = 16
_CHARACTERS_A_CUT = 4
_END_TOKEN = re.compile(r"(<[^>]+>|\[[^\]]+\])?")
_CHARACTERS_TO_A_PAUSE = 100
_MOST_TURNS = 32
_SHUNNED_BIAS = -100.0
_MOST_CUTS_OF_A_PASSAGE = 3
_TOKENS_OF_A_CLAUSE = 12
_WORDS_OF_A_CLAUSE = 4


class Redirect(NamedTuple):
    """The text from which the answer is to go on, or with `is_finished` the whole answer."""

    text: str
    is_finished: bool = False


@dataclass(frozen=True)
class Passage:
    """A text under word rules: a free answer, or with `is_quoted` a JSON string after `before`."""

    before: str
    said: str
    phrases: Sequence[str]
    banned: Sequence[str]
    is_quoted: bool = False

    @property
    def missing(self) -> list[str]:
        return [each for each in self.phrases if phrase_faults(self.said, [each], wanted=True)]

    def bans(self, text: str) -> bool:
        return bool(phrase_faults(text, self.banned, wanted=False))

    @property
    def open_text(self) -> str:
        """The whole answer so far, with this passage still open."""
        return self.before + (exact_json.dumps(self.said)[1:-1] if self.is_quoted else self.said)

    @property
    def closed_text(self) -> str:
        return self.open_text + '"' * self.is_quoted

    def leading_to(self, phrase: str) -> Iterator[Self]:
        """Yield this passage with a new clause that the phrase begins, the best form first."""
        head = self.said.rstrip()
        if head.endswith(".") and phrase[0].islower():
            yield replace(self, said=f"{head.rstrip('.')}; {phrase}")
        yield replace(self, said=f"{head} {phrase}".lstrip())

    def endings(self) -> Iterator[Self]:
        """Yield this passage with every phrase in and an end; plainer forms suit a pattern."""
        head, missing = self.said.rstrip(), self.missing
        body = head.rstrip(_STOPS + _LOOSE_ENDS)
        is_whole = any(found.end() == len(head) for found in _SENTENCE_END.finditer(head))
        if not missing:
            texts = [head] if is_whole else [f"{body}…", f"{body}.", body]
        elif not body:
            texts = [", ".join(missing), " ".join(missing)]
        else:
            stop = head[-1] if is_whole and head[-1] in _STOPS else "."
            plain = [joint.join([body, *missing]) for joint in (" ", ",", "-")]
            texts = [f"{body} ({', '.join(missing)}){stop}", plain[0] + stop, *plain]
        return (replace(self, said=text) for text in texts)

    def shortenings(self, *, is_whole: bool) -> Iterator[Self]:
        """Yield ever shorter cuts: at a sentence's end, then at a word's, then anywhere."""
        said = self.said
        sentences = [found.end() for found in _SENTENCE_END.finditer(said)]
        kinds = (
            [len(said)] * is_whole,
            [end for end in sentences if end > len(said) // 3],
            [found.end() for found in _WORD_END.finditer(f"{said} ")],
            range(0, len(said), _CHARACTERS_A_CUT),
            [0],
        )
        cuts = (cut for kind in kinds for cut in reversed(kind[-_CUTS_OF_A_KIND:]))
        return (replace(self, said=said[:cut]) for cut in dict.fromkeys(cuts))


class PassageFinder:
    """Finds passages in an unfinished answer: a whole text, or the strings with word rules."""

    def __init__(self, constraint: Constraint) -> None:
        self._words = constraint.words
        self._expected = constraint.expected if constraint.is_json else None

    def all_in(self, text: str) -> list[Passage]:
        if self._expected is None:
            return [Passage("", text, self._words.must_say, self._words.never_say)]
        return [
            found for place in value_spans(text) if (found := _field(text, place, self._expected))
        ]

    def open_in(self, text: str) -> Passage | None:
        """Return the passage in which the text stops, if any."""
        if self._expected is None:
            return self.all_in(text)[0]
        unfinished = next((place for place in value_spans(text) if place.is_open_string), None)
        return _field(text, unfinished, self._expected) if unfinished else None


class Steering:
    """Steers one answer under a constraint that `needs_steering`."""

    def __init__(self, session: Session, constraint: Constraint, max_tokens: int) -> None:
        self._session = session
        self._constraint = constraint
        self._finder = PassageFinder(constraint)
        self._max_tokens = max_tokens
        self._next_pause = _CHARACTERS_TO_A_PAUSE
        self._settled = 0
        self._turns = 0
        self._offered: set[tuple[str, str]] = set()
        self._cuts: Counter[str] = Counter()
        self._shunned: defaultdict[str, set[str]] = defaultdict(set)
        self._is_biased = False

    def biased(self, request: Request) -> Request:
        """Bias the request against tokens with which a banned phrase has started at this point."""
        shunned = dict.fromkeys(self._shunned.get(request.prefill, ()), _SHUNNED_BIAS)
        self._is_biased = bool(shunned)
        bias = {**request.sampling.logit_bias, **shunned}
        return replace(request, sampling=replace(request.sampling, logit_bias=bias))

    def pauses(self, text: str) -> bool:
        """Halt the answer now and then, so that `review` can see its steps."""
        if self._is_biased:  # The bias is for one token.
            return len(text) > self._settled
        if len(text) < self._next_pause:
            return False
        self._next_pause = len(text) * 5 // 4 + _CHARACTERS_TO_A_PAUSE
        passage = self._finder.open_in(text)
        if passage is None:
            return False
        return bool(passage.banned or passage.missing) or self._spare_words(passage) <= 0

    def review(
        self, text: str, steps: Sequence[DecodeStep], finish: FinishReason, loop: Loop | None
    ) -> Redirect | None:
        """Decide how the answer goes on, or return None to let it stand as it ended."""
        redirect = self._turn(text, steps, finish, loop) if self._turns < _MOST_TURNS else None
        if redirect is None:
            return Redirect(text) if finish is FinishReason.HALTED and loop is None else None
        self._turns += 1
        self._settled = len(redirect.text)
        self._next_pause = self._settled + _CHARACTERS_TO_A_PAUSE
        return redirect

    def _turn(
        self, text: str, steps: Sequence[DecodeStep], finish: FinishReason, loop: Loop | None
    ) -> Redirect | None:
        new = [step for step in steps if step.start >= self._settled]
        for number, step in enumerate(new):
            if step.preferred is None or not (passage := self._finder.open_in(text[: step.start])):
                continue
            redirect = self._around_ban(passage, text[: step.start], new[:number], step.preferred)
            if redirect := redirect or self._where_overruled(passage, step.preferred):
                return redirect
        if finish is FinishReason.MAX_TOKENS:
            return self._within_budget(text, steps)
        passage = self._finder.open_in(text[: loop.start + len(loop.unit)] if loop else text)
        if passage and loop and (passage.phrases or self._constraint.words.max_words):
            return self._ended(passage, Note(NoteKind.LOOP, f"{loop}, so the text ends there."))
        if (
            passage
            and passage.missing
            and finish is FinishReason.STOP_TEXT
            and not passage.is_quoted
        ):
            return self._ended(passage)
        return None

    def _around_ban(
        self, passage: Passage, text: str, steps: Sequence[DecodeStep], wanted: str
    ) -> Redirect | None:
        """Go back to the token that began a banned phrase, if `wanted` would have finished one."""
        if passage.bans(wanted) or not passage.bans(passage.said + wanted):
            return None
        for step in reversed(steps):
            before, token = text[: step.start], text[step.start : step.end]
            if passage.bans(text[step.start :] + wanted):
                if not token or token in self._shunned[before]:
                    return None
                self._shunned[before].add(token)
                return Redirect(before)
        return None

    def _where_overruled(self, passage: Passage, wanted: str) -> Redirect | None:
        rest, quote, _ = wanted.partition('"')
        if quote if passage.is_quoted else _END_TOKEN.fullmatch(wanted):
            passage = replace(passage, said=passage.said + rest * passage.is_quoted)
            return (self._led_on(passage) or self._ended(passage)) if passage.missing else None
        if self._spare_words(replace(passage, said=passage.said + wanted)) < 0:
            return self._ended(passage, _shortened("max_words"))
        return None

    def _led_on(self, passage: Passage) -> Redirect | None:
        """Start a clause with a missing phrase for the model to finish, once, if there is room."""
        phrase, missing = passage.missing[0], " ".join(passage.missing)
        needed = self._tokens(f"{passage.open_text} {missing}") + _TOKENS_OF_A_CLAUSE
        has_room = needed <= self._max_tokens and self._spare_words(passage) >= _WORDS_OF_A_CLAUSE
        if not has_room or (passage.before, phrase) in self._offered:
            return None
        self._offered.add((passage.before, phrase))
        for longer in passage.leading_to(phrase):
            if self._redirect_to(longer.open_text):
                self._note_put_in([phrase])
                return Redirect(longer.open_text)
        return None

    def _within_budget(self, text: str, steps: Sequence[DecodeStep]) -> Redirect | None:
        """Shorten a passage with required phrases to fit the token limit."""
        for passage in self._finder.all_in(text)[::-1]:
            self._cuts[passage.before] += 1
            if not passage.phrases or self._cuts[passage.before] > _MOST_CUTS_OF_A_PASSAGE:
                continue
            if (most := self._share_of(passage)) < len(steps):
                length = max(0, steps[most].start - len(passage.before))
                passage = replace(passage, said=passage.said[:length])
            if redirect := self._ended(passage, _shortened("max_tokens")):
                return redirect
        return None

    def _ended(self, passage: Passage, reason: Note | None = None) -> Redirect | None:
        """End the passage as late as fits. With no `reason`, the model had finished by itself."""
        most = self._share_of(passage)
        for shorter in passage.shortenings(is_whole=reason is None):
            if shorter.said and self._spare_words(shorter) < 0:
                continue
            redirects = (self._redirect_to(each.closed_text) for each in shorter.endings())
            redirect = next(filter(None, redirects), None)
            if redirect and self._tokens(redirect.text) <= (
                most if shorter.said else self._max_tokens
            ):
                self._note_put_in(shorter.missing)
                if reason:
                    self._session.note(reason.kind, reason.message)
                return redirect
        return None

    def _share_of(self, passage: Passage) -> int:
        """Return the token at which the passage must end. Each cut leaves more for what follows."""
        if not (passage.is_quoted or self._constraint.pattern):
            return self._max_tokens
        used = self._tokens(passage.before)
        return used + ((self._max_tokens - used) >> self._cuts[passage.before])

    def _spare_words(self, passage: Passage) -> float:
        most = self._constraint.words.max_words or float("inf")
        return most - len(" ".join([passage.said, *passage.missing]).split())

    def _redirect_to(self, text: str) -> Redirect | None:
        """Redirect to the text, or return None if it is neither an answer nor the start of one."""
        found = mismatch(self._constraint.rules, text)
        return None if found and found.offset < len(text) else Redirect(text, found is None)

    def _tokens(self, text: str) -> int:
        return self._session.engine.count_tokens(Prompt((Message("user", text),), raw=True))

    def _note_put_in(self, phrases: Sequence[str]) -> None:
        for phrase in phrases:
            self._session.note(
                NoteKind.STEERED, f"Put in {dumps(phrase)}, which the model left out."
            )


def _field(text: str, place: ValueSpan, expected: Expectation) -> Passage | None:
    for step in place.path:
        expected = expected.at(step)
    phrases, banned = _listed(expected, "x-must-say"), _listed(expected, "x-never-say")
    if not (phrases or banned) or text[place.start] != '"':
        return None
    content = text[place.start + 1 : place.end - (not place.is_open_string)]
    return Passage(text[: place.start + 1], _unescaped(content), phrases, banned, is_quoted=True)


def _listed(expected: Expectation, keyword: str) -> list[str]:
    stated = expected.stated(keyword)
    return [each for held in stated for each in ([held] if isinstance(held, str) else held)]


def _unescaped(content: str) -> str:
    """Decode the content of a JSON string, which may stop in the middle of an escape."""
    while True:
        try:
            return str(json.loads(f'"{content}"'))
        except ValueError:
            content = content[:-1]


def _shortened(setting: str) -> Note:
    return Note(NoteKind.SHORTENED, f"The text was ended early, to keep within {option(setting)}.")
