import os
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from structgen import ModelSpec, Task, correct, export_results, run_batch
from structgen.batch.store.database import store_path
from structgen.batch.store.results import Results
from structgen.errors import InputError, OutputError
from structgen.records import Record
from tests.batch.scripted import ScriptedBatch, ScriptedModel, csv_rows, put, shout


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.fixture
def version_1(scripted, folder):
    script = Path(__file__).with_name("store_version_1.sql").read_text()
    execute(store_path(scripted.output), script)
    put(folder, {"orders.csv": "id,body\n1,Tea for 7.50\n2,\n3,Too slow\n"})
    return scripted.output


def test_a_store_of_version_1_is_exported(version_1, cli, tmp_path):
    assert cli("export", version_1, "--output", tmp_path / "t.csv").returncode == 0
    rows = csv_rows(tmp_path / "t.csv")
    assert [(r["_source"], r["id"], r["total"], r["_confidence"]) for r in rows] == [
        ("orders.csv#2", "1", "7.50", "0.9"),
        ("orders.csv#3", "2", "", ""),
        ("orders.csv#4", "3", "", ""),
    ]
    assert [row["_error"].partition(":")[0] for row in rows] == ["", "empty", "timeout"]


def test_a_store_of_version_1_is_resumed(version_1, scripted, folder):
    assert scripted.run(folder, column=["body"]).finished == 3
    assert (scripted.read, scripted.asked) == ([], [])
    put(folder, {"orders.csv": "id,body\n0,New\n1,Tea for 7.50\n"})
    scripted.run(folder, column=["body"])
    assert scripted.asked == ["New"]


def test_a_batch_of_the_first_release_gives_the_same_table_with_nothing_answered(cli, tmp_path):
    """The first release made the folder `version_1` with this command. Never make it anew."""
    folder = shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "copy")
    before = (folder / "bookings.csv").read_bytes()
    command = ("batch", "bookings", "--task", "task.yaml", "--model", "tiny", "-o", "bookings.csv")
    done = cli(*command, cwd=folder)
    assert "2 valid, 1 failed. The model answered 0 " in done.stderr
    assert (folder / "bookings.csv").read_bytes() == before


def test_a_store_of_the_first_release_takes_corrections_that_outlast_a_rename(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "copy")
    put(
        folder,
        {"edited.csv": "_source,guest,nights,total\nb.txt,Omar Haddad,4,190\nempty.txt,Ann,1,9\n"},
    )
    report = correct(folder / "bookings.csv", folder / "edited.csv")
    assert (len(report.changes), report.problems) == (4, [])
    (folder / "bookings/b.txt").rename(folder / "bookings/z.txt")
    batch = ScriptedBatch(folder)
    batch.output = folder / "bookings.csv"
    with Results(batch.output) as results:
        batch.constraint, config = results.config.compiled, results.config
    summary = batch.run(folder / "bookings", task=config.task, model="tiny", ocr="eng", vision=True)
    assert (summary.answered, summary.removed) == (0, 0)
    rows = [(row["_source"], row["nights"]) for row in csv_rows(batch.output)]
    assert rows == [("a.txt", "3"), ("empty.txt", "1"), ("z.txt", "4")]


def test_an_upgrade_that_fails_midway_leaves_the_store_as_it_was(version_1):
    store = store_path(version_1)
    execute(store, "CREATE TABLE published (in_the_way)")
    before = store.read_bytes()
    with pytest.raises(OutputError):
        Results(version_1)
    assert store.read_bytes() == before


def test_a_store_that_cannot_be_written_is_exported_with_corrections_and_left_alone(
    version_1, tmp_path, monkeypatch
):
    store, access = store_path(version_1), os.access
    before = store.read_bytes()
    # Permissions would not stop root, who runs these tests in some containers.
    monkeypatch.setattr(os, "access", lambda path, mode: path != store and access(path, mode))
    put(tmp_path, {"fixes.jsonl": '{"source": "orders.csv#2", "gold": {"total": 8}}'})
    for fixes, total in ((None, "7.50"), (tmp_path / "fixes.jsonl", "8")):
        export_results(version_1, tmp_path / "t.csv", corrections=fixes, force=True)
        assert csv_rows(tmp_path / "t.csv")[0]["total"] == total
    assert store.read_bytes() == before


def test_a_batch_keeps_its_type_of_weights_and_the_first_release_had_q8_0(
    version_1, folder, tmp_path, monkeypatch
):
    asked, chosen = [], ["BF16", "Q4_0"]

    def load(spec, ui):
        asked.append(spec.weight_type)
        model = ScriptedModel()
        model.spec = replace(spec, weight_type=spec.weight_type or chosen.pop(0))
        return model

    monkeypatch.setattr(ModelSpec, "load", load)
    for output, prompt in (
        (version_1, "a"),
        (tmp_path / "new.csv", "a"),
        (tmp_path / "new.csv", "b"),
    ):
        run_batch(Task(None, prompt), folder, output, "model")
    assert asked == ["Q8_0", None, "BF16"]


def test_results_come_in_order_with_their_text(version_1):
    with Results(version_1) as results:
        assert [result.text for result in results] == ["Tea for 7.50", "", "Too slow"]
        assert results.config.model == "model"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 3"), "version 3.*Upgrade"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not a store"),
        (lambda path: path.write_text("My notes\n" * 99), "not a store"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_store_is_refused_and_left_alone(
    version_1, scripted, folder, spoil, message
):
    store = store_path(version_1)
    spoil(store)
    before = store.read_bytes()
    with pytest.raises(InputError, match=message):
        scripted.run(folder)
    with pytest.raises(InputError, match=message):
        Results(version_1)
    assert store.read_bytes() == before


def test_only_its_owner_can_read_a_store_and_its_journals(scripted, folder, tmp_path):
    put(folder, {"a.txt": "private"})
    modes = {}

    def look(document):
        modes.update({p.name: stat.S_IMODE(p.stat().st_mode) for p in tmp_path.glob("*structgen*")})
        return shout(document)

    scripted.run(folder, respond=look)
    assert modes["out.jsonl.structgen-wal"] == 0o600
    assert not any(mode & 0o077 for mode in modes.values())
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out.jsonl", "out.jsonl.structgen"}


def test_an_output_keeps_its_permissions_and_its_link(scripted, folder, tmp_path):
    put(folder, {"a.txt": "one"})
    scripted.output.symlink_to(tmp_path / "real.jsonl")
    scripted.run(folder)
    scripted.output.chmod(0o640)
    scripted.run(folder)
    assert scripted.output.is_symlink()
    assert stat.S_IMODE(scripted.output.stat().st_mode) == 0o640


def test_text_that_utf8_cannot_hold_does_not_stop_a_batch(scripted, folder):
    put(folder, {"a.jsonl": '{"body": "half \\ud800", "\\udc00": 1}\n'})
    scripted.run(folder, column=["body"], respond=lambda _: Record(value="\ud800\u2028\x9b"))
    assert scripted.values() == [("a.jsonl#1", "\ufffd\u2028\x9b")]
