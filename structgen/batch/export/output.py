"""An output file: held by one run at a time, replaced whole, and only if structgen wrote it."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from structgen.batch.store.database import Command, OutputManifest
from structgen.errors import OutputError

_SQLITE_JOURNALS = ("-journal", "-wal", "-shm")


class OutputFile:
    """Entering takes the lock and checks that the file may be replaced, before any work is done.

    The lock and every temporary file lie in one hidden, private folder beside the output. What a
    killed run leaves there, the next one clears.
    """

    def __init__(self, path: Path, store: Path, command: Command, *, force: bool) -> None:
        self.path = path
        self.store = store
        self._command = command
        self._force = force
        self._target = Path(os.path.realpath(path))
        self._scratch = self._target.with_name(f".{self._target.name}.structgen-tmp")
        self.draft = self._scratch / "draft" / self.path.name

    def __enter__(self) -> Self:
        with self.explained():
            if self._target.exists() and not self._target.is_file():
                raise OutputError(f"{self.path} is not a file.", hint="Name a file with --output.")
            self._lock = self._take_lock()
        try:
            self._check_replaceable(OutputManifest(self.store))
            with self.explained():
                shutil.rmtree(self.draft.parent, ignore_errors=True)
                self.draft.parent.mkdir()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.draft.parent, ignore_errors=True)
        with contextlib.suppress(OSError):
            (self._scratch / "lock").unlink()
            self._scratch.rmdir()
        os.close(self._lock)

    def publish(self) -> None:
        """Puts the draft in the output's place."""
        ledger = OutputManifest(self.store)
        self._check_replaceable(ledger)  # Someone may have saved it during the night.
        with self.explained():
            _sync(self.draft)
            # Noted first: after a kill between these steps, either content is known as ours.
            if os.access(self.store, os.W_OK):
                ledger.add(self.draft, self._command)
            if self._target.exists():
                shutil.copymode(self._target, self.draft)
            # SQLite would play the journal of the file that is replaced into the new one.
            for suffix in _SQLITE_JOURNALS:
                self._target.with_name(self._target.name + suffix).unlink(missing_ok=True)
            self.draft.replace(self._target)

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error.strerror or error}.",
                hint="See that its folder exists, has room and may be written to; "
                "then give the same command again.",
            ) from None

    def _take_lock(self) -> int:
        path = self._scratch / "lock"
        while True:  # Its holder deletes the file on leaving, maybe between any two steps here.
            self._scratch.mkdir(mode=0o700, exist_ok=True)
            with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as undo:
                lock = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
                undo.callback(os.close, lock)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise OutputError(
                        f"{self.path} is in use: another structgen is writing it.",
                        hint="Wait for that run to end, or choose another --output.",
                    ) from None
                if os.path.samestat(os.fstat(lock), path.stat()):
                    undo.pop_all()
                    return lock

    def _check_replaceable(self, ledger: OutputManifest) -> None:
        if self._force or not self._target.exists():
            return
        if self._command not in ledger.writers_of(self._target):
            raise OutputError(
                f"{self.path} exists, and this {self._command} did not write it, "
                "or it has been edited since.",
                hint="Move it away, choose another --output, or replace it with --force.",
            )


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
