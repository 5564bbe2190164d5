"""llama-server with four slots and its prompt cache, from its start to its last answer."""

import json
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import Request

from benchmarks.peers.launch import DIRECT, launched
from benchmarks.peers.order import Order, serve

SLOTS = 4


def answer(order: Order) -> list[str]:
    held = {"grammar": order.choice_grammar} if order.choices else {"json_schema": order.schema}
    settings = {**held, "n_predict": order.max_tokens, "temperature": 0, "cache_prompt": True}
    cache_type = order.tuned_cache or "f16"
    options = [
        *("--model", order.model, "--threads", str(order.threads)),
        *("--parallel", str(SLOTS), "--ctx-size", str(SLOTS * order.context), "--no-warmup"),
        *("--flash-attn", "off" if order.tuned_cache else "on"),
        *("--cache-type-k", cache_type, "--cache-type-v", cache_type),
    ]
    with (
        TemporaryDirectory() as saved,
        launched(order.llama_server, [*options, "--slot-save-path", saved]) as url,
        ThreadPoolExecutor(SLOTS) as pool,
    ):

        def complete(prompt: str) -> str:
            return str(post(f"{url}/completion", prompt=prompt, **settings)["content"])

        share_prefix(url, order.prompts[0])
        return list(pool.map(complete, order.prompts))


def share_prefix(url: str, prompt: str) -> None:
    """Copy the prefix to every slot, each of which would otherwise read it for itself."""
    post(f"{url}/completion", prompt=prompt, n_predict=1, id_slot=0)
    post(f"{url}/slots/0?action=save", filename="prefix")
    for slot in range(1, SLOTS):
        post(f"{url}/slots/{slot}?action=restore", filename="prefix")


def post(url: str, **fields: object) -> Any:
    request = Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    with DIRECT.open(request) as response:
        return json.load(response)


if __name__ == "__main__":
    serve(answer)
