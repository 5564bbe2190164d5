"""A folder in the Hugging Face layout: safetensors weights, and JSON files that describe them."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from structgen.errors import ModelError
from structgen.models.folders import files_under

Config = dict[str, Any]

SINGLE_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
REQUIRED_FILES = ("config.json", "tokenizer.json")
CONFIG_FILES = (
    *REQUIRED_FILES,
    "tokenizer_config.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "preprocessor_config.json",
    SHARD_INDEX,
)


class UnconvertibleError(ModelError):
    """structgen cannot convert this checkpoint exactly, so it does not convert it at all."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"Cannot convert this model to GGUF: {reason}.",
            hint="Name a GGUF copy of it (often ORG/REPO-GGUF), or make one with llama.cpp's "
            "converter, convert_hf_to_gguf.py.",
        )


def has_weights(files: Collection[str]) -> bool:
    return SINGLE_FILE in files or SHARD_INDEX in files


def is_complete(folder: Path) -> bool:
    files = set(files_under(folder))
    return has_weights(files) and files.issuperset((*REQUIRED_FILES, *weight_files(folder)))


def weight_files(folder: Path) -> list[str]:
    shards = read_config(folder / SHARD_INDEX).get("weight_map")
    return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else [SINGLE_FILE]


def read_config(path: Path) -> Config:
    """Read the object in a JSON file, which is empty if there is no such file."""
    try:
        settings = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise damaged(path, str(error)) from error
    if not isinstance(settings, dict):
        raise damaged(path, "it does not hold a JSON object")
    return settings


def damaged(path: Path, reason: str) -> ModelError:
    return ModelError(
        f"Cannot read {path}: {reason}.",
        hint="Fetch the model again; in a git clone, run `git lfs pull`.",
    )
