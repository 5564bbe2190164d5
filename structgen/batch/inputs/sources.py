"""A batch's input: which files it takes, and how each becomes documents."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from structgen.batch.inputs.walk import STDIN, InputFile, check_exist, walk
from structgen.batch.store.database import digest_of
from structgen.documents.document import Document, KeepImages, failed
from structgen.documents.limits import FILE_MB
from structgen.documents.ocr.tesseract import can_ocr
from structgen.documents.reader import DocumentReader
from structgen.documents.tables.columns import MissingColumnError
from structgen.errors import FailureKind, InputError, UsageError
from structgen.text.exact_json import Json, dumps


@dataclass(frozen=True)
class Sources:
    """The fields are the command line's. `is_ours` tells outputs from inputs in a folder."""

    paths: Sequence[str]
    reader: DocumentReader
    _: KW_ONLY
    ocr: str = ""
    globs: Sequence[str] = ()
    columns: Sequence[str] = ()
    lines: bool = False
    limit: int | None = None
    is_ours: Callable[[Path], bool] = lambda path: False
    _last_read: dict[str, list[Document]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.columns and self.lines:
            raise UsageError("--column and --lines cannot be used together.", hint="Give one.")
        check_exist(self.paths)

    @property
    def by_row(self) -> bool:
        return bool(self.columns or self.lines)

    def files(self) -> Iterator[InputFile]:
        return walk(self.paths, self.globs, self.is_ours)

    def documents(self) -> Iterator[Document]:
        return islice(chain.from_iterable(map(self.read, self.files())), self.limit)

    def read(self, file: InputFile) -> Iterator[Document]:
        """What cannot be read is a document with a failure. The limit is not applied."""
        try:
            if file.problem:
                raise InputError(file.problem)
            if file.path and not file.is_stream:
                yield from self._read_file(file.path, file.name)
            else:
                yield from self._read_stream(file)
        except (InputError, OSError) as error:
            yield failed(file.name, error)
        except MissingColumnError as error:
            # In the only table it is a slip in the command; among others, a fault of that file.
            if len(self.paths) == 1 and file.path in (None, Path(self.paths[0])):
                raise
            yield failed(file.name, InputError(error.message, hint=error.hint))

    def with_images(self, file: InputFile, stored: Document, digest: bytes) -> Document:
        """A store keeps a document's text alone, and the `digest` of the whole."""
        if self.by_row or stored.digest() == digest:
            return stored
        documents = self._last_read.get(file.name) or self.read(file)
        namesakes = [each for each in documents if each.source == stored.source and each.pages]
        if not namesakes:
            return failed(stored.source, InputError("The file changed while the batch ran."))
        whole = max(namesakes, key=lambda each: each.digest() == digest)
        return replace(stored, pages=whole.pages)

    def fingerprint(self, file: InputFile) -> str | None:
        """Changes when the file's documents may. None where that cannot be told."""
        if file.problem or file.path is None:
            return None
        try:
            status = file.path.stat()
            # A stray video should not cost minutes of hashing.
            is_hashed = status.st_size <= FILE_MB << 20
            content = digest_of(file.path).hex() if is_hashed else [status.st_size, status.st_mtime]
        except OSError:
            return None
        how = [self.columns, self.lines] if self.by_row else self._way_with_scans
        return hashlib.sha256(dumps([content, how]).encode(errors="replace")).hexdigest()

    def count(self) -> int | None:
        """Leaves out attachments, which only reading would show. None with an endless input."""
        total = 0
        for file in self.files():
            if file.is_stream and self.by_row:
                return self.limit
            total += sum(1 for _ in islice(self.read(file), self.limit)) if self.by_row else 1
            if self.limit and total >= self.limit:
                return self.limit
        return total

    def nothing_found(self) -> InputError:
        places = ", ".join("standard input" if path == STDIN else path for path in self.paths)
        hint = f"No file there matches --glob {' or '.join(self.globs)}." if self.globs else None
        return InputError(f"There are no documents in {places}.", hint=hint, kind=FailureKind.EMPTY)

    @cached_property
    def _way_with_scans(self) -> Json:
        """A page with an image is no failure for want of OCR, so only this has it read again."""
        images = self.reader.images
        return self.ocr if images is KeepImages.NONE else [self.ocr, can_ocr(self.ocr), images.name]

    def _remembered(self, name: str, documents: list[Document]) -> list[Document]:
        self._last_read.clear()
        self._last_read[name] = documents
        return documents

    def _read_file(self, path: Path, name: str) -> Iterable[Document]:
        if self.lines:
            return self.reader.lines(path, name)
        if self.columns:
            return self.reader.rows(path, name, self.columns)
        return self._remembered(name, self.reader.read(path, name))

    def _read_stream(self, file: InputFile) -> Iterator[Document]:
        # Python aborts at exit if another thread is still waiting on sys.stdin itself.
        with file.path.open("rb") if file.path else os.fdopen(0, "rb", closefd=False) as stream:
            if self.lines:
                yield from self.reader.lines_of(stream, file.name)
            elif self.columns:
                yield from self.reader.rows_of(stream, file.name, self.columns)
            else:
                data = stream.read((FILE_MB << 20) + 1)
                yield from self._remembered(file.name, self.reader.read_bytes(data, file.name))
