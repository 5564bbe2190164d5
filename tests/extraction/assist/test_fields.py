"""Optional fields, asked for one by one. What a real model makes of it is in test_real_model."""

import pytest

from structgen import Constraint, Example, Model, StructgenError, Task
from structgen.compiler.gbnf.match import mismatch
from structgen.extraction.assist.plan import FieldPlan
from structgen.extraction.assist.presence import Candidate, decide, is_kept, logistic
from structgen.extraction.grounding.source_index import SourceIndex
from tests.support.engines import ScriptedEngine

TEXT = {"type": "string"}
MOOD = {"enum": ["positive", "negative"]}


def schema(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def run(schema, document, *texts, scores=None, **options):
    engine = ScriptedEngine(*texts, scores=scores)
    return Model(engine).run(Task(schema, **options), document), engine.requests


def shunning_null(key, nats):
    """The scores of a document that makes null so much less likely for a key."""
    prefix = f'{{"{key}": null'
    return {prefix: -len(prefix) - nats}


def test_a_value_that_the_text_lacks_is_left_empty_with_a_note():
    fields = schema(["order"], item=TEXT, order={"type": ["string", "null"]}, email=TEXT)
    record, _ = run(
        fields,
        "My lamp is broken.",
        ' "lamp"',
        ' "12345"',
        " null",
        scores=shunning_null("item", 1),
    )
    assert record.value == {"item": "lamp", "order": None}
    assert [(note.kind, note.fields) for note in record.notes] == [("guess", ("/order",))]


def test_an_optional_field_is_asked_for_after_the_required_ones():
    fields = schema(["name"], city=TEXT, name=TEXT)
    script = '{"name": "Ann", "": 0}', ' "Oslo"'
    record, requests = run(fields, "Ann is from Oslo.", *script, scores=shunning_null("city", 2))
    assert list(record.value.items()) == [("city", "Oslo"), ("name", "Ann")]
    assert requests[-1].branches == ('{"name": "Ann", "city":',)


def test_a_run_of_text_goes_to_one_field_unless_the_model_is_sure_of_both():
    fields, text = schema(home=TEXT, work=TEXT), "She lives in Oslo, I think."
    scores = shunning_null("home", 3) | shunning_null("work", 1)
    assert run(fields, text, ' "Oslo"', ' "Oslo"', scores=scores)[0].value == {"home": "Oslo"}
    scores = shunning_null("home", 7) | shunning_null("work", 6)
    assert len(run(fields, text, ' "Oslo"', ' "Oslo"', scores=scores)[0].value) == 2


def test_a_field_that_the_examples_always_give_needs_less_evidence_than_one_that_they_never_do():
    examples = [
        Example(f"Ann is from {city}.", {"home": city}) for city in ("Rome", "Bern", "Riga")
    ]
    fields, text = schema(home=TEXT, work=TEXT), "Bo left Oslo for Lund, and has not come back."
    assert len(run(fields, text, ' "Oslo"', ' "Lund"')[0].value) == 2
    record, _ = run(fields, text, ' "Oslo"', ' "Lund"', examples=examples)
    assert record.value == {"home": "Oslo"}


def test_null_in_quotes_is_no_value():
    record, _ = run(schema(order=TEXT), "Cancel it.", ' "null"', scores=shunning_null("order", 9))
    assert (record.value, record.notes) == ({}, ())


def test_an_optional_date_stays_though_its_format_overruled_the_model():
    fields = schema(day={**TEXT, "format": "date"})
    record, _ = run(fields, "Issued on 07 Dec 2026, with thanks.", ' "07⟨ Dec⟩26-02-20"')
    assert record.value == {"day": "2026-12-07"}


@pytest.mark.parametrize(
    ("pattern", "written", "stays"), [("[A-Z]{3}", "USD", True), (r"\d{3}", "123", False)]
)
def test_a_code_may_stand_for_a_sign_but_figures_must_be_in_the_text(pattern, written, stays):
    fields, scores = schema(code={**TEXT, "pattern": f"^{pattern}$"}), shunning_null("code", 1.5)
    record, _ = run(fields, "That comes to $4.", f' "{written}"', scores=scores)
    assert record.value == ({"code": written} if stays else {})


def test_a_summary_stays_though_the_text_does_not_spell_it():
    record, _ = run(schema(summary=TEXT), "Lamp kaputt!", ' "The lamp does not work"')
    assert record.value == {"summary": "The lamp does not work"}


def test_made_up_data_stays():
    whole = '{"name": "Jo", "city": "Rome"}'
    record, _ = run(schema(["name"], name=TEXT, city=TEXT), "A test user", '{"name": "Jo"}', whole)
    assert record.value == {"name": "Jo", "city": "Rome"}


def test_an_echo_of_the_request_does_not_pass_for_made_up_data():
    fields = schema(["fault"], fault={**TEXT, "description": "what is wrong"}, order=TEXT)
    record, _ = run(fields, "Please cancel.", '{"fault": "What is wrong?"}', ' "12345"')
    assert record.value == {"fault": "What is wrong?"}


def test_a_doubted_option_is_kept_and_doubtful():
    scores = shunning_null("mood", 1.5) | {'{"mood": "negative': -17.7}
    record, _ = run(schema(mood=MOOD), "I hate it", scores=scores)
    assert record.value == {"mood": "negative"}
    assert record.confidence < 0.5


def test_the_scores_with_no_document_are_asked_for_once():
    engine = ScriptedEngine()
    assert len(list(Model(engine).run_many(Task(schema(mood=MOOD)), ["a", "b", "c"]))) == 3
    assert len(engine.requests) == 4


def test_an_enum_field_is_ranked_with_null_among_the_options_of_an_optional_one():
    scores = {'{"mood": "negative': -1, '{"mood": "positive': -2, '{"tone": null': -1}
    fields = schema(["mood"], mood=MOOD, tone=MOOD)
    record, _ = run(fields, "Awful.", scores=scores, rank=True, assist=False)
    assert record.value == {"mood": "negative"}
    assert record.fields["/mood"].probabilities == {"negative": 0.7311, "positive": 0.2689}


def test_ranking_needs_something_to_rank():
    with pytest.raises(StructgenError, match="the schema has none"):
        run(schema(name=TEXT), "Ann", rank=True)


def test_only_closed_lists_of_options_are_scored_and_one_that_begins_another_to_its_end():
    fields = schema(
        a={"enum": ["tea", "tea cake", None]},
        b={"anyOf": [MOOD, TEXT]},
        c={"type": "boolean"},
        d={"type": "array"},
    )
    plan = FieldPlan.of(Constraint.from_schema(fields), decides=True, ranks=False)
    assert plan.options == {"a": ["tea", "tea cake"], "c": [True, False]}
    assert (plan.free, plan.together) == (["b"], ["d"])
    assert plan.option_prefixes("a") == ['{"a": "tea",', '{"a": "tea cake']


@pytest.mark.parametrize(
    ("ranks", "ends"),
    [
        (False, ['"under', '"over £50",', '"over £500', '"C++', "12,", "120"]),
        (True, ['"under £20', '"over £50",', '"over £500 a day', '"C++', "12,", "120"]),
    ],
)
def test_an_option_is_scored_as_far_as_tells_it_apart_unless_it_is_ranked(ranks, ends):
    options = ["under £20", "over £50", "over £500 a day", "C++", 12, 120, "C"]
    constraint = Constraint.from_schema(schema(a={"enum": options}))
    plan = FieldPlan.of(constraint, decides=True, ranks=ranks)
    assert plan.option_prefixes("a")[:6] == [f'{{"a": {end}' for end in ends]


def test_the_fields_that_are_written_together_have_one_layout():
    fields = schema(["tags"], tags={"type": "array", "items": TEXT}, note=TEXT)
    plan = FieldPlan.of(Constraint.from_schema(fields), decides=True, ranks=False)
    rules = plan.together_constraint.rules
    assert not any(mismatch(rules, text) for text in ('{"tags": ["a", "b"]}', '{"tags": []}'))
    assert all(mismatch(rules, text) for text in ('{"tags":[]}', '{ "tags": []}', '{"tags": [ ]}'))


def test_fields_that_depend_on_each_other_are_written_as_one_object():
    fields = {**schema(a=TEXT, b=TEXT), "dependentRequired": {"a": ["b"]}}
    record, requests = run(fields, "x y", '{"a": "x", "b": "y"}')
    assert (record.value, len(requests)) == ({"a": "x", "b": "y"}, 1)


def test_a_close_call_is_kept_and_doubtful_only_if_the_text_spells_it():
    source = SourceIndex("Oslo, perhaps.", None)
    spelled, unspelled = Candidate("city", "Oslo", -1), Candidate("mood", "negative", -1)
    assert [is_kept(spelled, chance, source) for chance in (0.3, 0.4, 0.6)] == [False, True, True]
    assert [is_kept(unspelled, chance, source) for chance in (0.4, 0.6)] == [False, True]


def test_a_close_call_that_is_kept_has_its_run_of_text_to_itself():
    source = SourceIndex("Oslo, perhaps, or somewhere else.", None)
    both = [Candidate(key, "Oslo", -0.5) for key in ("home", "work")]
    scores = {f'{{"{each.key}":{end}': -1.0 - len(end) for each in both for end in ("", " null")}
    odds = decide(both, scores, scores, source, [])
    assert max(odds.values()) < 0
    assert [is_kept(each, logistic(odds[each.key]), source) for each in both] == [True, False]
