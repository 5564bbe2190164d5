"""Finds the file that a stored document was read from, and draws its pages."""

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Self

from structgen.batch.inputs.walk import InputFile, check_exist, walk
from structgen.batch.store.results import StoredResult
from structgen.documents import limits
from structgen.documents.boxes import Region
from structgen.documents.document import Document, KeepImages, PageImage
from structgen.documents.file_types import suffix_of
from structgen.documents.reader import DocumentReader
from structgen.errors import InputError, option

CHANGED = "This file may have changed since the batch, and is shown as it is now."

_PAGED_SUFFIXES = {
    *(".pdf", ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff"),
    *(".gif", ".bmp", ".avif", ".heic", ".heif"),
}
_MOST_NEARBY_FILES = 100_000
_MOST_NAMESAKES = 8

Word = tuple[int, int, Region]


def is_scan(result: StoredResult) -> bool:
    """Whether the batch kept a picture of the document, as its digest shows."""
    return Document(result.text).digest() != result.digest


def may_have_pages(result: StoredResult) -> bool:
    record = result.answer
    return record.input is None and (
        suffix_of(record.source) in _PAGED_SUFFIXES
        or any(report.box for report in record.fields.values())
        or is_scan(result)
    )


@dataclass(frozen=True)
class OriginalFile:
    """A document's bytes. `source` is its file's whole path, and its name inside a mail."""

    data: bytes
    source: str
    is_proven: bool = True


class Originals:
    """The originals of a batch, for use from any thread.

    A file is looked for where the batch read it, and then by name in `folders`, or else below the
    store's folder and the current one. A file in a folder that nobody named is taken only if it
    is proven to be the one that was read.
    """

    def __init__(self, store: Path, folders: Sequence[str] = ()) -> None:
        check_exist(folders)
        self._store, self._folders = store, folders
        self._readers: dict[tuple[str, KeepImages], DocumentReader] = {}
        self._lock = threading.RLock()
        self._last: tuple[tuple[str, str], OriginalFile] | None = None

    def find(self, result: StoredResult) -> OriginalFile:
        """Return the document's original, or raise InputError that says where to look for it."""
        wanted = result.key, result.answer.source
        with self._lock:
            if not self._last or self._last[0] != wanted:
                self._last = wanted, self._search(result)
            return self._last[1]

    def page_sizes(self, original: OriginalFile) -> list[tuple[float, float]]:
        return self._reader().page_sizes(original.data)

    def render(self, original: OriginalFile, page: int) -> PageImage:
        return self._reader().render(original.data, page)

    def words(self, original: OriginalFile, text: str, ocr: str) -> list[Word]:
        """Read the original again, for the place on its pages of each word of the stored text."""
        # OCR has its own process, so that pages are drawn in the meantime.
        read = self._reader(ocr).read_bytes(original.data, "")[0]
        words = list(read.boxes.words())
        return words if read.text == text else _realigned(words, read.text, text)

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reader(self, ocr: str = "off", images: KeepImages = KeepImages.NONE) -> DocumentReader:
        return self._readers.setdefault((ocr, images), DocumentReader(ocr, images))

    def _search(self, result: StoredResult) -> OriginalFile:
        for path in chain(filter(None, [result.path]), self._namesakes_of(result)):
            if (original := self._open(path, result)) and original.is_proven:
                return original
        for file in self._in_place(result) if self._folders else ():
            if file.path and (original := self._open(file.path, result)):
                return original
        raise InputError(
            f"The original is not shown: {result.file} has moved or changed since the batch.",
            hint=f"Give its folder to review as {option('documents')}.",
        )

    def _open(self, path: Path, result: StoredResult) -> OriginalFile | None:
        inner = result.answer.source.removeprefix(result.file)
        try:
            if not path.is_file() or path.stat().st_size > limits.FILE_MB << 20:
                return None
            data = whole = path.read_bytes()
            if inner.startswith("!"):
                data = self._reader().attached(whole, path.name, inner[1:])
        except (OSError, InputError):
            return None
        if result.file_digest:
            is_proven = hashlib.sha256(whole).digest() == result.file_digest
        else:
            is_proven = self._reads_the_same(data, result)
        return OriginalFile(data, f"{path.absolute()}{inner}", is_proven)

    def _reads_the_same(self, data: bytes, result: StoredResult) -> bool:
        """Prove a file by its text or its pictures, for a store that has no hash of its bytes."""
        if not is_scan(result):
            return bool(result.text) and self._reader().read_bytes(data, "")[0].text == result.text
        readings = (
            self._reader(images=images).read_bytes(data, "")[0]
            for images in (KeepImages.OF_SCANS, KeepImages.OF_ALL)
        )
        return any(replace(read, text=result.text).digest() == result.digest for read in readings)

    def _namesakes_of(self, result: StoredResult) -> Iterator[Path]:
        files = self._in_place(result) + self._by_name[PurePosixPath(result.file).name]
        for file in islice(dict.fromkeys(files), _MOST_NAMESAKES):
            if file.path:
                yield file.path

    def _in_place(self, result: StoredResult) -> list[InputFile]:
        """List the files whose path ends as the document's does, the nearest first."""
        files = self._by_name[PurePosixPath(result.file).name]
        in_place = [file for file in files if f"/{file.name}".endswith(f"/{result.file}")]
        return sorted(in_place, key=lambda file: len(file.name))

    @cached_property
    def _by_name(self) -> dict[str, list[InputFile]]:
        nearby = dict.fromkeys([self._store.resolve().parent, Path.cwd()])
        files = (
            _files(self._folders)
            if self._folders
            else chain(*(islice(_files([str(each)]), _MOST_NEARBY_FILES) for each in nearby))
        )
        by_name = defaultdict(list)
        for file in files:
            if not (file.problem or file.is_stream):
                by_name[PurePosixPath(file.name).name].append(file)
        return by_name


def _files(paths: Sequence[str]) -> Iterator[InputFile]:
    return walk(paths, globs=(), is_ours=lambda path: False)


def _realigned(words: Sequence[Word], read: str, stored: str) -> list[Word]:
    """Move words onto a text that an earlier reader, or another OCR, made of the same file."""
    spans = list(re.finditer(r"\S+", stored))
    matcher = SequenceMatcher(
        None, [read[start:end] for start, end, _ in words], [s[0] for s in spans]
    )
    return [
        (*spans[to + step].span(), words[start + step][2])
        for start, to, size in matcher.get_matching_blocks()
        for step in range(size)
    ]
