from structgen import Constraint, Example, Model, Task
from tests.support.engines import ScriptedEngine

TEAMS = Constraint.from_choices(["sales", "billing", "legal"])
COMMON = [Example(f"Can I have a quote for {number} lamps?", "sales") for number in range(400)]
RARE = [Example("My invoice is wrong.", "billing"), Example("I will sue you.", "legal")]


def test_of_too_many_examples_the_model_sees_every_label_and_the_user_is_told(caplog):
    engine = ScriptedEngine("sales")
    assert Model(engine).run(Task(TEAMS, examples=COMMON + RARE), "A quote?").value == "sales"
    prompt = engine.requests[0].prompt
    assert 0.4 < engine.count_tokens(prompt) / engine.context_limit < 0.51
    assert all(example.text in engine.render(prompt) for example in RARE)
    assert "The 402 examples do not fit" in caplog.text


def test_examples_that_fit_are_all_shown_in_their_order(caplog):
    examples = COMMON[:20] + RARE
    shown = Model(ScriptedEngine()).render(Task(TEAMS, examples=examples), "A quote?")
    places = [shown.index(example.text) for example in examples]
    assert (places, caplog.text) == (sorted(places), "")
