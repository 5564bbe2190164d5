"""A LoRA adapter from the command line and in a batch. The engine's tests check its arithmetic."""

import json

import pytest

from structgen import Constraint, Model, ModelSpec, Task, run_batch
from structgen.errors import ModelError, UsageError
from tests.support.hybrid import write_adapter

WORD = "[a-z]{12}"


@pytest.fixture
def adapter(tmp_path):
    write_adapter(tmp_path / "tuned.gguf")
    return tmp_path / "tuned.gguf"


def test_the_command_applies_it_and_names_it(cli, hybrid, adapter):
    command = ("-m", hybrid, "--lora", adapter.name, "--regex", WORD, "--details", "Hi")
    record = json.loads(cli(*command, cwd=adapter.parent).stdout)
    with Model.load(hybrid) as plain:
        assert record["value"] != plain.run(Task(Constraint.from_regex(WORD)), "Hi").value
    assert record["model"] == f"{hybrid} + tuned.gguf"


def test_to_a_batch_it_is_part_of_the_model(hybrid, adapter, tmp_path):
    (tmp_path / "a.txt").write_text("Hi")
    output, tuned = tmp_path / "out.jsonl", ModelSpec(hybrid, lora=adapter)

    def run(model):
        summary = run_batch(Task(Constraint.from_regex(WORD)), tmp_path / "a.txt", output, model)
        return summary.answered, json.loads(output.read_text())["value"]

    plain, first = run(hybrid), run(tuned)
    assert run(tuned) == run(None) == (0, first[1])
    write_adapter(adapter, seed=1)
    second = run(None)
    assert [plain[0], first[0], second[0]] == [1, 1, 1]
    assert len({plain[1], first[1], second[1]}) == 3
    assert run(hybrid) == (0, plain[1])


@pytest.mark.parametrize(("name", "cause"), [("none.gguf", "does not exist"), (".", "is a folder")])
def test_a_path_that_is_no_file_is_named(hybrid, tmp_path, name, cause):
    with pytest.raises(ModelError, match=cause):
        Model.load(hybrid, lora=tmp_path / name)


def test_a_server_takes_none(adapter):
    with pytest.raises(UsageError, match="`lora` is for a model that runs here"):
        ModelSpec(server="127.0.0.1:1", lora=adapter).load()
