"""Plans forward passes over a cache in which each slot has cells of its own.

llama.cpp runs such a batch in one pass only if its slots are neighbours and each has the same
number of tokens. Any other batch costs a reading of all the weights for each piece of it.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, groupby
from typing import NamedTuple

_ATTENTION_COST = 0.75  # What a slot adds to a pass beyond its tokens, in tokens.


class Backlog(NamedTuple):
    """A slot's unread tokens: some that must be read, then drafts, each with its chance."""

    slot: int
    required: int
    drafts: Sequence[float] = ()

    @property
    def length(self) -> int:
        return self.required + len(self.drafts)

    def worth(self, count: int) -> float:
        """Return how many of the first `count` tokens are expected to be kept."""
        return min(count, self.required) + sum(self.drafts[: max(0, count - self.required)])


class LockstepPass(NamedTuple):
    """Neighbouring slots that each read `count` tokens. One that has fewer is padded."""

    slots: range
    count: int


def plan_pass(backlogs: Sequence[Backlog], most_tokens: int, weights_cost: float) -> LockstepPass:
    """Choose the pass that keeps the most tokens for its cost.

    `weights_cost` is what reading the weights adds to any pass, in tokens. So a document is read
    by itself, short ones together, and answers advance by as many tokens as most of them can use.
    """
    return max(
        candidate
        for run in _neighbours(backlogs)
        for candidate in _candidates(run, most_tokens, weights_cost)
    )[-1]


def _neighbours(backlogs: Sequence[Backlog]) -> Iterator[list[Backlog]]:
    numbered = enumerate(sorted(backlogs))
    for _, run in groupby(numbered, lambda pair: pair[1].slot - pair[0]):
        yield [backlog for _, backlog in run]


def _candidates(
    run: list[Backlog], most_tokens: int, weights_cost: float
) -> Iterator[tuple[float, int, LockstepPass]]:
    """Yield the best pass for each count of tokens, after its yield and a tie-breaker."""
    ends = {end for each in run for end in range(max(1, each.required), each.length + 1)}
    for count in {min(end, most_tokens) for end in ends}:
        totals = [0.0, *accumulate(each.worth(count) for each in run)]
        slot_cost, most_slots = _ATTENTION_COST + count, most_tokens // count
        rate, start, end = max(
            ((totals[end] - totals[start]) / (weights_cost + (end - start) * slot_cost), start, end)
            for start, end in combinations(range(len(totals)), 2)
            if end - start <= most_slots
        )
        yield rate, -count, LockstepPass(range(run[start].slot, run[end - 1].slot + 1), count)
