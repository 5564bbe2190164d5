"""The repositories seen to have no projector, so that an image does not send us to ask again."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from structgen.models.folders import own_cache
from structgen.models.gguf_files import is_projector


def learn(repo: str, files: Iterable[str]) -> None:
    if not any(map(is_projector, files)):
        with contextlib.suppress(OSError):
            _marker(repo).parent.mkdir(parents=True, exist_ok=True)
            _marker(repo).touch()


def is_known(repo: str) -> bool:
    return os.access(_marker(repo), os.F_OK)


def _marker(repo: str) -> Path:
    return own_cache() / "text-only" / "v1" / repo.lower()
