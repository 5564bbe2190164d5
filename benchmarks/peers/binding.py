"""llama-cpp-python's `Llama`, as the peers that are built on it share it."""

import json
from typing import Any

from llama_cpp import Llama
from llama_cpp.llama_grammar import LlamaGrammar

from benchmarks.peers.order import Order

_GGML_TYPES = {"f16": 1, "bf16": 30}


def load(order: Order) -> Llama:
    """Load a `Llama`, which keeps the prefix that one prompt shares with the one before."""
    cache_type = _GGML_TYPES[order.tuned_cache or "f16"]
    return Llama(
        order.model,
        n_ctx=order.context,
        n_threads=order.threads,
        n_threads_batch=order.threads,
        n_gpu_layers=-1,
        flash_attn=not order.tuned_cache,
        type_k=cache_type,
        type_v=cache_type,
        verbose=False,
    )


def grammar_for(order: Order) -> LlamaGrammar:
    if order.choices:
        return LlamaGrammar.from_string(order.choice_grammar, verbose=False)
    return LlamaGrammar.from_json_schema(json.dumps(order.schema), verbose=False)


def tokens_of(llama: Llama, prompt: str) -> list[int]:
    """With one BOS at the most, since a template may have written it already."""
    tokens = llama.tokenize(prompt.encode(), special=True)
    return tokens[1:] if tokens[:2] == [llama.token_bos()] * 2 else tokens


def complete(llama: Llama, order: Order, prompt: str, **constraint: Any) -> str:
    reply: Any = llama.create_completion(
        tokens_of(llama, prompt), max_tokens=order.max_tokens, temperature=0, **constraint
    )
    return str(reply["choices"][0]["text"])
