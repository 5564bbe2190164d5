import pytest

from structgen import Constraint, Model, Task
from structgen.text import exact_json
from tests.support.engines import ScriptedEngine


def total(document, *texts, locale=None, **keywords):
    properties = {"total": {"type": "number", **keywords}, "paid": {"type": "boolean"}}
    constraint = Constraint.from_schema({"type": "object", "properties": properties})
    record = Model(ScriptedEngine(*texts)).run(Task(constraint, locale=locale), document)
    return exact_json.dumps(record.value["total"]), [note.kind for note in record.notes]


@pytest.mark.parametrize(
    ("written", "answer", "expected"),
    [
        ("$1,234.50", '{"total": 1, "paid": true}', "1234.50"),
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
        ("One chair for $1,234.50", '{"total": 1}'),
        ("A chair for 1.50", '{"total": 1, "paid": true}'),
    ],
)
def test_a_number_that_the_model_meant_is_left(document, answer):
    assert total(document, answer) == ("1", [])


def test_the_model_says_which_of_several_it_began():
    found = total("Net 1,100.00, gross 1,234.50", '{"total": 1, "paid": true}', "1,234.50")
    assert found == ("1234.50", ["number"])


def test_an_integer_takes_the_whole_part():
    assert total("1,234.50", '{"total": 1⟨,⟩}', type="integer") == ("1234", ["number"])


def test_an_ambiguous_number_has_a_note_until_a_locale_settles_it():
    assert total("1,234", '{"total": 1⟨,⟩}') == ("1234", ["number", "ambiguous"])
    assert total("1,234", '{"total": 1⟨,⟩}', locale="de_DE") == ("1.234", ["number"])


def test_a_real_model_does_not_end_a_grouped_amount_at_its_first_digit(tiny):
    constraint = Constraint.from_schema(
        {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
    )
    with Model.load(tiny) as model:
        record = model.run(Task(constraint), "Total: 1,234.50")
    assert float(record.value["total"]) == 1234.5
    assert record.fields["/total"].span == (7, 15)


def test_a_number_in_a_servers_prose_is_no_fault_of_ours():
    engine = ScriptedEngine("Either 1.234.567 or 2.345.678 euros")
    engine.controls_decoding = False
    task = Task(Constraint.from_schema({"type": "object", "required": ["total"]}), retries=0)
    assert Model(engine).run(task, "Total: 1.234.567 euros").error.kind == "invalid"
