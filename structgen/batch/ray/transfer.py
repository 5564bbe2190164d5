"""Sends a node what it lacks: a model's files, a schema's other files, and a class's code."""

import hashlib
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from filelock import FileLock

from structgen.compiler.jsonschema.reading.references import referenced_files
from structgen.constraints.constraint import Constraint
from structgen.errors import UsageError
from structgen.extraction.task import Task
from structgen.models.folders import own_cache

_CHUNK_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 20
# Known by name, since `site` lists none that comes from PYTHONPATH or a .pth file.
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}

FilePiece = tuple[int, bytes]
"""A piece of a model: the index of the file that it continues, and the bytes."""


def node_cache() -> Path:
    return own_cache() / "ray"


@dataclass(frozen=True)
class ModelFiles:
    """A model's paths on the sender, and a `key` that tells files apart faster than a hash."""

    paths: Sequence[Path]
    key: str


class ModelSender:
    """Reads a model in chunks. It holds the files open, so that late workers get the same ones."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = ModelFiles(paths, _key_of(paths))
        self._descriptors = [os.open(path, os.O_RDONLY) for path in paths]

    def chunks(self) -> Iterator[FilePiece]:
        for index, descriptor in enumerate(self._descriptors):
            for offset in range(0, os.fstat(descriptor).st_size, _CHUNK_BYTES):
                yield index, os.pread(descriptor, _CHUNK_BYTES, offset)


class ModelReceiver:
    """Puts a model in a node's cache. One worker receives it, while the node's others wait."""

    def __init__(self, files: ModelFiles) -> None:
        self.paths = files.paths
        self._folder = node_cache() / files.key
        self._draft = self._folder.with_suffix(".part")
        self._lock = FileLock(self._folder.with_suffix(".lock"), thread_local=False)
        self.is_complete = _is_in_place(files)
        if not self.is_complete:
            names = [path.name for path in files.paths]
            # An adapter or a projector from another folder may have the model's own name.
            self.paths = [
                self._folder / (f"{index}-{name}" if name in names[:index] else name)
                for index, name in enumerate(names)
            ]
            self._begin()

    def write(self, chunk: FilePiece) -> None:
        index, data = chunk
        with (self._draft / self.paths[index].name).open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def finish(self) -> Sequence[Path]:
        if not self.is_complete:
            self._draft.rename(self._folder)
        self._lock.release()
        return self.paths

    def _begin(self) -> None:
        self._lock.acquire()
        self.is_complete = self._folder.exists()
        if not self.is_complete:
            self._draft.mkdir(mode=0o700, exist_ok=True)  # A specialist can repeat its rows.
            for path in self.paths:
                (self._draft / path.name).write_bytes(b"")


def _is_in_place(files: ModelFiles) -> bool:
    """Whether the files are at the sender's paths, as on its own machine or a shared disk."""
    try:
        return _key_of(files.paths) == files.key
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
    """A pickled task, with the files that its schema refers to."""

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
        """Write the files in their own layout, so that relative references lead where they did."""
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

    by_value = cloudpickle.list_registry_pickle_by_value()  # type: ignore[no-untyped-call]
    modules = {module for module in _users_modules() if module.__name__ not in by_value}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    try:
        return bytes(cloudpickle.dumps(task))  # type: ignore[no-untyped-call]
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The Pydantic class cannot be sent to the cluster: {error}.",
            hint="Open files and connections inside its validators, or install it on every node.",
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)  # type: ignore[no-untyped-call]


def _users_modules() -> Iterator[ModuleType]:
    """Yield the loaded modules that are not installed, which a node cannot be expected to have."""
    standard = sysconfig.get_path("stdlib")
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] == "structgen"
        if not file or is_ours or file.startswith(standard):
            continue
        if _PACKAGE_FOLDERS.isdisjoint(Path(file).parts):
            yield module
