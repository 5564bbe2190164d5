"""A worker: it loads the model once, and answers on a thread while documents come and go."""

import os
import pickle
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from structgen.batch.ray.dispatch import WorkResult
from structgen.batch.ray.transfer import FilePiece, ModelFiles, ModelReceiver
from structgen.batch.runner import BatchModel
from structgen.errors import NAME_FLAGS, ModelError

_LONGEST_WAIT_SECONDS = 0.1


LoadModel = Callable[[Sequence[Path], int], BatchModel]
"""Loads a model from its files on the node, with a number of threads. It must pickle."""

WorkFunction = Callable[[BatchModel, Iterator[Any]], Iterator[tuple[int, object]]]
"""Yields each item's position and result, using the model. It must pickle."""

_Inbox = queue.SimpleQueue[tuple[int, bytes] | None]


class RayWorker:
    """The Ray actor. The pool calls its methods in the order in which they are defined."""

    def __init__(self, names_flags: bool) -> None:
        if names_flags:  # A remote node does not inherit the driver's environment.
            os.environ[NAME_FLAGS] = "1"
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

    def lacks(self, files: ModelFiles) -> bool:
        self._receiver = ModelReceiver(files)
        return not self._receiver.is_complete

    def receive(self, chunk: FilePiece) -> None:
        self._receiver.write(chunk)

    def load(self, load: bytes, threads: int) -> None:
        self._model: BatchModel = pickle.loads(load)(self._receiver.finish(), threads)

    def begin(self, function: bytes) -> None:
        if self._thread:
            self._inbox.put(None)
            self._thread.join()
        self._thread = threading.Thread(target=self._work, args=(function,), daemon=True)
        self._thread.start()

    def exchange(self, items: Sequence[tuple[int, bytes]]) -> list[WorkResult]:
        """Take new items, and return the results that are ready, after a short wait for one."""
        for item in items:
            self._inbox.put(item)
        error, results = self._error, []
        with suppress(queue.Empty):
            results.append(self._outbox.get(timeout=_LONGEST_WAIT_SECONDS))
            while True:
                results.append(self._outbox.get_nowait())
        if error and not results:
            raise error
        return results

    def _work(self, function: bytes) -> None:
        numbers: dict[int, int] = {}

        def items() -> Iterator[object]:
            for position, (number, payload) in enumerate(iter(self._inbox.get, None)):
                numbers[position] = number
                yield pickle.loads(payload)

        try:
            for position, result in pickle.loads(function)(self._model, items()):
                self._outbox.put((numbers.pop(position), pickle.dumps(result)))
        except Exception as error:
            self._error = error
