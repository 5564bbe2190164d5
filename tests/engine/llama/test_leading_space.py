"""Under some templates the model's answer begins with a space, which is no part of its text."""

import pytest

from structgen import Constraint
from structgen.engine.protocol import Message, Prompt, Ranking, Request
from structgen.engine.template import ChatTemplate
from tests.support.engines import answers, asking, open_engine
from tests.support.hybrid import CHATML, write_hybrid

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
