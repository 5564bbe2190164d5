"""Scores choices whole: the most promising first, a few tokens at a time."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from structgen.engine.llama.context import Logits
from structgen.engine.llama.picker import Picker, log_total
from structgen.engine.llama.search import MOST_OUTPUTS_IN_A_READ, Read
from structgen.engine.llama.writing import Writing
from structgen.engine.protocol import FinishReason, Ranking

_CHOICES_AT_ONCE = 15


@dataclass(eq=False)
class _Node:
    """A run of tokens that choices start with. `logprob` is of the whole run.

    `least_offset` is the lowest of those choices' offsets, so none can score above `bound`.
    """

    tokens: list[int]
    least_offset: float
    logprob: float = 0.0
    children: dict[int, "_Node"] = field(default_factory=dict)
    choice: str | None = None

    @property
    def bound(self) -> float:
        return self.logprob - self.least_offset

    def __lt__(self, other: "_Node") -> bool:
        return self.bound > other.bound


class Ranker:
    """Each shared run of tokens is scored once, and no logits are kept past their step."""

    def __init__(
        self,
        prompt: list[int],
        start: Writing,
        picker: Picker,
        choices: Sequence[str],
        ranking: Ranking,
    ) -> None:
        self.leader = start
        self.scores: dict[str, float] = {}
        self.width = 1 + min(_CHOICES_AT_ONCE, len(choices))
        self._prompt = prompt
        self._picker = picker
        self._margin = ranking.margin
        self._floor = -float("inf")
        self._root = self._trie(choices, ranking)
        self._frontier = [self._root]
        self._chains: list[list[_Node]] = []

    def reads(self) -> list[Read]:
        self._chains = []
        while self._is_worth_going_on() and len(self._chains) < self.width - 1:
            self._chains.append(self._chain_from(heapq.heappop(self._frontier)))
        reads = [Read(self._prompt + chain[-1].tokens, len(chain)) for chain in self._chains]
        # A cache that cannot be cut back needs one lane that holds the prompt alone.
        return reads if self._chains[0][0] is self._root else [*reads, Read(self._prompt, 0)]

    def learn(self, logits: list[list[Logits]]) -> None:
        for chain, rows in zip(self._chains, logits, strict=False):
            for node, row in zip(chain, rows, strict=True):
                self._score_children(node, self._picker.biased(row), chain)
        if not self._is_worth_going_on():
            self.leader.text = max(self.scores, key=self.scores.__getitem__, default="")
            self.leader.finish_reason = (
                FinishReason.COMPLETE if self.scores else FinishReason.DEAD_END
            )

    def _is_worth_going_on(self) -> bool:
        return bool(self._frontier) and self._frontier[0].bound > self._floor

    def _chain_from(self, node: _Node) -> list[_Node]:
        """Goes on for as long as there is one way to go."""
        chain = [node]
        while node is not self._root and len(chain) < MOST_OUTPUTS_IN_A_READ:
            onward = [child for child in chain[-1].children.values() if child.children]
            if len(onward) != 1:
                break
            chain += onward
        return chain

    def _score_children(self, node: _Node, logits: Logits, chain: list[_Node]) -> None:
        total = log_total(logits)
        for token, child in node.children.items():
            child.logprob = node.logprob + float(logits[token]) - total
            if child.choice is not None:
                self.scores[child.choice] = child.bound
                self._floor = max(self._floor, child.bound - self._margin)
            elif child not in chain:
                heapq.heappush(self._frontier, child)

    def _trie(self, choices: Sequence[str], ranking: Ranking) -> _Node:
        """Each choice ends in the end token, or `tea` could never lose to `tea cake`."""
        vocabulary = self.leader.vocabulary
        root = _Node([], -float("inf"))
        end = [] if vocabulary.end is None else [vocabulary.end]
        for choice in choices:
            node, offset = root, ranking.offsets.get(choice, 0.0)
            for token in vocabulary.tokenize_exactly(self.leader.lead + choice) + end:
                node = node.children.setdefault(token, _Node([*node.tokens, token], offset))
                node.least_offset = min(node.least_offset, offset)
            node.choice = choice
        return root
