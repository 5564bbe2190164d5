import json

import pytest

SCHEMA = {
    "type": "object",
    "properties": {"n": {"const": 7}, "ok": {"const": True}, "note": {"const": "a b"}},
    "required": ["n", "ok", "note"],
}
GOLDS = [{"n": 7, "ok": True, "note": "A  B"}, {"n": 8, "ok": True}]


@pytest.fixture
def evaluate(cli, hybrid, tmp_path):
    def run(name, content, *options):
        (tmp_path / name).write_text(content)
        return cli("eval", tmp_path / name, "-m", hybrid, "--schema", json.dumps(SCHEMA), *options)

    return run


def rows(golds):
    return "".join(
        json.dumps({"text": f"t{n}", "gold": gold}) + "\n" for n, gold in enumerate(golds)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [("l.jsonl", rows(GOLDS)), ("l.csv", "text;n;ok;note\r\nt0;7;TRUE;A  B\r\nt1;8;yes;\r\n")],
)
def test_accuracy_by_field_and_overall(evaluate, name, content):
    figures = json.loads(evaluate(name, content, "--json").stdout)
    assert figures["accuracy"] == pytest.approx(4 / 6, abs=1e-3)
    by_field = {name: field["accuracy"] for name, field in figures["fields"].items()}
    assert by_field == {"n": 0.5, "ok": 1, "note": 0.5}
    assert {"field": "n", "gold": 8, "answer": 7, "count": 1} in figures["mistakes"]


def test_the_report_names_mistakes_and_errors(evaluate):
    assert '"a b" for nothing' in evaluate("l.jsonl", rows(GOLDS)).stdout
    failed = evaluate("l.jsonl", rows(GOLDS), "--max-tokens", 2)
    assert failed.returncode == 0
    assert "0/5" in failed.stdout
    assert "Errors: 2 cut-off." in failed.stdout


def test_the_librarys_warnings_are_escaped_and_obey_quiet(evaluate):
    table = "text,n\nt0,\x1b[2J\n"
    assert '"\\u001b[2J" is not of its field' in evaluate("l.csv", table).stderr
    assert evaluate("l.csv", table, "--quiet").stderr == ""


def test_a_row_with_no_gold_is_an_error_that_gives_its_line(evaluate):
    result = evaluate("l.jsonl", rows(GOLDS) + '{"text": "t"}\n')
    assert result.returncode == 4
    assert "line 3" in result.stderr
