from contextlib import ExitStack, closing

import pytest

from structgen import Model
from structgen.engine.protocol import EngineSettings
from structgen.engine.server.address import ServerAddress
from structgen.engine.server.connection import RetryPolicy
from structgen.engine.server.engine import ServerEngine
from tests.support.mock_server import MockServer


@pytest.fixture(autouse=True)
def no_key_of_the_users(monkeypatch):
    monkeypatch.delenv("STRUCTGEN_API_KEY", raising=False)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *script, **habits: stack.enter_context(closing(MockServer(*script, **habits)))


@pytest.fixture
def connect(serve):
    """As Model.connect, but with short pauses. It closes before the servers do."""
    with ExitStack() as stack:

        def connect(server, name=None, kind=None, connecting=10, **settings):
            patience = RetryPolicy(pauses=(0.01, 0.01), throttled=5, connecting=connecting)
            address = ServerAddress.parse(server.url)
            engine = ServerEngine(address, name, kind, EngineSettings(**settings), patience)
            return stack.enter_context(Model(engine))

        yield connect
