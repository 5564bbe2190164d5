"""Model names: aliases, repositories, and the conventions by which GGUF files are named."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

ALIASES = {
    "default": "ggml-org/Qwen3.5-4B-GGUF:Q4_K_M",
    "medium": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "small": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "tiny": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "tiny-vision": "HuggingFaceTB/SmolVLM-256M-Instruct",
}

_REPO_NAME = re.compile(
    r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(?P<repo>\w[\w.-]*/\w[\w.-]*)/?(?::(?P<tag>\S+))?",
    re.ASCII,
)
_PART = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
_QUANTIZATION = re.compile(
    r"(?<![a-z0-9])(?:[it]?q\d(?:_[a-z0-9]+)*|b?f(?:p?16|p?32)|mxfp4\w*)(?!\w)", re.IGNORECASE
)
_COMPANIONS = ("mmproj", "imatrix", "mtp-", "dflash-", "eagle3-", "dspark-")
_PREFERRED_MODELS = ("Q4_K_M", "Q8_0")
_PREFERRED_PROJECTORS = ("Q8_0", "F16", "BF16")


class WeightType(StrEnum):
    """The types in which structgen can store a model's weights, the most exact first."""

    BF16 = "BF16"
    F16 = "F16"
    Q8_0 = "Q8_0"
    Q4_K_M = "Q4_K_M"
    Q4_0 = "Q4_0"


def split_weight_type(name: str) -> tuple[str, WeightType | None]:
    """Split `MODEL:TYPE`, in either case. Any other name comes back whole, with None."""
    model, _, tag = name.rpartition(":")
    weight_type = WeightType.__members__.get(tag.upper())
    return (model, weight_type) if model and weight_type else (name, None)


def with_adapter(name: str, adapter: object | None) -> str:
    """Name a model together with its LoRA adapter, as a record or a store does."""
    return name if adapter is None else f"{name} + {adapter}"


def split_adapter(stored: str) -> tuple[str, str | None]:
    """Undo `with_adapter` for a store's name, in which the adapter's path is absolute."""
    name, found, path = stored.partition(" + /")
    return name, f"/{path}" if found else None


@dataclass(frozen=True)
class RepoName:
    """`ORG/REPO[:TAG]`, where the tag is a quantization or a file's name."""

    repo: str
    tag: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """Parse such a name, an alias, or the address of a repository's page; else return None."""
        alias, _, tag = name.partition(":")
        match = _REPO_NAME.fullmatch(ALIASES.get(alias, name))
        if not match:
            return None
        return cls(match["repo"], tag if tag and alias in ALIASES else match["tag"])

    def __str__(self) -> str:
        return f"{self.repo}:{self.tag}" if self.tag else self.repo


def parts_of(file: str) -> list[str]:
    """List every part of the split model that `file` belongs to, in order."""
    part = _PART.search(file)
    if not part:
        return [file]
    before, after = file[: part.start(1)], file[part.end(1) :]
    return [f"{before}{number:05}{after}" for number in range(1, max(int(part[2]), 1) + 1)]


def models_among(files: Iterable[str]) -> list[str]:
    """List the first part of each whole model, leaving out projectors and draft heads."""
    present = set(files)
    return sorted(
        file
        for file in present
        if file.lower().endswith(".gguf")
        and not any(word in _base_name(file) for word in _COMPANIONS)
        and file == parts_of(file)[0]
        and present.issuperset(parts_of(file))
    )


def pick_model(files: Iterable[str], tag: str | None) -> str | None:
    """Pick the model file with this tag, or with no tag the one that llama.cpp would pick."""
    models = models_among(files)
    return _tagged(models, tag) if tag else _preferred(models, _PREFERRED_MODELS)


def pick_projector(files: Iterable[str]) -> str | None:
    return _preferred(sorted(filter(is_projector, files)), _PREFERRED_PROJECTORS)


def is_projector(file: str) -> bool:
    return "mmproj" in _base_name(file) and file.lower().endswith(".gguf")


def tag_of(model: str, files: Sequence[str]) -> str:
    """Return the shortest usual tag that picks `model` out of `files`."""
    quantizations: list[str] = _QUANTIZATION.findall(model)
    if quantizations and pick_model(files, quantizations[-1]) == model:
        return quantizations[-1].upper()
    return model


def family_of(file: str) -> str:
    """Return what a file's name shares with its other quantizations and with its projector."""
    stem = _PART.sub("", _base_name(file)).removesuffix(".gguf").replace("mmproj", "")
    return "".join(re.findall(r"[a-z0-9]+", _QUANTIZATION.sub("", stem)))


def _preferred(files: Sequence[str], tags: Sequence[str]) -> str | None:
    matches = (_tagged(files, tag) for tag in tags)
    return next(filter(None, matches), files[0] if files else None)


def _tagged(files: Sequence[str], tag: str) -> str | None:
    word = re.compile(rf"(?<![a-z0-9]){re.escape(tag)}(?!\w)", re.IGNORECASE)
    # The shortest, so that Q4_K_M means itself and not UD-Q4_K_M.
    return min(filter(word.search, files), key=len, default=None)


def _base_name(file: str) -> str:
    return PurePosixPath(file).name.lower()
