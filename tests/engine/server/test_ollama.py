"""Against a real Ollama on loopback, with the tiny model in a small context."""

import os
import shutil
import socket
import subprocess
import time

import pytest

from structgen import Constraint, Example, Model, Task

CONTEXT = 256
CHOICES = Constraint.from_choices(["heron", "quartz"])


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    if not (program := shutil.which("ollama")):
        pytest.skip("Install ollama (conda-forge, Homebrew).")
    home = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"OLLAMA_HOST": address, "OLLAMA_MODELS": str(home), "OLLAMA_NO_CLOUD": "1"}
    options = {"env": {"PATH": os.environ["PATH"], "HOME": str(home), **settings}, "cwd": home}
    options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    parameters = f"PARAMETER num_thread 1\nPARAMETER num_ctx {CONTEXT}"
    (home / "Modelfile").write_text(f"FROM {tiny}\n{parameters}\n")
    with subprocess.Popen([program, "serve"], **options) as server:
        try:
            while subprocess.run([program, "list"], **options).returncode:
                assert server.poll() is None
                time.sleep(0.1)
            subprocess.run([program, "create", "tiny"], check=True, **options)
            with Model.connect(address, "tiny") as model:
                yield model
        finally:
            server.terminate()


def test_it_obeys_a_schema(model):
    record = model.run(Task(CHOICES), "Say hello.")
    assert (record.error, record.usage.attempts) == (None, 1)
    assert record.model.endswith("(openai)")


def test_a_prompt_that_it_cuts_is_too_long(model):
    error = model.run(Task(CHOICES), "the cat sat " * 150).error
    assert error.kind == "too-long"
    assert "OLLAMA_CONTEXT_LENGTH" in error.message


def test_so_is_one_whose_example_it_drops(model):
    task = Task(CHOICES, examples=[Example("the cat sat " * 90, "heron")])
    assert model.run(task, "Say hello.").error.kind == "too-long"
