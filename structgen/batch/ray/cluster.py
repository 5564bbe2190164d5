"""A cluster as the batch sees it: one model that answers many more documents at once."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from structgen.batch.ray import proxy
from structgen.batch.ray.connection import (
    ResourceRequest,
    WorkerPlacement,
    connection_lost,
    unreachable,
)
from structgen.batch.ray.dispatch import MOST_LOSSES, WorkItem
from structgen.batch.ray.transfer import PackedTask, pack
from structgen.batch.ray.worker import LoadModel, WorkFunction
from structgen.batch.runner import BatchModel, GroupedRecords
from structgen.documents.document import Document
from structgen.errors import FailureKind, ModelError, option
from structgen.extraction.driver import feed_loop
from structgen.extraction.task import Task
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.records import Failure, Record

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE_SECONDS = 120
_KEPT_DYING = f"{MOST_LOSSES} workers died while answering it, the last with nothing else to do."


class Cluster:
    """A `BatchModel` whose work is done by Ray workers. `name` is the model's, for records."""

    def __init__(
        self,
        process: IsolatedProcess,
        placement: WorkerPlacement,
        name: str,
        notice: Callable[[str], None],
    ) -> None:
        self._process = process
        self._name = name
        self._notice = notice
        self._in_flight = placement.in_flight
        # As many again wait in the proxy, which feeds the workers while the batch saves answers.
        self._window = 2 * placement.workers * placement.in_flight

    def wait_for_a_worker(self) -> None:
        while not self._exchange([]).is_ready:
            pass

    def as_completed(
        self, task: Task, documents: Iterable[Document]
    ) -> Iterator[tuple[int, Record]]:
        return GroupedRecords(
            [
                (position, replace(record or _given_up(document), model=self._name))
                for position, document, record in group
            ]
            for group in self._map(partial(_answer, pack(task)), documents)
        )

    def calibrate(self, task: Task, sample: Iterable[Document]) -> Task:
        ((_, _, calibration),) = chain(*self._map(partial(_calibrate, pack(task)), [[*sample]]))
        if calibration is None:
            raise ModelError(f"The sample for {option('calibrate')} was not scored: {_KEPT_DYING}")
        return replace(task, calibration=calibration)

    def _map(
        self, function: WorkFunction, items: Iterable[Item]
    ) -> Iterator[list[tuple[int, Item, Any]]]:
        """Have the workers apply the function, and yield groups of position, item and result."""

        def exchange(new: Mapping[int, Item]) -> Iterator[list[tuple[int, Any]]]:
            sent = [WorkItem(position, pickle.dumps(item)) for position, item in new.items()]
            results = self._exchange(sent).results
            yield [(position, result and pickle.loads(result)) for position, result in results]

        self._call(proxy.assign, pickle.dumps(function))
        # Idle workers do not wait for a whole window to be read.
        return feed_loop(items, exchange, window=self._window, idle_window=self._in_flight)

    def _exchange(self, items: Sequence[WorkItem]) -> proxy.ProxyReport:
        report = self._call(proxy.exchange, items)
        for message in report.notices:
            self._notice(message)
        return report

    def _call(self, function: Callable[..., Result], argument: object) -> Result:
        try:
            return self._process.call(function, argument, timeout=_PATIENCE_SECONDS)
        except (CrashedError, StalledError) as error:
            raise connection_lost() from error


@contextmanager
def open_cluster(
    address: str,
    request: ResourceRequest,
    name: str,
    files: Sequence[Path],
    load: LoadModel,
    notice: Callable[[str], None],
) -> Iterator[Cluster]:
    """Enter once a worker has loaded the model. Leaving ends the workers, and a local cluster."""
    with (
        # Ray keeps sockets in it, whose paths may not be as long as $TMPDIR often is.
        tempfile.TemporaryDirectory(
            prefix="ray-", dir="/tmp", ignore_cleanup_errors=True
        ) as scratch,
        IsolatedProcess() as process,
    ):
        arguments = (address, request, Path(scratch), files, pickle.dumps(load))
        try:
            placement = process.call(proxy.start, *arguments, timeout=_PATIENCE_SECONDS)
        except (CrashedError, StalledError) as error:
            raise unreachable(address, error) from error
        notice(f"Starting {placement}.")
        cluster = Cluster(process, placement, name, notice)
        cluster.wait_for_a_worker()
        yield cluster


def _answer(
    packed: PackedTask, model: BatchModel, documents: Iterator[Document]
) -> Iterator[tuple[int, Record]]:
    return model.as_completed(packed.unpack(), documents)


def _calibrate(
    packed: PackedTask, model: BatchModel, samples: Iterator[list[Document]]
) -> Iterator[tuple[int, object]]:
    return enumerate(model.calibrate(packed.unpack(), sample).calibration for sample in samples)


def _given_up(document: Document) -> Record:
    failure = Failure(
        FailureKind.INTERNAL, f"{_KEPT_DYING} It may need more memory than a node has."
    )
    return Record(document.source, error=failure, notes=document.notes, input=document.input)
