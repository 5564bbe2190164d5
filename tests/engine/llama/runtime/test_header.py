from contextlib import closing

import pytest

from structgen.engine.llama.runtime.context import BatchEntry, ContextSize, LlamaContext
from structgen.engine.llama.runtime.header import GgufHeader
from structgen.engine.llama.runtime.weights import Weights, model_info
from tests.support.hybrid import write_hybrid, write_sliding_window
from tests.support.seeing import write_qwen35


@pytest.mark.parametrize("write", [write_hybrid, write_qwen35, write_sliding_window])
def test_the_sizes_from_the_metadata_are_those_of_llama_cpps_own_state(write, tmp_path):
    path, sizes = write(tmp_path / "m.gguf"), []
    with closing(Weights(path)) as weights:
        context = LlamaContext(weights, ContextSize(256, 1, 64, 1), 1)
        for _ in range(2):
            context.decode([BatchEntry(0, [65] * 10)])
            sizes.append(len(context.save(0)))
        context.close()
    per_token = (sizes[1] - sizes[0]) / 10  # With a few bytes for the token's position.
    info = model_info(path)
    assert info.bytes_per_token == pytest.approx(per_token, abs=32)
    assert info.bytes_per_sequence == pytest.approx(sizes[0] - 10 * per_token, abs=200)


def test_a_27b_hybrid_has_150_mib_of_state_for_a_sequence():
    figures = {
        "block_count": 64,
        "embedding_length": 5120,
        "attention.head_count": 24,
        "attention.head_count_kv": 4,
        "attention.key_length": 256,
        "attention.value_length": 256,
        "ssm.conv_kernel": 4,
        "ssm.state_size": 128,
        "ssm.group_count": 16,
        "ssm.inner_size": 6144,
    }
    metadata = {f"qwen35.{key}": value for key, value in figures.items()}
    tensors = {f"blk.{n}.{'attn_k.weight' if n % 4 == 3 else 'ssm_a'}": 1 for n in range(64)}
    header = GgufHeader((), {"general.architecture": "qwen35", **metadata}, tensors)
    assert round(header.bytes_per_sequence / 2**20) == 150
    assert header.bytes_per_token == 64 << 10
