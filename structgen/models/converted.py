"""The store of models converted from safetensors. Each is made once, and is whole or absent."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from structgen.errors import ModelError
from structgen.models import folders
from structgen.models.interaction import Interaction
from structgen.models.names import pick_model

# Users keep converted models, so a later version must still find and open those of this one.
FORMAT_VERSION = 1
QUANTIZATION = "Q8_0"


def repos_folder() -> Path:
    """Return the folder of converted repositories, each of which is in ORG/REPO below it."""
    return _root() / "repos"


def gives(tag: str | None) -> bool:
    """Return whether converting yields the quantization that was asked for."""
    return tag is None or tag.upper() == QUANTIZATION


def from_repo(repo: str, checkpoint: Path, ui: Interaction) -> Path:
    return _convert_once(checkpoint, repos_folder() / repo, repo.partition("/")[2], ui)


def from_folder(checkpoint: Path, ui: Interaction) -> Path:
    """Convert a checkpoint folder, unless it was converted since its files last changed."""
    checkpoint = checkpoint.resolve()
    files = (path for path in folders.entries_of(checkpoint) if path.is_file())
    states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    target = _root() / "folders" / _digest(str(checkpoint)) / _digest(states)
    model = _convert_once(checkpoint, target, checkpoint.name, ui)
    for outdated in set(folders.entries_of(target.parent)) - {target}:
        shutil.rmtree(outdated, ignore_errors=True)
    return model


def _root() -> Path:
    return folders.own_cache() / "models" / f"v{FORMAT_VERSION}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _convert_once(checkpoint: Path, target: Path, title: str, ui: Interaction) -> Path:
    if model := _model_in(target):
        return model
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _locked(target.with_name(f".{target.name}.lock"), title, ui):
            return _model_in(target) or _convert(checkpoint, target, title, ui)
    except OSError as error:
        raise ModelError(
            f"Cannot write the converted model to {target.parent}: {error.strerror or error}.",
            hint="Free some space there, or set STRUCTGEN_CACHE to another folder.",
        ) from error


def _model_in(target: Path) -> Path | None:
    file = pick_model(folders.files_under(target), None)
    return target / file if file else None


def _convert(checkpoint: Path, target: Path, title: str, ui: Interaction) -> Path:
    from structgen.models.conversion.convert import convert

    draft = target.with_name(f".{target.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)  # What a killed process left.
    draft.mkdir()
    model, projector = f"model-{QUANTIZATION}.gguf", f"mmproj-model-{QUANTIZATION}.gguf"
    try:
        with ui.progress(f"Converting {title} to {QUANTIZATION}") as report:
            convert(checkpoint, title, draft / model, draft / projector, report)
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return target / model


@contextmanager
def _locked(path: Path, title: str, ui: Interaction) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        ui.notice(f"Waiting for another process that is converting {title}.")
        held = lock.acquire()
    with held:
        yield
