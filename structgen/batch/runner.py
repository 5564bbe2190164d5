"""Runs a batch: documents go to the model, and records to the store or straight to the caller."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Protocol

from structgen.batch.backlog import Backlog
from structgen.batch.export.formats import write_results
from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.sources import InputReader
from structgen.batch.progress import ProgressTracker
from structgen.batch.store.losses import losses_since_last_output
from structgen.batch.store.run_config import RunConfig
from structgen.batch.store.writer import StoreWriter
from structgen.batch.summary import BatchSummary, UniformColumns
from structgen.documents.document import Document
from structgen.errors import OutputError
from structgen.extraction.calibration import with_calibration
from structgen.extraction.driver import in_order
from structgen.extraction.task import Task
from structgen.records import Record


class BatchModel(Protocol):
    """The two methods of `Model` that a batch uses. A Ray cluster has them too."""

    def as_completed(
        self, task: Task, documents: Iterable[Document]
    ) -> Iterator[tuple[int, Record]]: ...

    def calibrate(self, task: Task, sample: Iterable[Document]) -> Task: ...


OpenModel = Callable[[StoreWriter | None], AbstractContextManager[BatchModel]]
"""Loads the model. A batch calls it at most once, and only if a document needs an answer."""


class GroupedRecords(Iterator[tuple[int, Record]]):
    """Records that arrive several at a time, so that the store can sync once for each group."""

    def __init__(self, groups: Iterator[Iterable[tuple[int, Record]]]) -> None:
        self._groups = groups
        self.rest_of_group: deque[tuple[int, Record]] = deque()

    def __next__(self) -> tuple[int, Record]:
        while not self.rest_of_group:
            self.rest_of_group.extend(next(self._groups))
        return self.rest_of_group.popleft()


@dataclass(frozen=True)
class BatchRunner:
    """One run of a task over a batch's inputs."""

    task: Task
    inputs: InputReader
    open_model: OpenModel
    progress: ProgressTracker

    def run(
        self, config: RunConfig, output: OutputFile, *, weights: str | None, retry_failed: bool
    ) -> BatchSummary:
        """Answer what the store lacks, then write the output from the store.

        A run that is interrupted writes what is finished before it raises.
        """
        store = StoreWriter(output.store, config, weights)
        try:
            # Closed before anything else is: a read that is cut short must not be kept as failed.
            with store:
                is_full_run = self._answer_backlog(store, retry_failed)
                store.finish(is_full_run=is_full_run)
        except OutputError:
            raise
        except BaseException:
            if store.answers_saved:
                self._write(output, store.answers_saved)
            raise
        return self._write(output, store.answers_saved)

    def stream(self) -> Iterator[Record]:
        """Yield the records in order, each as soon as those before it are done. Store nothing."""
        summary = BatchSummary()
        uniform = UniformColumns(RunConfig.of(self.task, "").table_schema)
        documents = self.inputs.documents()
        for first in documents:
            if not first.failure:
                for record in self._answer_in_order(chain([first], documents)):
                    summary.add(record)
                    summary.answered += 1
                    uniform.add(record)
                    yield record
                break
            record = Record(first.source, error=first.failure, notes=first.notes, input=first.input)
            self.progress.advance(skipped=1)
            summary.add(record)
            yield record
        if not summary.finished:
            raise self.inputs.nothing_found()
        summary.warnings += uniform.warnings()
        self.progress.finish(summary)

    def _answer_in_order(self, documents: Iterable[Document]) -> Iterator[Record]:
        with self.open_model(None) as model:
            self.progress.start(self.inputs.count)
            for record in in_order(self._answer(model, documents)):
                self.progress.advance(answered=1, failed=bool(record.error))
                yield record

    def _answer_backlog(self, store: StoreWriter, retry_failed: bool) -> bool:
        """Answer what is left, and return whether the whole input was seen."""
        backlog = Backlog(self.inputs, store, self.progress, retry_failed=retry_failed)
        documents = iter(backlog)
        if first := next(documents, None):
            with self.open_model(store) as model:
                self.progress.start(self.inputs.count)
                records = self._answer(model, chain([first], documents), store)
                for position, record in records:
                    has_more = isinstance(records, GroupedRecords) and records.rest_of_group
                    store.save(backlog.keys.pop(position), record, synced=not has_more)
                    self.progress.advance(answered=1, failed=bool(record.error))
        if backlog.error:
            raise backlog.error
        return backlog.is_complete

    def _answer(
        self, model: BatchModel, documents: Iterable[Document], store: StoreWriter | None = None
    ) -> Iterator[tuple[int, Record]]:
        task, documents = with_calibration(self.task, documents, model.calibrate, store)
        return model.as_completed(task, documents)

    def _write(self, output: OutputFile, answered: int) -> BatchSummary:
        summary = replace(write_results(output), answered=answered)
        summary.add_losses(losses_since_last_output(output.store))
        self.progress.finish(summary)
        return summary
