"""A batch with an output file: every answer goes to the store, and the store makes the output."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice

from structgen.batch.export import formats
from structgen.batch.export.output import OutputFile
from structgen.batch.inputs.sources import Sources
from structgen.batch.inputs.walk import InputFile
from structgen.batch.progress import BatchSummary, Bursts, Memos, OpenModel, Progress
from structgen.batch.store.results import Results
from structgen.batch.store.run_config import RunConfig
from structgen.batch.store.writer import AnswerKey, ListedFile, StoreWriter
from structgen.documents.document import Document
from structgen.errors import OutputError
from structgen.records import Record

_ROWS_AT_ONCE = 256


class Backlog:
    """Iterated once, lazily, on any thread. A file that is unchanged is not read again.

    `keys` says, by position in the iteration, where each document's answer belongs. An error ends
    the iteration and is kept as `error`, so that the documents under way still finish.
    """

    def __init__(
        self, sources: Sources, store: StoreWriter, watcher: Progress, *, retry_failed: bool
    ) -> None:
        self._sources = sources
        self._store = store
        self._watcher = watcher
        self._retry_failed = retry_failed
        self._positions = count()
        self._seen = 0
        self.keys: dict[int, AnswerKey] = {}
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[Document]:
        try:
            yield from self._all_files()
        except Exception as error:
            self.error = error

    @property
    def _room(self) -> int | None:
        return self._sources.limit and self._sources.limit - self._seen

    def _all_files(self) -> Iterator[Document]:
        for file in self._sources.files():
            if self._room == 0:
                return  # A trial has not seen enough to say that any file has gone.
            yield from self._stream(file) if file.is_stream else self._file(file)
        if not self._seen:
            raise self._sources.nothing_found()
        self._store.drop_files_not_found()

    def _file(self, file: InputFile) -> Iterator[Document]:
        fingerprint = self._sources.fingerprint(file)
        listed = self._store.find_file(file.name)
        if listed and self._still_holds(listed, fingerprint):
            self._store.keep_file(listed.id)
            identity, documents = listed.id, listed.documents
        else:
            # A trial reads only the top of a table, unless that would hide earlier results.
            is_new = not (listed and listed.fingerprint)
            most = self._room if is_new and self._sources.by_row else None
            identity, documents = self._list(islice(self._sources.read(file), most))
            self._store.name_file(identity, file.name, None if documents == most else fingerprint)
        end = min(documents, self._room or documents)
        for start in range(0, end, _ROWS_AT_ONCE):
            yield from self._unanswered(
                file, identity, range(start, min(start + _ROWS_AT_ONCE, end))
            )

    def _still_holds(self, listed: ListedFile, fingerprint: str | None) -> bool:
        is_retried = self._retry_failed and listed.has_gaps
        return fingerprint is not None and listed.fingerprint == fingerprint and not is_retried

    def _list(self, documents: Iterable[Document]) -> tuple[int, int]:
        identity, listed = self._store.new_file(), 0
        while some := list(islice(documents, _ROWS_AT_ONCE)):
            self._store.add_documents(identity, listed, some)
            listed += len(some)
        return identity, listed

    def _stream(self, file: InputFile) -> Iterator[Document]:
        identity = self._store.new_file()
        for position, document in enumerate(islice(self._sources.read(file), self._room)):
            self._store.add_documents(identity, position, [document])
            if position == 0:
                self._store.name_file(identity, file.name, None)
            yield from self._unanswered(file, identity, range(position, position + 1))

    def _unanswered(self, file: InputFile, identity: int, positions: range) -> Iterator[Document]:
        unanswered = self._store.unanswered(identity, positions, or_failed=self._retry_failed)
        self._seen += len(positions)
        self._watcher.advance(skipped=len(positions) - len(unanswered))
        for key, document in unanswered:
            self.keys[next(self._positions)] = key
            yield self._sources.with_images(file, document, key[0])


@dataclass
class Job:
    """One run on an output that has been entered. `tally` is set once the output is written."""

    sources: Sources
    recipe: RunConfig
    output: OutputFile
    watcher: Progress
    retry_failed: bool = False
    tally: BatchSummary | None = None

    def run(self, open_model: OpenModel) -> BatchSummary:
        """Does what is left. If it is interrupted, it writes what is finished and raises."""
        store = StoreWriter(self.output.store, self.recipe)
        try:
            # Closed before anything else is: a read that is cut short must not be kept as failed.
            with store:
                self._answer_backlog(store, open_model)
                store.finish()
        except OutputError:
            raise
        except BaseException:
            if store.answers_saved:
                self._write_output(store.answers_saved)
            raise
        return self._write_output(store.answers_saved)

    def _answer_backlog(self, store: StoreWriter, open_model: OpenModel) -> None:
        backlog = Backlog(self.sources, store, self.watcher, retry_failed=self.retry_failed)
        documents = iter(backlog)
        if first := next(documents, None):
            with open_model(store) as answer:
                self.watcher.start(self.sources.count)
                answers = answer(chain([first], documents))
                for position, record in answers:
                    is_last = not (isinstance(answers, Bursts) and answers.at_hand)
                    store.save(backlog.keys.pop(position), record, synced=is_last)
                    self.watcher.advance(answered=1, failed=bool(record.error))
        if backlog.error:
            raise backlog.error

    def _write_output(self, answered: int) -> BatchSummary:
        with Results(self.output.store) as results, self.output.explained():
            outline, explode = self.recipe.outline, self.recipe.explode
            formats.write(self.output.draft, results.records, outline, explode, self.watcher.warn)
            tally = BatchSummary(results.count()[0], answered)
            for result in results.failures():
                tally.count_failure(result.record)
        self.output.publish()
        self.tally = tally
        return tally


def stream_batch(
    sources: Sources, open_model: OpenModel, emit: Callable[[Record], None], watcher: Progress
) -> BatchSummary:
    tally = BatchSummary()

    def finish(record: Record) -> None:
        emit(record)
        tally.finished += 1
        tally.count_failure(record)

    documents = sources.documents()
    for first in documents:
        if not first.failure:
            break
        finish(Record(first.source, error=first.failure, notes=first.notes, input=first.input))
        watcher.advance(skipped=1)
    else:
        if not tally.finished:
            raise sources.nothing_found()
        return tally

    early: dict[int, Record] = {}
    with open_model(Memos()) as answer:
        watcher.start(sources.count)
        for position, record in answer(chain([first], documents)):
            watcher.advance(answered=1, failed=bool(record.error))
            early[position] = record
            while tally.answered in early:
                finish(early.pop(tally.answered))
                tally.answered += 1
    return tally
