import contextlib
import subprocess
import sys

import pytest

from tests.batch.scripted import ScriptedBatch


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def scripted(tmp_path):
    return ScriptedBatch(tmp_path)


@pytest.fixture
def batch(cli, hybrid, tmp_path):
    def run(*arguments, **options):
        return cli("batch", *arguments, "--model", hybrid, cwd=tmp_path, **options)

    return run


@pytest.fixture
def start():
    with contextlib.ExitStack() as processes:

        def start(*arguments, **options):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, "-m", "structgen", *map(str, arguments)]
            process = subprocess.Popen(command, **pipes, encoding="utf-8", **options)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        yield start
