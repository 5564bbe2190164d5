"""The interface between a decoder and the scheduler, and the usual token-by-token decoder."""

from array import array
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, Logits
from structgen.engine.protocol import FinishReason

MAX_QUERY_OUTPUTS = 8


_LONGEST_MATCH = 6
_HIT_RATE_DECAY = 0.98
_REMEMBERED_TOKENS = 1024

GuessKind = tuple[bool, int]
"""Whether a guess comes from an earlier answer, and the length of the match that it follows."""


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
    The chances are learned from earlier drafts, by the source and the length of the match.
    """

    def __init__(self) -> None:
        self.price = 1.0
        self._answers: list[int] = []
        self._hit_rates = {
            (is_answer, length): length / (length + 1)
            for is_answer in (False, True)
            for length in range(_LONGEST_MATCH + 1)
        }

    def remember(self, answer: list[int]) -> None:
        """Keep a finished answer to draft from."""
        self._answers = [*self._answers, *answer, FIRST_PLACEHOLDER][-_REMEMBERED_TOKENS:]

    def propose(self, tokens: list[int], hypothesis: Hypothesis) -> DraftTokens:
        draft, chance = DraftTokens(), 1.0
        if self.price >= 1:
            return draft
        most = min(MAX_QUERY_OUTPUTS - 1, hypothesis.token_limit - len(hypothesis.tokens))
        trial, known = hypothesis.fork(), len(hypothesis.tokens)
        while len(draft.tokens) < most and trial.finish_reason is None:
            guess = self._guess(tokens + draft.tokens, trial)
            if guess is None or (chance := chance * self._hit_rates[guess[0]]) <= self.price:
                break
            trial.append(guess[1])
            if trial.finish_reason is None:
                trial.append_forced()
            added = trial.tokens[known + len(draft.tokens) : known + most]
            draft.tokens.extend(added)
            draft.chances.extend([chance] * len(added))
            draft.kinds.extend([guess[0], *[None] * len(added)][: len(added)])
        return draft

    def observe(self, draft: DraftTokens, taken: list[int]) -> None:
        """Update the hit rates from the tokens that were really taken after a draft."""
        for guess, kind, token in zip(draft.tokens, draft.kinds, taken, strict=False):
            if kind:
                rate = self._hit_rates[kind]
                self._hit_rates[kind] += (1 - _HIT_RATE_DECAY) * ((guess == token) - rate)
            if guess != token:
                break

    def _guess(self, tokens: list[int], trial: Hypothesis) -> tuple[GuessKind, int] | None:
        """Return the likelier of the two sources' next tokens that the grammar allows."""
        guesses = []
        for is_answer, source in ((False, tokens), (True, self._answers)):
            length, token = _after_longest_match(tokens, source)
            if length and token < FIRST_PLACEHOLDER and trial.allows(token):
                guesses.append(((is_answer, length), token))
        return max(guesses, key=lambda guess: self._hit_rates[guess[0]], default=None)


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


def _after_longest_match(tokens: list[int], source: list[int]) -> tuple[int, int]:
    """Find the longest suffix of `tokens` in `source`. Return its length and the token after it."""
    # As bytes, four to a token, they can be searched at the speed of C.
    text, ending = array("I", source).tobytes(), array("I", tokens[-_LONGEST_MATCH:]).tobytes()
    for length in range(len(ending) // 4, 0, -1):
        suffix, limit = ending[-4 * length :], len(text) - 4
        while (found := text.rfind(suffix, 0, limit)) >= 0:
            if found % 4 == 0:
                return length, source[found // 4 + length]
            limit = found + len(suffix) - 1
    return 0, 0
