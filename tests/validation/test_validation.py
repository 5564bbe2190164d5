import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structgen.errors import ConstraintError, InvalidAnswerError
from structgen.text.exact_json import loads
from structgen.validation import Validator, full_match, word_problems

DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DRAFT2019 = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
DIGITS = {"patternProperties": {r"^\d$": True}}


def said(schema, text, base=None):
    return [str(problem) for problem in Validator(schema, base).problems(loads(text))]


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"multipleOf": 0.01}, "19.99", "19.999"),
        ({"multipleOf": 2.5}, "1e999999999", "1e-999999999"),
        ({"maximum": 0.1}, "0.1", "0.10000000000000000001"),
        ({"const": 0.1}, "0.10", "0.1000000000000000055"),
        ({"type": "integer"}, "1.0", "1.5"),
        ({"type": "integer"}, "1e999999999", "1e-999999999"),
        ({**DRAFT4, "type": "integer"}, "1", "1.0"),
        ({**DRAFT4, "minimum": 1, "exclusiveMinimum": True}, "2", "1"),
        ({"maximum": 1, "exclusiveMaximum": False}, "1", "2"),
        ({**DRAFT4, "const": 1, "maximum": 2}, "2", "3"),
        ({"items": [{"type": "null"}], "additionalItems": False}, "[null]", "[null, 1]"),
        ({"dependencies": {"a": ["b"]}}, '{"a": 1, "b": 1}', '{"a": 1}'),
        ({"uniqueItems": True}, "[[1], [true]]", "[[1], [true], [1.0]]"),
        ({"contains": {"const": 1}, "maxContains": 1}, "[1, 2]", "[1, 1]"),
        (
            {
                **DRAFT7,
                "$ref": "#/definitions/n",
                "maximum": 0,
                "definitions": {"n": {"minimum": 1}},
            },
            "1",
            "0",
        ),
        ({**DRAFT4, "items": {"$ref": "#n"}, "not": {"id": "#n", "type": "null"}}, "[null]", "[1]"),
        (
            {"not": {"$id": "inner", "$ref": "#/$defs/n", "$defs": {"n": {"type": "null"}}}},
            "1",
            "null",
        ),
        ({"$id": "urn:a", "type": "array", "items": {"$id": "urn:a#item"}}, "[1]", "1"),
        (
            {"items": {"$id": "item", "$ref": "#/$defs/n"}, "$defs": {"n": {"type": "null"}}},
            "[null]",
            "[1]",
        ),
        ({"$ref": DRAFT7["$schema"]}, '{"minLength": 1}', '{"minLength": -1}'),
        ({"const": {"$schema": "a", "id": "b"}}, '{"$schema": "a", "id": "b"}', '{"id": "b"}'),
        ({"pattern": r"^\d$"}, '"3"', '"٣"'),
        ({"pattern": "^a$"}, '"a"', '"a\\n"'),
        ({**DIGITS, "additionalProperties": False}, '{"3": 0}', '{"٣": 0}'),
        ({"allOf": [DIGITS], "unevaluatedProperties": False}, '{"3": 0}', '{"٣": 0}'),
        (
            {
                "$ref": "#/$defs/d",
                "$defs": {"d": {**DRAFT2019, **DIGITS, "unevaluatedProperties": False}},
            },
            '{"3": 0}',
            '{"٣": 0}',
        ),
        (
            {"if": {"prefixItems": [{"const": 1}]}, "unevaluatedItems": False},
            "[1]",
            "[2]",
        ),
        ({"format": "date", "formatMinimum": "2026-01-01"}, '"2026-01-01"', '"2025-12-31"'),
        (
            {"format": "date-time", "formatMaximum": "2026-01-01T00:00:00Z"},
            '"2026-01-01T02:00:00+02:00"',
            '"2025-12-31T23:00:00.1-01:00"',
        ),
        ({"x-must-say": ["кот", "пёс"]}, '"кот и пёс"', '"кот"'),
        ({"x-never-say": "sorry"}, '"no"', '"so sorry"'),
    ],
)
def test_a_keyword_admits_one_value_and_refuses_its_neighbour(schema, valid, invalid):
    assert said(schema, valid) == []
    assert said(schema, invalid) != []


@given(
    st.decimals(-50, 50, places=2), st.sampled_from(["0.01", "0.25", "1.5", "3", "2e1", "0.007"])
)
def test_multiples_agree_with_exact_fractions(number, step):
    divides = Fraction(number) % Fraction(step) == 0
    assert (said({"multipleOf": loads(step)}, str(number)) == []) == divides


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("date", ["2028-02-29", "0000-02-29"], ["2100-02-29", "2026-1-01", "২০২৬-01-01"]),
        ("time", ["23:59:60Z", "01:29:60.5+01:30"], ["12:00:60Z", "12:00:00", "24:00:00Z"]),
        ("date-time", ["2026-04-30t10:00:00z"], ["2026-04-31T10:00:00Z", "2026-04-30 10:00:00Z"]),
        ("duration", ["P1Y2M3DT4H", "P2W"], ["P", "PT", "P1Y2W", "P1H"]),
        ("email", ['"a b"@x.org', "a+b@[IPv6:::1]"], ["a..b@x.org", "a@", "é@x.org", "a@x.org\n"]),
        ("idn-email", ["почта@пример.рф"], ["почта"]),
        ("hostname", ["a-1.example", "xn--e1afmkfd.org"], ["-a.org", "a_b", "a" * 64]),
        ("idn-hostname", ["пример。рф"], ["a\u200db.org", "xn--0"]),
        ("ipv4", ["192.0.2.1"], ["192.0.2.01", "192.0.2"]),
        ("ipv6", ["2001:db8::192.0.2.1"], ["1::2::3", "fe80::1%eth0"]),
        ("uri", ["urn:a:b", "x://u@[::1]:8/p?q#f"], ["/p", "x://a b", "x:%zz", "x:é", "x://[1]"]),
        ("uri-reference", ["", "../a?b"], ["1:a", "\\a"]),
        ("iri", ["x://é/ü"], ["é"]),
        ("iri-reference", ["é#ü"], ["#a#b"]),
        ("uri-template", ["/a{/b,c*}{?d:3}"], ["/a{b"]),
        ("uuid", ["0189F7EA-ae2c-7809-8aeb-b819cf5e9e7f"], ["0189f7eaae2c78098aebb819cf5e9e7f"]),
        ("json-pointer", ["", "/a~0/"], ["a", "/~2"]),
        ("relative-json-pointer", ["0#", "12/a"], ["01", "/a"]),
        ("regex", ["(a)+"], ["(a"]),
        ("postcode", ["anything"], []),
    ],
)
def test_formats_are_asserted(name, valid, invalid):
    validator = Validator({"format": name})
    assert [text for text in valid + invalid if not validator.problems(text)] == valid


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("a|ab", "ab", "abc"),
        (r"(?P<x>.)(?P=x)", "zz", "zy"),
        ("(?i)é|b", "B", "c"),
        ("(a(?i)b)c", "aBc", "aBC"),
        (r"\Aa\Z", "a", "a\n"),
        (r"\\A[(?i)]", "\\A?", "?"),
        (r"\p{Lu}\-\_[\w-.]{", "Я-_-{", "я-_-{"),
        (r"\e.", "e😀", "e"),
    ],
)
def test_patterns_are_ecma_262_with_pythons_additions(pattern, matching, other):
    assert full_match(pattern, matching)
    assert not full_match(pattern, other)


def test_an_invalid_pattern_is_a_constraint_error():
    with pytest.raises(ConstraintError, match="not valid"):
        full_match("a)(b", "ab")


def test_a_pattern_that_backtracks_for_ever_is_stopped():
    with pytest.raises(InvalidAnswerError, match="could not be checked"):
        Validator({"pattern": r"^(a|aa)+\1$"}, timeout=1).problems("a" * 200 + "!")
    assert full_match("a+", "aaa")


def test_a_schema_that_is_only_itself_is_an_error():
    with pytest.raises(InvalidAnswerError, match="could not be checked"):
        Validator({"$ref": "#"}).problems(1)


def test_a_deep_tree_of_tagged_alternatives_is_checked_in_time():
    branches = [{"properties": {"of": {"$ref": "#"}, "op": {"const": op}}} for op in "abcdef"]
    tree = {"op": "f"}
    for _ in range(60):
        tree = {"of": tree, "op": "f"}
    assert Validator({"oneOf": branches}).problems(tree) == []


@pytest.mark.parametrize("identity", [{}, {"$id": "https://example.invalid/s/order.json"}])
def test_references_reach_files_beside_the_schema(tmp_path, identity):
    (tmp_path / "my parts").mkdir()
    (tmp_path / "my parts/line.json").write_text(json.dumps({**DRAFT7, "$ref": "../code.yaml#/c"}))
    (tmp_path / "code.yaml").write_text("c: {pattern: '^\\d$'}")
    schema = {**identity, "items": {"$ref": "my%20parts/line.json"}}
    assert said(schema, '["3", "٣"]', tmp_path / "order.json") == [
        '/1 must match the pattern ^\\d$, and "٣" does not'
    ]


@pytest.mark.parametrize("reference", ["https://example.invalid/a.json", "gone.json", "#/gone"])
def test_a_reference_that_leads_nowhere_is_a_constraint_error(tmp_path, reference):
    with pytest.raises(ConstraintError, match=r"gone|example"):
        said({"$ref": reference}, "1", tmp_path / "order.json")


@pytest.mark.parametrize(
    ("schema", "text", "message"),
    [
        ({"required": ["a", "b", "c"]}, '{"b": 1}', 'The value must have the keys "a", "c"'),
        (
            {"properties": {"a/b": {"minimum": 0}}},
            '{"a/b": -1.50}',
            "/a~1b must be at least 0, not -1.50",
        ),
        ({"properties": {"a": False}}, '{"a": 1}', "/a is not allowed"),
        ({"items": {"enum": ["x", None]}}, '["y"]', '/0 must be one of "x", null, not "y"'),
        ({"maxLength": 1}, '"😀😀"', "The value must have at most 1 character, not 2"),
        (
            {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "[]",
            "The value must be an integer or null, not []",
        ),
        (
            {"anyOf": [{"type": "null"}, {"items": {"type": "string"}}]},
            "[1]",
            "/0 must be a string, not 1",
        ),
        (
            {"dependentRequired": {"a": ["b"]}},
            '{"a": 1}',
            'The value must have the key "b", since it has "a"',
        ),
    ],
)
def test_messages_say_where_and_what_is_wanted(schema, text, message):
    assert said(schema, text) == [message]


@pytest.mark.parametrize(
    ("phrase", "saying", "other"),
    [
        ("cat", "A CAT's bowl", "cats"),
        ("can't do", "I Can’t\n do it", "I can't dot it"),
        ("café", "un cafe\u0301", "un cafe"),
        ("猫", "子猫が", "犬"),
        ("C++", "c++20", "ObjC++"),
    ],
)
def test_a_phrase_is_said_as_whole_words_in_any_case_or_spacing(phrase, saying, other):
    assert word_problems(saying, [phrase], [], None) == []
    assert word_problems(other, [], [phrase], None) == []


def test_free_text_is_held_to_its_phrases_and_its_length():
    assert word_problems("tea for  two", ["tea"], ["coffee"], 3) == []
    assert word_problems("coffee for two", ["tea"], ["coffee"], 2) == [
        'must say "tea"',
        'must not say "coffee"',
        "must have at most 2 words, not 3",
    ]
