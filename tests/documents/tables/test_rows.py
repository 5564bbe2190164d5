import io
import itertools
import os
from datetime import date

import pytest

from structgen.documents.tables.columns import MissingColumnError
from structgen.documents.tables.rows import lines_of
from structgen.text.exact_json import dumps
from tests.support.documents import pdf, placed, workbook

CELLS = [{"id": "1", "body": "Café, closed"}, {"id": "2", "body": 'Two\n"lines"'}]
CLEAN = 'id,body\n1,"Café, closed"\n2,"Two\n""lines"""\n'
SEMICOLONS = 'id;body\n1;Café, closed\n2;"Two\n""lines"""\n'
FORMS = {
    "clean": (CLEAN, 2),
    "no last newline": (CLEAN.rstrip(), 2),
    "semicolons": (SEMICOLONS, 2),
    "tabs": (SEMICOLONS.replace(";", "\t"), 2),
    "bars": (SEMICOLONS.replace(";", "|"), 2),
    "declared": ("sep=;\n" + SEMICOLONS, 2),
    "title": ("Tickets, all of them;\n\n" + SEMICOLONS, 4),
    "title like the column": ("Body\n" + CLEAN, 3),
    "facts above": ("Exported,2026-01-05\nBy,Zoë\n,\n" + CLEAN, 5),
    "padded": (CLEAN.replace("id,body\n1,", " id , body \n 1 , "), 2),
    "empty rows below": (CLEAN + ",\n\n", 2),
    "header again": (CLEAN + "id,body\n", 2),
    "pasted": (f"```csv\n{CLEAN}```\n", 3),
}


class Trickle(io.RawIOBase):
    """A pipe that hands over one of `parts` at a time."""

    def __init__(self, parts):
        self.parts = iter(parts)

    def read(self, size=-1):
        return next(self.parts, b"")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")],
)
def test_a_table_gives_the_same_rows_however_it_was_saved(rows, form, encoding, newline):
    text, first = FORMS[form]
    documents = rows("t.csv", text.replace("\n", newline).encode(encoding), "body")
    assert [(d.source, d.text, d.input) for d in documents] == [
        (f"t.csv#{first + index}", cells["body"], cells) for index, cells in enumerate(CELLS)
    ]
    is_guessed = encoding == "cp1252" and not text.isascii()
    assert {note.kind for d in documents for note in d.notes} == (
        {"encoding"} if is_guessed else set()
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_stream_may_be_cut_between_any_two_bytes(reader, encoding):
    data = SEMICOLONS.replace("\n", "\r\n").encode(encoding)
    stream = Trickle(data[index : index + 1] for index in range(len(data)))
    assert [d.input for d in reader.rows_of(stream, "-", ["body"])] == CELLS


def test_several_columns_become_labelled_lines(rows):
    [row] = rows("t.csv", "Subject,cc,Body Text\nJam,,It is stuck\n", "body_text", "cc", "subject")
    assert row.text == "Body Text: It is stuck\nSubject: Jam"


def test_empty_rows_are_counted_and_an_empty_cell_fails_alone(rows):
    documents = rows("t.csv", "id,body\n\n1,\n2,ok\n", "body")
    assert [(d.source, d.failure and d.failure.kind, d.input["id"]) for d in documents] == [
        ("t.csv#3", "empty", "1"),
        ("t.csv#4", None, "2"),
    ]


def test_no_cell_is_lost_to_a_repeated_or_missing_name(rows):
    [row] = rows("t.csv", "note,,note,body\na,b,c,d,e\n", "body")
    assert row.input == {
        "note": "a",
        "column B": "b",
        "note (2)": "c",
        "body": "d",
        "column E": "e",
    }
    assert "more cells than the header" in row.notes[0].message


def test_a_lone_column_keeps_its_commas(rows):
    documents = rows("t.csv", 'body\nslow, loud; bad\n"fine, thanks"\n', "body")
    assert [d.text for d in documents] == ["slow, loud; bad", "fine, thanks"]


def test_a_stray_quote_does_not_swallow_the_next_rows(rows):
    documents = rows("t.csv", 'id,body\n1,"open\n2,"Hi" she said\n,"a "b", c"\n4,5" nail\n', "body")
    assert [d.text for d in documents][:2] == ['"open', '"Hi" she said']
    assert [d.source for d in documents] == [f"t.csv#{number}" for number in range(2, 6)]
    assert "not closed" in documents[0].notes[0].message


def test_a_very_long_cell_is_read(rows):
    assert rows("t.csv", f"id,body\n1,{'é' * 300_000}\n", "body")[0].text == "é" * 300_000


@pytest.mark.parametrize(
    "content",
    [
        "Report\nid;message\n1;mesage\n",
        '{"id": 1, "message": "hi"}\n',
        workbook(Sheet=[["Report"], ["id", "message"], [1, "hi"]]),
    ],
    ids=["csv", "jsonl", "xlsx"],
)
def test_a_missing_column_names_the_nearest_and_the_rest(rows, content):
    with pytest.raises(MissingColumnError) as raised:
        rows("t", content, "mesage")
    assert str(raised.value) == (
        'The table has no column "mesage". Did you mean "message"? Its columns are "id", "message".'
    )


def test_a_bad_json_line_fails_alone_and_cells_keep_their_types(rows):
    lines = [
        '{"body": "cut',
        '{"body": "one", "total": 1.50, "rate": NaN}',
        "",
        "[1]",
        '{"other": 1}',
        '{"body": {"k": "half \\ud83d"}}',
    ]
    documents = rows("t.jsonl", "\n".join(lines), "body")
    assert [(d.source[-1], d.text, d.failure and d.failure.kind) for d in documents] == [
        ("1", "", "unreadable"),
        ("2", "one", None),
        ("4", "", "unreadable"),
        ("5", "", "empty"),
        ("6", '{"k": "half \ufffd"}', None),
    ]
    assert dumps(documents[1].input) == '{"body": "one", "total": 1.50, "rate": null}'


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_is_rows_and_a_dotted_name_reaches_inside(rows, indent):
    content = dumps([{"mail": {"body": "one"}}, {"mail": {"body": "two"}}], indent=indent)
    documents = rows("t.json", content, "mail.body")
    assert [(d.source, d.text) for d in documents] == [("t.json#1", "one"), ("t.json#2", "two")]


def test_every_sheet_that_has_the_column_gives_rows(reader, rows):
    book = workbook(
        About=[["Read me"]],
        May=[["Tickets"], [], [None, "day", "body"], [None, (date(2026, 5, 1), "d mmm"), "one"]],
        June=[["body"], [], ["two"]],
    )
    documents = rows("t.xlsx", book, "body")
    assert [(d.source, d.input) for d in documents] == [
        ("t.xlsx#4", {"day": "2026-05-01", "body": "one"}),
        ("t.xlsx#June!3", {"body": "two"}),
    ]
    assert list(reader.rows_of(io.BytesIO(book), "t.xlsx", ["body"])) == documents


def test_a_long_sheet_comes_whole_and_in_order(rows):
    book = workbook(Sheet=[["n"], *([number] for number in range(1200))])
    assert [d.text for d in rows("t.xlsx", book, "n")] == [str(number) for number in range(1200)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(pdf(placed("text")), "not a table"), (b"", "empty"), (b"sep=;\n \n", "empty")],
    ids=["pdf", "nothing", "blank"],
)
def test_a_file_without_rows_is_one_failure(rows, content, cause):
    [document] = rows("t", content, "body")
    assert cause in document.failure.message


@pytest.mark.parametrize(("header", "row"), [(b"id,body\n", b"1,x\n"), (b"", b'{"body": "x"}\n')])
def test_rows_of_an_endless_stream_come_without_reading_ahead(reader, header, row):
    counter = itertools.count()
    stream = Trickle(header * (number == 0) + row for number in counter)
    documents = reader.rows_of(stream, "-", ["body"])
    assert [d.text for d in itertools.islice(documents, 3)] == ["x"] * 3
    assert next(counter) == 3


def test_a_line_comes_while_its_pipe_is_still_open():
    out, into = os.pipe()
    with os.fdopen(out, "rb") as stream, os.fdopen(into, "wb", buffering=0) as writer:
        lines = lines_of(stream, "log")
        writer.write(b"a\n")
        assert next(lines).input == "a"
        writer.write("\r\nCafé\r\n".encode("cp1252"))
        second = next(lines)
    assert (second.source, second.text, second.input) == ("log#3", "Café", "Café")


def test_binary_data_is_not_lines(reader, save):
    assert "binary" in next(lines_of(io.BytesIO(bytes(range(256))), "-")).failure.message
    assert "not lines" in next(reader.lines(save("a", pdf("")), "a")).failure.message
