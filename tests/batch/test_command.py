import os
import pty
import shutil
import subprocess
import sys

import pytest

from structgen.batch.store.results import model_in_use
from tests.batch.scripted import csv_rows, put, records_in

YES_OR_NO = ("--choice", "yes", "--choice", "no")


def test_an_untidy_folder_becomes_a_table_and_a_summary_by_cause(batch, folder, tmp_path):
    put(folder, {"2026/b.md": "two", "a.txt": "one", ".hidden": "no", "\x1b[2Jempty.txt": ""})
    put(folder, {"skipped.log": "no"})
    (folder / "loop").symlink_to(".")
    schema = "paid bool, state open|closed"
    done = batch("in", "--glob", "*.txt", "--glob", "*.md", "--schema", schema, "-o", "t.csv")
    rows = csv_rows(tmp_path / "t.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert list(rows[0]) == ["_source", "paid", "state", "_confidence", "_notes", "_error"]
    assert [(row["_source"], row["_error"].partition(":")[0]) for row in rows] == [
        ("\x1b[2Jempty.txt", "empty"),
        ("2026/b.md", ""),
        ("a.txt", ""),
        ("loop", "unreadable"),
    ]
    assert rows[1]["paid"] in ("true", "false") and rows[1]["state"] in ("open", "closed")
    assert "4 documents in t.csv: 2 valid, 2 failed" in done.stderr
    assert "empty: 1" in done.stderr and "unreadable: 1" in done.stderr
    assert "/4 done" in done.stderr and "\x1b" not in done.stderr


def test_rows_carry_their_columns_and_a_trial_is_reused(batch, tmp_path):
    put(tmp_path, {"t.csv": "id;body;answer\n7;one;a\n8;two;b\n9;three;c\n"})
    command = ("t.csv", "--column", "body", *YES_OR_NO, "-o", "out.csv")
    assert "answered 2 " in batch(*command, "--limit", 2).stderr
    assert "answered 1 " in batch(*command).stderr
    rows = csv_rows(tmp_path / "out.csv")
    assert [(row["_source"], row["id"], row["input.answer"]) for row in rows] == [
        ("t.csv#2", "7", "a"),
        ("t.csv#3", "8", "b"),
        ("t.csv#4", "9", "c"),
    ]
    assert {row["answer"] for row in rows} <= {"yes", "no"}


def test_a_rerun_keeps_its_model_and_loads_it_only_for_work(cli, hybrid, folder, tmp_path):
    put(folder, {"a.txt": "one"})
    model = shutil.copy(hybrid, tmp_path / "mine.gguf")
    command = ("batch", folder, *YES_OR_NO, "-o", tmp_path / "t.jsonl")
    assert cli(*command, "--model", "mine.gguf", cwd=tmp_path).returncode == 0
    assert "answered 1 " in cli(*command, "--prompt", "Another task?").stderr
    assert model_in_use(tmp_path / "t.jsonl") == str(model)
    before = (tmp_path / "t.jsonl").read_bytes()
    model.unlink()
    assert cli(*command, "--prompt", "Another task?").returncode == 0
    put(folder, {"a.txt": "changed"})
    assert cli(*command, "--prompt", "Another task?").returncode == 3
    assert (tmp_path / "t.jsonl").read_bytes() == before
    assert "answered 1 " in cli(*command, "--model", hybrid).stderr


def test_retry_failed_redoes_the_failures(batch, folder, tmp_path):
    put(folder, {"a.txt": "one " * 100})
    command = ("in", *YES_OR_NO, "-o", "t.csv")
    assert "too-long: 1" in batch(*command, "--ctx-size", 64).stderr
    assert batch(*command).returncode == 1
    assert batch(*command, "--retry-failed").returncode == 0
    assert csv_rows(tmp_path / "t.csv")[0]["answer"] in ("yes", "no")


def test_someone_elses_file_is_refused_before_any_work_unless_forced(cli, batch, folder, tmp_path):
    put(tmp_path, {"in/a.txt": "one", "t.csv": "mine"})
    refused = cli("batch", "in", "-o", "t.csv", "--model", "none.gguf", cwd=tmp_path)
    assert refused.returncode == 4 and "--force" in refused.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in", "t.csv"}
    assert (tmp_path / "t.csv").read_text() == "mine"
    assert batch("in", *YES_OR_NO, "-o", "t.csv", "--force").returncode == 0
    with (tmp_path / "t.csv").open("a") as file:
        file.write("my own row\n")
    assert batch("in", *YES_OR_NO, "-o", "t.csv").returncode == 4


def test_outputs_in_the_input_folder_are_never_read(batch, hybrid, folder):
    put(folder, {"a.txt": "one"})
    (folder / "link.csv").symlink_to("t.csv")
    for _ in range(2):
        assert "1 document in" in batch("in", *YES_OR_NO, "-o", "in/t.csv").stderr
    assert batch("in/t.csv", *YES_OR_NO, "-o", "in/t.csv", "--force").returncode == 2
    (folder / "link.csv").unlink()
    with (folder / "z.jsonl").open("w") as redirected:
        command = [sys.executable, "-m", "structgen", "batch", folder, *YES_OR_NO, "-m", hybrid]
        subprocess.run(command, stdout=redirected, stderr=subprocess.DEVNULL, check=True)
    assert [record["source"] for record in records_in((folder / "z.jsonl").read_text())] == [
        "a.txt"
    ]


def test_many_gives_a_row_an_item(batch, folder, tmp_path):
    put(folder, {"a.txt": "one"})
    pair = '{"type": "array", "items": {"enum": [1, 2]}, "minItems": 2, "maxItems": 2}'
    schema = f'{{"type": "object", "properties": {{"n": {pair}}}, "required": ["n"]}}'
    bias = ("--logit-bias", "{=50", "--logit-bias", "]=20")
    done = batch("in", "--schema", schema, "--many", "--explode", "n", *bias, "-o", "t.csv")
    assert done.returncode == 0, done.stderr
    assert [row["n"] in ("1", "2") for row in csv_rows(tmp_path / "t.csv")] == [True, True]


def test_stdin_is_one_document_or_a_table(batch):
    (whole,) = records_in(batch("-", *YES_OR_NO, stdin="one\ntwo\n").stdout)
    assert whole["source"] == "stdin" and whole["value"] in ("yes", "no")
    rows = records_in(batch("-", "--column", "b", *YES_OR_NO, stdin="a,b\n1,x\n2,\n3,z\n").stdout)
    assert [(row["input"]["a"], bool(row["error"])) for row in rows] == [
        ("1", False),
        ("2", True),
        ("3", False),
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["in", "-o", "t.txt"], 2, ".csv, .xlsx"),
        (["in", "-o", "t.csv", "--schema", "a, b str[]", "--explode", "a"], 2, "lists are b"),
        (["in/a.csv", "--column", "bdy"], 2, "body"),
        (["nowhere"], 4, "nowhere"),
        (["in", "-o", "nowhere/t.csv"], 4, "Cannot write"),
    ],
)
def test_a_slip_is_refused_before_the_model_is_loaded(cli, tmp_path, arguments, code, message):
    put(tmp_path, {"in/a.csv": "id,body\n1,one\n"})
    done = cli("batch", *arguments, "--model", "none.gguf", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr


def test_a_terminal_gets_a_bar_with_the_rate_and_the_time_left(hybrid, tmp_path):
    put(tmp_path, {"a.txt": "one\ntwo\nthree\n"})
    screen, terminal = pty.openpty()
    arguments = ("a.txt", "--lines", *YES_OR_NO, "-m", hybrid, "-o", "t.csv")
    command = [sys.executable, "-m", "structgen", "batch", *arguments]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stderr=terminal, cwd=tmp_path, env=environment) as process:
        os.close(terminal)
        shown = b"".join(iter(lambda: read_terminal(screen), b"")).decode()
    os.close(screen)
    assert process.returncode == 0
    assert "━" in shown and "3/3 done" in shown and "0:00:00 left" in shown
    assert " a second" in shown or " s each" in shown


def read_terminal(screen):
    try:
        return os.read(screen, 4096)
    except OSError:  # How Linux says that the other side has closed.
        return b""
