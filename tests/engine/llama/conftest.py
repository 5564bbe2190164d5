import pytest

from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.runtime.weights import Weights
from tests.support.hybrid import write_hybrid, write_sliding_window


@pytest.fixture(scope="session")
def sliding(tmp_path_factory):
    return write_sliding_window(tmp_path_factory.mktemp("sliding") / "sliding.gguf")


@pytest.fixture(scope="session")
def cuttable(tmp_path_factory):
    """With a window of 0 every layer sees everything, so the cache can be cut back."""
    return write_sliding_window(tmp_path_factory.mktemp("plain") / "plain.gguf", window=0)


@pytest.fixture(params=["hybrid", "sliding", "cuttable"])
def any_cache(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def wordy(tmp_path_factory):
    return write_hybrid(tmp_path_factory.mktemp("wordy") / "wordy.gguf", vocabulary_size=20_000)


@pytest.fixture
def vocabulary_of():
    opened = []

    def load(path):
        opened.append(Weights(path, vocabulary_only=True))
        return Vocabulary(opened[-1].vocabulary())

    yield load
    for weights in opened:
        weights.close()
