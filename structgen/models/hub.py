"""Downloads from the Hugging Face hub, into its own cache. Nothing else here uses the network."""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from structgen.errors import ModelError
from structgen.models import checkpoint, folders, installed
from structgen.models.checkpoint import UnconvertibleError
from structgen.models.interaction import Interaction, Report, format_size
from structgen.models.names import (
    RepoName,
    WeightType,
    models_among,
    parts_of,
    pick_model,
    pick_projector,
    tag_of,
)

_LISTING_SECONDS = 30
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.ENOTDIR}
_ROOM_HINT = "Free some space there, or set HF_HOME to another folder."


class HubError(ModelError):
    """The hub cannot be reached, or will not give what was asked for."""


def fetch_model(name: RepoName, ui: Interaction) -> Path:
    """Download a model, and return its GGUF file or, if it has none, its checkpoint folder."""
    repository = Repository(name.repo, ui)
    files = list(repository.files)
    if file := pick_model(files, name.tag):
        installed.remember_if_text_only(name.repo, files)
        return repository.download(parts_of(file), file) / file
    tags = [tag_of(model, files) for model in models_among(files)]
    if checkpoint.has_weights(files):
        if name.tag is None or name.tag.upper() in WeightType.__members__:
            return _fetch_checkpoint(repository)
        tags = tags or list(WeightType)
    if tags:
        raise HubError(f"{name.repo} has no {name.tag}.", hint=f"It has: {', '.join(tags)}.")
    raise UnconvertibleError(f"{name.repo} has neither GGUF files nor safetensors weights")


def fetch_checkpoint(repo: str, ui: Interaction) -> Path | None:
    """Download a repository's safetensors checkpoint, if it has one."""
    repository = Repository(repo, ui)
    return _fetch_checkpoint(repository) if checkpoint.has_weights(repository.files) else None


def fetch_projector(repo: str, ui: Interaction) -> Path | None:
    """Download a repository's projector, if it has one."""
    repository = Repository(repo, ui)
    installed.remember_if_text_only(repo, repository.files)
    file = pick_projector(repository.files)
    return repository.download([file], file) / file if file else None


class Repository:
    """The main branch of a repository. All that is downloaded comes from one commit."""

    def __init__(self, repo: str, ui: Interaction) -> None:
        self._repo = repo
        self._ui = ui
        self._api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
        self._commit: str | None = None
        with self._translated_errors():
            info = self._api.model_info(repo, files_metadata=True, timeout=_LISTING_SECONDS)
        self.files = {file.rfilename: file.size or 0 for file in info.siblings or ()}

    def download(self, files: Sequence[str], what: str) -> Path:
        """Download files and return their folder. `what` names them in the progress bar."""
        expected = sum(self.files.get(file, 0) for file in files if not self._is_cached(file))
        with self._translated_errors():
            self._require_room(expected)
            with self._ui.progress(
                f"Downloading {self._repo.partition('/')[2]} ({what})"
            ) as report:
                progress = _DownloadProgress(report, expected)
                snapshots = [self._download(file, progress) for file in files]
        return snapshots[0]

    def _download(self, file: str, progress: "_DownloadProgress") -> Path:
        path = hf_hub_download(
            self._repo,
            file,
            revision=self._commit,
            cache_dir=folders.hub_cache(),
            endpoint=self._api.endpoint,
            tqdm_class=progress.next_file(),
        )
        snapshot = Path(path).parents[file.count("/")]
        self._commit = snapshot.name
        return snapshot

    def _is_cached(self, file: str) -> bool:
        return isinstance(try_to_load_from_cache(self._repo, file, folders.hub_cache()), str)

    def _require_room(self, needed: int) -> None:
        cache = folders.hub_cache()
        cache.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(cache).free
        if needed > free:
            raise ModelError(
                f"{self._repo} needs {format_size(needed)}, and {cache} has "
                f"{format_size(free)} free.",
                hint=_ROOM_HINT,
            )

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except Exception as error:  # Its transports each raise their own kinds.
            raise self._translate(error) from error

    def _translate(self, error: BaseException) -> ModelError:
        repo, endpoint = self._repo, self._api.endpoint
        if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, errors.GatedRepoError):
            return HubError(
                f"{repo} is gated: its publisher has to let you in.",
                hint=f"Ask for access at {endpoint}/{repo}, then set HF_TOKEN to your token.",
            )
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            return HubError(
                f"There is no model {repo} on this machine or on the hub.",
                hint="Check the spelling. If it is private, set HF_TOKEN to your token.",
            )
        if isinstance(error, errors.HfHubHTTPError):
            return HubError(
                f"The hub would not give {repo}: {endpoint} answered "
                f"{error.response.status_code} {error.response.reason_phrase}.",
                hint="Check HF_TOKEN and any proxy, or try again later.",
            )
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            return ModelError(
                f"Cannot save {repo} in {folders.hub_cache()}: {error.strerror}.", hint=_ROOM_HINT
            )
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        return HubError(
            f"Cannot fetch {repo} from {endpoint}: {reason}.",
            hint="Check the connection, or use a model on disk: see `structgen models list`.",
        )


class _DownloadProgress:
    """Adds up the downloads of several files, which huggingface_hub tells only to a tqdm."""

    def __init__(self, report: Report, expected: int) -> None:
        self._report = report
        self._expected = expected
        self._files: list[list[Any]] = []

    def next_file(self) -> Any:
        """Return a tqdm class for the next file, which reports its progress and draws nothing."""
        bars: list[Any] = []
        self._files.append(bars)
        changed = self._changed

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, **options: Any) -> None:
                options["disable"] = True
                super().__init__(**options)
                bars.append(self)

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                changed()

        return Bar

    def _changed(self) -> None:
        started = [bars for bars in self._files if bars]
        # A Xet download has two bars, for bytes received and bytes written.
        done = sum(max(bar.n for bar in bars) for bars in started)
        total = self._expected or sum(bars[0].total or 0 for bars in started)
        self._report(int(done), total or None)


def _fetch_checkpoint(repository: Repository) -> Path:
    """Download a checkpoint. The weights come last, once it is known to be convertible."""
    from structgen.models.conversion.convert import check_convertible

    configs = [file for file in checkpoint.CONFIG_FILES if file in repository.files]
    if not configs:
        raise UnconvertibleError("it has no config.json")
    folder = repository.download(configs, "tokenizer")
    check_convertible(folder)
    return repository.download(checkpoint.weight_files(folder), "weights")
