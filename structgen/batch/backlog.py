"""Brings a store's list of documents up to date, and picks out those that need an answer."""

from collections.abc import Iterable, Iterator
from itertools import count, islice

from structgen.batch.answering import Watcher
from structgen.batch.sources import Sources
from structgen.batch.store import AnswerKey, ListedFile, Store
from structgen.batch.walk import InputFile
from structgen.documents.document import Document

_ROWS_AT_ONCE = 256


class Backlog:
    """Iterated once, lazily, on any thread. A file that is unchanged is not read again.

    `keys` says, by position in the iteration, where each document's answer belongs. An error ends
    the iteration and is kept as `error`, so that the documents under way still finish.
    """

    def __init__(
        self, sources: Sources, store: Store, watcher: Watcher, *, retry_failed: bool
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
