"""The store of converted models. Each weight type is made once, and is whole or absent."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from structgen.errors import ModelError
from structgen.models import checkpoint, folders
from structgen.models.interaction import Interaction, Report
from structgen.models.names import WeightType

# Users keep converted models, so a later version must still find and open those of this one.
FORMAT_VERSION = 1

_PROJECTOR = "mmproj-model-Q8_0.gguf"
_UNQUANTIZED = (WeightType.BF16, WeightType.F16)
_LOSSLESS = (WeightType.Q8_0, *_UNQUANTIZED)


def repos_folder() -> Path:
    """Return the folder of converted repositories, each of which is in ORG/REPO below it."""
    return _root() / "repos"


@dataclass(frozen=True)
class ConvertedModel:
    """The folder that holds one model in each of the weight types made so far.

    `source` is the checkpoint folder or GGUF file that they are made from, if that is on disk.
    """

    folder: Path
    title: str
    source: Path | None

    @classmethod
    def of_repo(cls, repo: str, source: Path | None) -> Self:
        """Return the conversions of a hub repository, whose name may be in either case."""
        known = (
            folder
            for publisher in folders.entries_of(repos_folder())
            for folder in folders.entries_of(publisher)
            if f"{publisher.name}/{folder.name}".lower() == repo.lower()
        )
        return cls(next(known, repos_folder() / repo), repo.partition("/")[2], source)

    @classmethod
    def of_path(cls, source: Path) -> Self:
        """Return the conversions of a folder or a file, dropping any from before it changed."""
        source = source.resolve()
        files = filter(Path.is_file, folders.entries_of(source) or [source])
        states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        folder = _root() / "folders" / _digest(str(source)) / _digest(states)
        for outdated in set(folders.entries_of(folder.parent)) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        return cls(folder, source.name, source)

    def path(self, weight_type: WeightType) -> Path:
        return self.folder / f"model-{weight_type}.gguf"

    def has(self, weight_type: WeightType) -> bool:
        return os.access(self.path(weight_type), os.R_OK)

    def can_give(self, weight_type: WeightType) -> bool:
        """Return whether the type is there, or can be made from original weights that are."""
        return self.has(weight_type) or bool(self.source or self._unquantized())

    def choose(self, bf16_bytes: int) -> WeightType:
        """Choose a type where the user named none.

        It is BF16 if those weights take at most `bf16_bytes`. Otherwise a type that is already
        there comes before a conversion. Four bits cost accuracy, so they are the last resort.
        """
        if self.can_give(WeightType.BF16) and 0 < self._bf16_size() <= bf16_bytes:
            return WeightType.BF16
        if self.can_give(WeightType.Q8_0):
            return next(filter(self.has, _LOSSLESS), WeightType.Q8_0)
        return next(filter(self.has, WeightType), WeightType.Q8_0)

    def make(self, weight_type: WeightType, ui: Interaction) -> Path:
        """Return the file of a type that it `can_give`, after making it if it is not there."""
        if self.has(weight_type):
            return self.path(weight_type)
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with self._locked(ui):
                if not self.has(weight_type):
                    self._convert(weight_type, ui)
        except OSError as error:
            raise ModelError(
                f"Cannot write the converted model to {self.folder.parent}: "
                f"{error.strerror or error}.",
                hint="Free some space there, or set STRUCTGEN_CACHE to another folder.",
            ) from error
        return self.path(weight_type)

    def _convert(self, weight_type: WeightType, ui: Interaction) -> None:
        scratch = self.folder.with_name(f".{self.folder.name}.partial")
        shutil.rmtree(scratch, ignore_errors=True)  # What a killed process left.
        scratch.mkdir(mode=0o700)
        model, projector = scratch / self.path(weight_type).name, scratch / _PROJECTOR
        try:
            with ui.progress(f"Converting {self.title} to {weight_type}") as report:
                self._write(weight_type, model, projector, report)
            self.folder.mkdir(exist_ok=True)
            # The model comes last, so that whoever finds it finds its projector too.
            for file in filter(Path.exists, (projector, model)):
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                if self.source and not self.source.stat().st_mode & stat.S_IROTH:
                    file.chmod(0o600)  # The copy of a private model is private too.
                file.replace(self.folder / file.name)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _write(
        self,
        weight_type: WeightType,
        model: Path,
        projector: Path,
        report: Report,
    ) -> None:
        source = self.source or self._unquantized()
        assert source
        if source.is_dir():
            from structgen.models.conversion.convert import convert

            convert(
                source, model, weight_type, title=self.title, projector=projector, report=report
            )
        else:
            from structgen.models.conversion.quantize import quantize

            quantize(source, model, weight_type, report)

    def _unquantized(self) -> Path | None:
        return next(map(self.path, filter(self.has, _UNQUANTIZED)), None)

    def _bf16_size(self) -> int:
        """Return the size of the BF16 weights, or a bound on it that their source gives."""
        known = self._unquantized() or self.source
        assert known
        parts = [known / name for name in checkpoint.weight_files(known)] if known.is_dir() else []
        return sum(path.stat().st_size for path in filter(Path.exists, parts or [known]))

    @contextmanager
    def _locked(self, ui: Interaction) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder.with_name(f".{self.folder.name}.lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            ui.notice(f"Waiting for another process that is converting {self.title}.")
            held = lock.acquire()
        with held:
            yield


def _root() -> Path:
    return folders.own_cache() / "models" / f"v{FORMAT_VERSION}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
