"""Plans forward passes over a cache in which each slot has cells of its own.

llama.cpp runs such a batch in one pass only if its slots are neighbours and each has the same
number of tokens. Any other batch costs a reading of all the weights for each piece of it.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from typing import NamedTuple, Self

from structgen.engine.llama.runtime.context import CELL_STEP

# What each adds to a pass, in tokens, as fitted to timings of small models on x86.
_ATTENTION_COST = 1.0  # A slot, beyond its tokens.
_LOGITS_COST = 0.3
_SHORTEST_DOCUMENT = 16
_SHORTEST_CUT = 64  # Fewer tokens would save less attention than one more pass costs.


class UnreadTokens(NamedTuple):
    """A slot's unread tokens: some that must be read, then drafts, each with its chance."""

    slot: int
    required: int
    drafts: Sequence[float] = ()

    def cut_at_step(self, cached: int) -> Self:
        """Return the tokens up to the next step of cells, which need not attend over one more."""
        ahead = CELL_STEP - cached % CELL_STEP
        if _SHORTEST_CUT <= ahead <= self.required - _SHORTEST_DOCUMENT:
            return self._replace(required=ahead, drafts=())
        return self

    @property
    def length(self) -> int:
        return self.required + len(self.drafts)

    def worth(self, count: int) -> float:
        """Return how many of the first `count` tokens are expected to be kept."""
        return min(count, self.required) + sum(self.drafts[: max(0, count - self.required)])


class LockstepPass(NamedTuple):
    """Neighbouring slots that each read `width` tokens. One that has fewer is padded."""

    slots: range
    width: int


def plan_pass(
    backlogs: Sequence[UnreadTokens], most_tokens: int, weights_cost: float
) -> LockstepPass:
    """Choose the next pass. `weights_cost` is what reading the weights adds to one, in tokens.

    Documents are read first, a long one alone and short neighbours together. Then all the answers
    advance, by the number of tokens that keeps the most for the cost of the pass. Leaving out the
    answers that have little to read would only add passes later.
    """
    documents = [each for each in backlogs if each.required >= _SHORTEST_DOCUMENT]
    if documents:
        runs = _neighbours(documents)
        spans = [run[a:b] for run in runs for a, b in combinations(range(len(run) + 1), 2)]
        options = [(span, each.required) for span in spans for each in span]
    else:
        run = max(_neighbours(backlogs), key=len)[:most_tokens]
        options = [(run, count) for count in range(1, max(each.length for each in run) + 1)]

    def kept_for_cost(option: tuple[list[UnreadTokens], int]) -> float:
        span, count = option
        token_cost = 1 if documents else 1 + _LOGITS_COST
        cost = weights_cost + len(span) * (_ATTENTION_COST + count * token_cost)
        return sum(each.worth(count) for each in span) / cost

    fitting = ((span, min(count, most_tokens // len(span))) for span, count in options)
    span, count = max(fitting, key=kept_for_cost)
    return LockstepPass(range(span[0].slot, span[-1].slot + 1), count)


def _neighbours(backlogs: Sequence[UnreadTokens]) -> Iterator[list[UnreadTokens]]:
    numbered = enumerate(sorted(backlogs))
    for _, run in groupby(numbered, lambda pair: pair[1].slot - pair[0]):
        yield [backlog for _, backlog in run]
