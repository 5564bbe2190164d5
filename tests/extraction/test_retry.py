import pytest

from structgen import Constraint, Model, Task
from structgen.compiler.jsonschema import limits
from structgen.engine.protocol import Sampling
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.requirements import Requirement
from tests.support.engines import ScriptedEngine
from tests.support.hybrid import CHATML, write_hybrid

WHOLE = {"type": "integer"}
STAY = {
    "type": "object",
    "properties": {"start": WHOLE, "end": WHOLE},
    "required": ["start", "end"],
}
IN_ORDER = Requirement(".end > .start", "The end must follow the start.")
LETTERS = Constraint.from_choices(["a", "b", "c"])


@pytest.fixture(scope="module")
def model(hybrid):
    with Model.load(hybrid) as loaded:
        yield loaded


def test_the_model_is_shown_its_answer_and_the_error_and_changes_are_noted():
    engine = ScriptedEngine('{"start": 9, "end": 4}', '{"start": 9, "end": 14}')
    record = Model(engine).run(Task(STAY, require=[IN_ORDER]), "From 9 to 4.")
    assert (record.value, record.usage.attempts) == ({"start": 9, "end": 14}, 2)
    *_, shown, complaint = engine.requests[1].prompt.messages
    assert shown.content == '{"start": 9, "end": 4}'
    assert "The end must follow the start." in complaint.content
    assert [note.message for note in record.notes] == [
        "A retry changed /end from 4 to 14.",
        "Not found in the text: /end.",
    ]


def test_after_the_retries_the_last_error_and_answer_are_kept():
    engine = ScriptedEngine(*(f'{{"start": 9, "end": {end}}}' for end in (1, 2, 3)))
    record = Model(engine).run(Task(STAY, require=[IN_ORDER]), "a")
    assert (record.value, record.rejected) == (None, {"start": 9, "end": 3})
    assert record.error.message == "None of 3 answers is valid. The end must follow the start."


def test_an_invalid_text_is_never_a_value_whatever_the_engine_says():
    record = Model(ScriptedEngine('{"start": "x"}')).run(Task(STAY, retries=0), "a")
    assert (record.value, record.error.kind) == (None, "invalid")


@pytest.mark.parametrize("wanted", "abc")
def test_no_answer_is_given_twice_so_three_tries_find_one_of_three(model, wanted):
    assert model.run(Task(LETTERS, require=[Requirement(f'. == "{wanted}"')]), "x").value == wanted


def test_retries_end_when_there_is_no_other_answer(model):
    record = model.run(Task(LETTERS, require=[Requirement("false")], retries=9), "x")
    assert record.error.message.startswith("None of 3 answers is valid.")


def test_a_ranked_choice_has_probabilities_and_meets_the_requirements(model):
    best = model.run(Task(LETTERS, rank=True), "x")
    chances = best.fields[""].probabilities
    assert sum(chances.values()) == pytest.approx(1, abs=0.01)
    assert max(chances, key=chances.get) == best.value
    other = model.run(Task(LETTERS, rank=True, require=[Requirement(f'. != "{best.value}"')]), "x")
    assert other.value in set("abc") - {best.value}


def test_calibration_takes_away_a_bias_that_all_documents_share(model):
    documents = [f"{number**3}" * 3 for number in range(16)]
    biased = Sampling(logit_bias={"b": 30})
    ranked = model.run_many(Task(LETTERS, rank=True, sampling=biased), documents)
    calibrated = model.run_many(Task(LETTERS, calibrate=True, sampling=biased), documents)
    assert {record.value for record in ranked} == {"b"}
    assert len({record.value for record in calibrated}) > 1


def test_verbatim_values_are_runs_of_the_document_even_from_a_random_model(model):
    properties = {"who": {"type": "string"}, "sum": {"type": "number"}}
    properties["day"] = {"type": "string", "format": "date"}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    document = "Ines  Okafor\npaid EUR 1.234,50 on 17 March 2026."
    for seed in range(5):
        sampling = Sampling(temperature=1.5, seed=seed)
        record = model.run(
            Task(Constraint.from_schema(schema), verbatim=True, sampling=sampling), document
        )
        start, end = record.fields["/who"].span
        assert " ".join(document[start:end].split()) == record.value["who"]
        assert record.value["sum"] in (1234.5, 17, 2026)
        assert record.value["day"] == "2026-03-17"


def test_a_required_verbatim_number_that_the_document_lacks_is_an_error(model):
    number = {"type": "number", "x-verbatim": True}
    schema = {"type": "object", "properties": {"sum": number}, "required": ["sum"]}
    record = model.run(Task(Constraint.from_schema(schema)), "No figures here.")
    assert record.error.kind == "invalid"
    assert "sum" in record.error.message


def test_reasoning_is_bounded_and_kept_out_of_the_value(model):
    record = model.run(Task(LETTERS, think=12), "x")
    assert record.value in ("a", "b", "c")
    assert 0 < len(record.reasoning.encode()) <= 12


def test_a_model_with_a_thinking_block_reasons_in_it(tmp_path):
    template = CHATML + "{% if not enable_thinking %}<think></think>{% endif %}"
    path = write_hybrid(
        tmp_path / "m.gguf", template=template, user_defined=["<think>", "</think>"]
    )
    with Model.load(path) as thinker:
        assert thinker.render(Task(LETTERS), "x").endswith("<think></think>")
        assert thinker.render(Task(LETTERS, think=9), "x").endswith("assistant\n<think>\n")
        record = thinker.run(Task(LETTERS, think=9), "x")
    assert record.value in ("a", "b", "c")
    assert record.reasoning is not None


def test_a_long_document_is_split_and_its_spans_count_from_its_start():
    word = {"type": "string", "x-verbatim": True, "pattern": "^w[0-9]+$"}
    words = {"type": "array", "items": word, "minItems": 1, "maxItems": 30}
    schema = {"type": "object", "properties": {"words": words}, "required": ["words"]}
    document = "\n\n".join(f"w{number}" + "." * 150 for number in range(12))
    script = ['{"words": ["w0"]}', "{}", '{"words": ["w11"]}']
    engine = ScriptedEngine(*script)
    engine.context_limit = 1400
    record = Model(engine).run(Task(Constraint.from_schema(schema), split=True), document)
    assert record.value == {"words": ["w0", "w11"]}
    assert record.fields["/words/1"].span == (document.index("w11"), document.index("w11") + 3)
    assert [note.message for note in record.notes] == ["The document was read in 3 pieces."]


def test_an_answer_that_was_cut_off_is_not_tried_again(model):
    task = Task(Constraint.from_regex("[ab]{50}"), sampling=Sampling(max_tokens=5))
    record = model.run(task, "x")
    assert (record.error.kind, record.value, record.usage.attempts) == ("cut-off", None, 1)


def test_the_model_is_shown_the_choices_and_no_example_of_ours():
    engine = ScriptedEngine("refund")
    Model(engine).run(Task(Constraint.from_choices(["refund", "delivery"])), "Pay me back.")
    (only,) = engine.requests[0].prompt.messages
    assert {"refund", "delivery"} <= set(only.content.split())


def test_a_fault_of_ours_costs_one_document(monkeypatch):
    monkeypatch.setattr(
        SourceIndex, "span", lambda ground, value: 1 / 0 if "bad" in ground.text else None
    )
    records = Model(ScriptedEngine("a", "b")).run_many(Task(LETTERS), ["bad", "good"])
    assert [record.value or record.error.kind for record in records] == ["internal", "b"]


def test_a_huge_document_is_too_long_before_any_work_is_spent_on_it(model, monkeypatch):
    monkeypatch.setattr(SourceIndex, "evidence", None)
    error = model.run(Task(STAY, verbatim=True), "From 9 to 14. " * 100_000).error
    assert (error.kind, "The prompt has about" in error.message) == ("too-long", True)


@pytest.mark.parametrize(("words", "most_steps"), [(500_000, limits.STEPS_IN_ALL), (3000, 300)])
def test_a_document_too_long_for_a_verbatim_grammar_is_not_blamed_on_the_schema(
    monkeypatch, words, most_steps
):
    server = ScriptedEngine()
    server.controls_decoding = False
    task = Task({"type": "string"}, verbatim=True)
    monkeypatch.setattr(limits, "STEPS_IN_ALL", most_steps)
    error = Model(server).run(task, " ".join(f"w{n % 997}x{n % 7}" for n in range(words))).error
    assert (error.kind, "characters, too many" in error.message) == ("too-long", True)
