"""The seam between a way of finding an answer and the scheduler that runs the model for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from structgen.engine.llama.context import Logits
from structgen.engine.llama.writing import Writing

MOST_OUTPUTS_IN_A_READ = 8


@dataclass(frozen=True)
class Read:
    """Asks for the logits after each of the last `outputs` of these tokens.

    A read names its tokens from the first. What is cached, and where, is the scheduler's concern.
    """

    tokens: list[int]
    outputs: int = 1


class Search(Protocol):
    @property
    def width(self) -> int:
        """The most reads that it asks for at once."""

    @property
    def leader(self) -> Writing:
        """The best answer so far. The search is over once that has an ending."""

    @property
    def scores(self) -> Mapping[str, float]: ...

    def reads(self) -> list[Read]: ...

    def learn(self, logits: list[list[Logits]]) -> None:
        """Is given what the last `reads` asked for."""
