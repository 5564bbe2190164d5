"""llama.cpp's own part of one answer: load the model, read the prompt, and free it all again.

It prints the seconds that those calls took, since its own start is no part of them.
"""

import time

import llama_cpp.llama_cpp as lib

from benchmarks.peers.order import Order, read_order


def seconds_for(order: Order) -> float:
    quiet = lib.llama_log_callback(lambda *_: None)
    lib.llama_log_set(quiet, None)
    text = order.prompts[0].encode()
    tokens = (lib.llama_token * len(text))()
    started = time.perf_counter()
    lib.llama_backend_init()
    model = lib.llama_model_load_from_file(order.model.encode(), lib.llama_model_default_params())
    assert model
    vocabulary, parameters = lib.llama_model_get_vocab(model), lib.llama_context_default_params()
    parameters.n_ctx = order.context
    parameters.n_threads = parameters.n_threads_batch = order.threads
    context = lib.llama_init_from_model(model, parameters)
    assert context and vocabulary
    count = lib.llama_tokenize(vocabulary, text, len(text), tokens, len(text), False, True)
    assert lib.llama_decode(context, lib.llama_batch_get_one(tokens, count)) == 0
    lib.llama_free(context)
    lib.llama_model_free(model)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(seconds_for(read_order()))
