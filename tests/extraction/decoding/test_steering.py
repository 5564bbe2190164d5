import pytest

from structgen import Constraint, Model, Task
from structgen.engine.protocol import Sampling
from tests.support.engines import ScriptedEngine

ADVERT = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "x-must-say": ['the "fox"', "été"]},
        "is_new": {"type": "boolean"},
    },
    "required": ["text", "is_new"],
}


@pytest.fixture(scope="module")
def random_model(hybrid):
    with Model.load(hybrid, threads=1) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def tiny_model(tiny):
    with Model.load(tiny, threads=1) as loaded:
        yield loaded


def scripted(constraint, *texts):
    record = Model(ScriptedEngine(*texts)).run(Task(constraint), "a")
    return record.value, [note.kind for note in record.notes]


def test_a_text_that_says_the_phrase_is_left_alone():
    assert scripted(Constraint.from_words(["fox"]), "A Fox ran.") == ("A Fox ran.", [])


def test_the_model_goes_on_from_the_phrase_where_it_wanted_to_stop():
    texts = "It rains.⟨<|im_end|>⟩ And it rains more, and" + " on" * 30, " sales are up."
    assert scripted(Constraint.from_words(["umbrella"]), *texts) == (
        "It rains; umbrella sales are up.",
        ["steered"],
    )


def test_a_string_is_steered_where_the_model_wanted_its_quote():
    texts = '{"text": "Un bel été⟨.",⟩!' + " ah" * 40, ' sleeps.", "is_new": true}'
    value, _ = scripted(Constraint.from_schema(ADVERT), *texts)
    assert value == {"text": 'Un bel été; the "fox" sleeps.', "is_new": True}


def test_words_are_not_glued_together_to_pass_the_limit():
    text = "It rains. We stay in⟨ and⟩-and-read-books."
    assert scripted(Constraint.from_words(max_words=5), text) == ("It rains.", ["shortened"])


def test_words_give_way_to_a_phrase_at_the_limit():
    constraint = Constraint.from_words(["fox"], max_words=4)
    assert scripted(constraint, "We stay in all⟨ day⟩-fox")[0] == "We stay in (fox)."


def test_a_banned_phrase_is_taken_back_and_not_misspelled():
    engine = ScriptedEngine("It is free post⟨.⟩x.", "cheap", "heap.")
    record = Model(engine).run(Task(Constraint.from_words(never_say=["free post"])), "a")
    assert record.value == "It is cheap."
    biases = [(each.prefill, list(each.sampling.logit_bias)) for each in engine.requests]
    assert biases == [("", []), ("It is ", ["f"]), ("It is c", [])]


def test_a_stop_text_ends_the_text_with_the_phrase_in(random_model):
    sampling = Sampling(stop=(".",), logit_bias={".": 50})
    assert (
        random_model.run(Task(Constraint.from_words(["fox"]), sampling=sampling), "x").value
        == "fox"
    )


def test_a_loop_ends_with_the_phrase_in():
    value, notes = scripted(Constraint.from_words(["fox"]), "It is" + " very" * 99, " very" * 99)
    assert (value, notes) == ("It is very (fox).", ["steered", "loop"])


@pytest.mark.parametrize(
    "constraint",
    [
        Constraint.from_words(["red fox", "猫"], ["a"]),
        Constraint.from_words(["red fox", "зонт"], max_words=4),
        Constraint.from_words(["red fox"], pattern=r"[a-z ]+\. [0-9]{2}"),
        Constraint.from_schema(ADVERT),
    ],
    ids=["two scripts", "few words", "pattern", "field"],
)
def test_a_random_model_says_every_phrase_within_the_budget(random_model, constraint):
    for seed in range(3):
        sampling = Sampling(temperature=seed, seed=seed, max_tokens=90)
        record = random_model.run(Task(constraint, sampling=sampling, retries=0), "x")
        assert record.error is None
        assert "steered" in [note.kind for note in record.notes]


def test_a_phrase_that_the_budget_cannot_hold_is_a_cut_off(random_model):
    task = Task(Constraint.from_words(["a rather long phrase"]), sampling=Sampling(max_tokens=8))
    assert random_model.run(task, "x").error.kind == "cut-off"


def test_a_real_model_says_what_it_never_would_and_not_what_it_must(tiny_model):
    def said(constraint):
        task = Task(
            constraint, "The capital of France is", raw=True, sampling=Sampling(max_tokens=16)
        )
        return tiny_model.run(task).value

    assert "Paris" in said(Constraint.from_words(max_words=2))
    text = said(Constraint.from_words(["зонтик"], ["paris"]))
    assert "зонтик" in text
    assert not text.startswith(" Paris")
