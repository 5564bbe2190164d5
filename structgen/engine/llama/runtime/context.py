"""A llama.cpp context: lanes of cached tokens, and the batches that extend them."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import PageImage
from structgen.engine.llama.native import lib
from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.weights import Weights
from structgen.errors import ModelError

# JOINED from structgen.engine.llama.tiles: An image among a prompt's tokens.

FIRST_PLACEHOLDER = 1 << 31
"""Above any vocabulary, and still an unsigned 32-bit number."""


@dataclass(eq=False)
class ImageChunk:
    """A part of an image that is encoded at once, and enters the cache whole.

    In a list of tokens it is `placeholder`, once for each of its `cells`. No other tile ever has that
    number, so lists agree on the whole of a tile or on none of it. Under M-RoPE a tile takes fewer
    `positions` than cells. One that is not causal must fit a single batch.
    """

    image: PageImage
    index: int
    placeholder: int
    cells: int
    positions: int
    is_causal: bool
    embeddings: NDArray[np.float32] | None = None

    @property
    def tokens(self) -> list[int]:
        return [self.placeholder] * self.cells


if TYPE_CHECKING:
    from structgen.engine.llama.runtime.projector import Projector

Logits = NDArray[np.float32]

_CACHE_FULL, _OUT_OF_MEMORY = 1, -2


class CacheFullError(Exception):
    """The batch found no room. Each lane still has what `cached` says."""


@dataclass(frozen=True)
class ContextSize:
    cells: int
    slots: int
    batch: int
    outputs: int


@dataclass(frozen=True)
class BatchEntry:
    """Tokens to add to a lane. Logits are wanted after each of the last `outputs`."""

    slot: int
    tokens: list[int]
    outputs: int = 0


class LlamaContext:
    """`cached` is what each lane, a sequence in llama.cpp's words, has in the cache."""

    def __init__(self, weights: Weights, size: ContextSize, threads: int) -> None:
        """Raises MemoryError where the shape cannot be allocated."""
        # llama.cpp aborts on each of these.
        assert size.slots <= size.outputs <= size.batch <= size.cells
        parameters = lib.llama_context_default_params()
        parameters.n_ctx, parameters.n_seq_max = size.cells, size.slots
        parameters.n_batch = parameters.n_ubatch = size.batch
        parameters.n_outputs_max = size.outputs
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
        self.size = size
        self.cached: list[list[int]] = [[] for _ in range(size.slots)]
        self._chunks: list[dict[int, ImageChunk]] = [{} for _ in range(size.slots)]

    def close(self) -> None:
        lib.llama_batch_ext_free(self._batch)
        lib.llama_free(self.handle)

    def truncate(self, slot: int, length: int) -> None:
        """Any length but none or all needs a cuttable cache."""
        if length < len(self.cached[slot]):
            start = self._position_after(slot, length) or -1
            removed = lib.llama_memory_seq_rm(self._memory, slot, start, -1)
            assert removed
            del self.cached[slot][length:]
            self._chunks[slot] = self._chunks_within(slot, length)

    def copy(self, source: int, slot: int, length: int) -> None:
        """Any length but none or all needs a cuttable cache."""
        self.truncate(slot, 0)
        if length:
            end = -1 if length == len(self.cached[source]) else self._position_after(source, length)
            lib.llama_memory_seq_cp(self._memory, source, slot, -1, end)
            self.cached[slot] = self.cached[source][:length]
            self._chunks[slot] = self._chunks_within(source, length)

    def decode(self, entries: Sequence[BatchEntry]) -> list[list[Logits]]:
        """One pass of the model. Returns each extension's logits."""
        lib.llama_batch_ext_clear(self._batch)
        wanted = [self._add(entry) for entry in entries]
        _check(lib.llama_process(self.handle, lib.LLAMA_PROCESS_TYPE_DECODE, self._batch))
        for entry in entries:
            self.cached[entry.slot] += entry.tokens
        return [[self._logits(index) for index in indexes] for indexes in wanted]

    def decode_image(self, slot: int, chunk: ImageChunk, projector: "Projector") -> None:
        """Adds a tile to a lane. If that fails, part may have gone in, so the lane is emptied."""
        start = len(self.cached[slot])
        position = self._position_after(slot, start)
        status = projector.decode(chunk, self.handle, slot, position, self.size.batch)
        self.cached[slot] += chunk.tokens
        self._chunks[slot][start] = chunk
        if status != 0:
            self.truncate(slot, 0)
        _check(status)

    def save(self, slot: int) -> NDArray[np.uint8]:
        state = np.empty(lib.llama_state_seq_get_size(self.handle, slot), np.uint8)
        size = lib.llama_state_seq_get_data(self.handle, _bytes_at(state), len(state), slot)
        return state[:size]

    def restore(self, slot: int, tokens: list[int], state: NDArray[np.uint8]) -> bool:
        self.truncate(slot, 0)
        if not lib.llama_state_seq_set_data(self.handle, _bytes_at(state), len(state), slot):
            native.recent_errors()
            return False
        self.cached[slot] = list(tokens)
        return True

    def _chunks_within(self, slot: int, length: int) -> dict[int, ImageChunk]:
        return {start: chunk for start, chunk in self._chunks[slot].items() if start < length}

    def _position_after(self, slot: int, length: int) -> int:
        if not self._chunks[slot]:
            return length
        chunks = self._chunks_within(slot, length).values()
        return length - sum(chunk.cells - chunk.positions for chunk in chunks)

    def _add(self, entry: BatchEntry) -> range:
        batch, slot, position = self._batch, entry.slot, self._position
        first = self._position_after(slot, len(self.cached[slot]))
        for position.value, token in enumerate(entry.tokens, first):
            index = lib.llama_batch_ext_add_token(batch, slot, token)
            assert index >= 0
            lib.llama_batch_ext_set_pos(batch, index, ctypes.byref(position))
        wanted = range(index + 1 - entry.outputs, index + 1)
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
