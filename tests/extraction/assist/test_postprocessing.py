"""Numbers and dates that the grammar garbled are mended, and no others are touched."""

import pytest

from structgen import Model, Task
from structgen.text import exact_json
from tests.support.engines import ScriptedEngine


def needing(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)[:1]}


def total(document, text, *, locale=None, scores=None, **keywords):
    schema = needing(total={"type": "number", **keywords})
    record = Model(ScriptedEngine(text, scores=scores)).run(Task(schema, locale=locale), document)
    return exact_json.dumps(record.value["total"]), [note.kind for note in record.notes]


@pytest.mark.parametrize(
    ("written", "answer", "expected"),
    [
        ("$1,234.50", '{"total": 1,⟨2⟩ "paid": true}', "1234.50"),
        ("$1,234.50 for 1 chair", '{"total": 1,⟨2⟩ "paid": true}', "1234.50"),
        ("1.234,50 €", '{"total": 1.234⟨,⟩}', "1234.50"),
        ("35,6 м²", '{"total": 35⟨,⟩}', "35.6"),
        ("12 500 руб.", '{"total": 12 ⟨5⟩}', "12500"),
    ],
)
def test_a_number_cut_at_its_separator_is_finished(written, answer, expected):
    assert total(f"Total {written}", answer) == (expected, ["number"])


@pytest.mark.parametrize(
    ("document", "answer"),
    [
        ("1 chair for $1,234.50", '{"total": 1, "paid": true}'),
        ("One laptop, total $1,299.00", '{"total": 1, "paid": true}'),
        ("A chair for 1.50", '{"total": 1, "paid": true}'),
    ],
)
def test_a_number_that_the_model_meant_is_left(document, answer):
    value, notes = total(document, answer)
    assert value == "1"
    assert "number" not in notes


def test_a_comma_between_two_values_joins_nothing():
    schema = {**needing(qty={"type": "integer"}, price={"type": "integer"})}
    schema["required"] = ["qty", "price"]
    engine = ScriptedEngine('{"qty": 12,⟨5⟩ "price": 500}')
    record = Model(engine).run(Task(schema), "widget,12,500")
    assert (record.value, record.notes) == ({"qty": 12, "price": 500}, ())


@pytest.mark.parametrize(("written", "mistake"), [("$12.50", "1250"), ("35,6", "356000")])
def test_a_number_that_the_model_got_wrong_has_a_note(written, mistake):
    assert total(written, f'{{"total": {mistake}, "paid": true}}') == (mistake, ["ungrounded"])


def test_the_model_says_which_of_several_it_began():
    text, answer = "Net 1,100.00, gross 1,234.50", '{"total": 1⟨,⟩}'
    assert total(text, answer, scores={" 1,234.50": -1}) == ("1234.50", ["number"])
    assert total(text, answer, scores={" 1,100.00": -1}) == ("1100.00", ["number"])


def test_an_integer_takes_the_whole_part():
    value, notes = total("1,234.50", '{"total": 1⟨,⟩}', type="integer")
    assert (value, notes[0]) == ("1234", "number")


def test_an_ambiguous_number_has_a_note_until_a_locale_settles_it():
    assert total("1,234", '{"total": 1⟨,⟩}') == ("1234", ["number", "ambiguous"])
    assert total("1,234", '{"total": 1⟨,⟩}', locale="de_DE") == ("1.234", ["number"])


def test_a_number_in_a_servers_prose_is_no_fault_of_ours():
    engine = ScriptedEngine("Either 1.234.567 or 2.345.678 euros")
    engine.controls_decoding = False
    task = Task({"type": "object", "required": ["total"]}, retries=0)
    assert Model(engine).run(task, "Total: 1.234.567 euros").error.kind == "invalid"


def due(document, text, scores=None, **keywords):
    schema = needing(due={"type": "string", "format": "date", **keywords})
    record = Model(ScriptedEngine(text, scores=scores)).run(Task(schema), document)
    return record.value["due"], [note.kind for note in record.notes]


GARBLED = '{"due": "07⟨ Dec⟩26-02-20"}'


def test_a_date_that_the_format_garbled_is_taken_from_the_document():
    assert due("Due 07 Dec 2026", GARBLED) == ("2026-12-07", ["date"])
    assert due("Due March 3, 2026", '{"due": "⟨March⟩2018-03-03"}') == ("2026-03-03", ["date"])
    too_late = due("Due 07 Dec 2026", GARBLED, formatMaximum="2000-01-01")
    assert too_late == ("0726-02-20", ["ungrounded"])


@pytest.mark.parametrize("form", [' "07 Dec 2026', ' "2026-12-07'])
def test_the_model_chooses_among_the_documents_dates_in_either_form(form):
    text = "Fee paid 21 Nov 2026, due 07 Dec 2026, sent 1 Nov 2026"
    assert due(text, GARBLED, {form: -1}) == ("2026-12-07", ["date"])


def test_a_date_that_the_model_worked_out_stays():
    assert due("A month after 6 Dec 2026", '{"due": "⟨January⟩2027-01-06"}')[0] == "2027-01-06"
    assert due("Due a week after 07 Dec 2026", '{"due": "2026-12-14"}')[0] == "2026-12-14"


def test_a_word_that_may_stand_for_a_date_is_not_made_one():
    day = {"anyOf": [{"type": "string", "format": "date"}, {"const": "never"}]}
    task = Task({"type": "array", "items": day})
    engine = ScriptedEngine('["n⟨o⟩ever", "2026-12-07"]')
    assert Model(engine).run(task, "Sent 07 Dec 2026").value == ["never", "2026-12-07"]
