"""Guesses at the next tokens, from where the last few stood earlier in the prompt or answer."""

from array import array
from dataclasses import dataclass, field

from structgen.engine.llama.search import MOST_OUTPUTS_IN_A_READ
from structgen.engine.llama.tiles import FIRST_STAND_IN
from structgen.engine.llama.writing import Writing

_LONGEST_MATCH = 6
_MEMORY = 0.98


@dataclass(frozen=True)
class Draft:
    """`matched` tokens before these were the same where the draft was found."""

    tokens: list[int] = field(default_factory=list)
    matched: int = 0


class Drafter:
    """A token is drafted while its chance of being right is above `price`.

    The price is what one more token adds to a pass of the model, as a share of what a pass of its
    own would cost it. The chances are learned as it goes, by the length of the match.
    """

    def __init__(self) -> None:
        self.price = 1.0
        self._hit_rates = [length / (length + 1) for length in range(_LONGEST_MATCH + 1)]

    def propose(self, tokens: list[int], writing: Writing) -> Draft:
        if self.price >= 1:
            return Draft()
        matched, start = _latest_longest_match(tokens)
        most = min(MOST_OUTPUTS_IN_A_READ - 1, writing.room - len(writing.tokens))
        trial, chance = writing.fork(), 1.0
        for length, token in enumerate(tokens[start : start + most], matched):
            chance *= self._hit_rates[min(length, _LONGEST_MATCH)]
            if chance <= self.price or trial.finish_reason is not None or token >= FIRST_STAND_IN:
                break
            trial.take(token)
        return Draft(trial.tokens[len(writing.tokens) :], matched)

    def learn(self, draft: Draft, taken: list[int]) -> None:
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
