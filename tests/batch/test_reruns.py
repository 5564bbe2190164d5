import threading
from decimal import Decimal
from unittest import mock

import pytest

from structgen import Constraint, Inputs, Model, Task, run_batch, stream_batch
from structgen.batch.store.results import model_in_use
from structgen.batch.store.run_config import RunConfig
from structgen.batch.store.writer import StoreWriter
from structgen.errors import InputError, ModelError, OutputError
from structgen.records import Failure, Record
from tests.batch.scripted import ScriptedModel, put, shout, stopping_at
from tests.support.documents import pdf, placed


def table(folder, *texts):
    put(folder, {"t.csv": "id,body\n" + "".join(f"{n},{t}\n" for n, t in enumerate(texts))})


def test_a_rerun_with_nothing_to_do_reads_no_file_and_opens_no_model(scripted, folder):
    put(folder, {"a.txt": "one", "b.txt": "two", "empty.txt": ""})
    scripted.run(folder)
    before = scripted.output.read_bytes()
    (folder / "a.txt").touch()
    summary = scripted.run(folder)
    assert (scripted.read, scripted.model.was_used) == ([], False)
    assert (summary.finished, summary.answered, summary.failures) == (3, 0, {"empty": 1})
    assert scripted.output.read_bytes() == before


def test_changed_and_new_files_are_done_moved_ones_are_not_and_gone_ones_leave(scripted, folder):
    put(folder, {"a.txt": "one", "b.txt": "two", "c.txt": "three", "d.txt": "four"})
    scripted.run(folder)
    put(folder, {"a.txt": "uno", "e.txt": "five"})
    (folder / "b.txt").unlink()
    (folder / "c.txt").rename(folder / "z.txt")
    scripted.run(folder)
    assert (scripted.asked, scripted.read) == (["uno", "five"], ["a.txt", "e.txt"])
    assert scripted.values() == [
        ("a.txt", "UNO"),
        ("d.txt", "FOUR"),
        ("e.txt", "FIVE"),
        ("z.txt", "THREE"),
    ]


def test_the_text_of_a_file_that_has_gone_leaves_the_store(scripted, folder):
    put(folder, {"a.txt": "keep", "b.txt": "a private matter"})
    scripted.run(folder)
    store = scripted.output.with_name("out.jsonl.structgen")
    assert b"a private matter" in store.read_bytes()
    (folder / "b.txt").unlink()
    scripted.run(folder)
    assert b"a private matter" not in store.read_bytes()


def test_a_row_inserted_at_the_top_is_the_only_one_done(scripted, folder):
    table(folder, "one", "two")
    scripted.run(folder, column=["body"])
    table(folder, "zero", "one", "two")
    scripted.run(folder, column=["body"])
    assert scripted.asked == ["zero"]
    assert [(r["source"], r["input"]["id"], r["value"]) for r in scripted.records()] == [
        ("t.csv#2", "0", "ZERO"),
        ("t.csv#3", "1", "ONE"),
        ("t.csv#4", "2", "TWO"),
    ]


def test_equal_lines_each_get_and_keep_an_answer_of_their_own(scripted, folder):
    put(folder, {"a.txt": "again\n" * 300})
    for _ in range(2):
        scripted.run(folder, lines=True, respond=lambda _: Record(value=len(scripted.asked)))
        assert [value for _, value in scripted.values()] == list(range(1, 301))


@pytest.mark.parametrize("change", [{"task": "other"}, {"model": "other"}])
def test_another_task_or_model_redoes_all_and_going_back_is_free(scripted, folder, change):
    put(folder, {"a.txt": "one"})
    scripted.run(folder)
    scripted.run(folder, respond=lambda _: Record(value="new"), **change)
    assert (scripted.values(), scripted.read) == ([("a.txt", "new")], [])
    scripted.run(folder)
    assert (scripted.values(), scripted.asked) == ([("a.txt", "ONE")], [])


def test_other_reading_options_read_again_and_redo_what_reads_differently(scripted, folder):
    table(folder, "one")
    scripted.run(folder, column=["body"])
    scripted.run(folder, column=["id"])
    assert scripted.asked == ["0"]
    scripted.run(folder, ocr="eng")
    scripted.run(folder, ocr="deu")
    assert (scripted.read, scripted.asked) == (["t.csv"], [])


def test_a_trial_is_reused_by_the_full_run_and_hides_none_of_its_results(scripted, folder):
    table(folder, "one", "two", "three")
    put(folder, {"u.csv": "id,body\n9,four\n"})
    scripted.run(folder, column=["body"], limit=2)
    assert [value for _, value in scripted.values()] == ["ONE", "TWO"]
    scripted.run(folder, column=["body"])
    assert scripted.asked == ["three", "four"]
    table(folder, "zero", "one", "two", "three")
    scripted.run(folder, column=["body"], limit=1)
    assert [value for _, value in scripted.values()] == ["ZERO", "ONE", "TWO", "THREE", "FOUR"]


def test_a_trial_of_another_task_costs_the_first_task_nothing(scripted, folder):
    put(folder, {"a.txt": "one", "b.txt": "two"})
    scripted.run(folder)
    scripted.run(folder, task="other", limit=1)
    assert len(scripted.records()) == 2
    scripted.run(folder)
    assert (len(scripted.records()), scripted.asked, scripted.read) == (2, [], [])


def test_failures_stand_until_they_are_retried(scripted, folder):
    put(folder, {"a.txt": "one", "b.txt": "two", "empty.txt": ""})
    failure = Record(error=Failure("timeout", "Too slow."))
    scripted.run(folder, respond=lambda d: failure if "two" in d.text else shout(d))
    assert scripted.run(folder).failures == {"timeout": 1, "empty": 1}
    assert scripted.run(folder, retry_failed=True).failures == {"empty": 1}
    assert (scripted.asked, scripted.read) == (["two"], ["empty.txt"])


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ModelError("The server has gone.")])
def test_a_stopped_rerun_writes_new_and_earlier_results(scripted, folder, error):
    put(folder, {"c.txt": "three", "d.txt": "four"})
    scripted.run(folder)
    put(folder, {"a.txt": "one", "b.txt": "two"})
    with pytest.raises(type(error)):
        scripted.run(folder, respond=stopping_at("two", error))
    assert [source for source, _ in scripted.values()] == ["a.txt", "c.txt", "d.txt"]


def test_a_mistyped_model_or_an_empty_folder_changes_nothing(scripted, folder, tmp_path):
    put(folder, {"a.txt": "one"})
    scripted.run(folder)
    with pytest.raises(ModelError):
        scripted.run(folder, model="slip", respond=stopping_at("one", ModelError("No such.")))
    with pytest.raises(InputError, match="no documents"):
        scripted.run(folder, glob=["*.pdf"])
    assert model_in_use(scripted.output) == "model"
    assert scripted.values() == [("a.txt", "ONE")]
    assert [result.record.value for result in scripted.stored()] == ["ONE"]


def test_an_output_that_is_saved_during_the_run_is_left_and_no_answer_is_lost(scripted, folder):
    put(folder, {"a.txt": "one"})

    def save_meanwhile(document):
        scripted.output.write_text("mine")
        return shout(document)

    with pytest.raises(OutputError, match="force=True"):
        scripted.run(folder, respond=save_meanwhile)
    assert scripted.output.read_text() == "mine"
    scripted.run(folder, force=True)
    assert (scripted.values(), scripted.asked) == ([("a.txt", "ONE")], [])


def test_memos_belong_to_one_task_and_outlive_the_run(tmp_path):
    recalled = []
    for task in ("first", "first", "second"):
        with StoreWriter(tmp_path / "t.structgen", RunConfig(task, "model")) as store:
            recalled.append(store.recall("means"))
            store.remember("means", {"yes": -0.25})
    assert recalled == [None, {"yes": Decimal("-0.25")}, None]


def test_a_table_that_is_rewritten_during_the_run_is_read_anew_by_the_next(scripted, folder):
    table(folder, "one", "two")
    put(folder, {"u.csv": "id,body\n1,last\n"})
    name_file = StoreWriter.name_file

    def rewrite_once_listed(*arguments):
        name_file(*arguments)
        table(folder, "new")

    with (
        mock.patch.object(StoreWriter, "name_file", rewrite_once_listed),
        pytest.raises(InputError, match=r"t\.csv changed"),
    ):
        scripted.run(folder, column="body")
    assert scripted.values() == [("u.csv#2", "LAST")]
    scripted.run(folder, column="body")
    assert scripted.values() == [("t.csv#2", "NEW"), ("u.csv#2", "LAST")]


def test_records_that_finish_out_of_order_are_streamed_in_order(folder):
    put(folder, {"a.txt": "one\ntwo\nthree\n"})

    class Shuffling(ScriptedModel):
        def as_completed(self, task, documents):
            pulled = []
            thread = threading.Thread(target=lambda: pulled.extend(documents))
            thread.start()
            thread.join()
            return ((position, shout(pulled[position])) for position in (2, 0, 1))

    records = stream_batch(Task(), Inputs(folder, lines=True), Shuffling())
    assert [record.value for record in records] == ["ONE", "TWO", "THREE"]


def test_the_callback_hears_of_each_document_and_last_of_the_summary(folder, tmp_path):
    put(folder, {"a.txt": "one", "b.txt": "two", "empty.txt": ""})
    heard = []
    summary = run_batch(Task(), folder, tmp_path / "t.csv", ScriptedModel(), progress=heard.append)
    counts = [(each.done, each.answered, each.total) for each in heard]
    assert counts == [(0, 0, 3), (1, 1, 3), (2, 2, 3), (3, 2, 3), (3, 2, 3)]
    assert [each.summary for each in heard[-2:]] == [None, summary]


def test_a_loaded_model_and_its_name_are_the_same_model_to_a_batch(hybrid, folder, tmp_path):
    put(folder, {"a.txt": "one"})
    task, output = Task(Constraint.from_choices(["yes", "no"])), str(tmp_path / "t.csv")
    with Model.load(hybrid) as model:
        assert run_batch(task, folder, output, model).answered == 1
        assert model.run(task, "It is still open.").value in ("yes", "no")
    assert run_batch(task, folder, output, hybrid).answered == 0


def test_a_rerun_from_stored_text_still_has_the_places_of_its_words(scripted, folder):
    (folder / "a.pdf").write_bytes(pdf(placed("Total 96")))
    seen = []
    for task in ("first", "second"):
        scripted.run(folder, task=task, respond=lambda d: seen.append(d.boxes) or shout(d))
    assert scripted.read == [] and seen[0] and seen[0] == seen[1]
