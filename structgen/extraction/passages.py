"""A text under rules on its words, and the ways to bring phrases into it or to end it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.text import exact_json
from structgen.text.json_spans import ValueSpan, value_spans
from structgen.validation.patterns import phrase_faults

_STOPS = ".!?。！？…"
_SENTENCE_END = re.compile(r"(?<!\d)[.!?…]+[\"”’)]*(?=\s|$)|[。！？]")
_WORD_END = re.compile(r"(?<=\S)(?=\s)")
_LOOSE_ENDS = ' \t\r\n,;:-–—(["“、，'
_CUTS_OF_A_KIND = 16
_CHARACTERS_A_CUT = 4


@dataclass(frozen=True)
class Passage:
    """A free text, or with `is_quoted` a JSON string's content, after the answer's `before`."""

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
        """The answer so far."""
        return self.before + (exact_json.dumps(self.said)[1:-1] if self.is_quoted else self.said)

    @property
    def closed_text(self) -> str:
        return self.open_text + '"' * self.is_quoted

    def leading_to(self, phrase: str) -> Iterator[Self]:
        """With a new clause begun by the phrase, for the model to finish. The best is first."""
        head = self.said.rstrip()
        if head.endswith(".") and phrase[0].islower():
            yield replace(self, said=f"{head.rstrip('.')}; {phrase}")
        yield replace(self, said=f"{head} {phrase}".lstrip())

    def endings(self) -> Iterator[Self]:
        """With every phrase in, and an end. The plainer ones are for a pattern that wants them."""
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
        """Ever shorter: at a sentence's end while much is left, then a word's, then anywhere."""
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


class Passages:
    """Finds them in an unfinished answer: all of a text, or the strings with such rules."""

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
        """The one that the text stops in."""
        if self._expected is None:
            return self.all_in(text)[0]
        unfinished = next((place for place in value_spans(text) if place.is_open_string), None)
        return _field(text, unfinished, self._expected) if unfinished else None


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
    """It may stop in the middle of an escape."""
    while True:
        try:
            return str(json.loads(f'"{content}"'))
        except ValueError:
            content = content[:-1]
