"""A GGUF file loaded by llama.cpp, with its LoRA adapter if it has one."""

import ctypes
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from structgen.engine.llama.runtime import native
from structgen.engine.llama.runtime.header import GgufHeader, unloadable
from structgen.engine.llama.runtime.native import lib
from structgen.errors import ModelError, option

# For a recurrent architecture that the header does not describe. If it is low, fewer sequences run.
_ASSUMED_BYTES_PER_SEQUENCE = 64 << 20


@dataclass(frozen=True)
class ModelInfo:
    """What `structgen models info` shows of a model, and what the scheduler sizes a context by.

    `bytes_per_sequence` is above 0 for a model with a recurrent state. `cuttable` says whether a
    cached sequence can be truncated to an earlier token, which such a state or a sliding window
    does not allow.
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
    """Owns a `llama_model` and its `adapter`. Close it after every context that uses it."""

    def __init__(
        self,
        path: Path,
        *,
        gpu_layers: int = 0,
        vocabulary_only: bool = False,
        overrides: Mapping[str, int] = {},
    ) -> None:
        """Load a model. `overrides` replaces integers in the file's metadata."""
        self.gpu_layers = gpu_layers
        self.adapter: lib.llama_adapter_lora_p | None = None
        parameters = lib.llama_model_default_params()
        parameters.n_gpu_layers = gpu_layers
        parameters.vocab_only = vocabulary_only
        parameters.kv_overrides = _override_list(overrides)
        no_devices = ctypes.c_void_p()
        if not gpu_layers:  # Otherwise every GPU is opened, and computes on large batches.
            parameters.devices = ctypes.addressof(no_devices)
        with native.call() as call:
            goes_on = lib.llama_progress_callback(lambda *_: call.interrupt is None)
            parameters.progress_callback = goes_on
            handle = lib.llama_model_load_from_file(os.fsencode(path), parameters)
            if handle and call.interrupt:
                lib.llama_model_free(handle)
        if not handle:
            raise unloadable(path, call.reason)
        self.handle = handle
        self._open = True

    def close(self) -> None:
        if self._open:
            self._open = False
            with native.call():
                lib.llama_model_free(self.handle)

    def load_adapter(self, path: Path) -> None:
        """Load a LoRA adapter for the contexts that are opened from now on."""
        with native.call() as call:
            self.adapter = lib.llama_adapter_lora_init(self.handle, os.fsencode(path))
        if not self.adapter:
            reason = call.reason.rpartition("lora adapter: ")[2].partition(" (hint:")[0]
            raise ModelError(
                f"The adapter {path} cannot be applied to this model: {reason}.",
                hint=f"Check that it is whole, and that {option('name', '--model')} is the model "
                "that it was trained on.",
            )

    def template(self) -> str | None:
        source = lib.llama_model_chat_template(self.handle, None)
        return source.decode(errors="replace") if source else None

    def vocabulary(self) -> lib.llama_vocab_p:
        vocabulary: lib.llama_vocab_p | None = lib.llama_model_get_vocab(self.handle)
        assert vocabulary
        return vocabulary

    def info(self, header: GgufHeader) -> ModelInfo:
        model = self.handle
        description = ctypes.create_string_buffer(256)
        lib.llama_model_desc(model, description, len(description))
        recurrent = lib.llama_model_is_recurrent(model) or lib.llama_model_is_hybrid(model)
        state_bytes = header.bytes_per_sequence or _ASSUMED_BYTES_PER_SEQUENCE
        return ModelInfo(
            description=description.value.decode(errors="replace"),
            architecture=header.architecture,
            parameters=lib.llama_model_n_params(model),
            layers=header.layers,
            trained_context=lib.llama_model_n_ctx_train(model),
            vocabulary=lib.llama_vocab_n_tokens(self.vocabulary()),
            weight_bytes=lib.llama_model_size(model),
            bytes_per_token=header.bytes_per_token,
            bytes_per_sequence=state_bytes if recurrent else 0,
            # A sliding window may have dropped the cells that a cut would need again.
            cuttable=not recurrent and lib.llama_model_n_swa(model) == 0,
            has_template=self.template() is not None,
        )


def model_info(path: Path) -> ModelInfo:
    with closing(Weights(path)) as weights:
        return weights.info(GgufHeader.read(path))


def _override_list(overrides: Mapping[str, int]) -> "ctypes.Array[lib.llama_model_kv_override]":
    """Build llama.cpp's list of overrides, which ends at an empty key."""
    entries = (lib.llama_model_kv_override * (len(overrides) + 1))()
    for entry, (key, value) in zip(entries, overrides.items(), strict=False):
        entry.tag, entry.key = lib.LLAMA_KV_OVERRIDE_TYPE_INT, key.encode()
        entry.value.val_i64 = value
    return entries
