"""The architectures that can be converted: Llama, and the vision encoder of Idefics3 (SmolVLM)."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import gguf
import numpy as np

from structgen.models.checkpoint import Config, UnconvertibleError
from structgen.models.conversion.tensors import Floats, Tensor, renamed

# Settings whose other values make a different network, which llama.cpp would run without a word.
_ASSUMED = {
    "hidden_act": "silu",
    "partial_rotary_factor": 1,
    "quantization_config": None,
    "rope_interleaved": False,
    "sliding_window": None,
}
# What Transformers assumes where a config.json is silent.
_VISION_DEFAULTS = {
    "hidden_size": 1152,
    "image_size": 224,
    "intermediate_size": 3072,
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 16,
    "num_hidden_layers": 12,
    "patch_size": 32,
}
# Every image is scaled to this, up as well as down. SmolVLM's own 2,048 takes four times as long.
_LONGEST_EDGE = 1024


@dataclass(frozen=True)
class Rope:
    """The rotary position embedding."""

    base: float
    kind: str
    settings: Config

    @classmethod
    def from_config(cls, config: Config) -> Self:
        settings: Config = config.get("rope_parameters") or config.get("rope_scaling") or {}
        kind = settings.get("rope_type", settings.get("type", "default"))
        if kind not in ("default", "linear", "llama3"):
            raise UnconvertibleError(f"it scales positions by the {kind!r} method")
        return cls((config | settings).get("rope_theta", 10000), kind, settings)

    def llama3_divisors(self, head_size: int) -> Floats:
        """Return Llama 3's divisor for each frequency: `factor` if it is low, 1 if it is high."""
        low, high = self.settings["low_freq_factor"], self.settings["high_freq_factor"]
        frequencies = self.base ** -(np.arange(0, head_size, 2) / head_size)
        turns = self.settings["original_max_position_embeddings"] * frequencies / math.tau
        kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else turns > high
        return np.asarray(1 / ((1 - kept) / self.settings["factor"] + kept), np.float32)


@dataclass(frozen=True)
class Llama:
    """A Llama checkpoint's hyperparameters, and the mapping of its tensors to llama.cpp's."""

    config: Config
    heads: int
    key_heads: int
    head_size: int
    rope: Rope

    @classmethod
    def from_config(cls, config: Config) -> Self:
        for key, assumed in _ASSUMED.items():
            if config.get(key) not in (assumed, None):
                raise UnconvertibleError(f"its config.json sets {key}, which plain Llama does not")
        heads = config.get("num_attention_heads", 32)
        key_heads = config.get("num_key_value_heads") or heads
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        return cls(config, heads, key_heads, head_size, Rope.from_config(config))

    def write_metadata(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(self.config["vocab_size"])
        writer.add_context_length(self.config.get("max_position_embeddings", 2048))
        writer.add_embedding_length(self.config["hidden_size"])
        writer.add_feed_forward_length(self.config["intermediate_size"])
        writer.add_block_count(self.config["num_hidden_layers"])
        writer.add_layer_norm_rms_eps(self.config.get("rms_norm_eps", 1e-6))
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.key_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope.base)
        if self.rope.kind == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope.settings["factor"])

    def convert_tensors(self, stored: Iterable[Tensor]) -> list[Tensor]:
        tensors = {tensor.name: tensor for tensor in self._translated(stored)}
        # With no output matrix llama.cpp reuses the embeddings, which is right only if tied.
        if self.config.get("tie_word_embeddings") and "token_embd.weight" in tensors:
            tensors.pop("output.weight", None)
        elif not tensors.keys() >= {"output.weight", "token_embd.weight"}:
            raise UnconvertibleError("its weights lack the embeddings or the output layer")
        if self.rope.kind == "llama3":
            divisors = self.rope.llama3_divisors(self.head_size)
            tensors["rope"] = Tensor("rope_freqs.weight", divisors.shape, lambda: divisors)
        return list(tensors.values())

    def _translated(self, stored: Iterable[Tensor]) -> Iterator[Tensor]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self.config["num_hidden_layers"])
        for tensor in stored:
            if tensor.name.endswith("rotary_emb.inv_freq"):  # A cache that old checkpoints kept.
                continue
            name = renamed(tensor.name.replace("text_model.", ""), names)
            rotated = ".attn_q." in name or ".attn_k." in name
            load = partial(self._interleaved, tensor) if rotated else tensor.load
            yield replace(tensor, name=name, load=load)

    def _interleaved(self, tensor: Tensor) -> Floats:
        """Reorder a head's rows: Transformers rotates i with i + half, and llama.cpp with i + 1."""
        halves = tensor.load().reshape(-1, 2, self.head_size // 2, *tensor.shape[1:])
        return halves.swapaxes(1, 2).reshape(tensor.shape)


def is_visual(tensor: Tensor) -> bool:
    return tensor.name.startswith(("model.vision_model.", "model.connector."))


@dataclass(frozen=True)
class VisionEncoder:
    """The image half of an Idefics3 model, which llama.cpp keeps in a projector file."""

    config: Config
    preprocessor: Config

    @property
    def _encoder(self) -> Config:
        return {**_VISION_DEFAULTS, **self.config["vision_config"]}

    def write_metadata(self, writer: gguf.GGUFWriter) -> None:
        encoder = self._encoder
        writer.add_type(gguf.GGUFType.MMPROJ)
        writer.add_clip_has_vision_encoder(True)
        writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
        writer.add_vision_use_gelu(True)
        writer.add_vision_image_size(encoder["image_size"])
        writer.add_vision_patch_size(encoder["patch_size"])
        writer.add_vision_embedding_length(encoder["hidden_size"])
        writer.add_vision_feed_forward_length(encoder["intermediate_size"])
        writer.add_vision_block_count(encoder["num_hidden_layers"])
        writer.add_vision_head_count(encoder["num_attention_heads"])
        writer.add_vision_attention_layernorm_eps(encoder["layer_norm_eps"])
        writer.add_vision_projection_dim(self.config["text_config"]["hidden_size"])
        writer.add_vision_projector_scale_factor(self.config.get("scale_factor", 2))
        writer.add_vision_image_mean(self.preprocessor["image_mean"])
        writer.add_vision_image_std(self.preprocessor["image_std"])
        longest_edge = min(self.preprocessor["size"]["longest_edge"], _LONGEST_EDGE)
        writer.add_vision_preproc_image_size(longest_edge)

    def convert_tensors(self, stored: Iterable[Tensor]) -> list[Tensor]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, self._encoder["num_hidden_layers"])
        return [
            replace(tensor, name=renamed(tensor.name, names), exact=".embeddings." in tensor.name)
            for tensor in stored
        ]
