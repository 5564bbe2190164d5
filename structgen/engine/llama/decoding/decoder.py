"""The seam between a way of finding an answer and the scheduler that runs the model for it."""

from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.runtime.context import FIRST_PLACEHOLDER, Logits
from structgen.engine.protocol import FinishReason

MAX_QUERY_OUTPUTS = 8


@dataclass(frozen=True)
class LogitsQuery:
    """Asks for the logits after each of the last `outputs` of these tokens.

    A read names its tokens from the first. What is cached, and where, is the scheduler's concern.
    """

    tokens: list[int]
    outputs: int = 1


class Decoder(Protocol):
    @property
    def width(self) -> int:
        """The most reads that it asks for at once."""

    @property
    def best(self) -> Hypothesis:
        """The best answer so far. The search is over once that has an ending."""

    @property
    def scores(self) -> Mapping[str, float]: ...

    def queries(self) -> list[LogitsQuery]: ...

    def advance(self, logits: list[list[Logits]]) -> None:
        """Is given what the last `queries` asked for."""


# JOINED from structgen.engine.llama.drafts: Guesses at the next tokens, from where the last few stood earlier in the prompt or answer.

_LONGEST_MATCH = 6
_MEMORY = 0.98


@dataclass(frozen=True)
class DraftTokens:
    """`matched` tokens before these were the same where the draft was found."""

    tokens: list[int] = field(default_factory=list)
    matched: int = 0


class PromptLookup:
    """A token is drafted while its chance of being right is above `price`.

    The price is what one more token adds to a pass of the model, as a share of what a pass of its
    own would cost it. The chances are learned as it goes, by the length of the match.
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
        for length, (guess, token) in enumerate(
            zip(draft.tokens, taken, strict=False), draft.matched
        ):
            kind = min(length, _LONGEST_MATCH)
            self._hit_rates[kind] += (1 - _MEMORY) * ((guess == token) - self._hit_rates[kind])
            if guess != token:
                break


def _latest_longest_match(tokens: list[int]) -> tuple[int, int]:
    """How many of the last tokens stood together before, and where what followed them starts."""
    # As bytes, four to a token, they can be searched at the speed of C.
    text = array("I", tokens).tobytes()
    for length in range(min(_LONGEST_MATCH, len(tokens) - 1), 0, -1):
        finish_reason, limit = text[-4 * length :], len(text) - 4
        while (found := text.rfind(finish_reason, 0, limit)) >= 0:
            if found % 4 == 0:
                return length, found // 4 + length
            limit = found + len(finish_reason) - 1
    return 0, len(tokens)


# JOINED from structgen.engine.llama.stepping: The usual search: one token after another.


class TokenDecoder:
    """A draft only saves passes of the model: each token is still picked from its own logits."""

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
