import json
import sqlite3
from contextlib import closing

import pytest
from python_calamine import CalamineWorkbook

from structgen import correct, export_results
from structgen.constraints.constraint import Constraint
from structgen.errors import InputError
from structgen.records import Failure, FieldReport, Record
from structgen.text.exact_json import loads
from tests.batch.scripted import csv_rows, put, records_in

ITEM = {"type": "object", "properties": {"what": {"type": "string"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "total": {"type": "number", "minimum": 0},
        "items": {"type": "array", "items": ITEM},
    },
}
ANSWERS = {
    "one": Record(
        value=loads('{"total": 1.50, "items": [{"what": "=tea()"}, {"what": "чай"}]}'),
        fields={"/total": FieldReport(0.1), "/items/0/what": FieldReport(0.8)},
    ),
    "two": Record(error=Failure("invalid", "No."), rejected={"total": -1}),
}


@pytest.fixture
def results(scripted, folder):
    put(folder, {"a.txt": "one", "b.txt": "two"})
    scripted.constraint = Constraint.from_schema(SCHEMA)
    scripted.run(folder, respond=lambda document: ANSWERS[document.text])
    return scripted.output


def corrections(tmp_path, *rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    (tmp_path / "fixes.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return tmp_path / "fixes.jsonl"


def test_a_batch_is_exported_in_each_format(results, cli, tmp_path):
    for name, *options in (["t.CSV", "--explode", "items"], ["t.xlsx"], ["t.sqlite"]):
        assert cli("export", results, "-o", tmp_path / name, *options).returncode == 0
    rows = csv_rows(tmp_path / "t.CSV")
    assert [(row["total"], row["items.what"]) for row in rows] == [
        ("1.50", "'=tea()"),
        ("1.50", "чай"),
        ("", ""),
    ]
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_name("items")
    assert sheet.to_python()[1] == ["a.txt", 1, "=tea()"]
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database:
        query = "SELECT total, what FROM results JOIN items USING (_source)"
        assert database.execute(query).fetchall() == [(1.5, "=tea()"), (1.5, "чай")]


def test_corrections_are_applied_and_noted_and_kept_for_the_next_export(
    results, scripted, cli, tmp_path
):
    fixes = corrections(
        tmp_path,
        '{"source": "a.txt", "text": "one", "gold": {"total": 2.0, "items": [{"what": "=tea()"}]}}',
        {"source": "b.txt", "gold": {"total": 3}},
    )
    done = cli("export", results, "-o", tmp_path / "t.jsonl", "--corrections", fixes)
    assert "2 corrections" in done.stderr
    first, second = records_in((tmp_path / "t.jsonl").read_text())
    assert str(first["value"]["total"]) == "2.0"
    assert list(first["fields"]) == ["/items/0/what"]
    assert first["notes"] == [{"kind": "corrected", "message": "total, items."}]
    assert (second["value"], second["error"], second.get("rejected")) == ({"total": 3}, None, None)
    assert scripted.stored()[1].answer.error
    export_results(results, tmp_path / "t.jsonl")
    assert records_in((tmp_path / "t.jsonl").read_text()) == [first, second]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"source": "a.txt", "gold": {"total": -1}}, "refuses.*total"),
        ({"source": "a.txt", "text": "edited", "gold": {}}, "another text"),
        ({"source": "z.txt", "gold": {}}, "z.txt, which is not among"),
        ({"source": "a.txt"}, "needs a source and a gold"),
        ("{oops", "not JSON"),
    ],
)
def test_a_bad_correction_is_refused_by_its_line(results, scripted, tmp_path, row, message):
    path = corrections(tmp_path, {"source": "b.txt", "gold": {}}, "", row)
    with pytest.raises(InputError, match=f"Line 3 .*{message}"):
        export_results(results, tmp_path / "t.csv", corrections=path)
    assert not any(result.review.corrections for result in scripted.stored())


@pytest.mark.parametrize(
    "build",
    [
        lambda: Constraint.from_choices(["12", "no"]),
        lambda: Constraint.from_regex(r"\d+"),
        lambda: Constraint.from_gbnf("root ::= [0-9]+"),
        lambda: Constraint.from_words([], ["maybe"], None),
    ],
)
def test_corrections_of_plain_text_are_held_to_their_constraint(build, scripted, folder, tmp_path):
    put(folder, {"a": "one"})
    scripted.constraint = build()
    scripted.run(folder)
    for gold, refusals in ((12, 0), ("maybe", 1)):
        report = correct(scripted.output, corrections(tmp_path, {"source": "a", "gold": gold}))
        assert sum("refuses" in problem for problem in report.problems) == refusals
        assert scripted.values() == [("a", "12")]


def test_export_replaces_its_own_files_and_no_others(results, cli, tmp_path):
    target = tmp_path / "t.csv"
    assert [cli("export", results, "-o", target).returncode for _ in range(2)] == [0, 0]
    target.write_text("edited")
    refused = cli("export", results, "-o", target)
    assert (refused.returncode, target.read_text()) == (4, "edited")
    assert cli("export", results, "-o", target, "--force").returncode == 0
    assert len(csv_rows(target)) == 2


def test_an_export_in_the_input_folder_is_not_read(results, scripted, folder, cli):
    assert cli("export", results, "-o", folder / "t.csv").returncode == 0
    assert scripted.run(folder).finished == 2


def test_export_of_what_no_batch_wrote_says_so(cli, tmp_path):
    done = cli("export", tmp_path / "none.csv", "-o", tmp_path / "t.csv")
    assert (done.returncode, list(tmp_path.iterdir())) == (4, [])
    assert "none.csv.structgen" in done.stderr
