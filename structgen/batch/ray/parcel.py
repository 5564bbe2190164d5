"""A model's files on their way to a node, which keeps them for later batches."""

import fcntl
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from structgen.models.folders import own_cache

_CHUNK_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 20

Chunk = tuple[int, bytes]
"""Which of the files it continues, and the bytes."""


def node_cache() -> Path:
    return own_cache() / "ray"


@dataclass(frozen=True)
class Parcel:
    """`paths` are the sender's. `key` changes with the files, at far less cost than their hash."""

    paths: Sequence[Path]
    key: str


class Sender:
    """Holds the files open, so that a late worker gets the same model as the first."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.parcel = Parcel(paths, _key_of(paths))
        self._descriptors = [os.open(path, os.O_RDONLY) for path in paths]

    def chunks(self) -> Iterator[Chunk]:
        for index, descriptor in enumerate(self._descriptors):
            for offset in range(0, os.fstat(descriptor).st_size, _CHUNK_BYTES):
                yield index, os.pread(descriptor, _CHUNK_BYTES, offset)


class Receiver:
    """Of the workers on a node, one receives the files while the others wait here for it."""

    def __init__(self, parcel: Parcel) -> None:
        self.paths = parcel.paths
        self._lock = ExitStack()
        self._folder = node_cache() / parcel.key
        self._draft = self._folder.with_suffix(".part")
        self.is_complete = _is_in_place(parcel)
        if not self.is_complete:
            self.paths = [self._folder / path.name for path in parcel.paths]
            self._begin()

    def write(self, chunk: Chunk) -> None:
        index, data = chunk
        with (self._draft / self.paths[index].name).open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def finish(self) -> Sequence[Path]:
        with self._lock:
            if not self.is_complete:
                self._draft.rename(self._folder)
        return self.paths

    def _begin(self) -> None:
        node_cache().mkdir(parents=True, exist_ok=True)
        lock = self._lock.enter_context(self._folder.with_suffix(".lock").open("a"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.is_complete = self._folder.exists()
        if not self.is_complete:
            self._draft.mkdir(exist_ok=True)
            for path in self.paths:
                (self._draft / path.name).write_bytes(b"")


def _is_in_place(parcel: Parcel) -> bool:
    """As on the sender's own machine, or a shared disk."""
    try:
        return _key_of(parcel.paths) == parcel.key
    except OSError:
        return False


def _key_of(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        status = path.stat()
        with path.open("rb") as file:
            digest.update(ascii((path.name, status.st_size, status.st_mtime_ns)).encode())
            digest.update(file.read(_SAMPLE_BYTES))
            file.seek(max(0, status.st_size - _SAMPLE_BYTES))
            digest.update(file.read())
    return digest.hexdigest()[:32]
