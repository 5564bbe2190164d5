"""Outlines on llama-cpp-python."""

import json

import outlines
from llama_cpp import LogitsProcessorList
from outlines.types import Choice, JsonSchema

from benchmarks.peers.binding import complete, load
from benchmarks.peers.order import Order, serve


def answer(order: Order) -> list[str]:
    llama = load(order)
    wanted = Choice(order.choices) if order.choices else JsonSchema(json.dumps(order.schema))
    model = outlines.from_llamacpp(llama, chat_mode=False)
    # Calling the generator would empty the cache after each answer, and so lose the prefix.
    processor = outlines.Generator(model, wanted).logits_processor

    def generate(prompt: str) -> str:
        processor.reset()
        return complete(llama, order, prompt, logits_processor=LogitsProcessorList([processor]))

    return [generate(prompt) for prompt in order.prompts]


if __name__ == "__main__":
    serve(answer)
