"""An output file: held by one run at a time, replaced whole, and only if structgen wrote it."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from structgen.batch.store.database import Command, OutputManifest, is_writable
from structgen.errors import OutputError, option

# Long enough for the review page to finish bringing the table up to date.
_LOCK_SECONDS = 2
_SQLITE_JOURNALS = ("-journal", "-wal", "-shm")


class OutputInUseError(OutputError):
    """Another run holds the output."""


class OutputFile:
    """A file to be written. Entering locks it and checks that it may be replaced.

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
        self._lock = FileLock(self._scratch / "lock", blocking=False, mode=0o600)
        self.draft = self._scratch / "draft" / self.path.name

    def __enter__(self) -> Self:
        with self.write_errors():
            if self._target.exists() and not self._target.is_file():
                raise OutputError(
                    f"{self.path} is not a file.", hint=f"Name a file with {option('output')}."
                )
            self._take_lock()
        try:
            self._check_replaceable(OutputManifest(self.store))
            with self.write_errors():
                shutil.rmtree(self.draft.parent, ignore_errors=True)
                self.draft.parent.mkdir()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.draft.parent, ignore_errors=True)
        with contextlib.suppress(OSError):
            Path(self._lock.lock_file).unlink()
            self._scratch.rmdir()
        self._lock.release()

    def publish(self) -> None:
        """Put the draft in the output's place."""
        manifest = OutputManifest(self.store)
        self._check_replaceable(manifest)  # Someone may have saved it during the night.
        with self.write_errors():
            _sync(self.draft)
            # Noted first: after a kill between these steps, either content is known as ours.
            if is_writable(self.store):
                manifest.add(self.draft, self._command)
            if self._target.exists():
                shutil.copymode(self._target, self.draft)
            # SQLite would play the journal of the file that is replaced into the new one.
            for suffix in _SQLITE_JOURNALS:
                self._target.with_name(self._target.name + suffix).unlink(missing_ok=True)
            self.draft.replace(self._target)

    @contextlib.contextmanager
    def write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error.strerror or error}.",
                hint="See that its folder exists, has room and may be written to; "
                "then give the same command again.",
            ) from None

    def _take_lock(self) -> None:
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            self._scratch.mkdir(mode=0o700, exist_ok=True)
            with contextlib.suppress(Timeout, FileNotFoundError):
                self._lock.acquire()
                # Its last holder deletes the file on leaving, and a lock on that keeps nobody out.
                if Path(self._lock.lock_file).exists():
                    return
                self._lock.release()
            time.sleep(_LOCK_SECONDS / 20)
        raise OutputInUseError(
            f"{self.path} is in use: another structgen is writing it.",
            hint=f"Wait for that run to end, or choose another {option('output')}.",
        )

    def _check_replaceable(self, manifest: OutputManifest) -> None:
        if self._force or not self._target.exists():
            return
        if self._command not in manifest.writers_of(self._target):
            may_be_edited = self.store.exists() and self.path.suffix.lower() in (".csv", ".xlsx")
            keep = f"`structgen correct {self.store.with_suffix('')} {self.path}` keeps your edits."
            raise OutputError(
                f"{self.path} exists, and this {self._command} did not write it, "
                "or it has been edited since.",
                hint=(f"{keep} Or move" if may_be_edited else "Move")
                + f" it away, choose another {option('output')}, "
                f"or replace it with {option('force=True', '--force')}.",
            )


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
