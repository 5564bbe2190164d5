"""A batch's table comes back as people and their spreadsheets save it."""

import csv
import io
import json
import shutil
from datetime import date

import openpyxl
import pytest

from structgen import Constraint, Inputs, Task, correct, export_results, run_batch
from structgen.batch.edits.reformatting import Notation
from structgen.batch.store.corrections import ReviewStatus
from structgen.batch.store.results import Results
from structgen.errors import InputError, OutputError
from structgen.records import FieldReport, Record
from structgen.text.exact_json import dumps, loads
from tests.batch.scripted import ScriptedModel, answering, csv_rows, list_of, object_of, put

TEXT, NUMBER = {"type": "string"}, {"type": "number", "minimum": 0}
FIELDS = {
    "vendor": TEXT,
    "order": TEXT,
    "date": {"type": "string", "format": "date"},
    "total": NUMBER,
    "paid": {"type": "boolean"},
    "items": list_of(what=TEXT, amount=NUMBER),
}
ANSWERS = {
    "a.txt": """{"vendor": "Müller & Söhne", "order": "00123", "date": "2026-02-09", "total": 1.250,
        "paid": true, "items": [{"what": "tea", "amount": 7.50}, {"what": "=cup", "amount": 2}]}""",
    "b.txt": """{"vendor": "Birch", "order": "4006381333931234567", "date": "2026-03-04",
        "total": 1048.50, "paid": false, "items": [{"what": "saw", "amount": 1048.50}]}""",
    "c.txt": '{"vendor": "+Cedar", "order": "3-4", "date": "2026-01-05", "items": []}',
}
HEADER = "_source;vendor;order;date;total;paid\r\n"
GERMAN = [
    "c.txt;'+Cedar;03. Apr;05.01.2026;;\r\n",
    "b.txt;Birch;4,00638E+18;04.03.2026;1.048,5;FALSCH\r\n",
    "a.txt;Müller & Söhne;123;09.02.2026;1,25;WAHR\r\n",
]


class Books:
    """A batch of three invoices and a damaged file."""

    def __init__(self, root):
        self.root, self.output = root, root / "books.csv"
        put(root / "in", {name: name for name in ANSWERS} | {"d.pdf": "%PDF-1.4"})

    def run(self, answers=ANSWERS, prompt="", fields=FIELDS, confidence=0.4321):
        def respond(document):
            reports = {"/vendor": FieldReport(confidence)}
            return Record(value=loads(answers[document.text]), fields=reports)

        task = Task(Constraint.from_schema(object_of(**fields) | {"required": ["vendor"]}), prompt)
        run_batch(task, self.root / "in", self.output, ScriptedModel(respond))
        return self

    def send(self, text, name="copy.csv", **options):
        (self.root / name).write_text(text, encoding="utf-8", newline="")
        return correct(self.output, self.root / name, **options)

    def export(self, name, **options):
        export_results(self.output, self.root / name, **options)
        return self.root / name

    def stored(self):
        with Results(self.output) as results:
            return {result.record.source: result for result in results}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return Books(tmp_path_factory.mktemp("books")).run()


@pytest.fixture
def books(first_run, tmp_path):
    return Books(shutil.copytree(first_run.root, tmp_path / "books"))


def changes(report):
    assert report.problems == []
    return sorted((source, field, dumps(after)) for source, field, _, after in report.changes)


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def test_a_table_that_was_only_reformatted_and_sorted_corrects_nothing(books):
    american = "_source,order,date,total,paid\nb.txt,4.00638E+18,3/4/26,$1048.5,FALSE\n"
    assert changes(books.send(HEADER + "".join(GERMAN))) == []
    assert changes(books.send(american + "a.txt,123,2/9/2026,1.25,TRUE\n")) == []
    assert not any(each.review.corrections for each in books.stored().values())


def test_the_unchanged_cells_show_how_to_read_the_changed_ones(books):
    rows = [*GERMAN[::2], "b.txt;Birch Ltd;4,00638E+18;03.04.2026;1.049;WAHR\r\n"]
    assert changes(books.send(HEADER + "".join(rows))) == [
        ("b.txt", "date", '"2026-04-03"'),
        ("b.txt", "paid", "true"),
        ("b.txt", "total", "1049"),
        ("b.txt", "vendor", '"Birch Ltd"'),
    ]
    row = csv_rows(books.output)[1]
    assert (row["order"], row["_confidence"]) == ("4006381333931234567", "")
    assert row["_notes"] == "corrected: vendor, date, total, paid."


def test_a_date_that_nothing_settles_is_refused_until_a_locale_is_given(books):
    text = "_source,date\na.txt,2026-02-09\nb.txt,05/06/2026\n"
    (problem,) = books.send(text).problems
    assert all(part in problem for part in ("Row 3", '"date"', "05/06/2026", "`locale`"))
    assert changes(books.send(text, locale="en_GB")) == [("b.txt", "date", '"2026-06-05"')]


def test_a_date_that_is_typed_in_full_has_no_say_in_the_order_of_the_others(books):
    text = "_source,date\na.txt,09/02/2026\nb.txt,2026-07-08\nc.txt,05/06/2026\n"
    assert [each[2] for each in changes(books.send(text))] == ['"2026-07-08"', '"2026-06-05"']


def test_a_day_and_month_that_may_have_been_swapped_are_not_passed_over(books):
    problems = books.send("_source,date\na.txt,09/02/2026\nb.txt,03/04/2026\n").problems
    assert len(problems) == 2 and all("`locale`" in problem for problem in problems)


def test_a_bad_row_is_named_and_the_others_are_stored(books):
    rows = "a.txt,,1.250\nb.txt,Birch,-5\nc.txt,Cedar,\nz.txt,Zed,1\n,Sum,9\n"
    report = books.send(f"_source,vendor,total\n{rows}")
    said = {problem.partition(":")[0]: problem for problem in report.problems}
    causes = {2: "vendor", 3: "at least 0", 5: "z.txt is not among", 6: "no _source"}
    assert len(said) == 4 and all(cause in said[f"Row {n}"] for n, cause in causes.items())
    assert [row["vendor"] for row in csv_rows(books.output)][2] == "Cedar"


def test_a_formula_that_fails_is_named_and_confirms_nothing(books):
    report = books.send("_source,vendor,total\na.txt,#N/A,1.25\nb.txt,Birch,#REF!\n", checked=True)
    assert [each.count("is a formula's error") for each in report.problems] == [1, 1]
    assert not any(each.review.corrections for each in books.stored().values())


def test_an_export_that_is_named_as_the_results_leads_to_the_batch_s_own_table(books):
    with pytest.raises(InputError, match=r"Name .*books\.csv"):
        correct(books.export("books.xlsx"))


def test_a_table_that_is_edited_in_place_is_kept_beside_the_new_one(books, cli):
    edited = books.output.read_text(encoding="utf-8").replace("Birch", "Beech")
    books.output.write_text(edited, encoding="utf-8")
    with pytest.raises(OutputError, match="structgen correct"):
        books.run()
    done = cli("correct", books.output, books.output)
    assert done.returncode == 0 and 'b.txt: vendor: "Birch" -> "Beech"' in done.stderr
    assert (books.root / "books.edited.csv").read_text(encoding="utf-8") == edited
    assert csv_rows(books.run(prompt="Anew.").output)[1]["vendor"] == "Beech"


def test_a_table_with_a_bad_row_is_left_in_place_to_be_mended(books, cli):
    books.output.write_text(text := "_source,vendor,total\na.txt,Alder,lots\nb.txt,Beech,1\n")
    done = cli("correct", books.output)
    assert (done.returncode, books.output.read_text()) == (1, text)
    assert "Row 2" in done.stderr and books.stored()["b.txt"].record.value["vendor"] == "Beech"


def test_an_older_copy_corrects_only_what_was_changed_in_it(books):
    rows = csv_rows(books.output)
    books.send("_source,total\na.txt,99\n")
    books.run(ANSWERS | {"b.txt": '{"vendor": "Better", "total": 5}'}, "Anew.", confidence=0.9)
    rows[1]["paid"] = "true"
    assert changes(books.send(as_csv(rows))) == [("b.txt", "paid", "true")]


def test_a_correction_is_taken_back_by_typing_the_models_value(books):
    books.send("_source,vendor\nb.txt,Beech\n")
    rows = csv_rows(books.output)
    rows[1]["vendor"] = "Birch"
    assert changes(books.send(as_csv(rows))) == [("b.txt", "vendor", '"Birch"')]


def test_only_changed_cells_are_checked_unless_every_row_was_read(books):
    rows = csv_rows(books.output)
    rows[0]["total"] = ""
    assert changes(books.send(as_csv(rows))) == [("a.txt", "total", "null")]
    assert "/vendor" in books.stored()["a.txt"].unchecked
    assert books.send(HEADER + GERMAN[1], checked=True).checked == 0
    assert books.stored()["b.txt"].unchecked == ("/items",)
    assert books.send(as_csv(rows), checked=True).checked == 3
    statuses = [each.status for each in books.stored().values()]
    assert statuses == [ReviewStatus.CHECKED] * 3 + [ReviewStatus.UNCHECKED]
    assert "total" not in books.stored()["a.txt"].record.value


def test_a_failed_row_is_filled_in(books):
    rows = csv_rows(books.output)
    rows[3] |= {"vendor": "Dogwood", "total": "12.00"}
    books.send(as_csv(rows))
    row = csv_rows(books.output)[3]
    assert (row["vendor"], row["total"], row["_error"]) == ("Dogwood", "12.00", "")


def test_lines_are_changed_added_and_removed_in_a_sorted_exploded_table(books):
    tea, cup, saw, cedar, _ = csv_rows(books.export("lines.csv", explode="items"))
    added = saw | {"items.what": "courier", "items.amount": "9.90"}
    cup |= {"items.amount": "2.20", "vendor": "Müller"}
    cedar |= {"items.what": "plank"}
    assert books.send(as_csv([added, cup, saw, cedar, tea])).problems == []
    values = [each.record.value for each in books.stored().values()]
    assert values[0]["vendor"] == "Müller"
    assert [dumps([[*item.values()] for item in value["items"]]) for value in values[:3]] == [
        '[["tea", 7.50], ["=cup", 2.20]]',
        '[["saw", 1048.50], ["courier", 9.90]]',
        '[["plank"]]',
    ]
    tea, cup, *_ = csv_rows(books.export("lines.csv", explode="items"))
    (problem,) = books.send(as_csv([tea | {"total": "5"}, cup | {"total": "6"}])).problems
    assert '"total" as 5 and 6' in problem
    assert changes(books.send(as_csv([cup]))) == [("a.txt", "items[1]", "null")]


def test_a_workbook_is_corrected_on_both_its_sheets(books):
    path = books.export("books.xlsx")
    book = openpyxl.load_workbook(path)
    book["results"]["D2"] = date(2026, 9, 2)
    book["items"].delete_rows(4)
    book["items"]["D2"] = 7.25
    book["items"].append(["c.txt", None, "plank", 3])
    book.create_sheet("my notes").append(["Ask Birch"])
    book.save(path)
    assert changes(correct(books.output, path)) == [
        ("a.txt", "date", '"2026-09-02"'),
        ("a.txt", "items[1].amount", "7.25"),
        ("b.txt", "items[1]", "null"),
        ("c.txt", "items[1]", '{"what": "plank", "amount": 3}'),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    ("explode", "is_list"), [("", True), ("tags", False), ("items", False), ("items.taxes", True)]
)
def test_every_layout_reads_back_as_it_was_written_but_for_one_edit(
    tmp_path, name, explode, is_list
):
    items = list_of(what=TEXT, taxes=list_of(rate=NUMBER))
    schema = object_of(to=object_of(city=TEXT), tags={"type": "array", "items": TEXT}, items=items)
    taxed = {"what": "tea", "taxes": [{"rate": 7}, {"rate": 55}]}
    value = {"to": {"city": "Ely"}, "tags": ["x", "y"], "items": [taxed, {"what": "cup"}]}
    if is_list:
        schema, value = {"type": "array", "items": schema}, [{"tags": []}, value]
    put(tmp_path, {"a.txt": "one"})
    task, output = Task(Constraint.from_schema(schema)), tmp_path / name
    run_batch(task, tmp_path / "a.txt", output, ScriptedModel(answering(value)), explode=explode)
    assert changes(correct(output)) == []
    if name == "t.csv":
        output.write_bytes(output.read_bytes().replace(b"55", b"19"))
    else:
        book = openpyxl.load_workbook(output)
        for cell in (cell for sheet in book for row in sheet for cell in row if cell.value == 55):
            cell.value = 19
        book.save(output)
    assert correct(output).problems == []
    with Results(output) as results:
        assert [each.value for each in results.records()] == [
            loads(dumps(value).replace("55", "19"))
        ]


def test_a_row_of_an_input_table_is_found_by_its_text_after_rows_have_moved(tmp_path):
    def run(text):
        put(tmp_path, {"in.csv": f"id,body\n{text}"})
        inputs, model = Inputs(tmp_path / "in.csv", column="body"), ScriptedModel(answering("bug"))
        run_batch(Task(Constraint.from_choices(["bug", "billing"])), inputs, output, model)
        return csv_rows(output)

    output = tmp_path / "t.csv"
    rows = run("1,It crashed\n2,Charged twice\n")
    run("0,A new ticket\n1,It crashed\n2,Charged twice\n")
    rows[1]["answer"] = "Billing "
    (tmp_path / "copy.csv").write_text(as_csv(rows))
    assert changes(correct(output, tmp_path / "copy.csv")) == [("in.csv#4", "answer", '"billing"')]


def test_a_file_that_is_not_this_batchs_table_says_what_it_lacks(books):
    for text, cause in (("name,total\na,1\n", "no column _source"), ("_source,x\na,1\n", "vendor")):
        with pytest.raises(InputError, match=cause):
            books.send(text)


def test_a_download_holds_after_a_rename_and_a_new_field_and_past_a_bad_line(books):
    lines = [{"source": "c.txt", "text": "c.txt", "gold": {"vendor": "Cedar"}}, {"source": "x"}]
    (books.root / "in/c.txt").rename(books.root / "in/z.txt")
    answers = ANSWERS | {"c.txt": '{"vendor": "Elm", "order": "1", "city": "Ely"}'}
    books.run(answers, fields=FIELDS | {"city": TEXT})
    (problem,) = books.send("\n".join(map(json.dumps, lines)), "fixes.jsonl").problems
    result = books.stored()["z.txt"]
    assert problem.startswith("Line 2") and result.unchecked == ("/city",)
    assert result.record.value == {"vendor": "Cedar", "city": "Ely"}


def test_tool_calls_are_corrected_in_any_of_their_forms(tmp_path):
    tools = [{"name": "pay", "inputSchema": object_of(amount=NUMBER)}]
    constraint, output = Constraint.from_tools(tools), tmp_path / "t.csv"
    written = '{"calls": [{"name": "pay", "arguments": {"amount": 55555}}]}'
    put(tmp_path, {"a.txt": "Pay 7"})
    model = ScriptedModel(answering(constraint.parse(written)))
    run_batch(Task(constraint), tmp_path / "a.txt", output, model)
    output.write_bytes(output.read_bytes().replace(b"55555", b"7"))
    put(tmp_path, {"f.jsonl": f'{{"source": "a.txt", "gold": {written.replace("55555", "8")}}}'})
    for file, amount in ((output, "7"), (tmp_path / "f.jsonl", "8")):
        assert correct(output, file).problems == []
        with Results(output) as results:
            assert next(results.records()).value == constraint.parse(
                written.replace("55555", amount)
            )


@pytest.mark.parametrize(
    ("old", "same", "changed"),
    [
        ("00123", ["123"], ["0123", "124"]),
        ("123", ["123.00"], ["0123", "123a"]),
        ("1.10", ["1.1", "1,1"], ["1.11"]),
        ("+4915112345678", ["4915112345678", "4.91511E+12"], ["+4915112345679"]),
        ("4111111111111111", ["4111111111111110"], ["4111111111111112"]),
        ("12E3", ["1.20E+04", "12000"], ["12E4"]),
        ("4006381333931234567", ["4.00638133393124E+018"], ["4.00638133393126E+018"]),
        ("(100)", ["-100"], ["100", "(101)"]),
        ("5-", ["-5"], ["5"]),
        ("-none", ["#NAME?", "'-none"], ["none"]),
        ("12-34", [], ["1234", "12-35"]),
        ("9:30", ["09:30:00", "9:30 AM", "09:30:00 vorm."], ["9:30 PM", "9:30:15"]),
        (
            "2026-03-14T15:00:23",
            ["2026-03-14 15:00:23", "14.03.2026 15:00", "3/14/2026 3:00 PM"],
            ["15.03.2026 15:00", "14.03.2026 15:01", "2026-03-14T15:00:24", "15:00:23"],
        ),
        ("MAR1", ["01-Mar"], ["MAR2", "01-May"]),
        ("INV-12", [], ["INV-13", "12", "inv-12"]),
        ("EUR 5", [], ["USD 5", "5"]),
        ("$5", [], ["€5"]),
        ("2026-02-09", ["9 Feb 2026", "2026-02-09 00:00:00"], ["10 Feb 2026"]),
        ("Иван Lee", ["???? Lee"], ["Ivan Lee"]),
        ("two\r\nlines ", ["two\nlines"], ["two line"]),
        (loads("0.123456789012"), ["0.123456789"], ["0.12"]),
        (loads("96.40"), ["96.4", "96,40 €", "####"], ["96", "-96.4", "", "#REF!"]),
        (0, ["0.00"], [""]),
        (False, ["FALSE", "0"], ["", "TRUE"]),
    ],
)
def test_what_a_spreadsheet_does_to_a_cell_is_no_change_and_what_a_person_does_is(
    old, same, changed
):
    notation = Notation(list, None)
    assert [cell for cell in same + changed if notation.is_unchanged(cell, old)] == same
