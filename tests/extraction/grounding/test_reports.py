import pytest

from structgen import Constraint, Model, Task
from structgen.engine.protocol import DecodeStep
from structgen.extraction.decoding.generation import Generation
from structgen.extraction.grounding.reports import json_fields, ranked_field
from structgen.extraction.grounding.source_index import SourceIndex
from tests.support.engines import ScriptedEngine


def confidence(field, value, document):
    task = Task({"type": "object", "properties": {"a": field}, "required": ["a"]})
    return Model(ScriptedEngine(f'{{"a": "{value}"}}')).run(task, document).confidence


@pytest.mark.parametrize("value", ["tea", "yes", "ja"])
def test_a_text_that_the_document_lacks_has_less_confidence_in_any_language(value):
    held, lacked = (confidence({"type": "string"}, value, text) for text in (value, "A cake."))
    assert lacked == pytest.approx(held / 10, rel=1e-3)


def test_a_label_loses_nothing_for_not_being_spelled():
    label = {"enum": ["urgent", "routine"]}
    assert confidence(label, "routine", "Not urgent.") == confidence(label, "routine", "Routine.")


def test_a_picture_with_no_text_casts_doubt_on_no_value():
    generation = Generation('"tea"', (DecodeStep(0, 5, 0.0),))
    expected = Constraint.from_schema({"type": "string"}).expected
    reports, notes = json_fields(generation, SourceIndex("", None), expected)
    assert (reports[""].confidence, notes) == (1, [])


def test_a_choice_that_a_requirement_left_may_be_ever_so_unlikely():
    report = ranked_field("b", {"a": -1, "b": -900}, SourceIndex("x", None))
    assert report.probabilities == {"a": 1, "b": 0}
