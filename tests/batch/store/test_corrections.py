import sqlite3
import threading
from contextlib import closing
from datetime import date

import pytest
from python_calamine import CalamineWorkbook

from structgen import Constraint, export_results
from structgen.batch.export.formats import refresh_output
from structgen.batch.store.corrections import ReviewStatus
from structgen.batch.store.reviews import Reviews, RevisionConflictError
from structgen.errors import FailureKind, InvalidAnswerError
from structgen.records import Failure, FieldReport, Note, NoteKind, Record
from tests.batch.scripted import answering, csv_rows, list_of, object_of, put

CHECKED, IN_PROGRESS = ReviewStatus.CHECKED, ReviewStatus.IN_PROGRESS
TEXT, NUMBER = {"type": "string"}, {"type": "number", "minimum": 0}
FIELDS = {"vendor": TEXT, "total": NUMBER}
WRONG, RIGHT = {"vendor": "Alder", "total": 9}, {"vendor": "Alder", "total": 96}


@pytest.fixture
def batch(scripted, folder):
    """Runs a batch on `a.txt` with these fields, in which the model gives this answer."""
    put(folder, {"a.txt": "Alder, 96"})

    def run(answer=WRONG, fields=FIELDS, **options):
        scripted.constraint = Constraint.from_schema(object_of(**fields))
        respond = answering(answer) if isinstance(answer, dict) else lambda _: answer
        return scripted.run(folder, respond=respond, **{"task": str(fields), **options})

    return run


@pytest.fixture
def save(scripted):
    def save(value, status=CHECKED, source="a.txt", **options):
        (key,) = [each.key for each in scripted.stored() if each.record.source == source]
        with Reviews(scripted.output) as reviews:
            return reviews.save(key, value, status, **options)

    return save


def test_a_correction_outlasts_a_new_name_model_and_prompt(batch, save, scripted, folder):
    batch()
    save(RIGHT)
    (folder / "a.txt").rename(folder / "z.txt")
    for change in ({}, {"model": "other"}, {"task": "other"}):
        assert batch({"vendor": "Elder", "total": 1}, **change).corrections == 1
        assert scripted.values() == [("z.txt", RIGHT)]


def test_a_correction_outlasts_a_change_in_how_its_file_reads(batch, save, scripted, folder):
    (folder / "a.txt").write_bytes("Zoë, 96".encode("cp1252"))
    batch(encoding="cp1251")
    save(RIGHT)
    batch(encoding="cp1252")
    assert (scripted.asked, scripted.values()) == (["Zoë, 96"], [("a.txt", RIGHT)])


def test_a_file_that_comes_back_has_its_corrections_and_one_that_changed_does_not(
    batch, save, scripted, folder
):
    batch()
    save(RIGHT)
    put(folder, {"a.txt": "Another invoice"})
    (warning,) = batch().warnings
    assert "no longer apply" in warning and scripted.values() == [("a.txt", WRONG)]
    put(folder, {"a.txt": "Alder, 96"})
    batch()
    assert scripted.values() == [("a.txt", RIGHT)]


def test_a_new_field_is_answered_and_unchecked_at_any_depth(batch, save, scripted):
    def fields(**more):
        return {"to": object_of(name=TEXT, **more), "items": list_of(what=TEXT, **more), **more}

    batch({"to": {"name": "Lee"}, "items": [{"what": "junk"}, {"what": "tea"}]}, fields())
    save({"to": {"name": "Li"}, "items": [{"what": "tea"}]})
    items = [{"what": "junk", "code": "J"}, {"what": "tea", "code": "T"}]
    batch({"to": {"name": "Lee", "code": "L"}, "items": items, "code": "X"}, fields(code=TEXT))
    (result,) = scripted.stored()
    assert result.record.value == {
        "to": {"name": "Li", "code": "L"},
        "items": [{"what": "tea", "code": "T"}],
        "code": "X",
    }
    assert result.unchecked == ("/to/code", "/items/*/code", "/code")
    assert result.status is IN_PROGRESS


def test_a_correction_that_no_longer_fits_is_named_and_the_others_hold(batch, save, scripted):
    batch(fields={**FIELDS, "tax": NUMBER})
    save({"vendor": "Birch", "total": 96, "tax": 16})
    summary = batch(fields={"vendor": TEXT, "total": {"type": "number", "maximum": 50}})
    (record,) = scripted.records()
    assert record["value"] == {"vendor": "Birch", "total": 9}
    assert [note["kind"] for note in record["notes"]] == ["corrected", "stale-correction"]
    assert "at most 50, not 96" in record["notes"][1]["message"]
    assert "/total no longer fits" in summary.warnings[0] and "a.txt" in summary.warnings[0]
    assert "no longer has tax" in summary.warnings[1]
    batch(fields={**FIELDS, "tax": NUMBER})
    assert scripted.values() == [("a.txt", {"vendor": "Birch", "total": 96, "tax": 16})]


def test_a_value_that_was_removed_cannot_make_a_row_invalid(batch, save, scripted, folder):
    batch()
    save({"vendor": "Birch"})
    scripted.constraint = Constraint.from_schema(object_of(**FIELDS) | {"required": ["total"]})
    scripted.run(folder, respond=answering(WRONG), task="strict")
    (result,) = scripted.stored()
    assert (result.record.value, list(result.misfits)) == ({**WRONG, "vendor": "Birch"}, ["/total"])


def test_a_corrected_value_loses_its_confidence_and_notes_and_the_others_keep_theirs(batch, save):
    notes = (
        Note(NoteKind.NUMBER, "It was 0.09.", fields=("/total",)),
        Note(NoteKind.GUESS, "As the first release put it, /total is a guess."),
        Note(NoteKind.GUESS, "It is not in the text.", fields=("/vendor",)),
    )
    reports = {"/vendor": FieldReport(0.8, (0, 5)), "/total": FieldReport(0.1, (7, 8))}
    batch(Record(value=WRONG, fields=reports, notes=notes))
    result = save(RIGHT, IN_PROGRESS)
    assert result.record.fields == {"/vendor": reports["/vendor"]}
    assert result.record.notes == (notes[2], Note(NoteKind.CORRECTED, "total."))
    assert (result.unchecked, result.answer.value) == (("/vendor",), WRONG)
    assert save(RIGHT).record.notes == (Note(NoteKind.CORRECTED, "total."),)
    assert save(None, ReviewStatus.UNCHECKED).record == result.answer


def test_an_invalid_value_is_refused_as_right_and_left_out_of_work_in_progress(batch, save):
    batch()
    edited = {"vendor": "Birch", "total": -1}
    with pytest.raises(InvalidAnswerError, match="/total must be at least 0"):
        save(edited)
    result = save(edited, IN_PROGRESS, draft={"typed": "-1"})
    assert (result.record.value, result.draft) == ({**WRONG, "vendor": "Birch"}, {"typed": "-1"})


def test_each_unreadable_file_is_filled_in_on_its_own_and_fails_until_it_is_marked(
    batch, save, scripted, folder, tmp_path
):
    put(folder, {"x.pdf": "%PDF-1.4 one", "y.pdf": "%PDF-1.4 two", "e.txt": "", "f.txt": ""})
    batch()
    assert save({"total": 5}, IN_PROGRESS, "x.pdf").record.error
    save(RIGHT, source="y.pdf")
    save(WRONG, source="e.txt")
    (folder / "y.pdf").rename(folder / "z.pdf")
    batch(fields={**FIELDS, "tax": NUMBER})
    export_results(scripted.output, tmp_path / "t.csv")
    rows = [(r["_source"], r["total"], bool(r["_error"])) for r in csv_rows(tmp_path / "t.csv")]
    assert rows[1:] == [
        ("e.txt", "9", False),
        ("f.txt", "", True),
        ("x.pdf", "5", True),
        ("z.pdf", "96", False),
    ]


def test_a_partial_answer_is_stored_and_is_in_no_cell(batch, scripted, tmp_path):
    batch(Record(error=Failure(FailureKind.LOOP, "It ran on."), partial={"vendor": "Alder"}))
    assert scripted.records()[0]["partial"] == {"vendor": "Alder"}
    export_results(scripted.output, tmp_path / "t.csv")
    assert csv_rows(tmp_path / "t.csv")[0]["vendor"] == ""


def test_of_two_editors_the_later_is_told_what_the_first_saved(batch, save):
    batch()
    save(RIGHT, revision=0)
    with pytest.raises(RevisionConflictError) as conflict:
        save(WRONG, revision=0)
    assert (conflict.value.current.record.value, conflict.value.current.revision) == (RIGHT, 1)


def test_corrections_made_while_a_batch_runs_are_all_in_its_output(batch, scripted, folder):
    put(folder, {f"old-{n:02}.txt": f"old {n}" for n in range(40)})
    batch()
    keys = [each.key for each in scripted.stored()]
    put(folder, {f"z-{n}.txt": f"new {n}" for n in range(40)})
    with Reviews(scripted.output) as reviews:
        editor = threading.Thread(target=lambda: [reviews.save(k, RIGHT, CHECKED) for k in keys])
        before = reviews.version()

        def respond(document):
            if len(scripted.asked) in (1, 40):
                editor.start() if len(scripted.asked) == 1 else editor.join()
            return Record(value=WRONG)

        scripted.run(folder, respond=respond, task=str(FIELDS))
        assert reviews.version() != before
    assert [value for _, value in scripted.values()] == [RIGHT] * 41 + [WRONG] * 40


def test_the_batchs_own_output_is_brought_up_to_date(batch, save, scripted):
    batch()
    save(RIGHT)
    refresh_output(scripted.output.with_name("out.jsonl.structgen"))
    assert scripted.values() == [("a.txt", RIGHT)]


def test_dates_are_date_cells_in_a_workbook_and_text_elsewhere(batch, scripted, tmp_path):
    day = {"type": "string", "format": "date"}
    answer = {"due": "2026-02-09", "born": "1850-01-02", "code": "2026-02-09"}
    batch(answer, {"due": day, "born": day, "code": TEXT})
    for name in ("t.xlsx", "t.sqlite"):
        export_results(scripted.output, tmp_path / name)
    _, cells = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0).to_python()
    assert cells[1:4] == [date(2026, 2, 9), "1850-01-02", "2026-02-09"]
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database:
        assert database.execute("SELECT due FROM results").fetchall() == [("2026-02-09",)]
