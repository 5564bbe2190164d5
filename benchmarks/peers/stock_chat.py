"""The binding as its own manual uses it: a chat, with the plain schema in the prompt.

It is the one peer with a prompt of its own, so it is a baseline for accuracy, not for speed.
"""

import json
from dataclasses import replace
from typing import Any

from benchmarks.peers.binding import grammar_for, load
from benchmarks.peers.order import Order, serve


def answer(order: Order) -> list[str]:
    if order.choices:
        instruction = f"Answer with the label that fits the text: {', '.join(order.choices)}"
    else:
        instruction = f"Answer with JSON that follows this schema:\n{json.dumps(order.schema)}"
    shared: list[Any] = [{"role": "system", "content": instruction}]
    for text, gold in order.examples:
        shared += [{"role": "user", "content": text}, {"role": "assistant", "content": gold}]
    llama = load(replace(order, context=order.context + len(instruction)))
    grammar = grammar_for(order)

    def chat(document: str) -> str:
        messages: list[Any] = [*shared, {"role": "user", "content": document}]
        reply: Any = llama.create_chat_completion(
            messages, grammar=grammar, max_tokens=order.max_tokens, temperature=0
        )
        return str(reply["choices"][0]["message"]["content"])

    return [chat(document) for document in order.documents]


if __name__ == "__main__":
    serve(answer)
