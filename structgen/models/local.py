"""A model named by its path."""

from pathlib import Path

from structgen.errors import ModelError
from structgen.models import checkpoint, converted, folders
from structgen.models.checkpoint import UnconvertibleError
from structgen.models.gguf_files import (
    family_of,
    is_projector,
    parts_of,
    pick_model,
    pick_projector,
)
from structgen.models.interaction import Interaction

_OTHER_WEIGHTS = {".bin", ".pt", ".pth", ".onnx", ".safetensors"}


def model_at(path: Path, ui: Interaction) -> Path:
    """The GGUF file for a GGUF file, a folder of them, or a safetensors checkpoint."""
    if path.suffix == ".safetensors" and path.is_file():
        return _converted(path.parent, ui)
    if not path.is_dir():
        return checked_gguf(path)
    files = [entry.name for entry in folders.entries_of(path)]
    if file := pick_model(files, None):
        return checked_gguf(path / file)
    if any(Path(file).suffix in _OTHER_WEIGHTS for file in files):
        return _converted(path, ui)
    raise ModelError(
        f"The folder {path} holds no model.",
        hint="Name a GGUF file, or a folder with config.json and safetensors weights.",
    )


def checked_gguf(path: Path) -> Path:
    """The first part of the model, once every part is seen to be there and to be GGUF."""
    if path.name.lower().startswith("mmproj"):
        raise ModelError(
            f"{path} is a vision projector, not a model.",
            hint="Give it to --mmproj, and the model that goes with it to --model.",
        )
    parts = [path.with_name(name) for name in parts_of(path.name)]
    for part in parts:
        _require_gguf(part)
    return parts[0]


def checked_projector(path: Path) -> Path:
    _require_gguf(path)
    return path


def projector_beside(model: Path) -> Path | None:
    """In a folder of unrelated models, a projector counts only if it is named after this one."""
    files = [entry.name for entry in folders.entries_of(model.parent) if entry.is_file()]
    models = [file for file in files if file.lower().endswith(".gguf") and not is_projector(file)]
    family = family_of(model.name)
    if any(family_of(other) != family for other in models):
        files = [file for file in files if family_of(file) == family]
    file = pick_projector(files)
    return model.with_name(file) if file else None


def _converted(folder: Path, ui: Interaction) -> Path:
    if not checkpoint.has_weights([entry.name for entry in folders.entries_of(folder)]):
        raise UnconvertibleError(f"{folder} has no {checkpoint.SINGLE_FILE}")
    return converted.from_folder(folder, ui)


def _require_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise ModelError(
            f"Cannot open the model file {path}: {error.strerror}.",
            hint="Check the path. `structgen models list` shows the models on this machine.",
        ) from error
    if start.startswith(b"version https://git-lfs"):
        raise checkpoint.damaged(path, "it is a Git LFS pointer, not the model itself")
    if not start.startswith(b"GGUF"):
        raise ModelError(
            f"{path} is not a GGUF file.",
            hint="Fetch it again if its download failed. Other formats need llama.cpp's "
            "converter, convert_hf_to_gguf.py.",
        )
