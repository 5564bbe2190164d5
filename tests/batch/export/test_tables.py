import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
from python_calamine import CalamineWorkbook

from structgen.batch.export import formats, xlsx
from structgen.batch.table_schema import TableSchema, table_schema_of
from structgen.errors import OutputError, UsageError
from structgen.records import Failure, FieldReport, Note, Record
from structgen.text.exact_json import loads
from tests.batch.scripted import csv_rows

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def list_of(items):
    return {"type": "array", "items": items}


ORDER = fields(
    to=fields(name=TEXT, city=TEXT),
    items=list_of(fields(what=TEXT, taxes=list_of(fields(rate=NUMBER)))),
    tags=list_of(TEXT),
    paid={"type": "boolean"},
)
ORDERS = [
    Record(
        "a",
        loads(
            '{"paid": true, "to": {"name": "Li", "city": "北京"}, "tags": ["x"], "items": ['
            '{"what": "tea", "taxes": [{"rate": 7.50}, {"rate": 1}]}, {"what": "cup"}]}'
        ),
        fields={
            "/paid": FieldReport(0.9),
            "/items/0/what": FieldReport(0.2),
            "/items/1/what": FieldReport(0.95),
        },
        notes=(Note("unread-page", "Page 2."),),
    ),
    Record("b", {"items": []}),
    Record("c", error=Failure("empty", "No text.")),
]


@pytest.fixture
def write(tmp_path):
    def write(name, schema, records, explode=None):
        write.warnings = []
        path = tmp_path / name
        formats.write_file(
            path, lambda: records, table_schema_of(schema), explode, write.warnings.append
        )
        return path

    return write


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def columns(path, table):
    return dict(query(path, f"SELECT name, type FROM pragma_table_info('{table}')"))


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def test_csv_has_the_schemas_columns_in_order_with_nested_ones_dotted(write):
    path = write("t.csv", ORDER, ORDERS)
    first, _, failed = csv_rows(path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(first.items()) == [
        ("_source", "a"),
        ("to.name", "Li"),
        ("to.city", "北京"),
        ("items", '[{"what": "tea", "taxes": [{"rate": 7.50}, {"rate": 1}]}, {"what": "cup"}]'),
        ("tags", '["x"]'),
        ("paid", "true"),
        ("_confidence", "0.2"),
        ("_notes", "unread-page: Page 2."),
        ("_error", ""),
    ]
    assert (failed["paid"], failed["_error"]) == ("", "empty: No text.")


def test_columns_are_found_through_references_and_alternatives(write):
    schema = {
        "$defs": {"Base": fields(id=INTEGER)},
        "allOf": [{"$ref": "#/$defs/Base"}],
        "properties": {
            "owner": {"anyOf": [{"$ref": "#/$defs/Base"}, {"type": "null"}]},
            "pet": {"oneOf": [fields(barks={"const": True}), fields(lives={"enum": [9, 1.5]})]},
            "price": {"type": ["integer", "number", "null"]},
            "never": False,
        },
    }
    assert list(columns(write("t.sqlite", schema, []), "results").items())[1:-3] == [
        ("owner.id", "INTEGER"),
        ("pet.barks", "INTEGER"),
        ("pet.lives", "REAL"),
        ("price", "REAL"),
        ("id", "INTEGER"),
    ]


def test_an_outline_follows_references_into_files_and_needs_them_no_more(tmp_path):
    (tmp_path / "place.json").write_text(json.dumps(fields(city=TEXT)))
    outline = table_schema_of(list_of(fields(at={"$ref": "place.json"})), tmp_path / "schema.json")
    assert outline.to_json() == list_of(fields(at=fields(city=TEXT)))
    assert TableSchema.from_json(outline.to_json()) == outline


def test_a_recursive_schema_ends_in_a_cell_of_json(write):
    value = {"name": "a", "next": {"name": "b", "next": {"name": "c"}}}
    (row,) = csv_rows(write("t.csv", fields(name=TEXT, next={"$ref": "#"}), [Record("s", value)]))
    assert (row["name"], json.loads(row["next"])) == ("a", value["next"])


def test_a_schema_of_millions_of_fields_gets_a_table_of_bounded_width(write):
    levels = {
        f"L{n}": fields(**{f"k{k}": {"$ref": f"#/$defs/L{n + 1}"} for k in range(9)})
        for n in range(9)
    }
    schema = {"$defs": {**levels, "L9": TEXT}, "$ref": "#/$defs/L0"}
    assert 81 < len(columns(write("t.sqlite", schema, []), "results")) < 1000


def test_what_the_schema_does_not_declare_is_kept(write):
    schema = fields(to={"anyOf": [fields(name=TEXT), TEXT]})
    values = [{"to": {"name": "Li", "age": 3}, "more": 1}, {"to": "nobody"}]
    rows = csv_rows(write("t.csv", schema, [Record("s", value) for value in values]))
    assert [(row["to.name"], row["to"], row["answer"]) for row in rows] == [
        ("Li", '{"age": 3}', '{"more": 1}'),
        ("", "nobody", ""),
    ]


def test_fields_keep_their_names_and_colliding_columns_give_way(write):
    schema = fields(total=NUMBER, Total=TEXT, _source=TEXT)
    value = {"total": 1, "Total": "b", "_source": "c"}
    records = [Record("s", value, input={"TOTAL": "d", "id": "007"}), Record("t", input={"x": 5})]
    path = write("t.sqlite", schema, records)
    row = dict(zip(columns(path, "results"), query(path, "SELECT * FROM results")[0], strict=True))
    assert list(row.items())[:-3] == [
        ("_source", "s"),
        ("input.TOTAL", "d"),
        ("id", "007"),
        ("x", None),
        ("total", 1),
        ("Total_2", "b"),
        ("_source_2", "c"),
    ]


def test_explode_gives_a_row_an_item_with_that_rows_confidence(write):
    rows = csv_rows(write("t.csv", ORDER, ORDERS, "items"))
    assert [(r["_source"], r["to.name"], r["items.what"], r["_confidence"]) for r in rows] == [
        ("a", "Li", "tea", "0.2"),
        ("a", "Li", "cup", "0.9"),
        ("b", "", "", ""),
        ("c", "", "", ""),
    ]


def test_explode_reaches_a_list_within_a_list(write):
    rows = csv_rows(write("t.csv", ORDER, ORDERS[:1], "items.taxes"))
    assert [(row["items.what"], row["items.taxes.rate"]) for row in rows] == [
        ("tea", "7.50"),
        ("tea", "1"),
        ("cup", ""),
    ]


def test_explode_of_what_is_no_list_names_the_lists(write):
    with pytest.raises(UsageError, match=r"items, items\.taxes, tags"):
        write("t.csv", ORDER, ORDERS, "to")


def test_a_list_of_values_has_a_row_each_and_their_lists_stay_linked(write):
    value = [{"name": "a", "pets": [{"kind": "cat"}]}, {"name": "b", "pets": [{"kind": "eel"}]}]
    schema = list_of(fields(name=TEXT, pets=list_of(fields(kind=TEXT))))
    path = write("t.sqlite", schema, [Record("s", value)])
    joined = query(path, "SELECT name, kind FROM results JOIN pets ON _parent = _id")
    assert joined == [("a", "cat"), ("b", "eel")]


def test_lists_of_objects_become_child_tables_and_sheets(write):
    path = write("t.sqlite", ORDER, ORDERS)
    assert "items" not in columns(path, "results")
    assert query(path, "SELECT * FROM items") == [(1, "a", 1, "tea"), (2, "a", 2, "cup")]
    assert query(path, 'SELECT * FROM "items.taxes"') == [(1, "a", 1, 7.5), (1, "a", 2, 1.0)]
    book = sheets(write("t.xlsx", ORDER, ORDERS))
    assert list(book) == ["results", "items", "items.taxes"]
    assert book["items"] == [
        ["_id", "_source", "_item", "what"],
        [1, "a", 1, "tea"],
        [2, "a", 2, "cup"],
    ]


def test_no_format_rounds_a_number(write):
    spelled = ["1234.50", "12345678901234567890", "0.12345678901234567891", "1e999", "-3"]
    records = [Record("s", loads(f'{{"n": {number}}}')) for number in spelled]
    schema = fields(n=NUMBER)
    assert [row["n"] for row in csv_rows(write("t.csv", schema, records))] == spelled
    typed = [1234.5, *spelled[1:4], -3]
    assert [
        n for (n,) in query(write("t.sqlite", schema, records), "SELECT n FROM results")
    ] == typed
    path = write("t.xlsx", schema, records)
    assert [row[1] for row in sheets(path)["results"][1:]] == typed
    assert b'formatCode="0.00"' in zipfile.ZipFile(path).read("xl/styles.xml")


FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"]
MARKUP = ["{=1+1}", "https://example.com", "<r><t>a</t></r></is><f>1</f><is><r></r>", "007"]


def test_no_csv_cell_is_a_formula(write):
    records = [Record(text, {"=f": text}, input={"own": "-1.5"}) for text in FORMULAS]
    rows = csv_rows(write("t.csv", fields(**{"=f": TEXT}), records))
    assert [(row["_source"], row["'=f"], row["own"]) for row in rows] == [
        (f"'{text}", f"'{text}", "-1.5") for text in FORMULAS
    ]


def test_xlsx_text_stays_text(write):
    texts = FORMULAS + MARKUP
    path = write("t.xlsx", TEXT, [Record("s", text) for text in texts])
    assert [row[1] for row in sheets(path)["results"][1:]] == texts
    xml = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in xml and b"hyperlink" not in xml


def test_no_name_becomes_sql(write):
    sly = 'x"); DROP TABLE results; --'
    lists = {name: list_of(fields(**{sly: TEXT})) for name in (sly, "RESULTS", "sqlite_master")}
    value = {name: [{sly: sly}] for name in lists} | {"": "e", "\0": "z"}
    path = write("t.sqlite", fields(**lists, **{"": TEXT, "\0": TEXT}), [Record(sly, value)])
    names = [name for (name,) in query(path, "SELECT name FROM sqlite_schema")]
    assert names == ["results", sly, "RESULTS_2", "_sqlite_master"]
    assert query(path, "SELECT * FROM results") == [(sly, "e", "z", None, None, None)]


def test_sheet_names_are_ones_that_excel_takes(write):
    names = ["a/b:[c]?", "History", "'q'", "x" * 40, "X" * 41]
    schema = fields(**{name: list_of(fields(n=INTEGER)) for name in names})
    expected = ["results", "a_b__c__", "History_2", "_q_", "x" * 31, "X" * 29 + "_2"]
    assert list(sheets(write("t.xlsx", schema, []))) == expected


def test_a_cell_too_long_for_excel_is_cut_with_a_mark_and_a_warning(write):
    records = [Record("s", "😀" * 20_000), Record("t", "a" * 32_767)]
    _, cut, whole = sheets(write("t.xlsx", TEXT, records))["results"]
    assert cut[1].endswith("[cut]") and len(cut[1].encode("utf-16-le")) <= 2 * 32_767
    assert whole[1] == records[1].value
    assert "32,767 characters: 1." in write.warnings[0]


def test_rows_past_a_sheets_limit_go_on_in_another(write, monkeypatch):
    monkeypatch.setattr(xlsx, "MOST_ROWS", 3)
    book = sheets(write("t.xlsx", TEXT, [Record(source, "v") for source in "abc"]))
    assert {name: [row[0] for row in rows] for name, rows in book.items()} == {
        "results": ["_source", "a", "b"],
        "results_2": ["_source", "c"],
    }


@pytest.mark.parametrize(("name", "width"), [("t.sqlite", 2000), ("t.xlsx", 16_384)])
def test_a_table_too_wide_for_its_format_is_refused(write, name, width):
    with pytest.raises(OutputError, match="columns"):
        write(name, TEXT, [Record("s", "v", input=dict.fromkeys(map(str, range(width)), "c"))])
