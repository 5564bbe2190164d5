"""The floor: llama.cpp reads each document and its answer as one prompt, and chooses nothing."""

from itertools import takewhile

from benchmarks.peers.binding import load, tokens_of
from benchmarks.peers.order import Order, serve


def answer(order: Order) -> list[str]:
    llama = load(order)
    texts = zip(order.prompts, order.answers, strict=True)
    wholes = [tokens_of(llama, prompt + written) for prompt, written in texts]
    columns = zip(*(tokens[:-1] for tokens in wholes), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    llama.eval(wholes[0][:shared])
    for tokens in wholes:
        llama.n_tokens = shared  # `eval` drops from the cache whatever lies beyond.
        llama.eval(tokens[shared:])
    return []


if __name__ == "__main__":
    serve(answer)
