"""A small random Llama in the Hugging Face layout, and a reference to judge its conversion by."""

import json

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

CORPUS = [
    "The invoice's total is 1234567.89, and it's due on 2026-03-04.\n\n",
    "Продаётся квартира, 54 м², 3 этаж.  Two  spaces,\ta tab; I'LL pay 20261 then!",
    '{"items": [{"name": "the theatre", "count": 1024}]}\r\n    indented line',
]
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 64,
    "intermediate_size": 80,
    "max_position_embeddings": 512,
    "model_type": "llama",
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "tie_word_embeddings": False,
    "vocab_size": 512,
}


def train_tokenizer(style="gpt-2"):
    """`style` is one of the byte-level or SentencePiece kinds below."""
    byte_level = pre.ByteLevel(add_prefix_space=False, use_regex=style in ("gpt-2", "smollm"))
    splitters = {
        "gpt-2": byte_level,
        "smollm": pre.Sequence([pre.Digits(individual_digits=True), byte_level]),
        "llama-3": pre.Sequence([pre.Split(Regex(LLAMA_3_WORDS), "isolated"), byte_level]),
        "other-words": pre.Sequence([pre.Split(Regex(r"\w+"), "isolated"), byte_level]),
    }
    if style in splitters:
        tokenizer = Tokenizer(models.BPE(ignore_merges=style == "llama-3"))
        tokenizer.pre_tokenizer = splitters[style]
        _train(tokenizer, initial_alphabet=pre.ByteLevel.alphabet())
    else:
        tokenizer = _sentencepiece(style)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.add_tokens([AddedToken("<|user|>", special=False)])
    if style not in ("gpt-2", "smollm"):
        start = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=start)
    return tokenizer


def _sentencepiece(style):
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.pre_tokenizer = pre.Metaspace()
    _train(tokenizer, special_tokens=[f"<0x{byte:02X}>" for byte in range(256)])
    tokenizer = Tokenizer.from_str(
        json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": [], "pre_tokenizer": None})
    )
    if style == "prepend":
        marks = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(marks)
    else:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=style, split=False)
    return tokenizer


def _train(tokenizer, **options):
    trainer = trainers.BpeTrainer(vocab_size=400, show_progress=False, **options)
    tokenizer.train_from_iterator(CORPUS, trainer)


def write_checkpoint(folder, *, tokenizer=None, dtype="F32", shards=1, **config):
    """Returns the configuration and the weights."""
    folder.mkdir(parents=True, exist_ok=True)
    config = CONFIG | config
    (folder / "config.json").write_text(json.dumps(config))
    (tokenizer or train_tokenizer()).save(str(folder / "tokenizer.json"))
    settings = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": "plain"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    weights = _random_weights(config)
    files = [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
    files = files if shards > 1 else ["model.safetensors"]
    places = {name: files[index % shards] for index, name in enumerate(weights)}
    for file in files:
        share = {name: values for name, values in weights.items() if places[name] == file}
        (folder / file).write_bytes(_safetensors(share, dtype))
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return config, weights


def _random_weights(config):
    width, hidden, tokens = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
    queries = config["num_attention_heads"] * _head_size(config)
    keys = config["num_key_value_heads"] * _head_size(config)
    layer = {
        "input_layernorm.weight": [width],
        "post_attention_layernorm.weight": [width],
        "self_attn.q_proj.weight": [queries, width],
        "self_attn.k_proj.weight": [keys, width],
        "self_attn.v_proj.weight": [keys, width],
        "self_attn.o_proj.weight": [width, queries],
        "mlp.gate_proj.weight": [hidden, width],
        "mlp.up_proj.weight": [hidden, width],
        "mlp.down_proj.weight": [width, hidden],
    }
    if config.get("attention_bias"):
        layer |= {"self_attn.q_proj.bias": [queries], "self_attn.o_proj.bias": [width]}
        layer |= {"self_attn.k_proj.bias": [keys], "self_attn.v_proj.bias": [keys]}
    shapes = {"model.embed_tokens.weight": [tokens, width], "model.norm.weight": [width]}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = [tokens, width]
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    rng = np.random.default_rng(0)
    return {
        name: rng.normal("norm" in name, 0.5 if "bias" in name else 0.15, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def _safetensors(weights, dtype):
    header, data = {}, b""
    for name, values in weights.items():
        if dtype == "BF16":
            stored = (values.view(np.uint32) >> 16).astype("<u2")
        else:
            stored = values.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[dtype])
        offsets = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def reference_logits(config, weights, tokens):
    """The Llama forward pass on the checkpoint's own layout, for every position."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        scale = np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])
        return x / scale * weights[f"{name}.weight"]

    x = weights["model.embed_tokens.weight"][tokens]
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        h = norm(x, f"{layer}.input_layernorm")
        attended = _attend(config, *(linear(h, f"{layer}.self_attn.{p}_proj") for p in "qkv"))
        x = x + linear(attended, f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(h, f"{layer}.mlp.gate_proj"), linear(h, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    head = "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head"
    return linear(norm(x, "model.norm"), head)


def _attend(config, *projections):
    size, length = _head_size(config), len(projections[0])
    q, k, v = (p.reshape(length, -1, size).swapaxes(0, 1) for p in projections)
    angles = np.tile(np.outer(np.arange(length), list(_frequencies(config))), 2)

    def rotate(x):
        first, second = np.split(x, 2, -1)
        return x * np.cos(angles) + np.concatenate([-second, first], -1) * np.sin(angles)

    k, v = (np.repeat(x, len(q) // len(x), 0) for x in (rotate(k), v))
    scores = np.tril(np.exp(rotate(q) @ k.swapaxes(1, 2) / np.sqrt(size)))
    return (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(length, -1)


def _frequencies(config):
    size = _head_size(config)
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = rope.get("rope_theta", config["rope_theta"])
    for frequency in (base ** (-pair / size) for pair in range(0, size, 2)):
        slowed = frequency / rope.get("factor", 1)
        if rope.get("rope_type") != "llama3":
            yield slowed
            continue
        turns = rope["original_max_position_embeddings"] * frequency / (2 * np.pi)
        limits = [rope["low_freq_factor"], rope["high_freq_factor"]]
        yield np.interp(turns, limits, [slowed, frequency])


def _head_size(config):
    return config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])
