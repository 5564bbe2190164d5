import json
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/repair/reply.txt"


def test_the_bundled_example_is_repaired_with_its_changes_on_stderr(cli):
    result = cli("repair", EXAMPLE, "--schema", "invoice")
    assert result.returncode == 0
    assert json.loads(result.stdout)["items"][0]["amount"] == 1200
    assert result.stdout.endswith('"total": 1200.00, "currency": "USD"}\n')
    assert '/date: read "3 April 2026" as "2026-04-03".' in result.stderr


def test_quiet_hides_the_changes_but_not_a_cut(cli):
    result = cli("repair", "--quiet", stdin="{a: 'цвет', b: [1,".encode("utf-16"))
    assert result.stdout == '{"a": "цвет", "b": [1]}\n'
    assert result.stderr == "warning: The text is cut off, so more may have followed.\n"


@pytest.mark.parametrize(
    ("arguments", "text", "code", "said"),
    [
        (["--schema", "n float"], '{"n": "1,234"}', 1, "--locale"),
        (["--locale", "elvish"], "{}", 2, "no locale"),
        (["--schema", '{"type": "str"}'], "{}", 2, 'Did you mean "string"?'),
        ([], " \n", 4, "empty"),
    ],
)
def test_a_failure_has_its_exit_code_and_prints_no_answer(cli, arguments, text, code, said):
    result = cli("repair", *arguments, stdin=text)
    assert (result.returncode, result.stdout) == (code, "")
    assert said in result.stderr


def test_a_pydantic_class_has_its_validators_run(cli, tmp_path):
    (tmp_path / "pair.py").write_text(
        "import pydantic\n"
        "class Pair(pydantic.BaseModel):\n"
        "    low: int\n"
        "    high: int\n"
        "    @pydantic.model_validator(mode='after')\n"
        "    def ordered(self):\n"
        "        assert self.low < self.high, 'low must be lower'\n"
        "        return self\n"
    )
    command = ("repair", "--schema", "pair.py:Pair", "--many")
    good = cli(*command, stdin="{low: '1', high: 2}", cwd=tmp_path)
    assert good.stdout == '[{"low": 1, "high": 2}]\n'
    bad = cli(*command, stdin="{low: 3, high: 2}", cwd=tmp_path)
    assert bad.returncode == 1
    assert "low must be lower" in bad.stderr


@pytest.mark.parametrize("text", ['{"type": "str"}', '{"properties": 3}', '{"$ref": "gone.json"}'])
def test_a_fault_in_a_file_that_the_schema_refers_to_is_a_wrong_call(cli, tmp_path, text):
    (tmp_path / "part.json").write_text(text)
    (tmp_path / "whole.json").write_text('{"properties": {"a": {"$ref": "part.json"}}}')
    result = cli("repair", "--schema", "whole.json", stdin='{"a": {}}', cwd=tmp_path)
    assert result.returncode == 2
    assert "part.json" in result.stderr or "gone.json" in result.stderr


def test_a_named_encoding_replaces_the_guess(cli):
    result = cli("repair", "--encoding", "cp850", stdin="{a: 'Køb'}".encode("cp850"))
    assert result.stdout == '{"a": "Køb"}\n'
