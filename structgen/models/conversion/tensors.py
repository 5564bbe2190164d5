"""Weights read from safetensors and written to GGUF, one in memory at a time."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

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

    @property
    def storage(self) -> Storage:
        if self.exact or len(self.shape) != 2:
            return Storage.F32
        block, _ = gguf.GGML_QUANT_SIZES[Storage.Q8_0]
        return Storage.F16 if self.shape[-1] % block else Storage.Q8_0

    @property
    def stored_bytes(self) -> int:
        block, block_bytes = gguf.GGML_QUANT_SIZES[self.storage]
        return math.prod(self.shape) // block * block_bytes


def read_tensors(folder: Path) -> list[Tensor]:
    return [tensor for file in weight_files(folder) for tensor in _read_file(folder / file)]


def renamed(name: str, names: gguf.TensorNameMap) -> str:
    if known := names.get_name(name, try_suffixes=(".weight", ".bias")):
        return known
    raise UnconvertibleError(f"its tensor {name} has no place in this architecture")


def write_file(
    writer: gguf.GGUFWriter, tensors: Sequence[Tensor], path: Path, wrote: Callable[[int], None]
) -> None:
    """Write the writer's metadata and then the tensors, telling `wrote` each one's size."""
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for tensor in tensors:
        writer.add_tensor_info(
            tensor.name, tensor.shape, np.dtype(np.float32), tensor.stored_bytes, tensor.storage
        )
    try:
        writer.write_header_to_file(path)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(gguf.quants.quantize(tensor.load(), tensor.storage))
            wrote(tensor.stored_bytes)
    finally:
        writer.close()
    with path.open("rb+") as file:
        os.fsync(file.fileno())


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
