from decimal import Decimal

import pytest

from structgen.documents.labelled import read_labelled
from structgen.errors import InputError
from tests.support.documents import mail, workbook


def test_json_rows_keep_their_gold_as_written(reader, save):
    path = save(
        "l.jsonl", '{"text": "Tea 2.50", "gold": {"total": 2.50}}\n\n{"text": "?", "gold": null}'
    )
    first, second = read_labelled(path, reader)
    assert (first.document.text, first.gold) == ("Tea 2.50", {"total": Decimal("2.50")})
    assert (second.document.source, second.gold, second.from_cells) == ("l.jsonl#3", None, False)


def test_a_source_may_be_a_file_a_row_a_line_or_an_attachment(reader, save, tmp_path):
    save("no #1!.txt", "file")
    save("t.csv", "id,body\n7,row\n")
    save("app.log", "first\nline\n")
    save("m.eml", bytes(mail("hi", attachments=[("a #2.txt", b"attached")])))
    sources = ["no #1!.txt", "t.csv#2", "app.log#2", "m.eml!a #2.txt"]
    path = save("l.csv", "source,gold\n" + "".join(f"{source},x\n" for source in sources))
    documents = [row.document for row in read_labelled(path, reader)]
    assert [d.source for d in documents] == sources
    assert [d.text for d in documents] == ["file", "id: 7\nbody: row", "line", "attached"]


def test_the_caller_may_name_the_folder_and_the_columns(reader, save, tmp_path):
    save("t.csv", "id,body\n7,row\n")
    (tmp_path / "labels").mkdir()
    path = save("labels/l.jsonl", '{"source": "t.csv#2", "gold": 1}')
    [row] = read_labelled(path, reader, folder=tmp_path, columns=["body"])
    assert row.document.text == "row"


@pytest.mark.parametrize(
    "content",
    [
        "Labels\n_source;source;seller.city;seller.zip;_error\na.txt;web;Köln;50667;\n",
        workbook(
            S=[["_source", "source", "seller.city", "seller.zip"], ["a.txt", "web", "Köln", 50667]]
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_dotted_columns_of_a_batchs_table_nest_and_stay_strings(reader, save, content):
    save("a.txt", "text")
    [row] = read_labelled(save("labels", content), reader)
    assert row.gold == {"source": "web", "seller": {"city": "Köln", "zip": "50667"}}
    assert row.from_cells


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"text": "a", "gold": 1}\n{"text": "b"}', 'line 2: The row has no "gold"'),
        ('{"text": "a", "gold": 1}\n{"text": ', "line 2: The line is not JSON"),
        ('{"source": "gone.pdf", "gold": 1}', "line 1: gone.pdf: The file does not exist"),
        ('{"source": "labels#9", "gold": 1}', "line 1: labels#9: The file has no such row"),
        ("text,gold\na,1\n,2\n", "row 3: The row has no text"),
        ("text,a,a.b\nx,1,2\n", 'row 2: The column "a.b" overlaps'),
        ("txt,gold\na,1\n", 'Did you mean "txt"'),
        ("text,gold\n", "no labelled rows"),
    ],
)
def test_a_row_that_cannot_be_used_is_an_error_with_its_place(reader, save, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read_labelled(save("labels", content), reader)
