"""A llama.cpp context: lanes of cached tokens, and the batches that extend them."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen.engine.llama import native
from structgen.engine.llama.native import lib
from structgen.engine.llama.tiles import Tile
from structgen.engine.llama.weights import Weights
from structgen.errors import ModelError

if TYPE_CHECKING:
    from structgen.engine.llama.projector import Projector

Logits = NDArray[np.float32]

_CACHE_FULL, _OUT_OF_MEMORY = 1, -2


class CacheFullError(Exception):
    """The batch found no room. Each lane still has what `held` says."""


@dataclass(frozen=True)
class Shape:
    cells: int
    lanes: int
    batch: int
    outputs: int


@dataclass(frozen=True)
class Extension:
    """Tokens to add to a lane. Logits are wanted after each of the last `outputs`."""

    lane: int
    tokens: list[int]
    outputs: int = 0


class Context:
    """`held` is what each lane, a sequence in llama.cpp's words, has in the cache."""

    def __init__(self, weights: Weights, shape: Shape, threads: int) -> None:
        """Raises MemoryError where the shape cannot be allocated."""
        # llama.cpp aborts on each of these.
        assert shape.lanes <= shape.outputs <= shape.batch <= shape.cells
        parameters = lib.llama_context_default_params()
        parameters.n_ctx, parameters.n_seq_max = shape.cells, shape.lanes
        parameters.n_batch = parameters.n_ubatch = shape.batch
        parameters.n_outputs_max = shape.outputs
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.kv_unified = True  # Lanes then share the cells of a common prefix.
        parameters.no_perf = True
        handle = lib.llama_init_from_model(weights.handle, parameters)
        if not handle:
            raise MemoryError(native.recent_errors())
        memory, batch = lib.llama_get_memory(handle), lib.llama_batch_ext_init(handle)
        if not memory or not batch:
            lib.llama_free(handle)
            raise ModelError("This model cannot write text.", hint="Use a chat model.")
        self.handle, self._memory, self._batch = handle, memory, batch
        self._vocabulary_size = lib.llama_vocab_n_tokens(weights.vocabulary())
        self._position = lib.llama_pos()
        self.shape = shape
        self.held: list[list[int]] = [[] for _ in range(shape.lanes)]
        self._tiles: list[dict[int, Tile]] = [{} for _ in range(shape.lanes)]

    def close(self) -> None:
        lib.llama_batch_ext_free(self._batch)
        lib.llama_free(self.handle)

    def cut(self, lane: int, length: int) -> None:
        """Any length but none or all needs a cuttable cache."""
        if length < len(self.held[lane]):
            start = self._position_after(lane, length) or -1
            removed = lib.llama_memory_seq_rm(self._memory, lane, start, -1)
            assert removed
            del self.held[lane][length:]
            self._tiles[lane] = self._tiles_within(lane, length)

    def copy(self, source: int, lane: int, length: int) -> None:
        """Any length but none or all needs a cuttable cache."""
        self.cut(lane, 0)
        if length:
            end = -1 if length == len(self.held[source]) else self._position_after(source, length)
            lib.llama_memory_seq_cp(self._memory, source, lane, -1, end)
            self.held[lane] = self.held[source][:length]
            self._tiles[lane] = self._tiles_within(source, length)

    def extend(self, extensions: Sequence[Extension]) -> list[list[Logits]]:
        """One pass of the model. Returns each extension's logits."""
        lib.llama_batch_ext_clear(self._batch)
        wanted = [self._add(extension) for extension in extensions]
        _check(lib.llama_process(self.handle, lib.LLAMA_PROCESS_TYPE_DECODE, self._batch))
        for extension in extensions:
            self.held[extension.lane] += extension.tokens
        return [[self._logits(index) for index in indexes] for indexes in wanted]

    def see(self, lane: int, tile: Tile, projector: "Projector") -> None:
        """Adds a tile to a lane. If that fails, part may have gone in, so the lane is emptied."""
        start = len(self.held[lane])
        position = self._position_after(lane, start)
        status = projector.decode(tile, self.handle, lane, position, self.shape.batch)
        self.held[lane] += tile.tokens
        self._tiles[lane][start] = tile
        if status != 0:
            self.cut(lane, 0)
        _check(status)

    def save(self, lane: int) -> NDArray[np.uint8]:
        state = np.empty(lib.llama_state_seq_get_size(self.handle, lane), np.uint8)
        size = lib.llama_state_seq_get_data(self.handle, _bytes_at(state), len(state), lane)
        return state[:size]

    def restore(self, lane: int, tokens: list[int], state: NDArray[np.uint8]) -> bool:
        self.cut(lane, 0)
        if not lib.llama_state_seq_set_data(self.handle, _bytes_at(state), len(state), lane):
            native.recent_errors()
            return False
        self.held[lane] = list(tokens)
        return True

    def _tiles_within(self, lane: int, length: int) -> dict[int, Tile]:
        return {start: tile for start, tile in self._tiles[lane].items() if start < length}

    def _position_after(self, lane: int, length: int) -> int:
        if not self._tiles[lane]:
            return length
        tiles = self._tiles_within(lane, length).values()
        return length - sum(tile.cells - tile.positions for tile in tiles)

    def _add(self, extension: Extension) -> range:
        batch, lane, position = self._batch, extension.lane, self._position
        first = self._position_after(lane, len(self.held[lane]))
        for position.value, token in enumerate(extension.tokens, first):
            index = lib.llama_batch_ext_add_token(batch, lane, token)
            assert index >= 0
            lib.llama_batch_ext_set_pos(batch, index, ctypes.byref(position))
        wanted = range(index + 1 - extension.outputs, index + 1)
        for index in wanted:
            lib.llama_batch_ext_set_output_logits(batch, index, True)
        return wanted

    def _logits(self, index: int) -> Logits:
        """A copy, since the next pass overwrites them."""
        row = np.empty(self._vocabulary_size, np.float32)
        ctypes.memmove(row.ctypes.data, lib.llama_get_logits_ith(self.handle, index), row.nbytes)
        return row


def _check(status: int) -> None:
    if status == _CACHE_FULL:
        native.recent_errors()
        raise CacheFullError
    if status == _OUT_OF_MEMORY:
        raise MemoryError(native.recent_errors())
    if status != 0:
        raise ModelError(
            f"The model failed to run (status {status}): {native.recent_errors()}.",
            hint="If memory ran out, lower --gpu-layers, --parallel or --ctx-size.",
        )


def _bytes_at(state: NDArray[np.uint8]) -> "ctypes.Array[ctypes.c_uint8]":
    return (ctypes.c_uint8 * len(state)).from_address(state.ctypes.data)
