"""A worker: it loads the model once, and answers on a thread while documents come and go."""

import pickle
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from structgen.batch.ray.dispatch import WorkResult
from structgen.batch.ray.transfer import Chunk, ModelFiles, ModelReceiver
from structgen.documents.document import Document
from structgen.errors import ModelError
from structgen.extraction.task import Task
from structgen.records import Record

_LONGEST_WAIT_SECONDS = 0.1


class Model(Protocol):
    def as_completed(
        self, task: Task, documents: Iterable[Document]
    ) -> Iterator[tuple[int, Record]]: ...

    def calibrate(self, task: Task, sample: Iterable[Document]) -> Task: ...


Load = Callable[[Sequence[Path], int], Model]
"""Takes the model's files on the node, and a number of threads. It must pickle."""

Routine = Callable[[Model, Iterator[Any]], Iterator[tuple[int, object]]]
"""Gives a result for each item, with the item's position. It must pickle."""

_Inbox = queue.SimpleQueue[tuple[int, bytes] | None]


class RayWorker:
    """Its methods are called in the order in which they stand."""

    def __init__(self) -> None:
        self._inbox: _Inbox = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[WorkResult] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def check_version(self, drivers: str) -> None:
        if (own := version("structgen")) != drivers:
            raise ModelError(
                f"A node has structgen {own}, and this machine has {drivers}.",
                hint="Install the same version on every node.",
            )

    def lacks(self, parcel: ModelFiles) -> bool:
        self._receiver = ModelReceiver(parcel)
        return not self._receiver.is_complete

    def receive(self, chunk: Chunk) -> None:
        self._receiver.write(chunk)

    def load(self, load: bytes, threads: int) -> None:
        self._model: Model = pickle.loads(load)(self._receiver.finish(), threads)

    def begin(self, routine: bytes) -> None:
        if self._thread:
            self._inbox.put(None)
            self._thread.join()
        self._thread = threading.Thread(target=self._work, args=(routine,), daemon=True)
        self._thread.start()

    def exchange(self, orders: Sequence[tuple[int, bytes]]) -> list[WorkResult]:
        """Takes new orders, and gives those that are finished, after a short wait for one."""
        for order in orders:
            self._inbox.put(order)
        error, outcomes = self._error, []
        with suppress(queue.Empty):
            outcomes.append(self._outbox.get(timeout=_LONGEST_WAIT_SECONDS))
            while True:
                outcomes.append(self._outbox.get_nowait())
        if error and not outcomes:
            raise error
        return outcomes

    def _work(self, routine: bytes) -> None:
        numbers: dict[int, int] = {}

        def items() -> Iterator[object]:
            for position, (number, payload) in enumerate(iter(self._inbox.get, None)):
                numbers[position] = number
                yield pickle.loads(payload)

        try:
            for position, result in pickle.loads(routine)(self._model, items()):
                self._outbox.put((numbers.pop(position), pickle.dumps(result)))
        except Exception as error:
            self._error = error
