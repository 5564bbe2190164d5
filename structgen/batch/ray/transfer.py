"""A model's files on their way to a node, which keeps them for later batches."""

import fcntl
import hashlib
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from structgen.compiler.jsonschema.reading.references import referenced_files
from structgen.constraints.constraint import Constraint
from structgen.errors import UsageError
from structgen.extraction.task import Task
from structgen.models.folders import own_cache

_CHUNK_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 20

Chunk = tuple[int, bytes]
"""Which of the files it continues, and the bytes."""


def node_cache() -> Path:
    return own_cache() / "ray"


@dataclass(frozen=True)
class ModelFiles:
    """`paths` are the sender's. `key` changes with the files, at far less cost than their hash."""

    paths: Sequence[Path]
    key: str


class ModelSender:
    """Holds the files open, so that a late worker gets the same model as the first."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.parcel = ModelFiles(paths, _key_of(paths))
        self._descriptors = [os.open(path, os.O_RDONLY) for path in paths]

    def chunks(self) -> Iterator[Chunk]:
        for index, descriptor in enumerate(self._descriptors):
            for offset in range(0, os.fstat(descriptor).st_size, _CHUNK_BYTES):
                yield index, os.pread(descriptor, _CHUNK_BYTES, offset)


class ModelReceiver:
    """Of the workers on a node, one receives the files while the others wait here for it."""

    def __init__(self, parcel: ModelFiles) -> None:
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


def _is_in_place(parcel: ModelFiles) -> bool:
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


@dataclass(frozen=True)
class PackedTask:
    task: bytes
    files: Mapping[Path, bytes]

    def unpack(self) -> Task:
        task: Task = pickle.loads(self.task)
        constraint = task.constraint
        if not (self.files and constraint and constraint.base):
            return task
        base = _under(self._write_files(), constraint.base)
        return replace(task, constraint=constraint.with_base(base))

    def _write_files(self) -> Path:
        """In their own layout, so that relative references lead where they did."""
        root = node_cache() / hashlib.sha256(pickle.dumps(self.files)).hexdigest()[:32]
        for path, content in self.files.items():
            copy = _under(root, path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = copy.with_name(f"{os.urandom(8).hex()}.part")
            draft.write_bytes(content)
            draft.replace(copy)  # Another worker may be reading it.
        return root


def pack(task: Task) -> PackedTask:
    constraint = task.constraint
    paths = sorted(_files_of(constraint)) if constraint and constraint.base else []
    dumps = _dumps_with_code if constraint and constraint.class_check else pickle.dumps
    return PackedTask(dumps(task), {path: path.read_bytes() for path in paths})


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.absolute().parts[1:])


def _files_of(constraint: Constraint) -> set[Path]:
    tools = constraint.tools.tools if constraint.tools else ()
    schemas = [tool.parameters for tool in tools] or [constraint.schema]
    return {path for schema in schemas for path in referenced_files(schema, constraint.base)}


def _dumps_with_code(task: Task) -> bytes:
    from ray import cloudpickle

    for module in _users_modules():
        cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    try:
        return bytes(cloudpickle.dumps(task))  # type: ignore[no-untyped-call]
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The Pydantic class cannot be sent to the cluster: {error}.",
            hint="Open files and connections inside its validators, or install it on every node.",
        ) from error


def _users_modules() -> Iterator[ModuleType]:
    """What is not installed here is not expected to be installed there."""
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] == "structgen"
        if file and not is_ours and not file.startswith(tuple(libraries)):
            yield module
