"""Beam search under the grammar."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from structgen.engine.llama.context import Logits
from structgen.engine.llama.picker import Picker, best_allowed
from structgen.engine.llama.search import Read
from structgen.engine.llama.writing import Writing
from structgen.engine.protocol import FinishReason

_WHOLE = (FinishReason.COMPLETE, FinishReason.STOP_TEXT)


@dataclass(frozen=True)
class _Beam:
    writing: Writing
    score: float


class Beams:
    """Finds the allowed answer of highest probability, as far as `width` beams can see."""

    scores: Mapping[str, float] = {}

    def __init__(
        self,
        prompt: list[int],
        start: Writing,
        picker: Picker,
        width: int,
        avoid: Callable[[str], bool] | None,
    ) -> None:
        self.width = width
        self.leader = start
        self._prompt = prompt
        self._picker = picker
        self._avoid = avoid
        self._open = [_Beam(start, 0.0)]
        self._best: _Beam | None = None

    def reads(self) -> list[Read]:
        return [Read(self._prompt + beam.writing.tokens) for beam in self._open]

    def learn(self, logits: list[list[Logits]]) -> None:
        grown = [
            child
            for beam, (row,) in zip(self._open, logits, strict=True)
            for child in self._children(beam, self._picker.biased(row))
        ]
        grown.sort(key=lambda beam: -beam.score)
        for beam in grown:
            self._keep_if_best(beam)
        self._open = self._still_open(grown)
        if self._open:
            self.leader = self._open[0].writing
        elif self._best:
            self.leader = self._best.writing
        else:
            cut = (beam.writing for beam in grown if beam.writing.finish_reason not in _WHOLE)
            self.leader = next(cut, self.leader)
            self.leader.finish_reason = self.leader.finish_reason or FinishReason.DEAD_END

    def _children(self, beam: _Beam, logits: Logits) -> list[_Beam]:
        children = []
        for token in best_allowed(logits, beam.writing, self.width):
            child = beam.writing.fork()
            self._picker.take(token, logits, child)
            taken = child.steps[len(beam.writing.steps) :]
            children.append(_Beam(child, beam.score + sum(step.logprob or 0 for step in taken)))
        return children

    def _keep_if_best(self, beam: _Beam) -> None:
        is_better = self._best is None or beam.score > self._best.score
        is_whole = beam.writing.finish_reason in _WHOLE
        if is_whole and is_better and not (self._avoid and self._avoid(beam.writing.text)):
            self._best = beam

    def _still_open(self, grown: list[_Beam]) -> list[_Beam]:
        """A score only falls. Of beams that differ in spacing alone, one is enough."""
        floor = self._best.score if self._best else -float("inf")
        distinct: dict[bytes, _Beam] = {}
        for beam in grown:
            writing = beam.writing
            if writing.finish_reason is None and beam.score > floor:
                spelled = writing.vocabulary.spell(writing.tokens)
                distinct.setdefault(b"".join(spelled.split()), beam)
        return list(distinct.values())[: self.width]
