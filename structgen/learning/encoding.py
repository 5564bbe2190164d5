"""Rows as the very tokens that the engine will read and write for them."""

import random
from dataclasses import replace

from structgen.engine.llama.engine import LlamaEngine
from structgen.engine.protocol import Prompt, Request, TurnTokens
from structgen.errors import InputError
from structgen.evaluation.labels import Label
from structgen.extraction.assist.specialist import specialist_answer, specialist_constraint
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.extraction.prompt.conversations import conversation_of
from structgen.extraction.specialist import Specialist
from structgen.extraction.task import Task
from structgen.learning.batches import TokenRow, token_row


class RowEncoder:
    """Asks the base model's engine how a specialist would be prompted, and would answer."""

    def __init__(self, engine: LlamaEngine, specialist: Specialist, seed: int) -> None:
        constraint = specialist.constraint
        self._task = Task(constraint, specialist=specialist)
        self._builder = PromptBuilder(self._task)
        self._engine, self._constraint, self._rng = engine, constraint, random.Random(seed)
        self._longest_answer = 0

    @property
    def answer_budget(self) -> int:
        """Tokens enough for any sound answer, so that an untrained model's loops end soon."""
        return 3 * self._longest_answer + 32

    def fault(self, row: Label) -> str | None:
        try:
            _, turn = self.turn(row)
        except InputError:
            return "with a conversation that cannot be read"
        if turn is None:
            return "with an answer that this model cannot write"
        if len(turn.prompt) + len(turn.answer) > self._engine.context_limit:
            return f"longer than {self._engine.context_limit:,} tokens"
        self._longest_answer = max(self._longest_answer, len(turn.answer))
        return None

    def encode(self, row: Label) -> TokenRow:
        answer, turn = self.turn(row)
        assert turn
        return token_row(row, answer if self._constraint.is_json else "", turn, self._rng)

    def turn(self, row: Label) -> tuple[str, TurnTokens | None]:
        """Return the answer that a row teaches, and the tokens of its prompt and that answer."""
        answer = specialist_answer(row.gold, self._constraint)
        request = Request(
            self._prompt(row), specialist_constraint(self._constraint), prefill=answer
        )
        return answer, self._engine.tokenize_turn(request)

    def _prompt(self, row: Label) -> Prompt:
        if messages := conversation_of(row.document, self._constraint)[0]:
            return PromptBuilder(replace(self._task, messages=messages)).asking("")
        return self._builder.asking(row.document.text)
