"""The usual search: one token after another."""

from collections.abc import Mapping

from structgen.engine.llama.context import Logits
from structgen.engine.llama.drafts import Draft, Drafter
from structgen.engine.llama.picker import Picker
from structgen.engine.llama.search import Read
from structgen.engine.llama.writing import Writing
from structgen.engine.protocol import FinishReason


class Stepping:
    """A draft only saves passes of the model: each token is still picked from its own logits."""

    width = 1
    scores: Mapping[str, float] = {}

    def __init__(self, prompt: list[int], start: Writing, picker: Picker, drafter: Drafter) -> None:
        self.leader = start
        self._prompt = prompt
        self._picker = picker
        self._drafter = drafter
        self._draft = Draft()
        if start.finish_reason is None:
            start.take_forced()

    def reads(self) -> list[Read]:
        tokens = self._prompt + self.leader.tokens
        self._draft = self._drafter.propose(tokens, self.leader)
        return [Read(tokens + self._draft.tokens, 1 + len(self._draft.tokens))]

    def learn(self, logits: list[list[Logits]]) -> None:
        writing, (rows,) = self.leader, logits
        known = len(writing.tokens)
        added: list[int] = []
        while writing.finish_reason is None and added == self._draft.tokens[: len(added)]:
            self._step(self._picker.biased(rows[len(added)]))
            added = writing.tokens[known:]
        self._drafter.learn(self._draft, added)

    def _step(self, logits: Logits) -> None:
        writing = self.leader
        token = self._picker.pick(logits, writing)
        if token is None:
            writing.finish_reason = FinishReason.DEAD_END
            return
        self._picker.take(token, logits, writing)
        if writing.finish_reason is None:
            writing.take_forced()
