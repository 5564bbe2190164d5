"""The image half of an Idefics3 (SmolVLM) model, which llama.cpp keeps in a file of its own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import gguf

from structgen.models.checkpoint import Settings
from structgen.models.conversion.tensors import Tensor, renamed

# What Transformers assumes where a config.json is silent.
_DEFAULTS = {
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


def is_visual(tensor: Tensor) -> bool:
    return tensor.name.startswith(("model.vision_model.", "model.connector."))


@dataclass(frozen=True)
class Vision:
    config: Settings
    preprocessor: Settings

    @property
    def _encoder(self) -> Settings:
        return {**_DEFAULTS, **self.config["vision_config"]}

    def describe(self, writer: gguf.GGUFWriter) -> None:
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

    def arrange(self, stored: Iterable[Tensor]) -> list[Tensor]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, self._encoder["num_hidden_layers"])
        return [
            replace(tensor, name=renamed(tensor.name, names), exact=".embeddings." in tensor.name)
            for tensor in stored
        ]
