import threading
from contextlib import contextmanager

# It reads the environment when first imported, which must not be a test's passing one.
import huggingface_hub.constants  # noqa: F401
import pytest

from structgen.models.interaction import Interaction
from tests.support.hub import Hub

PLACES = "HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE LLAMA_CACHE STRUCTGEN_CACHE XDG_CACHE_HOME"


class Recorder(Interaction):
    def __init__(self):
        self.answer = None
        self.notices, self.questions, self.steps = [], [], {}

    def notice(self, message):
        self.notices.append(message)

    def choose(self, question, options):
        self.questions.append(list(options))
        return self.answer

    @contextmanager
    def progress(self, label):
        reports = self.steps[label] = []
        yield lambda done, total: reports.append((done, total))


@pytest.fixture
def ui():
    return Recorder()


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
        server.shutdown()


@pytest.fixture
def home(tmp_path, monkeypatch, hub):
    """A machine with no models on it, whose hub is `hub`."""
    home = tmp_path / "home"
    home.mkdir()
    for variable in [*PLACES.split(), "HF_HUB_OFFLINE", "HF_TOKEN"]:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OLLAMA_MODELS", str(home / ".ollama/models"))
    return home


@pytest.fixture
def place():
    """Writes files that start as a GGUF does, which is all that finding a model looks at."""

    def write(folder, *names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(b"GGUF" + name.encode())
        return folder

    return write
