"""Resolves a model's name or path to a GGUF file, using the network only as the last resort."""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import ModelError, UsageError, option
from structgen.models import checkpoint, converted, folders, gguf_file, installed
from structgen.models.checkpoint import UnconvertibleError
from structgen.models.converted import ConvertedModel
from structgen.models.folders import files_under
from structgen.models.gguf_file import checked_gguf
from structgen.models.interaction import Interaction
from structgen.models.names import (
    ALIASES,
    RepoName,
    WeightType,
    family_of,
    is_projector,
    pick_model,
    pick_projector,
    split_weight_type,
)

_FIRST_MODEL = {
    "default": "Qwen3.5 4B, a 3 GB download: the better answers",
    "small": "SmolLM2 360M, a 0.7 GB download: fast, and often wrong",
}
_UNQUANTIZED = ("F32", "BF16", "F16")
_OTHER_WEIGHTS = {".bin", ".pt", ".pth", ".onnx", ".safetensors"}


@dataclass(frozen=True)
class ModelFile:
    """A resolved model. `name` resolves to `path` again, and `repo` is its repository, if any.

    `weight_type` is None for a GGUF file that is run as its publisher made it. Otherwise it is
    also the end of `name`.
    """

    name: str
    path: Path
    repo: str | None = None
    weight_type: WeightType | None = None


def resolve(
    name: str | None,
    *,
    offline: bool,
    ui: Interaction | None = None,
    weight_type: str | None = None,
    bf16_bytes: int = 0,
) -> ModelFile:
    """Find the model, fetching and converting it if need be. Raises ModelError.

    Where a converted or learned model's name has no type, it gets `weight_type`, or else BF16 if
    that takes at most `bf16_bytes`.
    """
    ui = ui or Interaction()
    usual = WeightType.__members__.get((weight_type or "").upper())
    if weight_type and not usual:
        raise UsageError(f"`weight_type` is one of {', '.join(WeightType)}, not {weight_type!r}.")
    name = name or default_name(offline=offline, ui=ui)
    try:
        return _resolve(name, offline, ui, usual, bf16_bytes)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {name}: {error.strerror or error}.",
            hint="Check the path, and that you may read it.",
        ) from error


def find_checkpoint(name: str, *, offline: bool, ui: Interaction | None = None) -> Path:
    """Return the folder of a model's safetensors, fetching them if need be. Raises ModelError."""
    bare, _ = _split(name)
    if path := as_path(bare):
        folder: Path | None = path.parent if path.suffix == ".safetensors" else path
    elif not (repo_name := RepoName.parse(bare)):
        folder = None
    elif not (folder := _checkpoint_of(repo_name.repo)):
        _require_online(name, offline)
        from structgen.models.hub import fetch_checkpoint

        folder = fetch_checkpoint(repo_name.repo, ui or Interaction())
    if not (folder and checkpoint.is_complete(folder)):
        raise ModelError(
            f"The model {name} has no original weights in safetensors.",
            hint="Name tiny, small, medium, or a repository or folder of Llama safetensors.",
        )
    return folder


def default_name(*, offline: bool, ui: Interaction | None = None) -> str:
    """Choose the model to use when none is named, fetching `default` if the user asks for it."""
    ui = ui or Interaction()
    present = default_on_disk()
    may_fetch = present is None and not _is_offline(offline)
    if present == "default" or (may_fetch and _fetch_default_if_wanted(ui)):
        return "default"
    ui.notice(
        "Using the model 'small', which makes many mistakes. For better answers, run "
        "`structgen models pull default` (3 GB)."
    )
    return "small"


def default_on_disk() -> str | None:
    return next(filter(is_on_disk, ("default", "small")), None)


def is_on_disk(name: str) -> bool:
    """Return whether an alias or a repository's name resolves with no download."""
    repo_name = RepoName.parse(name)
    return bool(installed.find_installed(name) or (repo_name and _checkpoint_of(repo_name.repo)))


def projector(model: ModelFile, *, offline: bool, ui: Interaction | None = None) -> Path | None:
    """Find the file that lets the model see images, beside it or from its repository.

    None means that it has none, or that none is on disk and the hub is out of reach.
    """
    if found := _projector_on_disk(model):
        return found
    if not model.repo or _is_offline(offline):
        return None
    if converted.repos_folder() in model.path.parents or installed.is_text_only(model.repo):
        return None
    from structgen.models.hub import HubError, fetch_projector

    ui = ui or Interaction()
    try:
        return fetch_projector(model.repo, ui)
    except HubError as error:
        ui.notice(f"{error.message} With no projector, {model.name} cannot see images.")
        return None


def as_path(name: str) -> Path | None:
    """Return the name as a path if it exists or looks like one. An alias is never a path."""
    if name.partition(":")[0] in ALIASES:
        return None
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown ~user.
    names_a_file = name.lower().endswith((".gguf", ".safetensors")) and ":" not in name
    if os.access(path, os.F_OK) or names_a_file or name.startswith((".", "/", "~")):
        return path
    return None


def absolute_name(name: str) -> str:
    """Return a name that means the same model from any folder. A link keeps its own name."""
    bare, weight_type = _split(name)
    if not (path := as_path(bare)):
        return name
    return os.path.abspath(path) + (f":{weight_type}" if weight_type else "")  # noqa: PTH100


def _resolve(
    name: str, offline: bool, ui: Interaction, usual: WeightType | None, bf16_bytes: int
) -> ModelFile:
    bare, named = _split(name)

    def converted_file(model: ConvertedModel, repo: str | None = None) -> ModelFile:
        chosen = named or usual or model.choose(bf16_bytes)
        return ModelFile(f"{bare}:{chosen}", checked_gguf(model.make(chosen, ui)), repo, chosen)

    if path := as_path(bare):
        source = _model_at(path, named)
        if source.is_dir():
            return converted_file(ConvertedModel.of_path(source))
        if not (named or _is_learned_original(source)):
            return ModelFile(name, source)
        fastest = WeightType.BF16 if source.stat().st_size <= bf16_bytes else WeightType.Q8_0
        chosen = named or usual or fastest
        return ModelFile(f"{bare}:{chosen}", _as_type(source, chosen, ui), None, chosen)
    repo_name = RepoName.parse(name)
    repo = repo_name.repo if repo_name else None
    listed = installed.find_installed(name)
    is_ours = listed is None or listed.origin == installed.STRUCTGEN
    if is_ours and repo_name and (named or not repo_name.tag):
        model = ConvertedModel.of_repo(repo_name.repo, _checkpoint_of(repo_name.repo))
        if model.can_give(named or usual or model.choose(bf16_bytes)):
            return converted_file(model, repo)
        listed = None
    if listed:
        repo = None if listed.origin == installed.OLLAMA else repo
        return ModelFile(name, checked_gguf(listed.path), repo)
    if not repo_name:
        raise _unknown(name)
    _require_online(name, offline)
    from structgen.models.hub import fetch_model

    fetched = fetch_model(repo_name, ui)
    if fetched.is_dir():
        return converted_file(ConvertedModel.of_repo(repo_name.repo, fetched), repo)
    return ModelFile(name, checked_gguf(fetched), repo)


def _split(name: str) -> tuple[str, WeightType | None]:
    """Split off a name's weight type, unless a file has that whole name."""
    return (name, None) if os.access(name, os.F_OK) else split_weight_type(name)


def _require_online(name: str, offline: bool) -> None:
    if _is_offline(offline):
        raise ModelError(
            f"The model {name} is not on this machine, and {option('offline')} or HF_HUB_OFFLINE "
            "is set.",
            hint=f"Fetch it first with `structgen models pull {name}`.",
        )


def _projector_on_disk(model: ModelFile) -> Path | None:
    listed = installed.find_installed(model.name)
    if listed and listed.projector:
        return listed.projector
    given = as_path(_split(model.name)[0])
    for file in filter(None, (model.path, given if given and given.is_file() else None)):
        if beside := projector_beside(file):
            return beside
    for copy in installed.copies_of(model.repo) if model.repo else ():
        if name := pick_projector(files_under(copy.folder)):
            return copy.folder / name
    return None


def _checkpoint_of(repo: str) -> Path | None:
    copies = (copy.folder for copy in installed.copies_of(repo))
    return next(filter(checkpoint.is_complete, copies), None)


def _is_offline(asked: bool) -> bool:
    return asked or os.environ.get("HF_HUB_OFFLINE", "").lower() in {"1", "on", "yes", "true"}


def _fetch_default_if_wanted(ui: Interaction) -> bool:
    if ui.choose("No model is on this machine yet. Which one to fetch?", _FIRST_MODEL) != "default":
        return False
    from structgen.models.hub import HubError

    try:
        resolve("default", offline=False, ui=ui)
    except HubError as error:
        ui.notice(error.message)
        return False
    return True


def _unknown(name: str) -> ModelError:
    known = [*ALIASES, *(model.name for model in installed.installed_models())]
    guesses = difflib.get_close_matches(name.lower(), known, n=1)
    guess = f"Did you mean {guesses[0]}? " if guesses else ""
    return ModelError(
        f"There is no model named {name!r}.",
        hint=f"{guess}Give a GGUF file, a safetensors folder, ORG/REPO[:TYPE], or a name from "
        "`structgen models list`.",
    )


def _model_at(path: Path, weight_type: WeightType | None) -> Path:
    """Return the GGUF file or checkpoint folder that a path means."""
    if path.suffix == ".safetensors" and path.is_file():
        return _checked_checkpoint(path.parent)
    if not path.is_dir():
        return checked_gguf(path)
    files = [entry.name for entry in folders.entries_of(path)]
    if file := pick_model(files, weight_type):
        return checked_gguf(path / file)
    if any(Path(file).suffix in _OTHER_WEIGHTS for file in files):
        return _checked_checkpoint(path)
    if file := pick_model(files, "BF16") or pick_model(files, "F16") or pick_model(files, None):
        return checked_gguf(path / file)
    raise ModelError(
        f"The folder {path} holds no model.",
        hint="Name a GGUF file, or a folder with config.json and safetensors weights.",
    )


def projector_beside(model: Path) -> Path | None:
    """Find a projector beside a model. Among unrelated models, it must be named after its own."""
    files = [entry.name for entry in folders.entries_of(model.parent) if entry.is_file()]
    models = [file for file in files if file.lower().endswith(".gguf") and not is_projector(file)]
    family = family_of(model.name)
    if any(family_of(other) != family for other in models):
        files = [file for file in files if family_of(file) == family]
    file = pick_projector(files)
    return model.with_name(file) if file else None


def _checked_checkpoint(folder: Path) -> Path:
    if not checkpoint.has_weights([entry.name for entry in folders.entries_of(folder)]):
        raise UnconvertibleError(f"{folder} has no {checkpoint.SINGLE_FILE}")
    return folder


def _is_learned_original(model: Path) -> bool:
    """Return whether a GGUF file holds weights that structgen trained, not yet quantized."""
    return bool(gguf_file.own_metadata(model)) and gguf_file.file_type(model) in _UNQUANTIZED


def _as_type(model: Path, wanted: WeightType, ui: Interaction) -> Path:
    """Return a GGUF file itself if it has the wanted type, or else a copy of it that has."""
    if (stored := gguf_file.file_type(model)) == wanted:
        return model
    copies = ConvertedModel.of_path(model)
    if stored not in _UNQUANTIZED and not copies.has(wanted):
        ui.notice(
            f"{model.name} is already quantized, so {wanted} made from it is less accurate than "
            "from the original weights."
        )
    return copies.make(wanted, ui)
