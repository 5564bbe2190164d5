import json
import re

import pytest

PERSON = json.dumps(
    {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "age": {"type": "integer", "minimum": 0, "maximum": 120},
            "pets": {"type": "array", "items": {"enum": ["cat", "dog"]}, "maxItems": 2},
        },
        "required": ["name", "age"],
    }
)


def test_check_says_yes_to_any_key_order_spacing_and_undeclared_key(cli, tmp_path):
    text = '{ "more": 1,\r\n' + " " * 200 + '"age": 3, "name": "Ия" }\r\n'
    (tmp_path / "a.json").write_bytes(text.encode("utf-16"))
    result = cli("check", "--schema", PERSON, tmp_path / "a.json")
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("marked", "said"),
    [
        ('{"name": "A",     "age": 3, "pets": ["c§ow"]}', "/pets/0"),
        ('{"age": §"3", "name": "A"}', "/age"),
        ('{"name": "A"§}', '"age"'),
        ('{"pets": §["cat", "cat", "cat"], "age": 1, "name": "A"}', "/pets"),
        ('{"name": "A", "age": 1 §2}', 'found "2"'),
        ('{"name": "A", "age": 3§', "found the end of the text"),
    ],
)
def test_check_puts_a_caret_at_the_fault_in_json(cli, marked, said):
    result = cli("check", "--schema", PERSON, stdin=marked.replace("§", ""))
    assert (result.returncode, result.stdout) == (1, "")
    assert f"line 1, column {marked.index('§') + 1}." in result.stderr
    assert said in result.stderr


def test_check_says_what_was_expected(cli):
    result = cli("check", "--choice", "yes", "--choice", "no", stdin="maybe\n")
    assert result.stderr.endswith('  maybe\n  ^\nExpected "no" or "yes", but found "m".\n')


@pytest.mark.parametrize(
    ("pattern", "text", "code"),
    [("a", "a\n", 0), ("a", "a\n\n", 1), (r"a\r\n", "a\r\n", 0), (r"(.)\1", "ab", 1)],
)
def test_check_forgives_one_newline_and_nothing_else(cli, pattern, text, code):
    assert cli("check", "--regex", pattern, stdin=text).returncode == code


def test_check_holds_a_text_to_a_grammar_that_names_tokens(cli, tmp_path):
    (tmp_path / "g.gbnf").write_text('root ::= <think> "a"')
    assert cli("check", "--grammar", tmp_path / "g.gbnf", stdin="<think>b").returncode == 1


def test_check_names_a_missing_file(cli):
    result = cli("check", "--regex", "a", "nowhere.txt")
    assert result.returncode == 4
    assert "nowhere.txt does not exist" in result.stderr


def test_sample_gives_the_same_valid_lines_for_a_seed(cli):
    arguments = ("sample", "--schema", PERSON, "--count", 30, "--seed", 0)
    lines = cli(*arguments).stdout.splitlines()
    assert len(lines) == 30 and len(set(lines)) > 20
    assert all(0 <= json.loads(line)["age"] <= 120 for line in lines)
    assert cli(*arguments).stdout.splitlines() == lines


def test_sample_keeps_to_what_the_grammar_cannot_hold(cli):
    lines = cli("sample", "--regex", r"([a-c]+)-\1", "--count", 5, "--seed", 1).stdout.splitlines()
    assert len(lines) == 5
    assert all(re.fullmatch(r"([a-c]+)-\1", line) for line in lines)


def test_sample_says_so_when_no_draw_passes(cli):
    result = cli("sample", "--regex", r"([a-z]{40})\1", "--seed", 1)
    assert (result.returncode, result.stdout) == (5, "")
    assert "None of 2,000 random answers" in result.stderr


def test_sample_keeps_each_of_several_answers_on_its_line(cli):
    assert cli("sample", "--regex", r"a\nb", "--count", 2).stdout == '"a\\nb"\n' * 2


def test_check_holds_a_text_to_its_requirements(cli, tmp_path):
    (tmp_path / "note.txt").write_text("Ann is 3.")
    options = ["check", "--schema", PERSON, "--require", ".name | inside($text)"]
    ann, bo = ('{"name": "Ann", "age": 3}', '{"name": "Bo", "age": 3}')
    assert cli(*options, "-i", tmp_path / "note.txt", stdin=ann).returncode == 0
    assert cli(*options, "-i", tmp_path / "note.txt", stdin=bo).returncode == 1
    assert "--input" in cli(*options, stdin=ann).stderr
