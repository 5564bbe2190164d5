"""Weights read from safetensors and written to GGUF, one in memory at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from structgen.models.checkpoint import UnconvertibleError, damaged, weight_files

Floats = NDArray[np.float32]
Storage = gguf.GGMLQuantizationType

_ELEMENTS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class Tensor:
    """One tensor, which is loaded when it is written. `exact` keeps a matrix in float32."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], Floats]
    exact: bool = False

    def storage(self, wanted: Storage) -> Storage:
        """Return the type to store it in. Vectors stay exact, and a row must be whole blocks."""
        if self.exact or len(self.shape) != 2:
            return Storage.F32
        block, _ = gguf.GGML_QUANT_SIZES[wanted]
        return Storage.F16 if self.shape[-1] % block else wanted

    def stored_bytes(self, wanted: Storage) -> int:
        block, block_bytes = gguf.GGML_QUANT_SIZES[self.storage(wanted)]
        return math.prod(self.shape) // block * block_bytes


def read_tensors(folder: Path) -> list[Tensor]:
    return [tensor for file in weight_files(folder) for tensor in _read_file(folder / file)]


def renamed(name: str, names: gguf.TensorNameMap) -> str:
    if known := names.get_name(name, try_suffixes=(".weight", ".bias")):
        return known
    raise UnconvertibleError(f"its tensor {name} has no place in this architecture")


@dataclass(frozen=True)
class GgufFile:
    """A GGUF file that is still to be written: its metadata, its tensors and their type."""

    path: Path
    writer: gguf.GGUFWriter
    tensors: Sequence[Tensor]
    storage: Storage

    @property
    def size(self) -> int:
        return sum(tensor.stored_bytes(self.storage) for tensor in self.tensors)

    def write(self, wrote: Callable[[int], None]) -> None:
        """Write the metadata and then the tensors, telling `wrote` each one's size."""
        writer = self.writer
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{self.storage.name}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        for tensor in self.tensors:
            size, storage = tensor.stored_bytes(self.storage), tensor.storage(self.storage)
            writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, storage)
        try:
            writer.write_header_to_file(self.path)
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for tensor in self.tensors:
                writer.write_tensor_data(_encoded(tensor.load(), tensor.storage(self.storage)))
                wrote(tensor.stored_bytes(self.storage))
        finally:
            writer.close()


def _encoded(values: Floats, storage: Storage) -> NDArray[Any]:
    if storage == Storage.BF16:
        halves = np.ascontiguousarray(values).view("<u2")
        if not halves[..., ::2].any():  # Weights that came as bfloat16 need no rounding.
            return np.ascontiguousarray(halves[..., 1::2])
    return gguf.quants.quantize(values, storage)


def _read_file(path: Path) -> list[Tensor]:
    try:
        with SafetensorsLocal(path) as stored:
            found = dict(stored)
        size = path.stat().st_size
    except OSError as error:
        raise damaged(path, str(error.strerror)) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, "it is not a whole safetensors file") from error
    for name, tensor in found.items():
        if tensor.dtype not in _ELEMENTS:
            raise UnconvertibleError(f"its tensor {name} is stored as {tensor.dtype}")
        if tensor.data_range.offset + tensor.data_range.size > size:
            raise damaged(path, "it is cut short")
    return [Tensor(name, tensor.shape, partial(_floats, tensor)) for name, tensor in found.items()]


def _floats(tensor: LocalTensor) -> Floats:
    values = np.asarray(tensor.mmap_bytes()).view(_ELEMENTS[tensor.dtype]).reshape(tensor.shape)
    if tensor.dtype == "BF16":  # The upper half of a float32.
        values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return np.asarray(values, np.float32)
