"""A GGUF file loaded by llama.cpp, and the figures that its metadata gives."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.native import lib
from structgen.errors import ModelError

_BYTES_PER_CACHED_VALUE = 2
# An upper estimate; a 4B hybrid takes about this much.
_RECURRENT_BYTES_PER_SEQUENCE = 50 << 20


@dataclass(frozen=True)
class ModelInfo:
    """What `structgen info` shows of a model, and what the scheduler sizes a context by.

    `cuttable` says whether a cached sequence can be truncated to an earlier token, which a
    recurrent state or a sliding window does not allow.
    """

    description: str
    architecture: str
    parameters: int
    layers: int
    trained_context: int
    vocabulary: int
    weight_bytes: int
    bytes_per_token: int
    bytes_per_sequence: int
    cuttable: bool
    has_template: bool


class Weights:
    """Owns a `llama_model`. Close it after every context that uses it."""

    def __init__(self, path: Path, *, gpu_layers: int = 0, vocabulary_only: bool = False) -> None:
        native.start()
        parameters = lib.llama_model_default_params()
        parameters.n_gpu_layers = gpu_layers
        parameters.vocab_only = vocabulary_only
        handle = lib.llama_model_load_from_file(os.fsencode(path), parameters)
        if not handle:
            raise ModelError(
                f"llama.cpp cannot load {path}: {native.recent_errors()}.",
                hint="The file may be incomplete, or made for another program; fetch it again.",
            )
        self.handle = handle
        self._open = True

    def close(self) -> None:
        if self._open:
            self._open = False
            lib.llama_model_free(self.handle)

    def template(self) -> str | None:
        source = lib.llama_model_chat_template(self.handle, None)
        return source.decode(errors="replace") if source else None

    def info(self) -> ModelInfo:
        model = self.handle
        description = ctypes.create_string_buffer(256)
        lib.llama_model_desc(model, description, len(description))
        recurrent = lib.llama_model_is_recurrent(model) or lib.llama_model_is_hybrid(model)
        return ModelInfo(
            description=description.value.decode(errors="replace"),
            architecture=self._metadata("general.architecture"),
            parameters=lib.llama_model_n_params(model),
            layers=self.layers(),
            trained_context=lib.llama_model_n_ctx_train(model),
            vocabulary=lib.llama_vocab_n_tokens(self.vocabulary()),
            weight_bytes=lib.llama_model_size(model),
            bytes_per_token=self._bytes_per_token(),
            bytes_per_sequence=_RECURRENT_BYTES_PER_SEQUENCE if recurrent else 0,
            # A sliding window may have dropped the cells that a cut would need again.
            cuttable=not recurrent and lib.llama_model_n_swa(model) == 0,
            has_template=self.template() is not None,
        )

    def layers(self) -> int:
        """Return the number of layers, which is known even when only the vocabulary is loaded."""
        return self._size("block_count")

    def vocabulary(self) -> lib.llama_vocab_p:
        vocabulary: lib.llama_vocab_p | None = lib.llama_model_get_vocab(self.handle)
        assert vocabulary
        return vocabulary

    def _bytes_per_token(self) -> int:
        """Estimate a token's size in the cache from above, as if every layer had attention."""
        model = self.handle
        heads = max(1, lib.llama_model_n_head(model))
        head_size = self._size("attention.key_length") or lib.llama_model_n_embd(model) // heads
        values = 2 * head_size * (lib.llama_model_n_head_kv(model) or heads)
        return int(values * lib.llama_model_n_layer(model) * _BYTES_PER_CACHED_VALUE)

    def _size(self, name: str) -> int:
        stated = self._metadata(f"{self._metadata('general.architecture')}.{name}")
        return int(stated) if stated.isdecimal() else 0

    def _metadata(self, key: str) -> str:
        buffer = ctypes.create_string_buffer(256)
        lib.llama_model_meta_val_str(self.handle, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")


def model_info(path: Path) -> ModelInfo:
    weights = Weights(path)
    try:
        return weights.info()
    finally:
        weights.close()
