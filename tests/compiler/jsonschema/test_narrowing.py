"""What the default grammar leaves out, and where it may not."""

import pytest

from structgen import Constraint
from structgen.compiler.gbnf.analysis import can_end, reachable, rules_that
from tests.support.schemas import INTEGER, NUMBER, STRING, Raw, assert_exact, record


def assert_narrowed(schema, kept, left_out):
    assert_exact(schema, kept, left_out, faithful=False)
    assert_exact(schema, kept + left_out, [])


def test_an_object_with_declared_keys_gets_no_others():
    assert_narrowed(record(a=INTEGER), [{"a": 1}], [{"a": 1, "b": 1}])


def test_patterns_open_an_object_only_to_their_own_keys():
    assert_narrowed({"patternProperties": {"^x-": STRING}}, [{"x-a": ""}], [{"y": ""}])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        record(a=INTEGER) | {"additionalProperties": True},
        record(a=INTEGER) | {"unevaluatedProperties": INTEGER},
        record(["a", "b"], a=INTEGER),
        record(a=INTEGER) | {"dependentRequired": {"a": ["b"]}},
    ],
)
def test_keys_that_the_schema_asks_for_stay(schema):
    assert_narrowed(schema, [{"a": 1, "b": 1}], [])


def test_keywords_with_no_type_mean_their_own_kind():
    assert_narrowed({"properties": {"a": {"items": INTEGER}}}, [{"a": [1]}], ["text", {"a": 5}])


def test_digits_are_bounded():
    endless = [Raw("1" * 21), Raw("0." + "3" * 21), Raw("1e100")]
    assert_narrowed(NUMBER, [2**64, 0.1 + 0.2, 1e-7], endless)
    assert_narrowed(INTEGER | {"minimum": 0}, [2**64], [10**20, 1.0])


def test_bounds_that_need_more_digits_get_them():
    assert_narrowed(INTEGER | {"minimum": 10**30}, [10**30], [])


def test_narrowing_gives_way_where_it_would_leave_nothing():
    schema = record(a=INTEGER) | {"minProperties": 2}
    assert_exact(schema, [{"a": 1, "b": 1}], [{"a": 1}], faithful=False)


@pytest.mark.parametrize(
    "schema",
    [
        record([], next={"$ref": "#"}) | {"minProperties": 1},
        {"properties": {"next": {"$ref": "#"}}, "required": ["next"]},
    ],
)
def test_narrowing_gives_way_where_it_would_leave_only_endless_values(schema):
    rules = reachable(Constraint.from_schema(schema).rules)
    assert rules_that(can_end, rules) == set(rules)
