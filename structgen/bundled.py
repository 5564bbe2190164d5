"""The schemas and grammars that come with structgen."""

from pathlib import Path
from typing import Literal, TypeAlias

Folder: TypeAlias = Literal["schemas", "grammars"]

_SUFFIXES = {"schemas": ".json", "grammars": ".gbnf"}


def names(folder: Folder) -> list[str]:
    return sorted(path.stem for path in _location(folder).glob(f"*{_SUFFIXES[folder]}"))


def find(folder: Folder, name: str) -> Path | None:
    """By its name, with or without the suffix."""
    stem = name.removesuffix(_SUFFIXES[folder])
    return _location(folder) / (stem + _SUFFIXES[folder]) if stem in names(folder) else None


def _location(folder: Folder) -> Path:
    """Find a bundled folder: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
