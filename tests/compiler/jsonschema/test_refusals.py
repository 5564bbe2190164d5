"""Schemas that nothing satisfies, and those past the limits."""

import pytest

from structgen import Constraint, ConstraintError
from structgen.compiler.jsonschema import limits
from tests.support.schemas import BOOLEAN, INTEGER, STRING, assert_admits, record


def refusal(schema):
    with pytest.raises(ConstraintError) as caught:
        Constraint.from_schema(schema)
    return str(caught.value)


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (False, "the schema false allows no value"),
        ({"enum": []}, "/enum ([]) allows no value"),
        (
            INTEGER | {"exclusiveMinimum": 1, "exclusiveMaximum": 2},
            '/type ("integer"), /exclusiveMinimum (1) and /exclusiveMaximum (2) cannot all hold',
        ),
        (
            record(box=record(size=STRING | {"enum": [1, 2], "maxLength": 9})),
            "the field /box/size is required, but /properties/box/properties/size/type",
        ),
        (STRING | {"pattern": "^a{3}$", "maxLength": 2}, "/maxLength (2) cannot all hold"),
        (record(a=True) | {"required": ["b"], "additionalProperties": False}, "/b is required"),
        ({"oneOf": [INTEGER, INTEGER]}, "no value matches exactly one branch of /oneOf"),
        (record(next={"$ref": "#"}), "another value like itself, without end"),
        (
            {"type": "array", "items": BOOLEAN, "uniqueItems": True, "minItems": 3},
            "/uniqueItems (true) and /minItems (3) cannot all hold",
        ),
        (record(a=True) | {"not": {"required": ["a"]}}, "/not cannot"),
    ],
)
def test_an_impossible_schema_is_refused_with_the_place_and_the_reason(schema, said):
    assert said in refusal(schema)


def test_an_invalid_pattern_is_refused_with_its_pointer():
    assert "/properties/a/pattern" in refusal(record([], a={"pattern": "(*x)"}))


def test_half_a_surrogate_pair_is_refused():
    assert "surrogate" in refusal({"const": "\ud83d"})


def test_a_number_too_long_to_write_is_refused():
    assert "more than 400 digits" in refusal({"const": 10**500})


def test_a_schema_past_the_limits_is_refused():
    deep = loop = {}
    for _ in range(200):
        deep = {"items": deep}
    assert "more than 128 levels" in refusal(deep)
    assert "more than 200,000 values" in refusal({"enum": list(range(200_001))})
    loop["items"] = loop
    assert "levels deep" in refusal(loop)


def test_a_long_chain_of_optional_references_compiles():
    links = {f"n{n}": record([], next={"$ref": f"#/$defs/n{n + 1}"}) for n in range(500)}
    constraint = Constraint.from_schema({"$ref": "#/$defs/n0", "$defs": links | {"n500": STRING}})
    assert_admits(constraint, [{"next": {"next": {}}}], [{"next": ""}])


def test_a_long_chain_of_required_references_is_refused():
    links = {f"n{n}": record(next={"$ref": f"#/$defs/n{n + 1}"}) for n in range(500)}
    assert "too deeply" in refusal({"$ref": "#/$defs/n0", "$defs": links | {"n500": STRING}})


def test_logic_past_the_budget_is_declared_and_the_rest_is_held():
    keys = [f"{side}{n}" for side in "ab" for n in range(20)]
    needs = {f"a{n}": [f"b{n}"] for n in range(20)}
    schema = record([], **dict.fromkeys(keys, INTEGER)) | {"dependentRequired": needs}
    constraint = Constraint.from_schema(schema)
    assert "/dependentRequired/a19" in constraint.unenforced
    assert "/dependentRequired/a0" not in constraint.unenforced
    assert_admits(constraint, [{"a19": 1, "b19": 1}], [{"a0": 1}, {"b19": "x"}])


def test_patterns_past_the_budget_of_the_whole_schema_are_declared(monkeypatch):
    monkeypatch.setattr(limits, "STEPS_FOR_AUTOMATA", 50)
    costly, plain = STRING | {"pattern": "^(?!.*budget).*a.{5}$"}, STRING | {"pattern": "^b$"}
    constraint = Constraint.from_schema(record(a=costly, b=plain, n=INTEGER | {"multipleOf": 7}))
    assert list(constraint.unenforced) == ["/properties/b/pattern"]
    value = {"a": "a12345", "b": "b", "n": 7}
    assert_admits(constraint, [value], [value | {"a": "a1234"}, value | {"n": 8}])


def test_a_one_of_with_hundreds_of_objects_is_declared():
    constraint = Constraint.from_schema({"oneOf": [record(n={"const": n}) for n in range(401)]})
    assert list(constraint.unenforced) == ["/oneOf"]
    assert_admits(constraint, [{"n": 400}], [{"n": 401}])
