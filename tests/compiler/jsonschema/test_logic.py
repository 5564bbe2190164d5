"""Applicators and references."""

import json

import pytest

from structgen import Constraint, ConstraintError
from structgen.compiler.gbnf.analysis import reachable
from structgen.compiler.gbnf.passes.ambiguity import ambiguity
from structgen.errors import InvalidAnswerError
from tests.support.schemas import (
    BOOLEAN,
    INTEGER,
    STRING,
    assert_admits,
    assert_exact,
    record,
)

SELF = {"$ref": "#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def test_all_of_joins_the_limits_on_a_shared_key():
    schema = {"allOf": [record(n=INTEGER | {"minimum": 2}), record([], n={"maximum": 4}, s=STRING)]}
    assert_exact(schema, [{"n": 4, "s": ""}], [{"n": 1}, {"n": 5}, {"s": ""}], faithful=False)


def test_any_of_may_only_require_keys():
    schema = record([], tel=STRING, mail=STRING) | {
        "anyOf": [{"required": [k]} for k in ("tel", "mail")]
    }
    assert_exact(schema, [{"mail": ""}, {"tel": "", "mail": ""}], [{}, {"tel": 1}], faithful=False)


def test_a_nullable_branch_needs_no_type_above_it():
    assert_exact({"anyOf": [{"enum": ["up"]}, {"type": "null"}]}, ["up", None], ["null", "down"])


@pytest.mark.parametrize(
    ("branches", "accepted", "rejected"),
    [
        ([{"maximum": 5}, {"minimum": 3}], [2, 6], [3, 4.5, 5, "both"]),
        ([{"pattern": "^a"}, {"pattern": "z$"}], ["ab", "bz"], ["az", "b"]),
        ([{"required": ["a"]}, {"required": ["b"]}], [{"a": 1}, {"b": 1}], [{}, {"a": 1, "b": 1}]),
        ([{"items": INTEGER}, {"items": {"minimum": 0}}], [[-1], [1, 0.5]], [[], [1]]),
        (
            [record(x=record([], n=INTEGER)), record(x=record([], n={"minimum": 0}))],
            [{"x": {"n": -1}}, {"x": {"n": 0.5}}],
            [{"x": {}}, {"x": {"n": 1}}],
        ),
        (
            [record(a=True), record(a=True) | {"additionalProperties": False}],
            [{"a": 1, "extra": 1}],
            [{"a": 1}],
        ),
    ],
)
def test_one_of_refuses_what_two_branches_allow(branches, accepted, rejected):
    assert_exact({"oneOf": branches}, accepted, rejected)


def test_not_takes_values_away():
    schema = {"not": {"anyOf": [{"enum": ["x", None]}, record(a=INTEGER)]}}
    assert_exact(schema, ["xx", True, {}, {"a": "1"}], ["x", None, {"a": 1}])


@pytest.mark.parametrize(
    "schema",
    [
        {"not": {"pattern": r"^(.)\1$"}},
        {"oneOf": [{"pattern": r"^(.)\1$"}, {"maxLength": 2}]},
        {"if": {"pattern": r"^(.)\1$"}, "then": False},
    ],
)
def test_the_complement_of_an_approximation_loses_no_valid_value(schema):
    constraint = Constraint.from_schema(STRING | schema, faithful=True)
    assert [at.rpartition("/")[2] for at in constraint.unenforced] == ["pattern"]
    assert_admits(constraint, ["ab"], [1])


def test_then_and_else_follow_the_condition():
    schema = record(["paid"], paid=BOOLEAN) | {
        "if": record(paid={"const": True}),
        "then": record(on={"format": "date"}),
        "else": record(reason=STRING),
    }
    accepted = [{"paid": True, "on": "2026-01-31"}, {"paid": False, "reason": ""}]
    rejected = [{"paid": True}, {"paid": True, "reason": ""}, {"paid": False, "on": "2026-01-31"}]
    assert_exact(schema, accepted, rejected, faithful=False)


def test_many_independent_conditions_do_not_multiply():
    pairs = [(f"has{n}", f"size{n}") for n in range(16)]
    schema = record([], **{key: True for pair in pairs for key in pair}) | {
        "allOf": [{"if": {"required": [a]}, "then": record(**{b: INTEGER})} for a, b in pairs]
    }
    accepted = [{}, {"size3": "any", "has15": 1, "size15": 1}]
    assert_exact(schema, accepted, [{"has0": 1}, {"has15": 1, "size15": "x"}], faithful=False)


def test_dependencies_need_keys_or_a_schema():
    schema = record([], card=True, cvc=True, gift=True) | {
        "dependencies": {"card": ["cvc"], "gift": record(to=STRING)}
    }
    accepted = [{"cvc": 1}, {"card": 1, "cvc": 1}, {"gift": 1, "to": ""}]
    assert_exact(schema, accepted, [{"card": 1}, {"gift": 1}, {"gift": 1, "to": 1}], faithful=False)


def test_references_lead_forwards_backwards_and_round():
    schema = {
        "$ref": "#/$defs/dir",
        "$defs": {
            "entries": {"type": "array", "items": {"$ref": "#/$defs/dir"}},
            "dir": record(mode={"$ref": "#/$defs/a~1b%20c"}, entries={"$ref": "#/$defs/entries"}),
            "a/b c": {"enum": ["r", "w"]},
        },
    }

    def nested(mode, depth):
        return {
            "mode": "r" if depth else mode,
            "entries": [nested(mode, depth - 1)] if depth else [],
        }

    assert_exact(schema, [nested("w", 9)], [nested("x", 9)])


def test_the_siblings_of_a_reference_count_only_after_draft_7():
    schema = {"definitions": {"n": INTEGER}, "items": {"$ref": "#/definitions/n", "minimum": 1}}
    assert_exact(schema, [[1]], [[0]])
    assert_exact(schema | DRAFT_7, [[0]], [["0"]])


def test_ids_and_anchors_are_followed():
    schema = {
        "$id": "https://example.org/a/root",
        "prefixItems": [{"$ref": "#flag"}, {"$ref": "parts/count"}, {"$ref": "urn:x:y#/$defs/s"}],
        "$defs": {
            "one": BOOLEAN | {"$anchor": "flag"},
            "two": INTEGER | {"$id": "parts/count"},
            "three": {"$id": "urn:x:y", "$defs": {"s": {"$ref": "#/$defs/t"}, "t": STRING}},
        },
    }
    assert_exact(schema, [[True, 1, ""]], [[1], [True, ""], [True, 1, 1]])


def test_a_dynamic_reference_takes_the_outermost_anchor():
    generic = {
        "$id": "list",
        "items": {"$dynamicRef": "#item"},
        "$defs": {"i": {"$dynamicAnchor": "item"}},
    }
    schema = {"$ref": "list", "$defs": {"list": generic, "i": INTEGER | {"$dynamicAnchor": "item"}}}
    assert_exact(schema, [[1]], [["1"]])


def test_references_reach_files_beside_the_schema(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/price.json").write_text(
        json.dumps(record(in_={"$ref": "../money.yaml#/code"}))
    )
    (tmp_path / "money.yaml").write_text("code: {enum: [EUR, NOK]}\n")
    schema, base = {"$ref": "parts/price.json"}, tmp_path / "order.json"
    constraint = Constraint.from_schema(schema, base=base)
    assert_admits(constraint, [{"in_": "NOK"}], [{"in_": "USD"}])
    (tmp_path / "money.yaml").write_text("code: {enum: [USD]}\n")
    assert Constraint.from_schema(schema, base=base).identity != constraint.identity


def test_the_standard_s_own_schemas_need_no_network():
    schema = {"$ref": "http://json-schema.org/draft-07/schema#/definitions/nonNegativeInteger"}
    assert_exact(schema, [0], [-1])


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"$ref": "https://schemas.invalid/a.json"}, "never fetches"),
        (
            {"$ref": "#/$defs/Adress", "$defs": {"Address": STRING}},
            r"Did you mean '#/\$defs/Address'",
        ),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#"}}}, "refers to itself"),
        ({"anyOf": [SELF, STRING]}, "refers to itself"),
        (
            {"$ref": "#/parts/a", "parts": {"a": {"minimum": "1"}}},
            "In /parts/a: .* must be a number",
        ),
    ],
)
def test_a_broken_reference_is_named(schema, said):
    with pytest.raises(ConstraintError, match=said):
        Constraint.from_schema(schema)


def test_an_optional_entry_that_could_never_end_is_left_out():
    endless = {"$defs": {"e": record(again={"$ref": "#/$defs/e"})}}
    constraint = assert_exact(record([], loop={"$ref": "#/$defs/e"}) | endless, [{}], [])
    assert "again" not in constraint.gbnf


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
@pytest.mark.parametrize(
    "operand", [SELF, {"type": "array", "items": {"type": "array", "items": SELF}}]
)
def test_recursive_branches_share_what_they_begin_with(keyword, operand):
    branches = [record(of=dict(operand), op={"const": op}, **{op: INTEGER}) for op in "abc"]
    constraint = Constraint.from_schema({keyword: [*branches, INTEGER]})
    assert ambiguity(reachable(constraint.rules)) is None
    value = 1
    for _ in range(30):
        value = {"of": value if operand is SELF else [[value]], "op": "b", "b": 2}
    assert_admits(constraint, [value], [value | {"op": "a"}])


def test_recursive_tuples_share_what_they_begin_with():
    tuples = [
        {"type": "array", "prefixItems": [SELF, {"const": op}], "items": False} for op in "+-"
    ]
    assert ambiguity(reachable(Constraint.from_schema({"anyOf": [*tuples, INTEGER]}).rules)) is None


def test_each_of_many_tagged_branches_keeps_its_own_fields():
    tools = [record(name={"const": f"tool{n}"}, **{f"arg{n}": INTEGER}) for n in range(90)]
    accepted = [{"name": "tool7", "arg7": 1}, {"name": "tool77", "arg77": 1}]
    assert_exact({"oneOf": tools}, accepted, [{"name": "tool7", "arg77": 1}], faithful=False)


def tagged_last(*operands):
    return [record(of=each, op={"const": op}) for each, op in zip(operands, "ab", strict=True)]


@pytest.mark.parametrize("faithful", [False, True])
def test_recursive_branches_that_overlap_are_held_for_some_levels_and_checked_below(faithful):
    lists = {"type": "array", "items": SELF}
    schema = {"anyOf": [*tagged_last(lists | {"minItems": 1}, lists), INTEGER]}
    constraint = Constraint.from_schema(schema, faithful=faithful)

    def nested(innermost, depth):
        return {"of": [nested(innermost, depth - 1)], "op": "b"} if depth else innermost

    wrong = {"of": [], "op": "a"}
    assert list(constraint.unenforced) == ["/anyOf"]
    assert_admits(constraint, [nested(1, depth) for depth in (0, 3, 4, 60)], [nested(wrong, 3)])
    with pytest.raises(InvalidAnswerError):
        constraint.parse(json.dumps(nested(wrong, 6)))


@pytest.mark.parametrize(
    "branches",
    [
        tagged_last(SELF, {"anyOf": [SELF, STRING]}),
        [record(n=INTEGER, of=SELF, a=True), record(n={"type": "number"}, of=SELF, b=True)],
        [
            {"type": "array", "items": SELF, "contains": {"type": "array", "minItems": 1}},
            {"type": "array", "items": SELF, "maxItems": 1},
        ],
    ],
)
def test_no_overlap_of_recursive_branches_multiplies_the_stacks_without_end(branches):
    constraint = Constraint.from_schema({"anyOf": [*branches, INTEGER]})
    assert ambiguity(reachable(constraint.rules)) is None
