"""Which files of a hub repository make a model, and getting them."""

from pathlib import Path

from structgen.models import checkpoint, converted, text_only
from structgen.models.checkpoint import UnconvertibleError
from structgen.models.gguf_files import models_among, parts_of, pick_model, pick_projector, tag_of
from structgen.models.hub import HubError, Repository
from structgen.models.interaction import Interaction
from structgen.models.names import RepoName


def fetch_model(name: RepoName, ui: Interaction) -> Path:
    repository = Repository(name.repo, ui)
    files = list(repository.files)
    if file := pick_model(files, name.tag):
        text_only.learn(name.repo, files)
        return repository.download(parts_of(file), file) / file
    tags = [tag_of(model, files) for model in models_among(files)]
    if checkpoint.has_weights(files):
        if converted.gives(name.tag):
            return converted.from_repo(name.repo, _fetch_checkpoint(repository), ui)
        tags = tags or [converted.QUANTIZATION]
    if tags:
        raise HubError(f"{name.repo} has no {name.tag}.", hint=f"It has: {', '.join(tags)}.")
    raise UnconvertibleError(f"{name.repo} has neither GGUF files nor safetensors weights")


def fetch_projector(repo: str, ui: Interaction) -> Path | None:
    repository = Repository(repo, ui)
    text_only.learn(repo, repository.files)
    file = pick_projector(repository.files)
    return repository.download([file], file) / file if file else None


def _fetch_checkpoint(repository: Repository) -> Path:
    """The weights come last: none is fetched in vain, and having them means having the rest."""
    from structgen.models.conversion.convert import check_convertible

    describing = [file for file in checkpoint.DESCRIBING_FILES if file in repository.files]
    if not describing:
        raise UnconvertibleError("it has no config.json")
    folder = repository.download(describing, "tokenizer")
    check_convertible(folder)
    return repository.download(checkpoint.weight_files(folder), "weights")
