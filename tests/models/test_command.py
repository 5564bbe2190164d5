import contextlib
import importlib.util
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from structgen.cli.app import dispatch
from structgen.engine.llama.runtime import devices, processor
from structgen.models.names import RepoName

pytestmark = pytest.mark.usefixtures("home")

SMALL, DEFAULT = RepoName.parse("small").repo, RepoName.parse("default").repo


@pytest.fixture(autouse=True)
def published(hub, hybrid):
    for repo in (SMALL, DEFAULT):
        hub.repos[repo] = {"a-Q4_K_M.gguf": hybrid.read_bytes()}


def test_pull_prints_only_the_path_and_list_then_shows_the_model(cli, hybrid):
    assert cli("models", "list").stdout == ""
    pulled = cli("models", "pull", "small")
    assert Path(pulled.stdout.removesuffix("\n")).read_bytes() == hybrid.read_bytes()
    assert pulled.stderr == "Downloading SmolLM2-360M-Instruct (a-Q4_K_M.gguf)\n"

    listed = cli("models", "list")
    assert listed.stdout.splitlines()[1].split()[:2] == [f"{SMALL}:Q4_K_M", "small"]
    assert "Not on disk: default, medium, tiny, tiny-vision" in listed.stderr
    (entry,) = json.loads(cli("models", "list", "--json").stdout)
    assert (entry["path"], entry["bytes"]) == (pulled.stdout.strip(), hybrid.stat().st_size)


def test_a_model_that_cannot_be_had_exits_3(cli):
    result = cli("models", "pull", "acme/absent")
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr.startswith("error: There is no model acme/absent")


def test_info_gives_a_models_facts(cli, hybrid):
    model = json.loads(cli("models", "info", hybrid, "--json").stdout)["model"]
    assert (model["architecture"], model["layers"], model["vocabulary"]) == ("lfm2", 2, 258)
    assert "8,192 tokens" in cli("models", "info", hybrid).stdout


def test_info_with_no_model_shows_the_devices_and_fetches_nothing(cli, hub):
    result = cli("models", "info")
    assert result.returncode == 0
    assert "CPU" in result.stdout
    assert hub.requests == []


CHOOSE = """
from structgen.cli.display.interaction import TerminalInteraction
from structgen.models.resolve import resolve
print("chose", resolve(None, offline=False, ui=TerminalInteraction()).name)
"""


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("typed", "chosen"), [(b"\n", "default"), (b"what?\nS\n", "small")])
def test_a_person_is_asked_at_the_terminal_even_when_stdin_is_a_document(typed, chosen):
    child, terminal = pty.fork()
    if child == 0:
        os.execv("/bin/sh", ["sh", "-c", 'echo text | "$0" -c "$1"', sys.executable, CHOOSE])
    os.write(terminal, typed)
    screen = b""
    with os.fdopen(terminal, "rb", buffering=0) as output, contextlib.suppress(OSError):
        while chunk := output.read(4096):
            screen += chunk
    os.waitpid(child, 0)
    assert b"Which one to fetch?" in screen
    assert f"chose {chosen}".encode() in screen


def test_unattended_it_is_small_and_one_line_says_so():
    result = subprocess.run([sys.executable, "-c", CHOOSE], capture_output=True, text=True)
    assert result.stdout == "chose small\n"
    assert result.stderr.count("models pull default") == 1


def test_info_says_how_to_build_for_instructions_that_go_unused(home, monkeypatch, capsys):
    monkeypatch.setattr(processor, "unused_instructions", lambda: ["avx512_bf16"])
    assert dispatch(["models", "info"]) == 0
    said = capsys.readouterr().err
    assert "avx512_bf16, so a build of your own" in said
    assert "--no-binary llama-cpp-python" in said


def test_the_advice_suits_an_environment_of_uvs_which_has_no_pip(home, monkeypatch, capsys):
    monkeypatch.setattr(processor, "unused_instructions", lambda: ["avx512_bf16"])
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert dispatch(["models", "info"]) == 0
    assert f"uv pip install --python {sys.executable} " in capsys.readouterr().err


def test_a_build_with_a_gpu_is_not_advised_to_lose_it(home, monkeypatch, capsys):
    monkeypatch.setattr(processor, "unused_instructions", lambda: ["avx512_bf16"])
    monkeypatch.setattr(
        devices, "devices", lambda: [devices.BackendDevice("CUDA0", "", "GPU", 1, 1)]
    )
    assert dispatch(["models", "info"]) == 0
    assert capsys.readouterr().err == ""
