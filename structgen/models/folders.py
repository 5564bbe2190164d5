"""The folders in which structgen, Hugging Face, llama.cpp, Ollama and LM Studio keep models."""

import contextlib
import json
import os
from pathlib import Path

import platformdirs

_OLLAMA_SERVICE = Path("/usr/share/ollama/.ollama/models")


def own_cache() -> Path:
    return _from_environment("STRUCTGEN_CACHE") or platformdirs.user_cache_path("structgen")


def hub_cache() -> Path:
    """Return the folder that huggingface_hub uses, found without the cost of importing it."""
    caches = _from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    home = _from_environment("HF_HOME") or caches / "huggingface"
    return _from_environment("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or home / "hub"


def llama_cpp_cache() -> Path:
    return _from_environment("LLAMA_CACHE") or platformdirs.user_cache_path("llama.cpp")


def ollama_roots() -> list[Path]:
    chosen = _from_environment("OLLAMA_MODELS")
    return [chosen] if chosen else [Path.home() / ".ollama" / "models", _OLLAMA_SERVICE]


def lm_studio_models() -> Path:
    home = _lm_studio_home()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"])
    return home / "models"


def _lm_studio_home() -> Path:
    with contextlib.suppress(OSError, ValueError):
        return Path((Path.home() / ".lmstudio-home-pointer").read_text("utf-8").strip())
    older = Path.home() / ".cache" / "lm-studio"
    return older if os.access(older, os.F_OK) else Path.home() / ".lmstudio"


def files_under(folder: Path) -> list[str]:
    """List the readable files below a folder by relative name, or none if it cannot be read."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(
        path.relative_to(folder).as_posix()
        for path in paths
        if not path.name.startswith(".") and os.access(path, os.R_OK)
    )


def entries_of(folder: Path) -> list[Path]:
    """List a folder's entries that are not hidden, or none if it cannot be read."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        return []


def _from_environment(*variables: str) -> Path | None:
    value = next(filter(None, map(os.environ.get, variables)), None)
    return Path(value).expanduser() if value else None
