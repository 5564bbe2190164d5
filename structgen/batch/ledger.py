"""Which files were written from a store, known by their content."""

import hashlib
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Literal

from structgen.batch.database import connect, explained

Command = Literal["batch", "export"]


def digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class Ledger:
    """A store that does not exist yet has an empty one."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def writers_of(self, path: Path) -> set[Command]:
        """The commands that wrote exactly what this file holds."""
        try:
            alike = self._by_size.get(path.stat().st_size, [])
            content = digest_of(path) if alike and path.is_file() else None
        except OSError:
            return set()
        return {command for digest, command in alike if digest == content}

    def add(self, path: Path, command: Command) -> None:
        entry = (command, digest_of(path), path.stat().st_size)
        with closing(connect(self._store)) as database, explained(self._store):
            database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", entry)

    @cached_property
    def _by_size(self) -> dict[int, list[tuple[bytes, Command]]]:
        written: dict[int, list[tuple[bytes, Command]]] = {}
        if self._store.exists():
            with closing(connect(self._store, create=True)) as database, explained(self._store):
                for command, digest, size in database.execute("SELECT * FROM outputs"):
                    written.setdefault(size, []).append((digest, command))
        return written
