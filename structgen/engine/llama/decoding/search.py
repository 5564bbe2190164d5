"""The decoders that follow several sequences at once: beams, ranked choices and branches."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from structgen.engine.llama.decoding.decoder import MAX_QUERY_OUTPUTS, LogitsQuery, TokenDecoder
from structgen.engine.llama.decoding.hypothesis import Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler, best_allowed, log_total
from structgen.engine.llama.runtime.context import Logits
from structgen.engine.protocol import FinishReason, Observer, Ranking

_WHOLE = (FinishReason.COMPLETE, FinishReason.STOP_TEXT)


_CHOICES_AT_ONCE = 15


@dataclass(frozen=True)
class _Beam:
    hypothesis: Hypothesis
    score: float


class BeamSearch:
    """Finds the allowed answer of highest probability, as far as `width` beams can see."""

    scores: Mapping[str, float] = {}

    def __init__(
        self,
        prompt: list[int],
        start: Hypothesis,
        sampler: TokenSampler,
        width: int,
        avoid: Callable[[str], bool] | None,
    ) -> None:
        self.width = width
        self.best = start
        self._prompt = prompt
        self._sampler = sampler
        self._avoid = avoid
        self._open = [_Beam(start, 0.0)]
        self._best_finished: _Beam | None = None

    def queries(self) -> list[LogitsQuery]:
        return [LogitsQuery(self._prompt + beam.hypothesis.tokens) for beam in self._open]

    def advance(self, logits: list[list[Logits]]) -> None:
        grown = [
            child
            for beam, (row,) in zip(self._open, logits, strict=True)
            for child in self._children(beam, self._sampler.biased(row))
        ]
        grown.sort(key=lambda beam: -beam.score)
        for beam in grown:
            self._keep_if_best(beam)
        self._open = self._still_open(grown)
        if self._open:
            self.best = self._open[0].hypothesis
        elif self._best_finished:
            self.best = self._best_finished.hypothesis
        else:
            cut_off = (
                beam.hypothesis for beam in grown if beam.hypothesis.finish_reason not in _WHOLE
            )
            self.best = next(cut_off, self.best)
            self.best.finish_reason = self.best.finish_reason or FinishReason.DEAD_END

    def _children(self, beam: _Beam, logits: Logits) -> list[_Beam]:
        children = []
        for token in best_allowed(logits, beam.hypothesis, self.width):
            child = beam.hypothesis.fork()
            self._sampler.commit(token, logits, child)
            taken = child.steps[len(beam.hypothesis.steps) :]
            children.append(_Beam(child, beam.score + sum(step.logprob or 0 for step in taken)))
        return children

    def _keep_if_best(self, beam: _Beam) -> None:
        is_better = self._best_finished is None or beam.score > self._best_finished.score
        is_whole = beam.hypothesis.finish_reason in _WHOLE
        if is_whole and is_better and not (self._avoid and self._avoid(beam.hypothesis.text)):
            self._best_finished = beam

    def _still_open(self, grown: list[_Beam]) -> list[_Beam]:
        """Keep the beams that can still win, and only one of those that differ in spacing alone."""
        floor = self._best_finished.score if self._best_finished else -float("inf")
        distinct: dict[bytes, _Beam] = {}
        for beam in grown:
            hypothesis = beam.hypothesis
            if hypothesis.finish_reason is None and beam.score > floor:
                spelled = hypothesis.vocabulary.detokenize(hypothesis.tokens)
                distinct.setdefault(b"".join(spelled.split()), beam)
        return list(distinct.values())[: self.width]


@dataclass(eq=False)
class _Node:
    """A node in the trie of choices: a run of tokens, and the log-probability of the whole run.

    `least_offset` is the lowest offset among the choices below, so none can score above `bound`.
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


class ChoiceRanker:
    """Scores choices whole, best first through a trie, so that shared tokens are scored once."""

    def __init__(
        self,
        prompt: list[int],
        start: Hypothesis,
        sampler: TokenSampler,
        choices: Sequence[str],
        ranking: Ranking,
    ) -> None:
        self.best = start
        self.scores: dict[str, float] = {}
        self.width = 1 + min(_CHOICES_AT_ONCE, len(choices))
        self._prompt = prompt
        self._sampler = sampler
        self._margin = ranking.margin
        self._floor = -float("inf")
        self._root = self._trie(choices, ranking)
        self._frontier = [self._root]
        self._chains: list[list[_Node]] = []

    def queries(self) -> list[LogitsQuery]:
        self._chains = []
        while self._is_worth_going_on() and len(self._chains) < self.width - 1:
            self._chains.append(self._chain_from(heapq.heappop(self._frontier)))
        queries = [
            LogitsQuery(self._prompt + chain[-1].tokens, len(chain)) for chain in self._chains
        ]
        # A cache that cannot be cut back needs one slot that holds the prompt alone.
        return (
            queries
            if self._chains[0][0] is self._root
            else [*queries, LogitsQuery(self._prompt, 0)]
        )

    def advance(self, logits: list[list[Logits]]) -> None:
        for chain, rows in zip(self._chains, logits, strict=False):
            for node, row in zip(chain, rows, strict=True):
                self._score_children(node, self._sampler.biased(row), chain)
        if not self._is_worth_going_on():
            self.best.text = max(self.scores, key=self.scores.__getitem__, default="")
            self.best.finish_reason = (
                FinishReason.COMPLETE if self.scores else FinishReason.DEAD_END
            )

    def _is_worth_going_on(self) -> bool:
        return bool(self._frontier) and self._frontier[0].bound > self._floor

    def _chain_from(self, node: _Node) -> list[_Node]:
        """Follow the trie from `node` for as long as it does not branch."""
        chain = [node]
        while node is not self._root and len(chain) < MAX_QUERY_OUTPUTS:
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
            if child.children and child not in chain:
                heapq.heappush(self._frontier, child)

    def _trie(self, choices: Sequence[str], ranking: Ranking) -> _Node:
        """Build the trie. Choices end in the end token, or `tea` could not lose to `tea cake`."""
        vocabulary = self.best.vocabulary
        root = _Node([], -float("inf"))
        end = [] if vocabulary.end is None or ranking.prefixes else [vocabulary.end]
        for choice in choices:
            node, offset = root, ranking.offsets.get(choice, 0.0)
            for token in vocabulary.tokenize_exactly(self.best.leading_space + choice) + end:
                node = node.children.setdefault(token, _Node([*node.tokens, token], offset))
                node.least_offset = min(node.least_offset, offset)
            node.choice = choice
        return root


class BranchDecoder:
    """Continues one prompt in several ways side by side, so that the prompt is read once."""

    scores: Mapping[str, float] = {}

    def __init__(
        self,
        prompt: list[int],
        start: Hypothesis,
        branches: Sequence[TokenDecoder],
        observer: Observer | None,
    ) -> None:
        self.best = start
        self.branches = branches
        self.width = 1 + min(_CHOICES_AT_ONCE, len(branches))
        self._prompt = prompt
        self._observer = observer
        self._open: list[TokenDecoder] = []
        self._find_open()

    def queries(self) -> list[LogitsQuery]:
        # A cache that cannot be cut back needs one slot that holds the prompt alone.
        return [*(branch.queries()[0] for branch in self._open), LogitsQuery(self._prompt, 0)]

    def advance(self, logits: list[list[Logits]]) -> None:
        for branch, rows in zip(self._open, logits, strict=False):
            branch.advance([rows])
            if (
                self._observer
                and not branch.best.finish_reason
                and self._observer(branch.best.text)
            ):
                branch.best.finish_reason = FinishReason.HALTED
        self._find_open()

    def _find_open(self) -> None:
        unfinished = [branch for branch in self.branches if branch.best.finish_reason is None]
        self._open = unfinished[: self.width - 1]
        if not unfinished:
            self.best.finish_reason = self.best.finish_reason or FinishReason.COMPLETE
