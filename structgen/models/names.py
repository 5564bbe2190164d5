"""The names that people give for models."""

import re
from dataclasses import dataclass
from typing import Self

ALIASES = {
    "default": "ggml-org/Qwen3.5-4B-GGUF:Q4_K_M",
    "small": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "tiny": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "tiny-vision": "HuggingFaceTB/SmolVLM-256M-Instruct",
}

_REPO_NAME = re.compile(
    r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(?P<repo>\w[\w.-]*/\w[\w.-]*)/?(?::(?P<tag>\S+))?",
    re.ASCII,
)


@dataclass(frozen=True)
class RepoName:
    """`ORG/REPO[:TAG]`, where the tag is a quantization or a file's name."""

    repo: str
    tag: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """Also takes an alias, or the address of the repository's page."""
        match = _REPO_NAME.fullmatch(ALIASES.get(name, name))
        return cls(match["repo"], match["tag"]) if match else None

    def __str__(self) -> str:
        return f"{self.repo}:{self.tag}" if self.tag else self.repo
