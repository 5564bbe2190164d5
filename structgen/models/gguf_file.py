"""Looks into a GGUF file without llama.cpp: checks that it is one, and reads its first metadata.

The gguf package would take seconds over the vocabulary.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from structgen.errors import ModelError, option
from structgen.models.checkpoint import damaged
from structgen.models.names import parts_of

OWN_PREFIX = "structgen."
"""What the keys start with that structgen adds to a model that it has trained."""

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_FILE_TYPES = {0: "F32", 1: "F16", 2: "Q4_0", 7: "Q8_0", 15: "Q4_K_M", 32: "BF16"}
_LONGEST_STRING = 1 << 28


def checked_gguf(path: Path) -> Path:
    """Return a model's first part, after checking that every part is there and is GGUF."""
    if path.name.lower().startswith("mmproj"):
        raise ModelError(
            f"{path} is a vision projector, not a model.",
            hint=f"Give it to {option('mmproj')}, and the model that goes with it to "
            f"{option('name', '--model')}.",
        )
    parts = [path.with_name(name) for name in parts_of(path.name)]
    for part in parts:
        _require_gguf(part)
    return parts[0]


def checked_projector(path: Path) -> Path:
    _require_gguf(path)
    return path


def checked_adapter(path: Path) -> Path:
    """Return a LoRA adapter's absolute path. What it holds is checked when it is loaded."""
    if not (path := path.expanduser()).is_file():
        what = "is a folder" if path.is_dir() else "does not exist"
        raise ModelError(
            f"The adapter {path} {what}.",
            hint="Give a GGUF file; llama.cpp's convert_lora_to_gguf.py makes one from PEFT's.",
        )
    return path.absolute()


def own_metadata(path: Path) -> dict[str, str]:
    """Return the keys that start with OWN_PREFIX, which are written before the vocabulary."""
    leading = takewhile(lambda pair: not pair[0].startswith("tokenizer."), _metadata(path))
    with suppress(ModelError):  # llama.cpp says more of what is wrong, when it loads the file.
        return {key: str(value) for key, value in leading if key.startswith(OWN_PREFIX)}
    return {}


def file_type(path: Path) -> str | None:
    """Return the type of the weights, if it is F32 or one that structgen can make."""
    stated = next((value for key, value in _metadata(path) if key == "general.file_type"), None)
    return _FILE_TYPES.get(stated) if isinstance(stated, int) else None


def _require_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise ModelError(
            f"Cannot open the model file {path}: {error.strerror}.",
            hint="Check the path. `structgen models list` shows the models on this machine.",
        ) from error
    if start.startswith(b"version https://git-lfs"):
        raise damaged(path, "it is a Git LFS pointer, not the model itself")
    if not start.startswith(b"GGUF"):
        raise ModelError(
            f"{path} is not a GGUF file.",
            hint="Fetch it again if its download failed. Other formats need llama.cpp's "
            "converter, convert_hf_to_gguf.py.",
        )


def _metadata(path: Path) -> Iterator[tuple[str, object]]:
    """Yield each key with its value, which for an array is None."""
    with path.open("rb") as file:
        try:
            *_, count = struct.unpack("<4sIQQ", file.read(24))
            for _ in range(count):
                yield _string(file), _value(file, _number(file, "I"))
        except (struct.error, KeyError, RecursionError) as error:
            raise damaged(path, "it is not a whole GGUF file") from error


def _value(file: BinaryIO, kind: int) -> object:
    if kind == _STRING:
        return _string(file)
    if kind != _ARRAY:
        return _number(file, _NUMBERS[kind])
    item_kind, count = _number(file, "I"), _number(file, "Q")
    for _ in range(count):
        _value(file, item_kind)
    return None


def _string(file: BinaryIO) -> str:
    return file.read(min(_number(file, "Q"), _LONGEST_STRING)).decode(errors="replace")


def _number(file: BinaryIO, code: str) -> int:
    number: int = struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]
    return number
