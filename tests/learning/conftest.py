import json

import pytest

from structgen.api.learn import PACKAGES
from tests.support.checkpoint import write_checkpoint


@pytest.fixture(scope="session")
def trainable():
    for name in PACKAGES:
        pytest.importorskip(name, reason="Run `make learn`.")


@pytest.fixture(scope="session")
def base(trainable, tmp_path_factory):
    """A Llama of random weights, which trains in a second and learns little."""
    folder = tmp_path_factory.mktemp("bases") / "random-llama"
    write_checkpoint(folder)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    del settings["chat_template"]
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
