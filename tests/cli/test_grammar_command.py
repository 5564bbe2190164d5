"""`structgen grammar`."""

import json
import re

import pytest

from tests.support.native_grammar import NativeGrammar

SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {
            "теги": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
            "size": {"type": "integer", "format": "int32"},
        },
    }
)


def test_the_grammar_goes_to_stdout_and_what_it_cannot_hold_to_stderr(cli):
    done = cli("grammar", "--schema", SCHEMA)
    assert done.returncode == 0
    assert NativeGrammar(done.stdout).accepts('{"теги": ["a"], "size": 3}')
    assert "/properties/теги/uniqueItems" in done.stderr


def test_output_names_a_file(cli, tmp_path):
    done = cli("grammar", "--choice", "да", "--choice", "нет", "--output", str(tmp_path / "a.gbnf"))
    assert (done.returncode, done.stdout) == (0, "")
    assert NativeGrammar((tmp_path / "a.gbnf").read_text(encoding="utf-8")).accepts("нет")


def test_an_output_that_cannot_be_written_is_named(cli, tmp_path):
    done = cli("grammar", "--regex", "a", "--output", str(tmp_path / "missing" / "a.gbnf"))
    assert done.returncode == 4
    assert "a.gbnf" in done.stderr


def test_explain_says_what_holds_each_keyword(cli):
    lines = cli("grammar", "--schema", SCHEMA, "--explain").stdout.splitlines()[1:]
    assert dict(re.split(" {2,}", line)[:2] for line in lines) == {
        "/type": "in the grammar",
        "/properties": "narrowed",
        "/properties/теги/type": "in the grammar",
        "/properties/теги/items": "in the grammar",
        "/properties/теги/items/type": "in the grammar",
        "/properties/теги/uniqueItems": "checked afterwards",
        "/properties/size/type": "narrowed",
        "/properties/size/format": "no effect",
    }


def test_strict_refuses_what_the_grammar_cannot_hold(cli):
    done = cli("grammar", "--schema", SCHEMA, "--strict")
    assert (done.returncode, done.stdout) == (2, "")
    assert "uniqueItems" in done.stderr


def test_strict_names_a_pattern_that_the_grammar_cannot_hold(cli):
    done = cli("grammar", "--regex", r"(a)\1", "--strict")
    assert done.returncode == 2
    assert "  the pattern: a grammar cannot hold a backreference" in done.stderr


@pytest.mark.parametrize("command", [["grammar"], ["run", "x"]])
def test_an_output_never_replaces_the_schema(cli, tmp_path, command):
    schema = tmp_path / "a.json"
    schema.write_text(SCHEMA, encoding="utf-8")
    assert cli(*command, "--schema", schema, "--output", schema).returncode == 2
    assert schema.read_text(encoding="utf-8") == SCHEMA
