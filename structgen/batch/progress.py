"""What a batch needs of a model, wherever that runs, and of whoever watches it."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from structgen.documents.document import Document
from structgen.records import Record
from structgen.text.exact_json import Json

Answer = Callable[[Iterable[Document]], Iterator[tuple[int, Record]]]
"""Gives each record as it finishes, with its document's position. It pulls the documents a
bounded way ahead, and may do so on another thread."""


class Bursts(Iterator[tuple[int, Record]]):
    """Records that come several at a time, for which a store need wait for the disk only once."""

    def __init__(self, bursts: Iterator[Iterable[tuple[int, Record]]]) -> None:
        self._bursts = bursts
        self.at_hand: deque[tuple[int, Record]] = deque()

    def __next__(self) -> tuple[int, Record]:
        while not self.at_hand:
            self.at_hand.extend(next(self._bursts))
        return self.at_hand.popleft()


class Memos:
    """Where a task keeps what it must find unchanged when it is resumed. This one keeps nothing."""

    def recall(self, key: str) -> Json:
        """What was remembered for this task and model, or None."""

    def remember(self, key: str, value: Json) -> None:
        """Durably. Numbers with a fraction come back as decimals."""


OpenModel = Callable[[Memos], AbstractContextManager[Answer]]
"""Called at most once, and only when a document needs an answer."""


class Progress:
    """Hears of a batch's progress, from any thread. This one ignores it."""

    def start(self, count: Callable[[], int | None]) -> None:
        """The model is ready. `count` estimates all the documents, which takes a pass over them."""

    def advance(self, *, answered: int = 0, failed: int = 0, skipped: int = 0) -> None:
        """The `failed` are among the `answered`. The `skipped` needed no work of the model."""

    def warn(self, message: str) -> None:
        """Of something that is no failure."""


_EXAMPLES_OF_A_KIND = 3


@dataclass
class BatchSummary:
    """`finished` counts the failures too; `answered` of them came from the model in this run.

    `examples` has the source and message of the first few failures of each kind.
    """

    finished: int = 0
    answered: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[tuple[str, str]]] = field(default_factory=dict)

    def count_failure(self, record: Record) -> None:
        if record.error:
            self.failures[record.error.kind] += 1
            examples = self.examples.setdefault(record.error.kind, [])
            if len(examples) < _EXAMPLES_OF_A_KIND:
                examples.append((record.source, record.error.message))
