import pytest

from structgen.text.exact_json import dumps
from structgen.text.yaml_data import TooManyValuesError, load_yaml


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[no, on, 2026-01-01, 12:30, 1_000, .inf]",
            '["no", "on", "2026-01-01", "12:30", "1_000", ".inf"]',
        ),
        (
            "[true, False, ~, null, 'null', \"1\", !!str 2]",
            '[true, false, null, null, "null", "1", "2"]',
        ),
        ("[19.90, 1e3, +.5, 5., -010, 0x1F, 0o17]", "[19.90, 1e3, 0.5, 5.0, -10, 31, 15]"),
        ("200: a\ntrue: b\nc:", '{"200": "a", "true": "b", "c": null}'),
        ("a: |\n  12\n", '{"a": "12\\n"}'),
        ("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", '{"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}'),
        ('"\\ud83d\\ude00"', '"😀"'),
        ("a:\n\xa0\xa0b:\xa0c\xa0d", '{"a": {"b": "c\xa0d"}}'),
        ("# nothing", "null"),
    ],
)
def test_scalars_are_those_of_yaml_1_2_and_numbers_are_exact(text, expected):
    assert dumps(load_yaml(text)) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: [1,\nc: }", "line 3, column 4"),
        ("a: 1\na: 2", "line 2, column 1: the key a appears twice"),
        ("a: !!python/tuple [1]", "tag .* is not supported"),
        ("? [a]\n: 1", "a key must be text"),
        ("a: 1\n---\nb: 2", "single document"),
        ("a:\n\tb: 1", "line 2, column 1: a tab"),
        ("&a [*a]", "refers to itself"),
        ("a: 1\nb: \x01", "line 2"),
    ],
)
def test_what_is_not_plain_data_is_refused_with_its_place(text, said):
    with pytest.raises(ValueError, match=said):
        load_yaml(text)


def test_aliases_that_multiply_are_refused():
    levels = [f"- &n{n} [{', '.join([f'*n{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(ValueError, match="aliases repeat"):
        load_yaml("\n".join(["- &n0 x", *levels]))


PADDING = "#" * 30_000 + "\n"


@pytest.mark.parametrize(
    "text", ["a: &x [no, 1.10, '1', ~]\nb: {<<: {c: *x}}", r'a: "\ud83d\ude00"']
)
def test_a_long_text_reads_as_a_short_one_does(text):
    assert dumps(load_yaml(PADDING + text)) == dumps(load_yaml(text))


@pytest.mark.parametrize(
    ("text", "said"),
    [("a:\n\tb: 1", "line 3.*a tab"), ("[" * 100_000, "too deeply")],
    ids=["tab", "deep"],
)
def test_a_long_text_is_refused_as_a_short_one_is(text, said):
    with pytest.raises(ValueError, match=said):
        load_yaml(PADDING + text)


def test_values_past_the_limit_are_not_even_read():
    assert load_yaml(PADDING + "a: [1, 2]", most_values=4) == {"a": [1, 2]}
    with pytest.raises(TooManyValuesError):
        load_yaml(PADDING + "a: [1, 2, 3]\nb: [}", most_values=4)
