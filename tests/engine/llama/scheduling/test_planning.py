import pytest

from structgen import Constraint, Sampling
from structgen.engine.llama.runtime.context import LlamaContext
from structgen.engine.llama.scheduling.batching import prefill_size
from structgen.engine.protocol import Request
from tests.support.engines import answers, asking, open_engine


@pytest.mark.parametrize(
    ("count", "parts"), [(100, [100]), (256, [256]), (270, [192, 78]), (560, [256, 192, 112])]
)
def test_a_long_text_leaves_no_short_remainder(count, parts):
    read = []
    while left := count - sum(read):
        read.append(prefill_size(left, 256))
    assert read == parts


def test_short_documents_and_their_answers_go_in_whole_blocks(sliding, monkeypatch):
    sizes, decode = [], LlamaContext.decode

    def counted(context, entries):
        sizes.append(sum(len(entry.tokens) for entry in entries))
        return decode(context, entries)

    monkeypatch.setattr(LlamaContext, "decode", counted)
    shape = Constraint.from_regex("([ab]-and-){6}")
    requests = [Request(asking(f"text {n}", "shared " * 90), shape, Sampling()) for n in range(60)]
    with open_engine(sliding, parallel=24) as engine:
        answers(engine, requests)
    short = [size for size in sizes if size <= 64]
    assert 64 * short.count(64) > 0.8 * sum(short)


def test_the_answers_of_a_hybrid_model_go_in_step(hybrid, monkeypatch):
    """llama.cpp would read the weights once for each distinct count of tokens in a pass."""
    counts, decode = [], LlamaContext.decode

    def counted(context, entries):
        counts.append([len(entry.tokens) for entry in entries])
        return decode(context, entries)

    monkeypatch.setattr(LlamaContext, "decode", counted)
    forced = Constraint.from_regex("(a-long-way-|b-or-|c){6}")
    requests = [Request(asking("x" * n, "shared " * 20), forced) for n in range(12)]
    with open_engine(hybrid) as engine:
        answers(engine, requests)
    assert max(map(len, counts)) > 4
    assert {len(set(each)) for each in counts} == {1}
