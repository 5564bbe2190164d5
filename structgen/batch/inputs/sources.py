"""A batch's input: which files it takes, and how each becomes documents."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Self

from structgen.batch.inputs.own_files import OwnFiles
from structgen.batch.inputs.walk import STDIN, InputFile, check_exist, walk
from structgen.batch.store.database import digest_of
from structgen.batch.store.writer import FoundFile
from structgen.documents.document import Document, KeepImages, failed
from structgen.documents.limits import FILE_MB
from structgen.documents.ocr.tesseract import can_ocr
from structgen.documents.reader import DocumentReader
from structgen.documents.tables.columns import MissingColumnError
from structgen.errors import FailureKind, InputError, UsageError, option
from structgen.text.exact_json import Json, dumps

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Inputs:
    """The documents of a batch. The fields are the command line's options of the same names.

    `paths` are folders, files, or "-" for standard input. `vision=False` shows the model no
    images; otherwise it is shown scans, or every page if the task has `vision`.
    """

    paths: PathName | Sequence[PathName]
    _: KW_ONLY
    glob: str | Sequence[str] = ()
    column: str | Sequence[str] = ()
    lines: bool = False
    limit: int | None = None
    ocr: str = "eng"
    encoding: str | None = None
    vision: bool = True

    def __post_init__(self) -> None:
        if self.column and self.lines:
            raise UsageError(
                f"{option('column')} and {option('lines')} cannot be used together.",
                hint="Give one.",
            )
        if self.limit is not None and self.limit < 1:
            raise UsageError(f"{option('limit')} must be at least 1, not {self.limit}.")


class InputReader:
    """Lists a batch's files and reads their documents. The `output` is never taken as input."""

    def __init__(self, inputs: Inputs, output: Path | None, *, all_pages: bool) -> None:
        self.paths = _listed(inputs.paths)
        self.limit = inputs.limit
        self.ocr = inputs.ocr
        self.by_row = bool(inputs.column or inputs.lines)
        self._inputs = inputs
        self._globs, self._columns = _listed(inputs.glob), _listed(inputs.column)
        self._own_files = OwnFiles(output)
        self._own_files.refuse(self.paths)
        check_exist(self.paths)
        images = KeepImages.of(all_pages=all_pages, allowed=inputs.vision)
        self._reader = DocumentReader(inputs.ocr, images, inputs.encoding)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.close()

    @property
    def may_have_images(self) -> bool:
        return self._inputs.vision and not self.by_row

    def files(self) -> Iterator[InputFile]:
        return walk(self.paths, self._globs, self._own_files)

    def documents(self) -> Iterator[Document]:
        return islice(chain.from_iterable(map(self.read, self.files())), self.limit)

    def read(self, file: InputFile) -> Iterator[Document]:
        """Yield all of a file's documents. What cannot be read is a document with a failure."""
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
            # In the only table it is a mistake in the command; among others, a fault of that file.
            if len(self.paths) == 1 and file.path in (None, Path(self.paths[0])):
                raise
            yield failed(file.name, InputError(error.message, hint=error.hint))

    def found(self, file: InputFile) -> FoundFile:
        """Describe a file for the store, with a fingerprint that changes when its documents may."""
        unknown = FoundFile(file.name)
        if file.problem or file.is_stream or file.path is None:
            return unknown
        try:
            status = file.path.stat()
            # A stray video should not cost minutes of hashing.
            digest = digest_of(file.path) if status.st_size <= FILE_MB << 20 else None
        except OSError:
            return unknown
        content = digest.hex() if digest else [status.st_size, status.st_mtime]
        how = [self._columns, self._inputs.lines] if self.by_row else self._scan_settings
        encoding = [self._inputs.encoding] if self._inputs.encoding else []
        fingerprint = hashlib.sha256(dumps([content, how, *encoding]).encode(errors="replace"))
        return FoundFile(file.name, file.path, digest, fingerprint.hexdigest(), not self.by_row)

    def count(self) -> int | None:
        """Count the documents, leaving out attachments. An endless input gives None."""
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
        globs = " or ".join(self._globs)
        hint = f"No file there matches {option('glob')} {globs}." if globs else None
        return InputError(f"There are no documents in {places}.", hint=hint, kind=FailureKind.EMPTY)

    @cached_property
    def _scan_settings(self) -> Json:
        """The settings that decide how scans are read.

        Whether Tesseract is installed counts only where images are kept: such a page is no failure
        without OCR, so nothing else would have it read again.
        """
        ocr, images = self._inputs.ocr, self._reader.images
        return ocr if images is KeepImages.NONE else [ocr, can_ocr(ocr), images.name]

    def _read_file(self, path: Path, name: str) -> Iterable[Document]:
        if self._inputs.lines:
            return self._reader.lines(path, name)
        if self._columns:
            return self._reader.rows(path, name, self._columns)
        return _separate(self._reader.read(path, name))

    def _read_stream(self, file: InputFile) -> Iterator[Document]:
        # Python aborts at exit if another thread is still waiting on sys.stdin itself.
        with file.path.open("rb") if file.path else os.fdopen(0, "rb", closefd=False) as stream:
            if self._inputs.lines:
                yield from self._reader.lines_of(stream, file.name)
            elif self._columns:
                yield from self._reader.rows_of(stream, file.name, self._columns)
            else:
                data = stream.read((FILE_MB << 20) + 1)
                yield from _separate(self._reader.read_bytes(data, file.name))


def _separate(documents: list[Document]) -> list[Document]:
    """Leave out an archive or a mailbox as a whole, since each file in it is answered alone."""
    return [document for document in documents if not document.is_collection]


def _listed(given: PathName | Sequence[PathName]) -> list[str]:
    each = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(name) for name in each]
