"""What the grammar costs for each token of an answer, beside a full mask of a large vocabulary.

    python -m benchmarks.grammar_work

The vocabulary is made up and the logits are staged, so no model runs. structgen's figure is all
that it does to choose the tokens and to find forced text, less what any sampler must do: one argmax
a step.
"""

import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from structgen import Constraint, Sampling
from structgen.constraints.sources import load_schema
from structgen.engine.llama.decoding.hypothesis import GrammarState, Hypothesis
from structgen.engine.llama.decoding.sampler import TokenSampler
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.protocol import Prompt, Request
from tests.support.hybrid import write_hybrid

VOCABULARY = 250_000
ROUNDS = 3
ANSWER = (
    '{"vendor": "alder print works", "invoice_number": "ap-1042", "date": "2026-02-09", "items": '
    '[{"description": "poster, a1", "quantity": 2, "unit_price": 18.00, "amount": 36.00}], '
    '"tax": 16.00, "total": 96.00, "currency": "GBP"}'
)


def full_mask(start: GrammarState, tokens: list[int]) -> float:
    """What the stock binding does at each step."""
    grammar, everything = start.clone(), np.arange(VOCABULARY)
    began = time.thread_time()
    for token in tokens:
        grammar.allowed(everything)
        grammar.accept(token)
    return time.thread_time() - began


def choosing(vocabulary: Vocabulary, start: GrammarState, tokens: list[int], every: int) -> float:
    """At one step in `every`, if that is not 0, the grammar refuses the model's five favourites."""
    hypothesis = Hypothesis(Request(Prompt(())), vocabulary, start.clone(), len(tokens))
    sampler = TokenSampler(Sampling(), vocabulary)
    noise = np.random.default_rng(0).standard_normal(VOCABULARY, np.float32)
    spent, steps = 0.0, count(1)
    while len(hypothesis.tokens) < len(tokens):
        logits = noise.copy()
        logits[tokens[len(hypothesis.tokens)]] = 10
        if every and next(steps) % every == 0:
            logits[1:6] = 11  # Control characters, which JSON never allows.
        began = time.thread_time()
        logits.argmax()
        argmax_done = time.thread_time()
        token = sampler.sample(logits, hypothesis)
        assert token is not None
        hypothesis.append(token)
        hypothesis.append_forced()
        spent += (time.thread_time() - argmax_done) - (argmax_done - began)
    assert hypothesis.text == ANSWER, hypothesis.text
    return spent


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = write_hybrid(Path(scratch, "wordy.gguf"), vocabulary_size=VOCABULARY)
        vocabulary = Vocabulary(Weights(path).vocabulary())
    constraint = Constraint.from_schema(load_schema("invoice").schema)
    start, tokens = (
        GrammarState.start(vocabulary, constraint.gbnf),
        vocabulary.tokenize_exactly(ANSWER),
    )
    trials = {
        "the full mask": partial(full_mask, start, tokens),
        "the model agrees": partial(choosing, vocabulary, start, tokens, 0),
        "it is overruled at one step in ten": partial(choosing, vocabulary, start, tokens, 10),
        "it is overruled at every step": partial(choosing, vocabulary, start, tokens, 1),
    }
    rounds = [[trial() / len(tokens) for trial in trials.values()] for _ in range(ROUNDS)]
    medians = [median(column) for column in zip(*rounds, strict=True)]
    for name, seconds in zip(trials, medians, strict=True):
        print(f"{name:<36}{seconds * 1e6:>8,.0f} µs a token {medians[0] / seconds:>6.0f}× less")


if __name__ == "__main__":
    main()
