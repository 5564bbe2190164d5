"""How an answer starts and ends under a template: leading spaces, reasoning and closing tags."""

import pytest

from structgen import Constraint, Model, Sampling, Task
from structgen.engine.llama.runtime.context import LlamaContext
from structgen.engine.protocol import Message, Prompt, Ranking, Request
from structgen.engine.template import ChatTemplate
from tests.support.engines import answers, asking, open_engine
from tests.support.hybrid import CHATML, write_hybrid
from tests.support.templates import SHAPES

SPACED = "{% for m in messages %}{{ m.role }}:{{ ' ' + m.content }};{% endfor %}assistant:"


@pytest.mark.parametrize(("source", "spaces"), [(SPACED, True), (CHATML, False), (None, False)])
def test_the_template_shows_who_writes_the_space(source, spaces):
    assert ChatTemplate(source, {}).starts_with_space is spaces


def test_the_model_reads_its_space_and_the_answer_is_without_it(tmp_path):
    code, choices = Constraint.from_regex("[a-z]{6}"), Constraint.from_choices(["tea", "jam"])
    by_hand = Prompt((Message("user", "user: Hi;assistant:"),), raw=True)
    with open_engine(write_hybrid(tmp_path / "m.gguf", template=SPACED)) as engine:
        found, prefill, ranked, expected, scored = answers(
            engine,
            [
                Request(asking("Hi"), code),
                Request(asking("Hi"), code, prefill="ab"),
                Request(asking("Hi"), choices, ranking=Ranking()),
                Request(by_hand, Constraint.from_regex(" [a-z]{6}")),
                Request(by_hand, Constraint.from_choices([" tea", " jam"]), ranking=Ranking()),
            ],
        )
    assert f" {found.text}" == expected.text
    assert (prefill.text[:2], len(prefill.text)) == ("ab", 6)
    assert ranked.scores["tea"] == pytest.approx(scored.scores[" tea"], abs=0.05)


def favouring(monkeypatch, token, after):
    """Make the model want `token` above all, once it has been asked for `after` others."""
    real, rows = LlamaContext._logits, []

    def logits(context, index):
        rows.append(row := real(context, index))
        row[[256, 257]] = -50
        row[token] = 50 if len(rows) > after else -50
        return row

    monkeypatch.setattr(LlamaContext, "_logits", logits)


def test_reasoning_ends_at_the_templates_own_tag(tmp_path, monkeypatch):
    source = SHAPES["an empty block while thinking is off (Gemma 4)"].source
    controls = ("<s>", "</s>", "<channel|>")
    path = write_hybrid(tmp_path / "m.gguf", template=source, controls=controls)
    favouring(monkeypatch, 258, after=6)
    task = Task(Constraint.from_regex("[ab]"), think=200)
    with Model.load(path, threads=1) as model:
        record = model.run(task, "Hi")
    assert record.value in ("a", "b")
    assert "channel" not in record.reasoning
    assert record.usage.output_tokens < 12


def test_the_tag_that_closes_an_answer_ends_it(tmp_path, monkeypatch):
    source = SHAPES["an open block that finished turns may lack (Cohere2MoE)"].source
    controls = ("<s>", "</s>", "<END_TEXT>")
    path = write_hybrid(tmp_path / "m.gguf", template=source, controls=controls)
    favouring(monkeypatch, 258, after=5)
    request = Request(asking("Hi"), Constraint.from_regex("[a-z]+"), Sampling(max_tokens=30))
    with open_engine(path) as engine:
        assert len(answers(engine, [request])[0].text) == 5
