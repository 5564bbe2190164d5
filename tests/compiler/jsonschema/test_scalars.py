"""The strings, numbers and constants that a schema's grammar admits."""

import json
import pickle
from decimal import Decimal

import pytest

from structgen import Constraint
from structgen.compiler.gbnf.match import mismatch
from tests.support.schemas import INTEGER, NUMBER, STRING, Raw, assert_admits, assert_exact


def test_a_string_has_no_raw_control_character_and_no_lone_surrogate():
    accepted = ["", 'a "b" \\ \n', "ёж😀", Raw(r'"\u00e9\/"'), Raw(r'"\ud83d\ude00"')]
    rejected = [Raw('"a\nb"'), Raw('"\x01"'), Raw(r'"\ud83d"'), Raw(r'"\ude00"'), Raw(r'"\x"')]
    assert_exact(STRING, accepted, rejected)


def test_length_counts_characters_however_they_are_spelled():
    accepted = ["ab", "😀\n", Raw(r'"\ud83d\ude00x"')]
    assert_exact({"minLength": 2, "maxLength": 2}, accepted, ["a", "abc", Raw(r'"\ud83d\ude00"')])


def test_a_length_above_two_thousand_is_still_a_limit():
    assert_exact({"type": "string", "maxLength": 2345}, ["x" * 2345], ["x" * 2346])


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"^\w\s\d\S$", ["a\t1\\", '_ 9"'], ["é 1x", "a ٣x", "a 1 "]),
        ("z{2}", ["fizzy", "zz"], ["zaz"]),
        ("^pre|post$", ["prefix", "outpost"], ["a pre", "posts"]),
        ("^(?:in|out)(?:/x)?$", ["in", "out/x"], ["?:in", "in/"]),
        (r"\bant\b", ["an ant."], ["plant", "ants"]),
        (r'^[^;]"\\$', ['\n"\\'], [';"\\', 'a"', Raw('"a"\\\\"')]),
        ("^[а-я]+$", ["кот"], ["cat", "Кот"]),
    ],
)
def test_a_pattern_is_searched_for_in_the_decoded_text(pattern, accepted, rejected):
    assert_exact({"type": "string", "pattern": pattern}, accepted, rejected)


def test_pattern_format_and_length_hold_together():
    schema = {"format": "email", "pattern": r"^(?!root@)", "minLength": 7, "maxLength": 9}
    assert_exact(schema, ["ab@c.de", "roots@c.d"], ["root@c.de", "a@c.de", "abcde@c.de", "abcdefg"])


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("date", "2000-02-29", "1900-02-29"),
        ("date-time", "2030-12-01T23:59:59-03:30", "2030-12-01T23:59:59"),
        ("uuid", "00000000-aaaa-4bbb-8ccc-123456789abc", "00000000-aaaa"),
        ("ipv4", "10.0.0.255", "10.0.0.300"),
    ],
)
def test_a_standard_format_is_held(name, valid, invalid):
    assert_exact({"format": name}, [valid, 7], [invalid])


def test_an_unknown_format_is_an_annotation():
    assert_exact({"type": "string", "format": "colour"}, ["anything"], [7])


def test_dates_are_held_between_their_limits():
    schema = {
        "format": "date",
        "formatMinimum": "2026-02-27",
        "formatExclusiveMaximum": "2026-03-02",
    }
    assert_exact(schema, ["2026-02-27", "2026-03-01"], ["2026-02-26", "2026-02-29", "2026-03-02"])


def test_phrases_are_required_and_banned_in_the_grammar():
    schema = {"type": "string", "x-must-say": "refund", "x-never-say": ["sorry", "жаль"]}
    rejected = ["no", "Sorry, a refund", "refund, жаль", Raw(r'"refund s\u006frry"')]
    assert_exact(schema, ["A refund.", 'a "refund"'], rejected)


def test_a_backreference_is_declared_and_left_to_validation():
    constraint = Constraint.from_schema({"properties": {"twin": {"pattern": r"^(\w)\1$"}}})
    assert list(constraint.unenforced) == ["/properties/twin/pattern"]
    assert_admits(constraint, [{"twin": "aa"}], [{"twin": "abc"}])


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        ({"exclusiveMinimum": 0.1, "maximum": 2}, [0.1001, 2, 2.0], [0.1, 2.01, -1]),
        ({"minimum": 1, "exclusiveMinimum": True}, [1.5], [1]),
        ({"multipleOf": 0.01}, [19.99, 3], [19.991]),
        ({"multipleOf": Decimal("0.25"), "maximum": 1}, [-0.75, 1], [0.3, 1.25]),
        (INTEGER | {"multipleOf": 7, "minimum": -7, "maximum": 70}, [-7, 0, 63], [-14, 8, 77]),
        ({"allOf": [{"multipleOf": 4}, {"multipleOf": 6}]}, [12, -24], [4, 6]),
        (NUMBER | {"not": INTEGER}, [0.5], [1, 1.0, Raw("1e2")]),
        (NUMBER | {"not": {"enum": [0, 2.5]}}, [1, 2.4, -1], [0, 2.5, Raw("2.50"), Raw("-0")]),
    ],
)
def test_numbers_are_held_to_bounds_and_steps(schema, accepted, rejected):
    assert_exact(schema, accepted, rejected)


def test_a_whole_fraction_is_an_integer_only_after_draft_4():
    assert_exact(INTEGER, [1.0], [1.5])
    assert_exact(INTEGER | {"$schema": "http://json-schema.org/draft-04/schema#"}, [1], [1.0])


def test_a_step_too_large_to_hold_is_declared_and_the_bounds_stay():
    constraint = Constraint.from_schema(INTEGER | {"multipleOf": 1_000_003, "minimum": 0})
    assert list(constraint.unenforced) == ["/multipleOf"]
    assert_admits(constraint, [2_000_006], [-1_000_003, 0.5])


def test_constants_are_told_apart_as_json_does():
    accepted = [1, 1.0, False, "null", "雪", [0, {"k": None}], Raw('[0,{"k":null}]')]
    rejected = [True, 0, None, "雨", [0, {}], [0, {"k": None, "j": 1}], [0]]
    assert_exact({"enum": [1, False, "null", "雪", [0, {"k": None}]]}, accepted, rejected)


def test_an_enum_is_cut_down_by_the_keywords_beside_it():
    assert_exact({"enum": ["a", "bb", 3, None], "type": "string", "minLength": 2}, ["bb"], ["a", 3])


def test_a_long_enum_admits_its_values_and_no_prefix_of_one():
    values = [f"code-{number}" for number in range(700)]
    assert_exact({"enum": values}, values[::99], ["code-", "code-700", "code-07"])


def test_a_list_of_types_keeps_the_keywords_of_each():
    schema = {"type": ["string", "array", "null"], "maxLength": 1, "items": INTEGER}
    assert_exact(schema, [None, "a", [1]], ["ab", ["a"], 1])


def test_a_count_of_words_within_a_length_is_exact_though_it_needs_thousands_of_rules():
    words = {"type": "string", "pattern": r"^(?:\S+\s+){0,19}\S+$", "maxLength": 120}
    tree = {
        "anyOf": [
            words,
            {"type": "array", "items": {"$ref": "#"}},
            {"maxItems": 0, "type": "array"},
        ]
    }
    accepted = ["a", " ".join(["word"] * 20), 'é"\n' + "x" * 117, [["a b"]]]
    rejected = ["", "a ", " ".join("a" * 21), "x" * 121, [["a b "]]]
    constraint = assert_exact(tree, accepted, rejected)
    assert len(constraint.rules) > 2000
    # The tree that `check` and `sample` read is the same language as the text that llama.cpp reads.
    values = accepted + rejected
    texts = {json.dumps(value, ensure_ascii=False): value for value in values}
    assert [v for text, v in texts.items() if not mismatch(constraint.rules, text)] == accepted
    assert pickle.loads(pickle.dumps(constraint)).rules == dict(constraint.rules)
