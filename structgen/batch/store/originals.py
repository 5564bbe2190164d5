"""From a store back to the pictures of its scans, of which it keeps only a digest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Self

from structgen.batch.inputs.walk import InputFile, check_exist, walk
from structgen.batch.store.database import connect, store_errors
from structgen.documents.document import Document, KeepImages
from structgen.documents.file_types import suffix_of
from structgen.documents.reader import DocumentReader

_WHOLE_FILES = """
    SELECT f.name, d.digest, d.source, d.text FROM files f JOIN documents d ON d.file = f.id
    WHERE f.name IS NOT NULL AND d.input IS NULL"""
_IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff"),
    *(".gif", ".bmp", ".avif", ".heic", ".heif"),
}
_MOST_OTHER_FILES = 50_000
_MOST_NAMESAKES = 8


@dataclass(frozen=True)
class Scan:
    """A stored document that has pictures, or may have.

    They are not recorded for a batch with --no-vision, nor for a file that could not be read.
    """

    file: str
    digest: bytes
    document: Document

    @cached_property
    def is_recorded(self) -> bool:
        return self.document.digest() != self.digest

    @property
    def is_image(self) -> bool:
        return suffix_of(self.document.source) in _IMAGE_SUFFIXES

    def matches(self, read: Document) -> bool:
        return replace(self.document, pages=read.pages).digest() == self.digest


@dataclass(frozen=True)
class Original:
    """The document as it reads now. Its source starts with its file's whole path."""

    document: Document
    has_changed: bool = False


class Originals:
    """Files are looked for by name in `folders`, or else below the store's folder and this one.

    A file that nobody pointed to is taken only if its pictures are those that the batch read.
    """

    def __init__(self, store: Path, folders: Sequence[str] = ()) -> None:
        check_exist(folders)
        self._store, self._folders = store, folders
        self._readers = [
            DocumentReader("off", images) for images in (KeepImages.OF_SCANS, KeepImages.OF_ALL)
        ]
        self.scans = {scan.document.source: scan for scan in self._stored_scans()}

    def find(self, scan: Scan) -> Original | None:
        files = self._namesakes[PurePosixPath(scan.file).name]
        in_place = [file for file in files if f"/{file.name}".endswith(f"/{scan.file}")]
        in_place.sort(key=lambda file: len(file.name))
        if scan.is_recorded:
            for file in islice(dict.fromkeys(in_place + files), _MOST_NAMESAKES):
                for reader in self._readers:
                    if scan.matches(read := _read(reader, file, scan)):
                        return Original(read)
        if self._folders and in_place:
            read = _read(self._readers[0], in_place[0], scan)
            return Original(read, has_changed=scan.is_recorded)
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for reader in self._readers:
            reader.close()

    def _stored_scans(self) -> Iterator[Scan]:
        with closing(connect(self._store)) as database, store_errors(self._store):
            for file, digest, source, text in database.execute(_WHOLE_FILES):
                scan = Scan(file, digest, Document(text, source))
                may_be_one = self._folders and suffix_of(source) == ".pdf"
                if scan.is_recorded or scan.is_image or may_be_one:
                    yield scan

    @cached_property
    def _namesakes(self) -> dict[str, list[InputFile]]:
        by_name = defaultdict(list)
        for file in _files(self._folders) if self._folders else self._nearby():
            if not (file.problem or file.is_stream):
                by_name[PurePosixPath(file.name).name].append(file)
        return by_name

    def _nearby(self) -> Iterator[InputFile]:
        for folder in dict.fromkeys([self._store.resolve().parent, Path.cwd()]):
            yield from islice(_files([str(folder)]), len(self.scans) + _MOST_OTHER_FILES)


def _files(paths: Sequence[str]) -> Iterator[InputFile]:
    return walk(paths, globs=(), is_ours=lambda path: False)


def _read(reader: DocumentReader, file: InputFile, scan: Scan) -> Document:
    assert file.path
    path = file.path.absolute()
    source = str(path) + scan.document.source.removeprefix(scan.file)
    documents = reader.read(path, str(path))
    return next((each for each in documents if each.source == source), Document("", source))
