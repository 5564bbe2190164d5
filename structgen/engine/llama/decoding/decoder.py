"""The interface between a decoder and the scheduler, and the usual token-by-token decoder."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, Logits
from structgen.engine.protocol import FinishReason

MAX_QUERY_OUTPUTS = 8


_LONGEST_MATCH = 6
_HIT_RATE_DECAY = 0.98


@dataclass(frozen=True)
class LogitsQuery:
    """Asks for the logits after each of the last `outputs` of these tokens.

    `tokens` is the whole sequence, prompt included. Only the scheduler knows what is cached.
    """

    tokens: list[int]
    outputs: int = 1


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
    """Guessed next tokens, and the length of the match that they were found after."""

    tokens: list[int] = field(default_factory=list)
    matched: int = 0


class PromptLookup:
    """Speculative decoding that drafts what followed the last few tokens earlier in the sequence.

    A token is drafted while its chance of being right is above `price`: what one more token adds to
    a forward pass, as a share of the cost of a pass of its own. The chances are learned from
    earlier drafts, by the length of the match.
    """

    def __init__(self) -> None:
        self.price = 1.0
        self._hit_rates = [length / (length + 1) for length in range(_LONGEST_MATCH + 1)]

    def propose(self, tokens: list[int], hypothesis: Hypothesis) -> DraftTokens:
        if self.price >= 1:
            return DraftTokens()
        matched, start = _latest_longest_match(tokens)
        most = min(MAX_QUERY_OUTPUTS - 1, hypothesis.token_limit - len(hypothesis.tokens))
        trial, chance = hypothesis.fork(), 1.0
        for length, token in enumerate(tokens[start : start + most], matched):
            chance *= self._hit_rates[min(length, _LONGEST_MATCH)]
            if (
                chance <= self.price
                or trial.finish_reason is not None
                or token >= FIRST_PLACEHOLDER
            ):
                break
            trial.append(token)
        return DraftTokens(trial.tokens[len(hypothesis.tokens) :], matched)

    def observe(self, draft: DraftTokens, taken: list[int]) -> None:
        """Update the hit rates from the tokens that were really taken after a draft."""
        for length, (guess, token) in enumerate(
            zip(draft.tokens, taken, strict=False), draft.matched
        ):
            kind = min(length, _LONGEST_MATCH)
            self._hit_rates[kind] += (1 - _HIT_RATE_DECAY) * (
                (guess == token) - self._hit_rates[kind]
            )
            if guess != token:
                break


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
        self._draft = self._drafter.propose(tokens, self.best)
        return [LogitsQuery(tokens + self._draft.tokens, 1 + len(self._draft.tokens))]

    def advance(self, logits: list[list[Logits]]) -> None:
        hypothesis, (rows,) = self.best, logits
        known = len(hypothesis.tokens)
        added: list[int] = []
        while hypothesis.finish_reason is None and added == self._draft.tokens[: len(added)]:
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


def _latest_longest_match(tokens: list[int]) -> tuple[int, int]:
    """Return the length of the longest suffix that occurred before, and where it last ended."""
    # As bytes, four to a token, they can be searched at the speed of C.
    text = array("I", tokens).tobytes()
    for length in range(min(_LONGEST_MATCH, len(tokens) - 1), 0, -1):
        finish_reason, limit = text[-4 * length :], len(text) - 4
        while (found := text.rfind(finish_reason, 0, limit)) >= 0:
            if found % 4 == 0:
                return length, found // 4 + length
            limit = found + len(finish_reason) - 1
    return 0, len(tokens)
