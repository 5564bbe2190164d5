"""Models that can see, of a few hundred kB and with random weights, and images for them."""

import gguf
import numpy as np
from PIL import Image

from structgen.documents.pictures import page_image
from tests.support import hybrid
from tests.support.hybrid import HEAD_SIZE, HEADS, HIDDEN, WIDTH

_PATCH, _EYE = 8, 32
_SQUARE_SIDE = 160  # 400 cells, which is more than a batch on a CPU.


def noise(seed, size=(96, 64)):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return page_image(Image.fromarray(pixels).resize(size))


def write_qwen3_vl(path):
    """M-RoPE, on a cache that can be cut back."""
    writer = _with_mrope(gguf.GGUFWriter(path, "qwen3vl"))
    hybrid._write(writer, [hybrid._ATTENTION] * 2, "output_norm")
    return _with_projector(path, "qwen2vl_merger")


def write_qwen35(path):
    """The default model's architecture: M-RoPE, on a hybrid cache."""
    writer = _with_mrope(_Qwen35Writer(path, "qwen35"))
    writer.add_ssm_conv_kernel(4)
    writer.add_ssm_inner_size(WIDTH)
    writer.add_ssm_state_size(HEAD_SIZE)
    writer.add_ssm_time_step_rank(HEADS)
    writer.add_ssm_group_count(HEADS)
    writer.add_full_attention_interval(2)
    writer.add_tensor("blk.0.ssm_dt.bias", np.zeros(HEADS, np.float32))
    writer.add_tensor("blk.0.ssm_a", np.full(HEADS, -0.05, np.float32))
    recurrent = {
        "attn_qkv": [3 * WIDTH, WIDTH],
        "attn_gate": [WIDTH, WIDTH],
        "ssm_conv1d": [3 * WIDTH, 4],
        "ssm_beta": [HEADS, WIDTH],
        "ssm_alpha": [HEADS, WIDTH],
        "ssm_norm": [HEAD_SIZE],
        "ssm_out": [WIDTH, WIDTH],
    }
    attention = hybrid._ATTENTION | {"attn_q": [2 * WIDTH, WIDTH]}
    hybrid._write(writer, [recurrent, attention], "output_norm")
    return _with_projector(path, "qwen2vl_merger")


def write_gemma3(path):
    """An image's cells all attend to each other."""
    return _with_projector(hybrid.write_sliding_window(path, window=0), "gemma3")


class _Qwen35Writer(gguf.GGUFWriter):
    def add_tensor(self, name, tensor):
        super().add_tensor(name.replace("ffn_norm", "post_attention_norm"), tensor)


def _with_mrope(writer):
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_sections([6, 5, 5, 0])
    return writer


def _with_projector(model, kind):
    writer = gguf.GGUFWriter(projector_of(model), "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_image_size(_SQUARE_SIDE)
    writer.add_vision_patch_size(_PATCH)
    writer.add_vision_embedding_length(_EYE)
    writer.add_vision_feed_forward_length(HIDDEN)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(HEADS)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_projector_scale_factor(1)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    rng = np.random.default_rng(0)
    for name, shape in _projector_shapes(kind).items():
        writer.add_tensor(name, rng.normal(0, 0.2, shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return model


def projector_of(model):
    return model.with_name(f"mmproj-{model.name}")


def _projector_shapes(kind):
    layers = {f"v.blk.0.attn_{name}": [_EYE, _EYE] for name in ("q", "k", "v", "out")}
    layers |= {"v.blk.0.ffn_up": [HIDDEN, _EYE], "v.blk.0.ffn_down": [_EYE, HIDDEN]}
    layers |= {"v.blk.0.ln1": [_EYE], "v.blk.0.ln2": [_EYE]}
    shapes = {"v.patch_embd.weight": [_EYE, 3, _PATCH, _PATCH]}
    if kind == "gemma3":
        shapes["v.position_embd.weight"] = [(_SQUARE_SIDE // _PATCH) ** 2, _EYE]
        shapes |= {"mm.input_projection.weight": [_EYE, WIDTH], "mm.soft_emb_norm.weight": [_EYE]}
    else:
        shapes["v.patch_embd.weight.1"] = shapes["v.patch_embd.weight"]
        layers |= {"mm.0": [4 * _EYE, 4 * _EYE], "mm.2": [WIDTH, 4 * _EYE]}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes
