"""Real GGUF models of a few hundred kB, with random weights.

They have nothing to say, so any valid answer from one is the decoder's doing. Token n is byte n for
the first 256; the control tokens follow, and then made-up words up to `vocabulary_size`.
"""

import itertools
import string

import gguf
import numpy as np

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
WIDTH, HIDDEN, HEADS, KERNEL = 64, 128, 2, 3
HEAD_SIZE = WIDTH // HEADS

_FEED_FORWARD = {
    "attn_norm": [WIDTH],
    "ffn_norm": [WIDTH],
    "ffn_gate": [HIDDEN, WIDTH],
    "ffn_up": [HIDDEN, WIDTH],
    "ffn_down": [WIDTH, HIDDEN],
}
_ATTENTION = {
    "attn_q": [WIDTH, WIDTH],
    "attn_k": [WIDTH, WIDTH],
    "attn_v": [WIDTH, WIDTH],
    "attn_output": [WIDTH, WIDTH],
    "attn_q_norm": [HEAD_SIZE],
    "attn_k_norm": [HEAD_SIZE],
}
_CONVOLUTION = {
    "shortconv.in_proj": [3 * WIDTH, WIDTH],
    "shortconv.conv": [WIDTH, KERNEL],
    "shortconv.out_proj": [WIDTH, WIDTH],
}


def write_hybrid(path, *, tensors_in_a_part=0, **options):
    """An LFM2: a recurrent layer and an attention layer. Its cache cannot be cut back.

    The options are those of `_write`. Returns `path`.
    """
    writer = gguf.GGUFWriter(path, "lfm2", split_max_tensors=tensors_in_a_part)
    writer.add_head_count_kv([0, HEADS])
    writer.add_shortconv_l_cache(KERNEL)
    _write(writer, [_CONVOLUTION, _ATTENTION], "token_embd_norm", **options)
    return path


def write_sliding_window(path, *, window=32, **options):
    """A Gemma 3: five layers that see only `window` tokens back, and one that sees all."""
    writer = gguf.GGUFWriter(path, "gemma3")
    writer.add_head_count_kv(HEADS)
    writer.add_sliding_window(window)
    layer = _ATTENTION | {"post_attention_norm": [WIDTH], "post_ffw_norm": [WIDTH]}
    _write(writer, [layer] * 6, "output_norm", **options)
    return path


def write_long_rope(path, *, long_factor=8.0, short_factor=1.0, **options):
    """A Phi-3.5, whose RoPE has one set of factors up to 512 tokens and another beyond."""
    writer = gguf.GGUFWriter(path, "phi3")
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_count(HEAD_SIZE)
    writer.add_rope_scaling_orig_ctx_len(512)
    for name, factor in (("long", long_factor), ("short", short_factor)):
        factors = np.full(HEAD_SIZE // 2, factor, np.float32)
        writer.add_tensor(f"rope_factors_{name}.weight", factors)
    layer = {"attn_qkv": [3 * WIDTH, WIDTH], "attn_output": [WIDTH, WIDTH]}
    fused = {"ffn_gate": None, "ffn_up": [2 * HIDDEN, WIDTH]}
    _write(writer, [layer | fused] * 2, "output_norm", **options)
    return path


def write_adapter(path, *, architecture="lfm2", tensor="blk.1.ffn_up", rows=HIDDEN, seed=0):
    """A LoRA of rank 4 on one tensor of `write_hybrid`. Returns what it adds to that tensor."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 8.0)
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((4, WIDTH), (rows, 4)))
    writer.add_tensor(f"{tensor}.weight.lora_a", a)
    writer.add_tensor(f"{tensor}.weight.lora_b", b)
    _finish(writer)
    return {tensor: 8.0 / 4 * b @ a}


def _write(
    writer,
    layers,
    final_norm,
    *,
    template=CHATML,
    controls=("<|im_start|>", "<|im_end|>"),
    user_defined=(),
    vocabulary_size=0,
    add_bos=False,
    context_length=8192,
    seed=0,
    added=None,
):
    """The first two `controls` are the start and end tokens. `template` may be None.

    `added` has arrays to add to the random tensors of those names.
    """
    size = _add_vocabulary(writer, controls, user_defined, vocabulary_size)
    writer.add_add_bos_token(add_bos)
    if template:
        writer.add_chat_template(template)
    writer.add_context_length(context_length)
    writer.add_block_count(len(layers))
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)

    shapes = {"token_embd": [size, WIDTH], final_norm: [WIDTH]}
    for index, layer in enumerate(layers):
        whole = layer | _FEED_FORWARD | layer
        shapes |= {f"blk.{index}.{name}": shape for name, shape in whole.items() if shape}
    rng = np.random.default_rng(seed)
    for name, shape in shapes.items():
        values = np.ones(shape) if name.endswith("norm") else rng.normal(0, 0.2, shape)
        values += (added or {}).get(name, 0)
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    _finish(writer)


def _finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer, controls, user_defined, least_size):
    kinds = {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
    kinds |= dict.fromkeys(controls, gguf.TokenType.CONTROL)
    kinds |= dict.fromkeys(user_defined, gguf.TokenType.USER_DEFINED)
    words = itertools.islice(_made_up_words(), max(0, least_size - len(kinds)))
    kinds |= dict.fromkeys(words, gguf.TokenType.NORMAL)
    writer.add_vocab_size(len(kinds))
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(kinds))
    writer.add_token_types(list(kinds.values()))
    writer.add_token_scores([0.0] * len(kinds))
    writer.add_bos_token_id(256)
    writer.add_eos_token_id(257)
    writer.add_unk_token_id(257)
    return len(kinds)


def _made_up_words():
    """Shortest first, over letters, digits, a space and JSON's punctuation."""
    alphabet = string.ascii_lowercase + string.digits + '▁",:{}[].-'
    for length in itertools.count(2):
        yield from map("".join, itertools.product(alphabet, repeat=length))
