"""What is done to an answer that is valid and yet plainly not meant."""

import pytest

from structgen import Constraint, Model, Sampling, Task
from structgen.engine.protocol import DecodeStep
from structgen.extraction.decoding.generation import Generation
from structgen.extraction.grounding.reports import json_fields, ranked_field
from structgen.extraction.grounding.source_index import SourceIndex
from tests.support.engines import ScriptedEngine

SIZES = {"enum": ["small", "large"]}
PROPERTIES = {
    "size": SIZES,
    "name": {"type": "string"},
    "hot": {"enum": ["yes", "no"]},
    "cup": SIZES,
}


def order(document, answer, sampling=None, **keywords):
    constraint = Constraint.from_schema({"type": "object", "properties": PROPERTIES, **keywords})
    task = Task(constraint, sampling=sampling or Sampling())
    return Model(ScriptedEngine(answer)).run(task, document)


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ('{"size": "¿small", "name": "tea"}', {"name": "tea"}),
        ('{\n  "name": "tea",\n  "cup": "¿small"\n}', {"name": "tea"}),
        ('{"size": "¿small", "cup": "¿large"}', {}),
    ],
)
def test_a_doubtful_option_that_the_document_lacks_is_left_out(answer, kept):
    record = order("A tea, please.", answer)
    assert record.value == kept
    assert [note.kind for note in record.notes] == ["guess"] * answer.count("¿")
    assert [report.span for at, report in record.fields.items() if at] == [(2, 5)] * len(kept)
    assert all(report.confidence > 0.9 for report in record.fields.values())


@pytest.mark.parametrize(
    ("document", "answer", "options"),
    [
        ("A tea.", '{"size": "small"}', {}),
        ("A smallish tea.", '{"size": "¿small"}', {}),
        ("A tea.", '{"hot": "¿yes"}', {}),
        ("A tea.", '{"name": "¿a hot drink"}', {}),
        ("A tea.", '{"size": "¿small"}', {"required": ["size"]}),
        ("A tea.", '{"size": "¿small"}', {"minProperties": 1}),
        ("A tea.", '{"size": "¿small"}', {"sampling": Sampling(temperature=1)}),
    ],
)
def test_any_other_value_stays(document, answer, options):
    record = order(document, answer, **options)
    assert (len(record.value), record.notes) == (1, ())


def test_a_value_that_the_document_lacks_has_less_confidence():
    held, lacked = (order(text, '{"name": "tea"}').confidence for text in ("A tea.", "A cake."))
    assert lacked < held / 5


def due(document, *texts, **keywords):
    field = {"type": "string", "format": "date", **keywords}
    constraint = Constraint.from_schema({"type": "object", "properties": {"due": field}})
    record = Model(ScriptedEngine(*texts)).run(Task(constraint), document)
    return record.value["due"], [note.kind for note in record.notes]


def test_a_date_that_the_format_garbled_is_taken_from_the_document():
    garbled, both = '{"due": "07⟨ Dec⟩26-02-20"}', "Sent 1 Nov 2026, due 07 Dec 2026"
    assert due("Due 07 Dec 2026", garbled) == ("2026-12-07", ["date"])
    assert due("Due March 3, 2026", '{"due": "⟨March⟩2018-03-03"}') == ("2026-03-03", ["date"])
    assert due(both, garbled, "07 Dec 2026") == ("2026-12-07", ["date"])
    assert due("Due 07 Dec 2026", garbled, formatMaximum="2000-01-01") == ("0726-02-20", [])


def test_a_date_that_the_model_worked_out_stays():
    assert due("A month after 6 Dec 2026", '{"due": "⟨January⟩2027-01-06"}') == ("2027-01-06", [])
    assert due("Due a week after 07 Dec 2026", '{"due": "2026-12-14"}') == ("2026-12-14", [])


def test_a_number_is_found_where_it_stands_alone():
    constraint = Constraint.from_schema({"type": "array", "items": {"type": "integer"}})
    record = Model(ScriptedEngine("[1, 2]")).run(Task(constraint), "A1 on 2026-02-09: 1 or 2")
    assert [report.span for report in record.fields.values()] == [(18, 19), (23, 24)]


def test_a_word_that_may_stand_for_a_date_is_not_made_one():
    day = {"anyOf": [{"type": "string", "format": "date"}, {"const": "never"}]}
    constraint = Constraint.from_schema({"type": "array", "items": day})
    engine = ScriptedEngine('["n⟨o⟩ever", "2026-12-07"]')
    assert Model(engine).run(Task(constraint), "Sent 07 Dec 2026").value == ["never", "2026-12-07"]


def test_a_picture_with_no_text_casts_doubt_on_no_value():
    draft = Generation('"tea"', (DecodeStep(0, 5, 0.0),))
    assert json_fields(draft, SourceIndex("", None))[""].confidence == 1


def test_a_choice_that_a_requirement_left_may_be_ever_so_unlikely():
    report = ranked_field("b", {"a": -1, "b": -900}, SourceIndex("x", None))[""]
    assert report.probabilities == {"a": 1, "b": 0}
