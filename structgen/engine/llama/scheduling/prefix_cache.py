"""The model's state after a long shared prefix, kept on disk for the next process."""

import contextlib
import hashlib
import os
import tempfile
import zlib
from array import array
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from structgen.models.folders import own_cache

_FORMAT = "structgen prompt state 1"
_SHORTEST = 128  # Fewer tokens are read again faster than they are worth storing.
_MOST_BYTES = 2 << 30
_CHECKSUM_BYTES = 4


class PrefixCache:
    """Saved states, keyed by `identity` and tokens. `identity` is all else that a state depends on.

    A file appears by an atomic rename, so processes share the folder without a lock. A damaged file
    counts as absent, and no failure of the disk is raised.
    """

    def __init__(self, identity: str, most_bytes: int = _MOST_BYTES) -> None:
        chosen = os.environ.get("STRUCTGEN_PROMPT_CACHE")
        self._folder = Path(chosen) if chosen else own_cache() / "prompts"
        self._identity = f"{_FORMAT}\n{identity}\n".encode(errors="surrogateescape")
        self._most_bytes = most_bytes

    def wants(self, tokens: list[int]) -> bool:
        return len(tokens) >= _SHORTEST

    def load(self, tokens: list[int]) -> NDArray[np.uint8] | None:
        path = self._path(tokens)
        try:
            stored = np.fromfile(path, np.uint8)
            os.utime(path)
        except OSError:
            return None
        checksum, state = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return state if checksum.tobytes() == _checksum(path, state) else None

    def save(self, tokens: list[int], state: NDArray[np.uint8]) -> None:
        if len(state) + _CHECKSUM_BYTES > self._most_bytes:
            return
        path = self._path(tokens)
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._make_room(len(state) + _CHECKSUM_BYTES)
            descriptor, partial = tempfile.mkstemp(".state", dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(_checksum(path, state))
                    file.write(state.data)
                Path(partial).replace(path)
            finally:
                Path(partial).unlink(missing_ok=True)

    def _path(self, tokens: list[int]) -> Path:
        digest = hashlib.sha256(self._identity + array("I", tokens).tobytes())
        return self._folder / f"{digest.hexdigest()}.state"

    def _make_room(self, needed: int) -> None:
        """Delete the least recently used states until `needed` more bytes fit."""
        files = [(path.stat(), path) for path in self._folder.glob("*.state")]
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            needed += status.st_size
            if needed > self._most_bytes:
                path.unlink(missing_ok=True)


def _checksum(path: Path, state: NDArray[np.uint8]) -> bytes:
    return zlib.crc32(state.data, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)
