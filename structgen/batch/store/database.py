"""The store's SQLite file: its place, its format, its errors, and its manifest of outputs."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Literal

from structgen.errors import InputError, OutputError

STORE_SUFFIX = ".structgen"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SGEN")
_BUSY_SECONDS = 30
_SURROGATE = re.compile("[\ud800-\udfff]")
_FAULTS_OF_THE_FILE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def store_path(output: Path) -> Path:
    return output.with_name(output.name + STORE_SUFFIX)


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """Open a store whose format this release knows. Transactions must be begun by hand."""
    with store_errors(path):
        if create and not path.exists():
            # It will hold every document's text, whoever may read the documents themselves.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if create and not connection.execute("PRAGMA page_count").fetchone()[0]:
                _lay_out(connection)
            _check_format(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


@contextmanager
def store_errors(path: Path) -> Iterator[None]:
    """Turn the failures of a store's disk or file into errors that a user can act on."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise OutputError(
            f"Cannot use {path}, which keeps the results: {cause}.",
            hint="See that the disk has room and that you may write there; "
            "the same command then does what is left.",
        ) from None
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _FAULTS_OF_THE_FILE:
            raise
        raise _foreign(path) from None


def storable(text: str) -> str:
    """Replace any lone surrogate, which JSON can spell but UTF-8 and SQLite cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _lay_out(connection: sqlite3.Connection) -> None:
    tables = files(__package__).joinpath(f"format_{FORMAT_VERSION}.sql").read_text("utf-8")
    connection.executescript(
        f"BEGIN; PRAGMA application_id = {_APPLICATION_ID};"
        f"PRAGMA user_version = {FORMAT_VERSION}; {tables} COMMIT;"
    )


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise _foreign(path)
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this structgen reads up to "
            f"version {FORMAT_VERSION}.",
            hint="Upgrade structgen to use it.",
        )


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a store of structgen's results.",
        hint="Restore it from a copy, or move it away and run the batch anew.",
    )


Command = Literal["batch", "export"]


def digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class OutputManifest:
    """The files that were written from a store, known by their content. A new store has none."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def writers_of(self, path: Path) -> set[Command]:
        """Return the commands that wrote exactly what this file holds."""
        try:
            alike = self._by_size.get(path.stat().st_size, [])
            content = digest_of(path) if alike and path.is_file() else None
        except OSError:
            return set()
        return {command for digest, command in alike if digest == content}

    def add(self, path: Path, command: Command) -> None:
        entry = (command, digest_of(path), path.stat().st_size)
        with closing(connect(self._store)) as database, store_errors(self._store):
            database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", entry)

    @cached_property
    def _by_size(self) -> dict[int, list[tuple[bytes, Command]]]:
        written: dict[int, list[tuple[bytes, Command]]] = {}
        if self._store.exists():
            with closing(connect(self._store, create=True)) as database, store_errors(self._store):
                for command, digest, size in database.execute("SELECT * FROM outputs"):
                    written.setdefault(size, []).append((digest, command))
        return written
