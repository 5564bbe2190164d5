"""Every kind of input, from the file to the table, through the command."""

import os
import sqlite3
from contextlib import closing

import pytest
from python_calamine import CalamineWorkbook

from structgen.batch.store.results import Results
from tests.batch.scripted import csv_rows, put, records_in
from tests.support.documents import (
    mail,
    needs_tesseract,
    pdf,
    picture,
    placed,
    saved,
    word_document,
    workbook,
    zipped,
)

YES_OR_NO = ("--choice", "yes", "--choice", "no")
SCAN = picture("Harbour Bakery")
LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>"


def put_bytes(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)


def stored(output):
    with Results(output) as results:
        return {result.record.source: result for result in results}


def test_every_kind_is_answered_and_what_cannot_be_read_names_its_cause(batch, folder, tmp_path):
    cell = "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>Zoë</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    readable = {
        "A.TXT": "Zoë\r\n".encode("utf-16"),
        "b.md": "# Zoë wrote the café's menu".encode("cp1252"),
        "c.pdf": pdf(placed("Zoë")),
        "d.docx": word_document(cell),
        "e.html": b"<p>Zo&euml;</p>",
        "f.eml": bytes(mail("Attached.", attachments=[("bill.pdf", pdf(placed("Zoë")))])),
        "g.csv": "name;age\r\nZoë;31\r\n".encode("utf-8-sig"),
        "h.xlsx": workbook(People=[["name"], ["Zoë"]]),
        "i.json": rb'{"name": "Zo\u00eb"}',
        "j-really-a-pdf.txt": pdf(placed("Zoë")),
    }
    causes = {"locked.pdf": "password", "cut.docx": "damaged", "noise.bin": "unknown kind"}
    put_bytes(folder, {**readable, "k.zip": zipped({"in/a.rtf": rb"{\rtf1 Zo\'eb}"})})
    put_bytes(folder, {"locked.pdf": pdf("", trailer_entries=f"{LOCK} /ID [<01> <01>]")})
    put_bytes(folder, {"cut.docx": readable["d.docx"][:99], "noise.bin": bytes(range(256))})
    assert batch("in", *YES_OR_NO, "-o", "t.jsonl").returncode == 1
    results = stored(tmp_path / "t.jsonl")
    assert list(results) == sorted(
        [*readable, "f.eml!bill.pdf", "k.zip!in/a.rtf", *causes], key=str.lower
    )
    for source, result in results.items():
        if source in causes:
            assert causes[source] in result.record.error.message
        else:
            assert "Zoë" in result.text and result.record.value in ("yes", "no"), source


@pytest.mark.parametrize(
    ("has_tesseract", "code"), [pytest.param(True, 0, marks=needs_tesseract), (False, 1)]
)
def test_scans_are_read_or_said_to_be_unread(batch, folder, tmp_path, has_tesseract, code):
    put_bytes(folder, {"a.jpg": saved(SCAN, "JPEG"), "b.pdf": pdf(placed("Cover"), SCAN)})
    done = batch("in", *YES_OR_NO, "-o", "t.csv", env=None if has_tesseract else {"PATH": ""})
    photo, mixed = csv_rows(tmp_path / "t.csv")
    assert done.returncode == code
    if has_tesseract:
        assert all("Harbour Bakery" in each.text for each in stored(tmp_path / "t.csv").values())
    else:
        assert "install tesseract-ocr" in photo["_error"]
        assert "Page 2 was not read" in mixed["_notes"] and mixed["answer"] in ("yes", "no")


def test_a_reader_that_crashes_costs_one_document(batch, folder, tmp_path):
    put_bytes(folder, {"a.png": saved(SCAN, "PNG"), "b.pdf": pdf(placed("Fine"))})
    put(tmp_path, {"bin/tesseract": "#!/bin/sh\nkill -SEGV $PPID\n"})
    (tmp_path / "bin/tesseract").chmod(0o755)
    done = batch("in", *YES_OR_NO, env={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})
    crashed, fine = records_in(done.stdout)
    assert "crashed" in crashed["error"]["message"] and fine["value"] in ("yes", "no")


def test_rows_of_every_kind_reach_a_database_and_a_workbook_as_text(batch, folder, tmp_path):
    key = 'x"); DROP TABLE results; --'
    rows = [["Tickets of May"], [], [key, "body"], ["=1+1", "one"], [], ["чай", "two"]]
    put(folder, {"a.tsv": "\r\n".join(map("\t".join, rows))})
    put(folder, {"b.jsonl": '{"x\\"); DROP TABLE results; --": "@A1", "body": "three"}\n'})
    put_bytes(folder, {"c.xlsx": workbook(May=[[key, "body"], ["-2+3", "four"]])})
    expected = [("a.tsv#4", "=1+1"), ("a.tsv#6", "чай"), ("b.jsonl#1", "@A1"), ("c.xlsx#2", "-2+3")]
    for name in ("t.sqlite", "t.xlsx"):
        assert batch("in", "--column", "body", "--schema", "paid bool", "-o", name).returncode == 0
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database:
        assert [row[:2] for row in database.execute("SELECT * FROM results")] == expected
        assert set(database.execute("SELECT typeof(paid) FROM results")) == {("integer",)}
    header, *cells = (
        CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0).to_python()
    )
    assert header[:4] == ["_source", key, "body", "paid"]
    assert [tuple(row[:2]) for row in cells] == expected


def test_what_does_not_fit_says_so_and_split_finds_the_value_in_its_piece(cli, tiny, tmp_path):
    filler = "The committee met again and talked about the harbour wall at some length.\n\n" * 12
    text = f"{filler}The total is 4821."
    put(tmp_path, {"a.txt": text})
    command = ("batch", tmp_path / "a.txt", "--schema", "total int", "--verbatim")
    command += ("--ctx-size", 200, "--max-tokens", 30, "--model", tiny)
    (refused,) = records_in(cli(*command).stdout)
    assert refused["error"]["kind"] == "too-long"
    assert "200" in refused["error"]["message"] and "--split" in refused["error"]["message"]
    (record,) = records_in(cli(*command, "--split").stdout)
    assert record["value"] == {"total": 4821} and record["notes"][0]["kind"] == "split"
    assert text[slice(*record["fields"]["/total"]["span"])] == "4821"


def test_a_resumed_calibration_subtracts_the_means_that_the_store_kept(batch, tmp_path):
    put(tmp_path, {"a.txt": "".join(f"line {number}\n" for number in range(12))})
    command = ("a.txt", "--lines", *YES_OR_NO, "--calibrate", "-o", "t.csv")
    assert "answered 9 " in batch(*command, "--limit", 9).stderr
    with closing(sqlite3.connect(tmp_path / "t.csv.structgen")) as store, store:
        ((means,),) = store.execute("SELECT value FROM memos")
        assert records_in(means)[0].keys() == {"yes", "no"}
        # No sample would give these, so only the store can be where they come from.
        store.execute("""UPDATE memos SET value = '{"yes": 900, "no": -900}'""")
    assert "answered 3 " in batch(*command).stderr
    chances = [
        result.record.fields[""].probabilities["no"]
        for result in stored(tmp_path / "t.csv").values()
    ]
    assert max(chances[:9]) < 1 and chances[9:] == [1, 1, 1]
