"""Reads a GGUF's header without loading its weights, and works out the memory that it needs."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from structgen.engine.llama.runtime import native
from structgen.errors import ModelError
from structgen.models.names import parts_of

_STRING, _ARRAY = 8, 9
_INTEGERS = {
    0: ctypes.c_uint8,
    2: ctypes.c_uint16,
    4: ctypes.c_uint32,
    5: ctypes.c_int32,
    10: ctypes.c_uint64,
    11: ctypes.c_int64,
}
_RECURRENT_TENSOR = re.compile(r"blk\.(\d+)\.(ssm_|shortconv|time_mix)")
_BYTES_PER_CACHED_VALUE, _BYTES_PER_STATE_VALUE = 2, 4


@dataclass(frozen=True)
class GgufHeader:
    """A model's metadata, and the size in bytes of each tensor in all the parts of its file.

    `metadata` holds texts and integers, but not the tokenizer. Of a list with a value for each
    layer it holds the largest.
    """

    parts: tuple[Path, ...]
    metadata: dict[str, str | int]
    tensors: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> Self:
        parts = tuple(map(path.with_name, parts_of(path.name)))
        metadata: dict[str, str | int] = {}
        tensors: dict[str, int] = {}
        for part in parts:
            with _opened(part) as file:
                metadata = metadata or dict(_metadata(file))
                tensors.update(_tensors(file))
        return cls(parts, metadata, tensors)

    @property
    def architecture(self) -> str:
        return str(self.metadata.get("general.architecture", ""))

    @property
    def layers(self) -> int:
        return self.number("block_count")

    @property
    def weight_bytes(self) -> int:
        return sum(self.tensors.values())

    @property
    def bytes_per_token(self) -> int:
        """A token's keys and values in the cache, or more where the layers differ in size."""
        heads = max(1, self.number("attention.head_count"))
        usual = self.number("embedding_length") // heads
        head = sum(self.number(f"attention.{side}_length") or usual for side in ("key", "value"))
        # Falcon-H1 has attention and a recurrent state in the same layer.
        without = sum(f"blk.{n}.attn_k.weight" not in self.tensors for n in self._recurrent_layers)
        values = head * (self.number("attention.head_count_kv") or heads) * (self.layers - without)
        return values * _BYTES_PER_CACHED_VALUE

    @property
    def bytes_per_sequence(self) -> int:
        """The recurrent state that each sequence has, or 0 if the metadata shows none."""
        return len(self._recurrent_layers) * self._state_per_layer() * _BYTES_PER_STATE_VALUE

    def number(self, key: str) -> int:
        """Return an integer of the architecture's own, or 0 if the file does not have it."""
        value = self.metadata.get(f"{self.architecture}.{key}")
        return value if isinstance(value, int) else 0

    @property
    def _recurrent_layers(self) -> set[int]:
        return {int(found[1]) for found in map(_RECURRENT_TENSOR.match, self.tensors) if found}

    def _state_per_layer(self) -> int:
        """Count the values in a layer's state: a matrix, and the last inputs of a convolution."""
        number, width = self.number, self.number("embedding_length")
        if head := number("wkv.head_size"):  # RWKV.
            return width * (head + (number("token_shift_count") or 2))
        if kernel := number("shortconv.l_cache"):  # LFM2.
            return width * (kernel - 1)
        past_inputs = (number("ssm.conv_kernel") or 4) - 1
        if head := number("kda.head_dim"):  # Kimi's linear attention.
            return number("attention.head_count") * head * (head + 3 * past_inputs)
        inner, state = number("ssm.inner_size"), number("ssm.state_size")  # Mamba and Qwen3.5.
        return inner * state + past_inputs * (inner + 2 * number("ssm.group_count") * state)


def unloadable(path: Path, reason: str) -> ModelError:
    return ModelError(
        f"llama.cpp cannot load {path}: {reason}.",
        hint="The file may be incomplete, or made for another program; fetch it again.",
    )


class _OpenParameters(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    """Parse the header with ggml, since Python takes seconds over a large vocabulary."""
    pointer = ctypes.c_void_p
    with native.call() as call:
        parse = native.function("gguf_init_from_file", pointer, ctypes.c_char_p, _OpenParameters)
        if not (file := parse(os.fsencode(path), _OpenParameters(no_alloc=True))):
            raise unloadable(path, call.reason)
        try:
            yield file
        finally:
            native.function("gguf_free", None, pointer)(file)


def _metadata(file: int) -> Iterator[tuple[str, str | int]]:
    for index in range(_get(file, "n_kv", ctypes.c_int64)):
        key = _get(file, "key", ctypes.c_char_p, index).decode(errors="replace")
        kind = _get(file, "kv_type", ctypes.c_int, index)
        if key.startswith("tokenizer."):
            continue
        if kind == _STRING:
            yield key, _get(file, "val_str", ctypes.c_char_p, index).decode(errors="replace")
        elif kind in _INTEGERS:
            yield key, _get(file, "val_data", ctypes.POINTER(_INTEGERS[kind]), index)[0]
        elif kind == _ARRAY and (item := _get(file, "arr_type", ctypes.c_int, index)) in _INTEGERS:
            values = _get(file, "arr_data", ctypes.POINTER(_INTEGERS[item]), index)
            yield key, max(values[: _get(file, "arr_n", ctypes.c_size_t, index)], default=0)


def _tensors(file: int) -> Iterator[tuple[str, int]]:
    for index in range(_get(file, "n_tensors", ctypes.c_int64)):
        name = _get(file, "tensor_name", ctypes.c_char_p, index).decode(errors="replace")
        yield name, _get(file, "tensor_size", ctypes.c_size_t, index)


def _get(file: int, what: str, result: Any, *index: int) -> Any:
    arguments = (ctypes.c_void_p, *(ctypes.c_int64 for _ in index))
    return native.function(f"gguf_get_{what}", result, *arguments)(file, *index)
