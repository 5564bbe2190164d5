"""Finds the models that are already on this machine, in any program's folder."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from structgen.models import converted, folders
from structgen.models.names import (
    ALIASES,
    RepoName,
    is_projector,
    models_among,
    parts_of,
    pick_model,
    tag_of,
)

OLLAMA = "Ollama"
STRUCTGEN = "structgen"
_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMA_PROJECTOR = "application/vnd.ollama.image.projector"


@dataclass(frozen=True)
class InstalledModel:
    """A GGUF model on disk. `name` is what selects it, and `origin` is whose folder holds it."""

    name: str
    origin: str
    path: Path
    projector: Path | None = None

    @property
    def size(self) -> int:
        return sum(Path(part).stat().st_size for part in parts_of(str(self.path)))


@dataclass(frozen=True)
class RepoCopy:
    """A folder that holds some of the files of a hub repository."""

    repo: str
    origin: str
    folder: Path


def installed_models() -> list[InstalledModel]:
    """List the models on disk, one for each name, in the order in which names are looked up."""
    by_name: dict[str, InstalledModel] = {}
    for model in (*_in_repo_copies(), *_loose_files(), *_ollama_models()):
        by_name.setdefault(model.name, model)
    return list(by_name.values())


def aliases_on_disk() -> dict[Path, str]:
    return {model.path: alias for alias in ALIASES if (model := find_installed(alias))}


def find_installed(name: str) -> InstalledModel | None:
    repo_name = RepoName.parse(name)
    if repo_name and (model := _gguf_of(repo_name)):
        return model
    spellings = [name, f"hf.co/{repo_name}"] if repo_name else [name]
    wanted = {f"{spelling}{tag}".lower() for spelling in spellings for tag in ("", ":latest")}
    others = (*_loose_files(), *_ollama_models())
    return next((model for model in others if model.name.lower() in wanted), None)


def copies_of(repo: str) -> list[RepoCopy]:
    return [copy for copy in _repo_copies() if copy.repo.lower() == repo.lower()]


def _gguf_of(name: RepoName) -> InstalledModel | None:
    for copy in copies_of(name.repo):
        if file := pick_model(folders.files_under(copy.folder), name.tag):
            return InstalledModel(str(name), copy.origin, copy.folder / file)
    # Older builds of llama.cpp wrote ORG_REPO_FILE.gguf straight into their cache.
    prefix = name.repo.replace("/", "_").lower() + "_"
    loose = {
        path.name[len(prefix) :]: path
        for path in folders.entries_of(folders.llama_cpp_cache())
        if path.name.lower().startswith(prefix)
    }
    file = pick_model(loose, name.tag)
    return InstalledModel(str(name), "llama.cpp", loose[file]) if file else None


def _in_repo_copies() -> Iterator[InstalledModel]:
    for copy in _repo_copies():
        files = folders.files_under(copy.folder)
        for file in models_among(files):
            name = RepoName(copy.repo, tag_of(file, files))
            yield InstalledModel(str(name), copy.origin, copy.folder / file)


def _repo_copies() -> Iterator[RepoCopy]:
    yield from _two_levels(converted.repos_folder(), STRUCTGEN)
    yield from _hub_layout(folders.hub_cache(), "Hugging Face")
    yield from _hub_layout(folders.llama_cpp_cache(), "llama.cpp")
    yield from _two_levels(folders.lm_studio_models(), "LM Studio")


def _two_levels(root: Path, origin: str) -> Iterator[RepoCopy]:
    for publisher in folders.entries_of(root):
        for folder in folders.entries_of(publisher):
            yield RepoCopy(f"{publisher.name}/{folder.name}", origin, folder)


def _hub_layout(cache: Path, origin: str) -> Iterator[RepoCopy]:
    for folder in folders.entries_of(cache):
        kind, *repo = folder.name.split("--")
        if kind == "models" and len(repo) == 2:
            for snapshot in _snapshots(folder):
                yield RepoCopy("/".join(repo), origin, snapshot)


def _snapshots(folder: Path) -> list[Path]:
    """List a cached repository's snapshots: the main branch first, then the latest fetched."""
    main = ""
    with contextlib.suppress(OSError, ValueError):
        main = (folder / "refs" / "main").read_text("ascii").strip()
    snapshots = folders.entries_of(folder / "snapshots")
    return sorted(snapshots, key=lambda path: (path.name != main, -path.lstat().st_mtime))


def _loose_files() -> Iterator[InstalledModel]:
    cache = folders.llama_cpp_cache()
    for file in models_among(path.name for path in folders.entries_of(cache) if path.is_file()):
        yield InstalledModel(Path(file).stem, "llama.cpp", cache / file)


def _ollama_models() -> Iterator[InstalledModel]:
    for root in folders.ollama_roots():
        for manifest in folders.files_under(root / "manifests"):
            blobs = _ollama_blobs(root, manifest)
            if _OLLAMA_WEIGHTS in blobs:
                model, _, tag = manifest.rpartition("/")
                model = model.removeprefix("registry.ollama.ai/").removeprefix("library/")
                weights, projector = blobs[_OLLAMA_WEIGHTS], blobs.get(_OLLAMA_PROJECTOR)
                yield InstalledModel(f"{model}:{tag}", OLLAMA, weights, projector)


def _ollama_blobs(root: Path, manifest: str) -> dict[str, Path]:
    """Return a manifest's layers that are on disk, by media type, or none if it is damaged."""
    try:
        layers = json.loads((root / "manifests" / manifest).read_bytes())["layers"]
        blobs = {
            layer["mediaType"]: root / "blobs" / layer["digest"].replace(":", "-")
            for layer in layers
        }
        return {kind: path for kind, path in blobs.items() if path.is_file()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def remember_if_text_only(repo: str, files: Iterable[str]) -> None:
    """Mark a repository that has no projector, so that the next image needs no network call."""
    if not any(map(is_projector, files)):
        with contextlib.suppress(OSError):
            _text_only_marker(repo).parent.mkdir(parents=True, exist_ok=True)
            _text_only_marker(repo).touch()


def is_text_only(repo: str) -> bool:
    return os.access(_text_only_marker(repo), os.F_OK)


def _text_only_marker(repo: str) -> Path:
    return folders.own_cache() / "text-only" / "v1" / repo.lower()
