import json
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_bundled_sum_has_a_tolerance_and_a_message_of_its_own(cli, hybrid):
    def run(total):
        fixed = {"const": {"net": 0.1, "tax": 0.2, "total": total}}
        task = EXAMPLES / "checks/bill.yaml"
        return cli("-m", hybrid, "--task", task, "--schema", json.dumps(fixed), "x")

    assert json.loads(run(0.3).stdout)["total"] == 0.3
    refused = run(0.31)
    assert (refused.returncode, refused.stdout) == (5, "")
    assert "Net and tax must add up to the total." in refused.stderr


def test_what_the_grammar_cannot_hold_is_asked_for_again(cli, hybrid):
    biased = ("--logit-bias", "a=30")
    result = cli("-m", hybrid, "--regex", r"([ab])(?!\1)[ab]", *biased, "x")
    assert result.stdout in ("ab\n", "ba\n")
    assert 'A retry changed the answer from "aa"' in result.stderr


def test_check_holds_a_field_to_its_words_with_no_model(cli):
    answer = '{"headline": "The BEST loaf", "slogan": "Rye."}'
    result = cli("check", "--schema", EXAMPLES / "words/advert.yaml", stdin=answer)
    assert result.returncode == 1
    assert '/headline must not say "best"; /slogan must say "sourdough"' in result.stderr
