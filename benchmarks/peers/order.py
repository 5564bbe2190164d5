"""What a peer is asked to do."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Order:
    """There is a `schema` or else `choices`.

    `prompts` are structgen's own for the `documents`. `examples` pair a text with its answer.
    `answers` are for the floor, which only reads them. With a `tuned_cache`, the peer copies
    structgen's settings on a CPU: no flash attention, and a cache of that type.
    """

    model: str
    threads: int
    context: int
    max_tokens: int
    schema: Any
    choices: list[str]
    examples: list[tuple[str, str]]
    documents: list[str]
    prompts: list[str]
    answers: list[str]
    llama_server: str
    tuned_cache: str | None = None

    @property
    def choice_grammar(self) -> str:
        literals = (json.dumps(choice, ensure_ascii=False) for choice in self.choices)
        return f"root ::= {' | '.join(literals)}\n"


def read_order() -> Order:
    return Order(**json.loads(Path(sys.argv[1]).read_bytes()))


def serve(answer: Callable[[Order], list[str]]) -> None:
    print(json.dumps(answer(read_order())))
