import json

from structgen import Constraint, Model, Task
from tests.support.engines import ScriptedEngine

TEXT = {"type": "string"}
NOTE = {"properties": {"note": TEXT, "to": TEXT}, "required": ["note", "to"], "type": "object"}
ORDER = {"properties": {"items": {"type": "array", "items": TEXT}}, "type": "object"}


def run(schema, document, *texts):
    engine = ScriptedEngine(*texts)
    constraint = schema and Constraint.from_schema(schema)
    return Model(engine).run(Task(constraint), document), engine.requests


def test_a_loop_in_a_string_is_broken_and_the_answer_finished():
    record, requests = run(NOTE, "a", '{"note": "Call back' + " very soon" * 99, ', "to": "Ines"}')
    assert record.value == {"note": "Call back very soon", "to": "Ines"}
    assert requests[1].prefill == '{"note": "Call back very soon"'
    assert [(note.kind, "/note" in note.message) for note in record.notes[:1]] == [("loop", True)]
    assert record.fields["/note"].confidence < record.fields["/to"].confidence / 10


def test_a_loop_is_not_cut_inside_an_escape():
    record, _ = run(NOTE, "a", '{"note": "x' + "\\n" * 300, ', "to": ""}')
    assert record.value["note"].strip() == "x"


def test_a_repetition_that_the_document_holds_is_no_loop():
    chorus = "la la la, " * 30 + "end"
    record, requests = run(NOTE, f"Song:\n{chorus}", json.dumps({"note": chorus, "to": ""}))
    assert (record.value["note"], record.notes, len(requests)) == (chorus, (), 1)


def test_a_list_that_grows_without_end_is_an_error_that_names_it():
    record, _ = run(ORDER, "One drink.", '{"items": [' + '"coffee", ' * 500)
    assert record.value is None
    assert record.error.kind == "loop"
    assert "times in /items, and was stopped after" in record.error.message
    assert "Bound it with maxItems" in record.error.message
    assert record.partial in ({"items": ["coffee"]}, {"items": ["coffee"] * 2})


def test_advice_does_not_ask_for_a_bound_that_is_there():
    schema = {"type": "array", "items": TEXT, "maxItems": 5000}
    record, _ = run(schema, "One drink.", "[" + '"coffee", ' * 500)
    assert "Lower its maxItems" in record.error.message


def test_identical_items_that_the_document_holds_are_all_kept():
    record, _ = run(ORDER, "1 Coffee\n" * 60, json.dumps({"items": ["coffee"] * 60}))
    assert (record.value, record.notes) == ({"items": ["coffee"] * 60}, ())


def test_identical_items_in_a_bounded_list_are_kept_with_a_note():
    schema = {"type": "array", "items": TEXT, "maxItems": 40}
    record, _ = run(schema, "One drink.", json.dumps(["coffee"] * 40))
    assert record.value == ["coffee"] * 40
    assert [note.kind for note in record.notes] == ["repeats", "ungrounded"]


def test_free_text_that_loops_is_an_error():
    record, _ = run(None, "a", "I am sure. " * 99)
    assert record.error.kind == "loop"


def test_a_repetition_that_the_pattern_demands_is_no_loop(hybrid):
    with Model.load(hybrid) as model:
        assert model.run(Task(Constraint.from_regex("(ab){150}")), "a").value == "ab" * 150
