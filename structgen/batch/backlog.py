"""Brings a store's list of documents up to date, and picks out those that need an answer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice

from structgen.batch.inputs.sources import InputReader
from structgen.batch.inputs.walk import InputFile
from structgen.batch.progress import ProgressTracker
from structgen.batch.store.database import storable
from structgen.batch.store.writer import AnswerKey, FoundFile, ListedFile, StoreWriter
from structgen.documents.document import Document
from structgen.errors import InputError

_ROWS_AT_ONCE = 256


class Backlog:
    """The documents that the store has no answer for. Iterate it once, on any thread.

    `keys` says, by position in the iteration, where each document's answer belongs. An error is
    kept as `error` and not raised, so that the documents under way still finish.
    `is_complete` says that the whole input was seen, with no limit cutting it short.
    """

    def __init__(
        self,
        inputs: InputReader,
        store: StoreWriter,
        progress: ProgressTracker,
        *,
        retry_failed: bool,
    ) -> None:
        self._inputs = inputs
        self._store = store
        self._progress = progress
        self._retry_failed = retry_failed
        self._positions = count()
        self._seen = 0
        self.keys: dict[int, AnswerKey] = {}
        self.error: Exception | None = None
        self.is_complete = False

    def __iter__(self) -> Iterator[Document]:
        try:
            yield from self._all_files()
        except Exception as error:
            self.error = error

    @property
    def _room(self) -> int | None:
        """How many more documents the limit allows, or None if there is no limit."""
        return self._inputs.limit and self._inputs.limit - self._seen

    def _all_files(self) -> Iterator[Document]:
        for file in self._inputs.files():
            if self._room == 0:
                return
            if file.is_stream:
                yield from self._stream(file)
            elif self._inputs.by_row:
                yield from self._table(file)
            else:
                yield from self._whole_file(file)
        if not self._seen:
            raise self._inputs.nothing_found()
        self.is_complete = self._room != 0

    def _whole_file(self, file: InputFile) -> Iterator[Document]:
        """Yield those of a file's documents that need an answer.

        An unchanged or renamed file is parsed again only if the model must see its images.
        """
        found = self._inputs.found(file)
        listed = self._unchanged(found)
        retry = self._retry_failed
        texts = self._store.unanswered_texts(listed.id, or_failed=retry) if listed else None
        if listed and texts is not None:
            yield from self._unanswered(file, listed, texts.items())
        else:
            documents = list(self._inputs.read(file))
            listed = self._list(found, documents)
            yield from self._unanswered(file, listed, enumerate(documents))

    def _table(self, file: InputFile) -> Iterator[Document]:
        """Yield those of a table's rows that need an answer.

        A table may not fit in memory, so it is read twice: to be listed, and answered.
        """
        found = self._inputs.found(file)
        if not (listed := self._unchanged(found)):
            # A trial reads only the top of a table, unless that would hide earlier results.
            earlier = self._store.find_file(file.name)
            most = self._room and max(self._room, earlier.documents if earlier else 0)
            most = None if earlier and earlier.fingerprint else most
            listed = self._list(found, self._inputs.read(file), most)
        yield from self._unanswered(file, listed, enumerate(self._inputs.read(file)))

    def _stream(self, file: InputFile) -> Iterator[Document]:
        file_id = self._store.new_file()
        for position, document in enumerate(islice(self._inputs.read(file), self._room)):
            self._store.add_documents(file_id, position, [document])
            if position == 0:
                self._store.name_file(file_id, FoundFile(file.name))
            for key in self._missing(file_id, range(position, position + 1)).values():
                yield self._enqueued(key, document)

    def _unchanged(self, found: FoundFile) -> ListedFile | None:
        listed = self._store.find_file(found.name)
        if not (listed and found.fingerprint and listed.fingerprint == found.fingerprint):
            listed = self._store.copy_renamed(found) if found.is_whole else None
        if not listed or (self._retry_failed and listed.has_gaps):
            return None
        self._store.keep_file(listed.id, found)
        return listed

    def _list(
        self, found: FoundFile, documents: Iterable[Document], most: int | None = None
    ) -> ListedFile:
        """Put the file's documents in the store, in place of those that it had before."""
        file_id, listed, rest = self._store.new_file(), 0, islice(documents, most)
        while some := list(islice(rest, _ROWS_AT_ONCE)):
            self._store.add_documents(file_id, listed, some)
            listed += len(some)
        found = replace(found, fingerprint=None) if listed == most else found
        self._store.name_file(file_id, found)
        return ListedFile(file_id, found.fingerprint, listed)

    def _unanswered(
        self, file: InputFile, listed: ListedFile, documents: Iterable[tuple[int, Document]]
    ) -> Iterator[Document]:
        """Pick from a file's numbered documents, reading no further than the last one wanted."""
        end = min(listed.documents, self._room or listed.documents)
        numbered = iter(documents)
        for start in range(0, end, _ROWS_AT_ONCE):
            positions = range(start, min(start + _ROWS_AT_ONCE, end))
            for wanted, key in self._missing(listed.id, positions).items():
                document = next((each for at, each in numbered if at == wanted), None)
                if document is None or document.digest() != key.digest:
                    self._store.forget_fingerprint(listed.id)
                    self.error = InputError(
                        f"{file.name} changed while the batch ran.",
                        hint="Run the batch again to read it anew.",
                    )
                    return
                yield self._enqueued(key, document)

    def _missing(self, file_id: int, positions: range) -> dict[int, AnswerKey]:
        missing = self._store.unanswered(file_id, positions, or_failed=self._retry_failed)
        self._seen += len(positions)
        self._progress.advance(skipped=len(positions) - len(missing))
        return missing

    def _enqueued(self, key: AnswerKey, document: Document) -> Document:
        """Strip the cells and notes: an answer is shared by all documents with the same text."""
        self.keys[next(self._positions)] = key
        return replace(document, text=storable(document.text), input=None, notes=())
