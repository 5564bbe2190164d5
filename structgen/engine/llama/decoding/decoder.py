"""The interface between a decoder and the scheduler, and the usual token-by-token decoder."""

from array import array
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Protocol

from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, Logits
from structgen.engine.protocol import FinishReason

MAX_QUERY_OUTPUTS = 8

_LONGEST_MATCH = 6
_HIT_RATE_DECAY = 0.98
_REMEMBERED_TOKENS = 1024
_MATCHES_COMPARED = 3


class GuessKind(NamedTuple):
    """What a guess rests on: a match of `length` tokens, in an earlier answer or in the sequence.

    A match `is_contested` if it went on in different ways, as it does where a value starts.
    """

    is_answer: bool
    length: int
    is_contested: bool


@dataclass(frozen=True)
class LogitsQuery:
    """Asks for the logits after each of the last `outputs` of these tokens.

    `tokens` is the whole sequence, prompt included. Only the scheduler knows what is cached. It may
    leave out any of the last tokens that are drafts, whose chances of being right are `drafts`.
    The logits at the positions in `unwanted` will not be looked at.
    """

    tokens: list[int]
    outputs: int = 1
    drafts: Sequence[float] = ()
    unwanted: Container[int] = ()


class Decoder(Protocol):
    """A way to find an answer: it asks for logits by `queries`, and is given them by `advance`."""

    @property
    def width(self) -> int:
        """The most queries that the decoder makes at once."""

    @property
    def best(self) -> Hypothesis:
        """The best answer so far. Decoding is over once it has a finish reason."""

    @property
    def scores(self) -> Mapping[str, float]: ...

    def queries(self) -> list[LogitsQuery]: ...

    def advance(self, logits: list[list[Logits]]) -> None:
        """Take the logits that the last `queries` asked for."""


@dataclass(frozen=True)
class DraftTokens:
    """Guessed next tokens. Each has its chance of being kept, and the kind of guess that it is.

    The kind is None for a token that the grammar forces after those before it.
    """

    tokens: list[int] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    kinds: list[GuessKind | None] = field(default_factory=list)


class PromptLookup:
    """Speculative decoding that drafts what followed the last few tokens on an earlier occasion.

    It looks in the sequence itself, where values are copied from, and in recent answers, which have
    the same keys and layout. A token is drafted while its chance of being right is above `price`.
    The chances are learned from earlier drafts, for each kind of guess.
    """

    def __init__(self) -> None:
        self.price = 1.0
        self._answers: list[int] = []
        self._hit_rates: dict[GuessKind, float] = {}

    def remember(self, answer: list[int]) -> None:
        """Keep a finished answer to draft from."""
        self._answers = [*self._answers, *answer, FIRST_PLACEHOLDER][-_REMEMBERED_TOKENS:]

    def propose(self, tokens: list[int], hypothesis: Hypothesis) -> DraftTokens:
        draft, chance = DraftTokens(), 1.0
        if self.price >= 1:
            return draft
        most = min(MAX_QUERY_OUTPUTS - 1, hypothesis.token_limit - len(hypothesis.tokens))
        trial, known = hypothesis.fork(), len(hypothesis.tokens)
        while len(draft.tokens) < most:
            guess = self._guess(tokens + draft.tokens, trial)
            if guess is None or (chance := chance * self._hit_rate(guess[0])) <= self.price:
                break
            trial.append(guess[1])
            if trial.finish_reason is None:
                trial.append_forced()
            if trial.finish_reason:  # No logits are needed after the last choice.
                break
            added = trial.tokens[known + len(draft.tokens) : known + most]
            draft.tokens.extend(added)
            draft.chances.extend([chance] * len(added))
            draft.kinds.extend([guess[0], *[None] * len(added)][: len(added)])
        return draft

    def observe(self, draft: DraftTokens, taken: list[int]) -> None:
        """Update the hit rates from the tokens that were really taken after a draft."""
        for guess, kind, token in zip(draft.tokens, draft.kinds, taken, strict=False):
            if kind:
                rate = self._hit_rate(kind)
                self._hit_rates[kind] = rate + (1 - _HIT_RATE_DECAY) * ((guess == token) - rate)
            if guess != token:
                break

    def _hit_rate(self, kind: GuessKind) -> float:
        at_first = 1 / _MATCHES_COMPARED if kind.is_contested else kind.length / (kind.length + 1)
        return self._hit_rates.get(kind, at_first)

    def _guess(self, tokens: list[int], trial: Hypothesis) -> tuple[GuessKind, int] | None:
        """Return the likelier of the two sources' next tokens that the grammar allows."""
        guesses = []
        for is_answer, source in ((False, tokens), (True, self._answers)):
            length, following = _after_longest_match(tokens, source)
            if following and following[0] < FIRST_PLACEHOLDER and trial.allows(following[0]):
                kind = GuessKind(is_answer, length, len(set(following)) > 1)
                guesses.append((kind, following[0]))
        return max(guesses, key=lambda guess: self._hit_rate(guess[0]), default=None)


class TokenDecoder:
    """Samples one token after another. Drafts only save passes, and never change a token."""

    width = 1
    scores: Mapping[str, float] = {}

    def __init__(
        self, prompt: list[int], start: Hypothesis, sampler: TokenSampler, drafter: PromptLookup
    ) -> None:
        self.best = start
        self._prompt = prompt
        self._sampler = sampler
        self._drafter = drafter
        self._draft = DraftTokens()
        if start.finish_reason is None:
            start.append_forced()

    def queries(self) -> list[LogitsQuery]:
        tokens = self._prompt + self.best.tokens
        self._draft = draft = self._drafter.propose(tokens, self.best)
        forced = {at for at, kind in enumerate(draft.kinds, len(tokens) - 1) if kind is None}
        return [LogitsQuery(tokens + draft.tokens, 1 + len(draft.tokens), draft.chances, forced)]

    def advance(self, logits: list[list[Logits]]) -> None:
        hypothesis, (rows,) = self.best, logits
        known = len(hypothesis.tokens)
        added: list[int] = []
        read = self._draft.tokens[: len(rows) - 1]
        while hypothesis.finish_reason is None and added == read[: len(added)]:
            self._step(self._sampler.biased(rows[len(added)]))
            added = hypothesis.tokens[known:]
        self._drafter.observe(self._draft, added)

    def _step(self, logits: Logits) -> None:
        hypothesis = self.best
        token = self._sampler.sample(logits, hypothesis)
        if token is None:
            hypothesis.finish_reason = FinishReason.DEAD_END
            return
        self._sampler.commit(token, logits, hypothesis)
        if hypothesis.finish_reason is None:
            hypothesis.append_forced()


def _after_longest_match(tokens: list[int], source: list[int]) -> tuple[int, list[int]]:
    """Find the longest suffix of `tokens` in `source`.

    Return its length, and the token after each of its last few occurrences, the latest first.
    """
    # As bytes, four to a token, they can be searched at the speed of C.
    text, ending = array("I", source).tobytes(), array("I", tokens[-_LONGEST_MATCH:]).tobytes()

    def following(length: int) -> Iterator[int]:
        suffix, limit = ending[-4 * length :], len(text) - 4
        while (found := text.rfind(suffix, 0, limit)) >= 0:
            if found % 4 == 0:
                yield source[found // 4 + length]
            limit = found + len(suffix) - 1

    for length in range(len(ending) // 4, 0, -1):
        if found := list(islice(following(length), _MATCHES_COMPARED)):
            return length, found
    return 0, []
