"""A cluster as the batch sees it: one model that answers many more documents at once."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, TypeVar

from structgen.batch.progress import Bursts
from structgen.batch.ray import proxy as relay
from structgen.batch.ray.connection import Placement, ResourceRequest, lost, unreachable
from structgen.batch.ray.dispatch import MOST_LOSSES, WorkItem
from structgen.batch.ray.transfer import PackedTask, pack
from structgen.batch.ray.worker import Load, Model, Routine
from structgen.documents.document import Document
from structgen.errors import FailureKind, ModelError
from structgen.extraction.calibration import SAMPLE_SIZE
from structgen.extraction.driver import Feed
from structgen.extraction.task import Task
from structgen.isolation import CrashedError, IsolatedProcess, StalledError
from structgen.records import Failure, Record

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE_SECONDS = 120
_KEPT_DYING = f"{MOST_LOSSES} workers died while answering it, the last with nothing else to do."


class Cluster:
    """Has those methods of a `Model` that a batch needs. `name` is the model's, for the records."""

    def __init__(
        self, child: IsolatedProcess, shares: Placement, name: str, notice: Callable[[str], None]
    ) -> None:
        self._child = child
        self._name = name
        self._notice = notice
        self._held = shares.held
        # As many again wait in the relay, which feeds the workers while the batch saves answers.
        self._window = 2 * shares.workers * shares.held

    def wait_for_a_worker(self) -> None:
        while not self._exchange([]).is_ready:
            pass

    def as_completed(
        self, task: Task, documents: Iterable[Document]
    ) -> Iterator[tuple[int, Record]]:
        return Bursts(
            [
                (position, replace(record or _given_up(document), model=self._name))
                for position, document, record in burst
            ]
            for burst in self._spread(partial(_answer, pack(task)), documents)
        )

    def calibrated_on_first(
        self, task: Task, documents: Iterable[Document]
    ) -> tuple[Task, Iterator[Document]]:
        rest = iter(documents)
        sample = list(islice(rest, SAMPLE_SIZE))
        ((_, _, calibration),) = chain(*self._spread(partial(_calibrate, pack(task)), [sample]))
        if calibration is None:
            raise ModelError(f"The sample for --calibrate was not scored: {_KEPT_DYING}")
        return replace(task, calibration=calibration), chain(sample, rest)

    def _spread(
        self, routine: Routine, items: Iterable[Item]
    ) -> Iterator[list[tuple[int, Item, Any]]]:
        """Positions, items and results. If `items` raises, those before it are finished first."""
        self._call(relay.assign, pickle.dumps(routine))
        feed, positions = Feed(items, self._window), count()
        pending: dict[int, Item] = {}
        try:
            while pending or not feed.is_spent:
                # Idle workers do not wait for a whole window to be read.
                room = self._window - len(pending) if pending else self._held
                ready = () if feed.is_spent else feed.take(room, wait=not pending)
                new = {next(positions): item for item in ready}
                pending |= new
                orders = [WorkItem(position, pickle.dumps(item)) for position, item in new.items()]
                yield [
                    (position, pending.pop(position), result and pickle.loads(result))
                    for position, result in self._exchange(orders).outcomes
                ]
            if feed.error:
                raise feed.error
        finally:
            feed.close()

    def _exchange(self, orders: Sequence[WorkItem]) -> relay.Report:
        report = self._call(relay.exchange, orders)
        for message in report.notices:
            self._notice(message)
        return report

    def _call(self, function: Callable[..., Result], argument: object) -> Result:
        try:
            return self._child.call(function, argument, timeout=_PATIENCE_SECONDS)
        except (CrashedError, StalledError) as error:
            raise lost() from error


@contextmanager
def open_cluster(
    address: str,
    wishes: ResourceRequest,
    name: str,
    files: Sequence[Path],
    load: Load,
    notice: Callable[[str], None],
) -> Iterator[Cluster]:
    """Once a worker has loaded the model. Leaving ends the workers, and a local cluster."""
    with (
        # Ray keeps sockets in it, whose paths may not be as long as $TMPDIR often is.
        tempfile.TemporaryDirectory(
            prefix="ray-", dir="/tmp", ignore_cleanup_errors=True
        ) as scratch,
        IsolatedProcess() as child,
    ):
        arguments = (address, wishes, Path(scratch), files, pickle.dumps(load))
        try:
            shares = child.call(relay.start, *arguments, timeout=_PATIENCE_SECONDS)
        except (CrashedError, StalledError) as error:
            raise unreachable(address, error) from error
        notice(f"Starting {shares}.")
        cluster = Cluster(child, shares, name, notice)
        cluster.wait_for_a_worker()
        yield cluster


def _answer(
    packed: PackedTask, model: Model, documents: Iterator[Document]
) -> Iterator[tuple[int, Record]]:
    return model.as_completed(packed.unpack(), documents)


def _calibrate(
    packed: PackedTask, model: Model, samples: Iterator[list[Document]]
) -> Iterator[tuple[int, object]]:
    return enumerate(model.calibrate(packed.unpack(), sample).calibration for sample in samples)


def _given_up(document: Document) -> Record:
    failure = Failure(
        FailureKind.INTERNAL, f"{_KEPT_DYING} It may need more memory than a node has."
    )
    return Record(document.source, error=failure, notes=document.notes, input=document.input)
