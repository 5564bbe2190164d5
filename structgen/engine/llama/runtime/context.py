"""A llama.cpp context: its slots of cached tokens, and the forward passes that extend them."""

import ctypes
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import PageImage
from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.native import lib
from structgen.engine.llama.runtime.processor import prefers_bf16_cache
from structgen.engine.llama.runtime.weights import Weights
from structgen.errors import ModelError

FIRST_PLACEHOLDER = 1 << 31
"""The first id that stands for an image chunk: above any vocabulary, but still 32 bits."""

CELL_STEP = 256
"""llama.cpp rounds up to this a slot's own cells, and the cells that a pass attends over."""

Logits = NDArray[np.float32]

_BF16 = 30  # GGML_TYPE_BF16, which the binding does not name.
_CACHE_FULL, _OUT_OF_MEMORY, _BACKEND_FAILED = 1, -2, -3


class CacheLayout(Enum):
    """How the slots' cells are laid out, and how attention goes over them.

    Plain attention is matrix products, which a CPU does twice as fast as its flash attention for a
    few tokens. But it visits every cell in use in the slot's part of the cache, masked or not.
    """

    FLASH = auto()
    """All slots draw on one cache and share the cells of a common prefix, under flash attention."""
    COMPACT = auto()
    """The same under plain attention, which suits many sequences of a few documents."""
    SEPARATE = auto()
    """Each slot has its own equal part of the cache, under plain attention."""


@dataclass(frozen=True)
class ContextSize:
    """The limits of a context: cache cells, slots, and the tokens and logits in one pass."""

    cells: int
    slots: int
    batch: int
    outputs: int
    layout: CacheLayout = CacheLayout.FLASH

    @property
    def unified(self) -> bool:
        return self.layout is not CacheLayout.SEPARATE

    @property
    def slot_cells(self) -> int:
        """The most cells that one slot can have."""
        return self.cells if self.unified else self.cells // self.slots


@dataclass(frozen=True)
class BatchEntry:
    """Tokens to add to one slot in a pass. Logits are wanted after each of the last `outputs`.

    `padding` is a number of further tokens that only give the pass its shape, and are not kept.
    A position in `unwanted` gets an empty row in place of its logits.
    """

    slot: int
    tokens: list[int]
    outputs: int = 0
    padding: int = 0
    unwanted: Container[int] = ()


@dataclass(eq=False)
class ImageChunk:
    """A part of an image that the projector encodes at once, and that enters the cache whole.

    In a list of tokens it appears as `placeholder`, once for each of its `cells`. No other chunk
    has that number, so two lists share the whole of a chunk or none of it. Under M-RoPE a chunk
    takes fewer `positions` than cells. A chunk that is not causal must fit a single batch.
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


DecodeChunk = Callable[[ImageChunk, lib.llama_context_p, int, int, int], int]
"""The signature of `Projector.decode`."""


class CacheFullError(Exception):
    """The cache had no room for a batch. Each slot still has what `cached` says."""


class LlamaContext:
    """Owns a `llama_context`. A slot is one of its sequences; `cached` lists each slot's tokens."""

    def __init__(self, weights: Weights, size: ContextSize, threads: int) -> None:
        """Raise MemoryError if a context of this size cannot be allocated."""
        # llama.cpp aborts on each of these.
        assert size.slots <= size.outputs <= size.batch <= size.cells
        parameters = lib.llama_context_default_params()
        parameters.n_ctx, parameters.n_seq_max = size.cells, size.slots
        parameters.n_batch = parameters.n_ubatch = size.batch
        parameters.n_outputs_max = size.outputs
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.kv_unified = size.unified
        if size.layout is not CacheLayout.FLASH:
            parameters.flash_attn_type = lib.LLAMA_FLASH_ATTN_TYPE_DISABLED
            if prefers_bf16_cache():
                parameters.type_k = parameters.type_v = _BF16
        parameters.no_perf = True
        parameters.op_offload = parameters.offload_kqv = weights.gpu_layers > 0
        with native.call() as call:
            handle = lib.llama_init_from_model(weights.handle, parameters)
            if handle and weights.adapter:
                pointer = ctypes.cast(weights.adapter, lib.llama_adapter_lora_p_ctypes)
                adapters = (lib.llama_adapter_lora_p_ctypes * 1)(pointer)
                lib.llama_set_adapters_lora(handle, adapters, 1, (ctypes.c_float * 1)(1.0))
            if handle and call.interrupt:
                lib.llama_free(handle)
        if not handle:
            raise MemoryError(call.reason)
        memory, batch = lib.llama_get_memory(handle), lib.llama_batch_ext_init(handle)
        if not memory or not batch:
            lib.llama_free(handle)
            raise ModelError("This model cannot write text.", hint="Use a chat model.")
        self.handle, self._memory, self._batch = handle, memory, batch
        self._vocabulary_size = lib.llama_vocab_n_tokens(weights.vocabulary())
        self._position = lib.llama_pos()
        self.size = size
        self.state_format = f"{parameters.flash_attn_type} {parameters.type_k}"
        self._has_pending_copy = False
        self.cached: list[list[int]] = [[] for _ in range(size.slots)]
        self._chunks: list[dict[int, ImageChunk]] = [{} for _ in range(size.slots)]

    def close(self) -> None:
        lib.llama_batch_ext_free(self._batch)
        with native.call():
            lib.llama_free(self.handle)

    def truncate(self, slot: int, length: int) -> None:
        """Keep a slot's first `length` tokens. Keeping only a part needs a cuttable cache."""
        if length < len(self.cached[slot]):
            start = self._position_after(slot, length) or -1
            removed = lib.llama_memory_seq_rm(self._memory, slot, start, -1)
            assert removed
            del self.cached[slot][length:]
            self._chunks[slot] = self._chunks_within(slot, length)

    def copy(self, source: int, slot: int, length: int) -> None:
        """Give `slot` the first `length` tokens of `source`. A part needs a cuttable cache."""
        self.truncate(slot, 0)
        if length and not self.size.unified:
            # llama.cpp copies such a slot only whole, and not until the next pass.
            lib.llama_memory_seq_cp(self._memory, source, slot, -1, -1)
            self._has_pending_copy = True
            self.cached[slot] = list(self.cached[source])
            self.truncate(slot, length)
        elif length:
            end = -1 if length == len(self.cached[source]) else self._position_after(source, length)
            lib.llama_memory_seq_cp(self._memory, source, slot, -1, end)
            self.cached[slot] = self.cached[source][:length]
            self._chunks[slot] = self._chunks_within(source, length)

    def decode(self, entries: Sequence[BatchEntry]) -> list[list[Logits]]:
        """Run one forward pass, and return the logits that each entry asked for."""
        lib.llama_batch_ext_clear(self._batch)
        wanted = [self._add(entry) for entry in entries]
        self._run(
            lambda: lib.llama_process(self.handle, lib.LLAMA_PROCESS_TYPE_DECODE, self._batch)
        )
        for entry in entries:
            kept = len(self.cached[entry.slot]) + len(entry.tokens)
            self.cached[entry.slot] += _padded(entry)
            self.truncate(entry.slot, kept)
        return [[self._logits(index) for index in indexes] for indexes in wanted]

    def decode_image(self, slot: int, chunk: ImageChunk, decode: DecodeChunk) -> None:
        """Add an image chunk to a slot. A failure may leave part of it, so it empties the slot."""
        start = len(self.cached[slot])
        position = self._position_after(slot, start)
        self.cached[slot] += chunk.tokens
        self._chunks[slot][start] = chunk
        try:
            self._run(lambda: decode(chunk, self.handle, slot, position, self.size.batch))
        except BaseException:
            self.truncate(slot, 0)
            raise

    def can_save(self, slot: int) -> bool:
        return bool(self.cached[slot]) and not self._has_pending_copy

    def save(self, slot: int) -> NDArray[np.uint8]:
        """Return a slot's state, for a context with the same `state_format` to restore."""
        assert self.can_save(slot)
        with native.call():
            state = np.empty(lib.llama_state_seq_get_size(self.handle, slot), np.uint8)
            size = lib.llama_state_seq_get_data(self.handle, _bytes_at(state), len(state), slot)
        return state[:size]

    def restore(self, slot: int, tokens: list[int], state: NDArray[np.uint8]) -> bool:
        """Put a saved state in a slot, and return whether that worked. If not, it is empty."""
        self.truncate(slot, 0)
        if self._has_pending_copy:  # It could overwrite this state, or take it for an earlier one.
            return False
        if not self.size.unified:
            state = _for_streams(state, self.size.slots)
        with native.call():
            if not lib.llama_state_seq_set_data(self.handle, _bytes_at(state), len(state), slot):
                return False
            self.cached[slot] = list(tokens)
        return True

    def _run(self, forward_pass: Callable[[], int]) -> None:
        """Run a pass to its end. Raise MemoryError if the back end failed; it is then unusable.

        Metal computes after the call has returned 0. When its memory runs out it only logs an
        error, on the next wait for the GPU, and leaves garbage in the logits and the cache.
        """
        with native.call() as call:
            status = forward_pass()
            lib.llama_synchronize(self.handle)
            self._has_pending_copy = False
        if status in (_OUT_OF_MEMORY, _BACKEND_FAILED) or (status == 0 and call.errors):
            raise MemoryError(call.reason)
        if status == _CACHE_FULL:
            raise CacheFullError
        if status != 0:
            raise ModelError(f"The model failed to run (status {status}): {call.reason}.")

    def _chunks_within(self, slot: int, length: int) -> dict[int, ImageChunk]:
        return {start: chunk for start, chunk in self._chunks[slot].items() if start < length}

    def _position_after(self, slot: int, length: int) -> int:
        if not self._chunks[slot]:
            return length
        chunks = self._chunks_within(slot, length).values()
        return length - sum(chunk.cells - chunk.positions for chunk in chunks)

    def _add(self, entry: BatchEntry) -> list[int | None]:
        batch, slot, position = self._batch, entry.slot, self._position
        first = self._position_after(slot, len(self.cached[slot]))
        for position.value, token in enumerate(_padded(entry), first):
            index = lib.llama_batch_ext_add_token(batch, slot, token)
            assert index >= 0
            lib.llama_batch_ext_set_pos(batch, index, ctypes.byref(position))
        end, count = index + 1 - entry.padding, len(self.cached[slot]) + len(entry.tokens)
        wanted = [
            None if count - back in entry.unwanted else end - back
            for back in range(entry.outputs, 0, -1)
        ]
        for each in wanted:
            if each is not None:
                lib.llama_batch_ext_set_output_logits(batch, each, True)
        return wanted

    def _logits(self, index: int | None) -> Logits:
        """Copy a row of logits, which the next pass would overwrite."""
        if index is None:
            return np.empty(0, np.float32)
        row = np.empty(self._vocabulary_size, np.float32)
        ctypes.memmove(row.ctypes.data, lib.llama_get_logits_ith(self.handle, index), row.nbytes)
        return row


def _padded(entry: BatchEntry) -> list[int]:
    return entry.tokens + entry.tokens[-1:] * entry.padding


def _for_streams(state: NDArray[np.uint8], streams: int) -> NDArray[np.uint8]:
    """Fit a saved state to a cache with another number of slots, which llama.cpp would refuse.

    In 32-bit words a state is a magic number, a slot and a count of streams. Then comes each
    stream's count of cells, which is 0 for all but the slot's own, whose cells follow it.
    """
    magic, slot, saved_streams = state[:12].view(np.uint32).tolist()
    if saved_streams == streams:
        return state
    own = state[12 + 4 * slot : len(state) - 4 * (saved_streams - 1 - slot)]
    header = np.array([magic, 0, streams], np.uint32).view(np.uint8)
    return np.concatenate([header, own, np.zeros(4 * (streams - 1), np.uint8)])


def _bytes_at(state: NDArray[np.uint8]) -> "ctypes.Array[ctypes.c_uint8]":
    return (ctypes.c_uint8 * len(state)).from_address(state.ctypes.data)
