"""Rows stay in a table through trials and interruptions, and the summary names any that leave."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from structgen import Constraint, export_results
from structgen.batch.store.corrections import ReviewStatus
from structgen.batch.store.reviews import Reviews
from structgen.errors import FailureKind
from structgen.records import Failure, Record
from tests.batch.running import PATIENCE_SECONDS, wait_for_results
from tests.batch.scripted import answering, csv_rows, object_of, put, shout, stopping_at

YES_OR_NO = ("--choice", "yes", "--choice", "no")
FILES = {"a.txt": "one", "b.txt": "two", "c.txt": "three"}


def marked(scripted):
    return [
        (record["value"], any(note["kind"] == "earlier" for note in record["notes"]))
        for record in scripted.records()
    ]


def test_a_trial_of_another_task_keeps_and_marks_the_other_rows(scripted, folder):
    put(folder, FILES)
    scripted.run(folder)
    summary = scripted.run(folder, task="new", limit=1, respond=answering("new"))
    assert marked(scripted) == [("new", False), ("TWO", True), ("THREE", True)]
    assert (summary.earlier, summary.removed) == (2, 0) and "earlier" in summary.warnings[0]
    summary = scripted.run(folder, task="new", respond=answering("new"))
    assert (marked(scripted), summary.warnings) == ([("new", False)] * 3, [])


def test_an_interrupted_run_keeps_rows_of_the_old_task_and_of_files_that_changed_or_went(
    scripted, folder
):
    put(folder, FILES | {"d.txt": "four"})
    scripted.run(folder)
    put(folder, {"b.txt": "dos"})
    (folder / "d.txt").unlink()
    with pytest.raises(KeyboardInterrupt):
        scripted.run(folder, task="new", respond=stopping_at("dos"))
    assert marked(scripted) == [("ONE", False), ("TWO", True), ("THREE", True), ("FOUR", True)]
    assert scripted.run(folder, task="new").removed == 1
    assert marked(scripted) == [("ONE", False), ("DOS", False), ("THREE", False)]


def test_a_trial_with_another_column_path_or_limit_keeps_every_row(scripted, folder):
    put(folder, {"t.csv": "x,y\na,1\nb,2\nc,3\n", "u.csv": "x,y\nd,4\n"})
    scripted.run(folder / "t.csv", column="x", limit=3)
    assert scripted.run(folder / "t.csv", column="x", limit=1).finished == 3
    scripted.run(folder / "u.csv", column="x", limit=1)
    scripted.run(folder, column="y", limit=1)
    assert marked(scripted) == [("1", False), ("B", True), ("C", True), ("D", False)]


def test_an_earlier_answer_of_another_shape_is_still_in_the_table(scripted, folder, tmp_path):
    put(folder, FILES)
    scripted.run(folder)
    scripted.constraint = Constraint.from_schema(object_of(n={"type": "integer"}))
    scripted.run(folder, task="new", limit=1, respond=answering({"n": 1}))
    export_results(scripted.output, tmp_path / "t.csv")
    rows = [(row["n"], row["answer"]) for row in csv_rows(tmp_path / "t.csv")]
    assert rows == [("1", ""), ("", "TWO"), ("", "THREE")]


def test_a_trial_from_stdin_keeps_the_rows_and_a_full_run_names_those_that_leave(batch, tmp_path):
    def rows_after(text, *options):
        said = batch("-", "--lines", *YES_OR_NO, "-o", "t.csv", *options, stdin=text).stderr
        return [(row["_source"], row["input"]) for row in csv_rows(tmp_path / "t.csv")], said

    full, _ = rows_after("one\ntwo\n")
    assert rows_after("one\ntwo\n", "--limit", 1)[0] == full
    kept = [("stdin#1", "new"), ("stdin#1 (earlier)", "one"), ("stdin#2", "two")]
    assert rows_after("new\n", "--limit", 1)[0] == kept
    rows, said = rows_after("new\n")
    assert rows == kept[:1] and "2 rows left the output" in said and "have them back" in said


def test_files_that_leave_are_counted_and_renamed_or_edited_ones_are_not(scripted, folder):
    put(folder, FILES | {"copy.txt": "one", "d.md": "four"})
    scripted.run(folder)
    (folder / "copy.txt").unlink()
    (folder / "b.txt").rename(folder / "z.txt")
    put(folder, {"c.txt": "edited"})
    summary = scripted.run(folder, glob="*.txt")
    assert summary.removed == 2 and ": copy.txt, d.md." in summary.warnings[0]
    assert scripted.run(folder, glob="*.txt").warnings == []


def test_valid_answers_that_give_way_to_failures_are_counted_and_come_back(scripted, folder):
    put(folder, FILES)
    scripted.run(folder)
    failure = Record(error=Failure(FailureKind.TIMEOUT, "Too slow."))
    summary = scripted.run(
        folder, task="new", respond=lambda d: failure if "t" in d.text else shout(d)
    )
    assert "2 valid answers gave way to a failure: b.txt, c.txt" in summary.warnings[0]
    summary = scripted.run(folder)
    assert (summary.failures, summary.answered, summary.warnings) == ({}, 0, [])


def test_another_format_takes_the_answers_and_later_corrections_of_the_first(scripted, folder):
    put(folder, FILES)
    first = scripted.output
    scripted.run(folder)
    scripted.output = first.with_suffix(".csv")
    scripted.run(folder)
    assert (scripted.asked, scripted.read) == ([], [])
    with Reviews(first) as reviews:
        reviews.save(scripted.stored()[0].key, "Uno", ReviewStatus.CHECKED)
    scripted.run(folder)
    assert [row["answer"] for row in csv_rows(scripted.output)] == ["Uno", "TWO", "THREE"]
    scripted.output = first.with_suffix(".xlsx")
    assert scripted.run(folder / "a.txt", task="unrelated").corrections == 0


def test_a_model_file_that_is_written_anew_is_a_new_model_and_a_touched_one_is_not(
    scripted, folder, tmp_path
):
    put(folder, FILES)
    model, answered = tmp_path / "mine.gguf", []
    for weights in (b"first", b"first", b"other", b"first"):
        model.write_bytes(bytes(50_000) + weights)
        answered.append(scripted.run(folder, model=model).answered)
    assert answered == [3, 0, 3, 0]


def test_a_column_with_one_value_in_nearly_every_row_is_named(scripted, folder):
    put(folder, {"a.txt": "".join(f"ticket {number}\n" for number in range(12))})
    text = {"type": "string"}
    schema = object_of(order=text, title=text, kind={"const": "ticket"}, absent=text)
    scripted.constraint = Constraint.from_schema(schema)

    def respond(document):
        order = "A-7" if document.text == "ticket 7" else "12345"
        return Record(value={"order": order, "title": document.text, "kind": "ticket"})

    (warning,) = scripted.run(folder, lines=True, respond=respond).warnings
    assert warning.startswith('order is "12345" in 11 of 12 rows.')


@pytest.mark.parametrize("command", [("run", "Hello?"), ("eval", "labels.jsonl")])
def test_run_and_eval_keep_off_a_batchs_output_and_its_store(
    command, scripted, folder, cli, tmp_path
):
    put(tmp_path, {"in/a.txt": "one", "labels.jsonl": '{"text": "a", "gold": "b"}'})
    scripted.run(folder)
    (tmp_path / "link.jsonl").symlink_to("out.jsonl")
    for name in ("link.jsonl", "out.jsonl.structgen"):
        done = cli(*command, "--model", "none.gguf", "-o", name, cwd=tmp_path)
        assert done.returncode == 4 and "belongs to a batch" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_a_log_that_cannot_be_written_does_not_stop_a_batch(hybrid, folder, tmp_path):
    put(folder, FILES)
    arguments = ("batch", folder, *YES_OR_NO, "-m", hybrid, "-o", tmp_path / "t.csv")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "structgen", *arguments], stderr=full)
    assert (done.returncode, len(csv_rows(tmp_path / "t.csv"))) == (0, 3)


def test_a_hang_up_writes_what_is_finished(start, hybrid, tmp_path):
    output = tmp_path / "t.csv"
    arguments = ("batch", "-", "--lines", *YES_OR_NO, "-m", hybrid, "-o", output)
    process = start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    print("one", file=process.stdin, flush=True)
    wait_for_results(process, output, 1)
    process.stderr.close()
    process.send_signal(signal.SIGHUP)
    assert process.wait(PATIENCE_SECONDS) == 128 + signal.SIGHUP
    assert len(csv_rows(output)) == 1
