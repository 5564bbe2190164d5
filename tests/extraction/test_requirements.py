import pytest

from structgen.errors import UsageError
from structgen.extraction.requirements import Requirement, check_requirements, unmet
from structgen.text.exact_json import loads

TRIP = loads('{"start": "2026-03-01", "end": "2026-02-01", "legs": [0.1, 0.2], "total": 0.30}')


def test_only_the_failed_requirements_are_reported_each_in_its_own_words():
    requirements = [
        Requirement("((.legs | add) - .total | fabs) < 0.005"),
        Requirement(".end > .start"),
        Requirement(".total > 1", "The total must be over 1."),
    ]
    assert unmet(requirements, TRIP, "") == [
        "The requirement `.end > .start` is not met.",
        "The total must be over 1.",
    ]


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        (".total", "gave 0.3"),
        ("empty", "gave nothing"),
        (".legs[] > 0", "several results"),
        ("repeat(true)", "several results"),
        ('.total + "x"', "cannot be added"),
    ],
)
def test_anything_but_exactly_one_true_fails(expression, said):
    [message] = unmet([Requirement(expression)], TRIP, "")
    assert said in message


def test_text_is_the_document():
    quoted = [Requirement(". as $name | $text | contains($name)")]
    assert unmet(quoted, "Žofie", 'From: "Žofie"') == []
    assert unmet(quoted, "Žofie", "From: Ada") != []


@pytest.mark.parametrize("expression", [".a >", "", "nothing_such", "$other"])
def test_a_broken_expression_is_a_usage_error(expression):
    with pytest.raises(UsageError, match="not valid jq"):
        check_requirements([Requirement("true"), Requirement(expression)])


def test_the_environment_is_hidden():
    assert unmet([Requirement("env.PATH == null and $ENV.HOME == null")], None, "") == []


def test_files_are_out_of_reach(tmp_path):
    (tmp_path / "data.json").write_text("true")
    with pytest.raises(UsageError):
        check_requirements([Requirement(f'import "data" as $d {{search: "{tmp_path}"}}; $d[0]')])
    [message] = unmet([Requirement('"data" | modulemeta')], None, "")
    assert "modules are not available" in message


def test_an_endless_expression_fails_and_the_next_one_still_runs():
    [message] = unmet([Requirement("until(false; .)")], 1, "", timeout=0.5)
    assert "did not finish" in message
    assert unmet([Requirement(". == 1")], 1, "") == []


def test_a_key_without_its_dot_is_told_of_the_dot():
    with pytest.raises(UsageError, match=r"Did you mean the key \.total"):
        check_requirements([Requirement("total > 0")])
