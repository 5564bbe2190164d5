import json

import pytest


@pytest.fixture
def with_task(cli, hybrid, tmp_path):
    def run(content, *arguments, encoding="utf-8"):
        (tmp_path / "task.yaml").write_text(content, encoding=encoding)
        return cli(
            *arguments, "--task", tmp_path / "task.yaml", env={"STRUCTGEN_MODEL": str(hybrid)}
        )

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_no_is_a_choice_and_not_a_boolean_however_the_file_is_saved(with_task, encoding):
    result = with_task(
        "choice: [no]\r\nprompt: Is it?\r\nlines: true\r\n", "run", encoding=encoding
    )
    assert result.stdout == "no\n"


def test_the_command_line_wins(with_task):
    task = "regex: a{5}\nmax_tokens: 2\nprompt: x\n"
    assert with_task(task, "run").returncode == 5
    assert with_task(task, "--max-tokens", 9).stdout == "aaaaa\n"
    assert with_task(task, "--choice", "b").stdout == "b\n"


def test_files_are_found_beside_the_task(with_task, tmp_path):
    (tmp_path / "one.json").write_text('{"const": 15}')
    assert with_task("schema: one.json", "x").stdout == "15\n"


def test_a_requirement_has_a_message_of_its_own(with_task):
    task = "schema: {const: 1}\nrequire:\n  - check: . > 1\n    message: It must be above one.\n"
    result = with_task(task, "--details", "x")
    assert (result.returncode, json.loads(result.stdout)["rejected"]) == (5, 1)
    assert "It must be above one." in result.stderr


@pytest.mark.parametrize(
    ("task", "advice"),
    [
        ("output: x.csv", "cannot set `output`"),
        ("force: true", "cannot set `force`"),
        ("server: http://localhost:1", "cannot set `server`"),
        ("temprature: 1", "Did you mean `temperature`"),
        ("think: much", "`think` cannot be used"),
        ("version: 2", "Upgrade"),
        ("- a", "holds no options"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_task_that_cannot_be_used_says_why(with_task, task, advice):
    result = with_task(task, "x")
    assert result.returncode == 2
    assert advice in result.stderr


def test_a_task_cannot_import_code(with_task, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    assert with_task(f"schema: {tmp_path / 'trap.py'}:Trap", "x").returncode == 2
    assert not (tmp_path / "ran").exists()
