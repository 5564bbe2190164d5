import json

import pytest

from structgen import Constraint, Example, Model, Task
from structgen.extraction.assist.logit_bias import BiasRules, DocumentBias
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.text.json_spans import value_spans

NOTES = [
    Example("Order 17\nRef: AB-104 (old)\nSent by Ann", {"code": "AB-104"}),
    Example("Order 5\nRef: QX-77 (new)\nSent by Bo", {"code": "QX-77"}),
    Example("Order 230\nRef: TR-9 (new)\nSent by Cy", {"code": "TR-9"}),
]
NOTE = "Order 61\nRef: ZK-350 (old)\nSent by Di"


def task_for(key, examples=(), **keywords):
    schema = {"properties": {key: {"type": "string", **keywords}}, "required": [key]}
    return Task(Constraint.from_schema({"type": "object", **schema}), examples=examples)


def costs(key, document, written, pieces, examples=(), **keywords):
    bias = DocumentBias(BiasRules(task_for(key, examples, **keywords)), SourceIndex(document, None))
    return [bias(f'{{{json.dumps(key)}: "{written}', piece) for piece in pieces]


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("", "Z", "Order"),
        ("", "Z", "6"),
        ("", "Z", "Y"),
        ("ZK", "-", '"}'),
        ("ZK-35", "0", '"}'),
        ("ZK-350", '"}', " ("),
    ],
)
def test_examples_teach_where_a_value_starts_and_ends(written, right, wrong):
    better, worse = costs("code", NOTE, written, [right, wrong], NOTES)
    assert better + 1 < worse


def test_a_copy_under_way_is_kept_to_the_document_across_lines():
    document = "12 Harbour Road\nPort Ellen"
    assert costs("at", document, "12 Harbour", [" Road", " ROAD", '"', " Street"]) == [0, 0, 0, 2]
    assert costs("at", document, "12 Harbour Road", [" Port", "\\nPort", ", Port"]) == [0, 0, 2]


def test_words_of_the_models_own_cost_nothing():
    assert costs("summary", NOTE, "", ["An", "Order"]) == [0, 0]


@pytest.mark.parametrize(
    "setting",
    [
        {"x-verbatim": False},
        {"pattern": "^[A-Z].*$"},
        {"examples": [Example("Guten Tag", {"text": "Good day"})]},
    ],
)
def test_a_field_that_is_not_copied_is_left_alone(setting):
    assert costs("text", NOTE, "Order 61", [" Ref", " is"], **setting) == [0, 0]


@pytest.mark.parametrize("key", ["date", "datum", "x"])
def test_figures_are_kept_to_the_document_whatever_the_field_is_called(key):
    assert costs(key, "No. 55, 14/03/2026", "", ["14", "2026-", "55"]) == [0, 2, 0]


def test_a_field_that_means_a_date_is_drawn_to_the_documents_dates():
    source = SourceIndex("No. 55, 14/03/2026 18:30", None)
    bias = DocumentBias(BiasRules(task_for("datum")), source, ["datum"])
    assert [bias('{"datum": "', piece) for piece in ("14", "2026-", "55", "next")] == [0, 3, 3, 0]
    assert [bias('{"datum": "14/03/2026', piece) for piece in ('"', " 18")] == [0, 3]


@pytest.mark.parametrize("form", ["as YYYY-MM-DD", "als TT.MM.JJJJ", "ISO 8601"])
def test_a_date_whose_description_gives_a_form_is_left_to_the_model(form):
    assert BiasRules(task_for("date")).undeclared_keys == ["date"]
    assert BiasRules(task_for("date", description=form)).undeclared_keys == []


def test_an_option_gains_nothing_from_being_spelled():
    options = {"enum": ["urgent", "routine"]}
    assert costs("how", "This is not urgent at all", "", ["ur", "rout"], **options) == [0, 0]


def test_a_description_is_no_answer():
    assert costs("by", NOTE, "", ["Di", "Sent", "Name"], description="Name of sender") == [0, 0, 5]
    assert costs("by", NOTE, "", ["Sent"], description="Sent by whom") == [0]


def test_a_real_model_is_led_to_the_value(tiny):
    with Model.load(tiny) as model:
        assert model.run(task_for("code", NOTES), NOTE).value == {"code": "ZK-350"}


def test_an_escaped_character_is_the_one_that_the_document_has():
    pieces = ["\\u00", "\\u00e9", "\\u00e8"]
    assert costs("at", "12 Rue du Marché", "12 Rue du March", pieces) == [0, 0, 4]


def test_a_long_answer_is_not_read_again_at_each_token(monkeypatch):
    rules, source = (
        BiasRules(task_for("lines")),
        SourceIndex("12 Harbour Road, 14/03/2026", None),
    )
    line = {"at": "12 Harbour Street", "none": [], "on": [{'"date"': "15/03/2026"}]}
    answer = json.dumps({"lines": [line] * 5})
    steps = [(answer[:at], answer[at : at + 3]) for at in range(0, len(answer), 3)]
    afresh = [DocumentBias(rules, source)(*step) for step in steps]
    bias, read = DocumentBias(rules, source), []
    monkeypatch.setattr(
        f"{BiasRules.__module__}.value_spans", lambda text: read.append(text) or value_spans(text)
    )
    assert [bias(*step) for step in steps * 2] == afresh * 2  # A retry starts over.
    assert set(afresh) == {0, 2, 4}
    assert max(map(len, read)) < len(answer) / 4
