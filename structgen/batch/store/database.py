"""The store's SQLite file: its place, its format, its errors, and its manifest of outputs."""

import glob
import hashlib
import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

from structgen.errors import InputError, OutputError

STORE_SUFFIX = ".structgen"
FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"SGEN")
_BUSY_SECONDS = 30
_SURROGATE = re.compile("[\ud800-\udfff]")
_FAULTS_OF_THE_FILE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def store_path(output: Path) -> Path:
    return output.with_name(output.name + STORE_SUFFIX)


def existing_store(path: Path) -> Path:
    """Return the store of a batch's output, or the path itself if that is a store."""
    store = path if path.suffix == STORE_SUFFIX else store_path(path)
    if not store.is_file():
        hint = "Name an output of `structgen batch`, and keep its store beside it."
        if others := sibling_stores(store):
            hint = f"Name {others[0].with_suffix('')} as the results: it is the batch's own output."
        raise InputError(
            f"There are no results of a batch at {path}: {store.name} is not there.",
            hint=hint,
        )
    return store


def copy_store(store: Path, folder: Path) -> Path:
    """Copy a store as it stands now, even while it is being written, and return the copy."""
    copy = folder / store.name
    with (
        closing(connect(store)) as source,
        closing(sqlite3.connect(copy)) as target,
        store_errors(store),
    ):
        source.backup(target)
    return copy


def sibling_stores(store: Path) -> list[Path]:
    """Return the stores of outputs that differ from this one's only in format, the latest first."""
    pattern = f"{glob.escape(Path(store.stem).stem)}.*{STORE_SUFFIX}"
    found = [
        each
        for each in store.parent.glob(pattern)
        if each.name != store.name
        and Path(each.stem).stem == Path(store.stem).stem
        and each.is_file()
    ]
    return sorted(found, key=lambda each: -each.stat().st_mtime)


def document_key(digest: bytes, copy: int, unread: str | None) -> bytes:
    """Return what a document's corrections are kept under.

    A document that could not be read has no text to go by, so `unread` tells it from the others.
    """
    if unread is not None:
        return hashlib.sha256(b"unread " + unread.encode()).digest()
    return hashlib.sha256(digest + str(copy).encode()).digest() if copy else digest


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """Open a store, and upgrade one of an earlier format. Transactions must be begun by hand."""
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
            if not (create and not connection.execute("PRAGMA page_count").fetchone()[0]):
                _check_format(connection, path)
            if _version(connection) < FORMAT_VERSION and not is_writable(path):
                connection = _in_memory(connection)
            connection.create_function("document_key", 3, document_key, deterministic=True)
            _upgrade(connection)
        except BaseException:
            connection.close()
            raise
    return connection


class WritableStore:
    """A connection for writing, from any thread, beside any number of readers."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._lock = threading.Lock()
        if path.exists() and not is_writable(path):
            raise OutputError(f"Cannot write to {path}.", hint="See that you may write there.")
        self._connection = connect(path, create=create)
        try:
            with store_errors(path):
                for setting in ("journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON"):
                    self._connection.execute(f"PRAGMA {setting}")
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[sqlite3.Connection]:
        """Every commit outlives the process; one that is `synced` outlives a power cut too."""
        with self._lock, store_errors(self.path), self._connection as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            # A transaction that began by reading would fail if another writer got in before it.
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def attached(self, other: Path) -> Iterator[None]:
        """Let the transactions within the block read another store, as `other`."""
        with store_errors(other):
            address = f"{other.absolute().as_uri()}?mode=ro"
            self._connection.execute("ATTACH ? AS other", (address,))
        try:
            yield
        finally:
            self._connection.execute("DETACH other")

    def data_version(self) -> int:
        """Return a number that changes whenever another connection has written."""
        with self._lock, store_errors(self.path):
            return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        with self._lock:
            # At rest a store is one file, which can be read where nothing may be written.
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA busy_timeout = 0")
                self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def is_writable(store: Path) -> bool:
    """Whether SQLite can write to the store, which takes a journal in its folder."""
    return os.access(store, os.W_OK) and os.access(store.parent, os.W_OK)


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


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _in_memory(connection: sqlite3.Connection) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with closing(connection):
        connection.backup(copy)
    return copy


def _upgrade(connection: sqlite3.Connection) -> None:
    """Run the script of each later format, all in one transaction."""
    if _version(connection) == FORMAT_VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again, as another process may have done it while this one waited.
        for version in range(_version(connection) + 1, FORMAT_VERSION + 1):
            script = files(__package__).joinpath(f"format_{version}.sql").read_text("utf-8")
            statement = ""
            for line in script.splitlines(keepends=True):  # `executescript` would commit.
                if sqlite3.complete_statement(statement := statement + line):
                    connection.execute(statement)
                    statement = ""
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise _foreign(path)
    if (version := _version(connection)) > FORMAT_VERSION:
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


Command = Literal["batch", "export", "edited"]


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
