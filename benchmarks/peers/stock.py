"""llama-cpp-python's own completion, under a grammar from its own converter."""

from benchmarks.peers.binding import complete, grammar_for, load
from benchmarks.peers.order import Order, serve


def answer(order: Order) -> list[str]:
    llama, grammar = load(order), grammar_for(order)
    return [complete(llama, order, prompt, grammar=grammar) for prompt in order.prompts]


if __name__ == "__main__":
    serve(answer)
