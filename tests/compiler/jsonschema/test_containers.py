"""The arrays and objects that a schema's grammar admits."""

import pytest

from structgen import Constraint
from tests.support.schemas import BOOLEAN, INTEGER, STRING, Raw, assert_admits, assert_exact, record


def test_keys_come_as_declared_whatever_the_order_of_required():
    schema = record(["z", "m"], m=INTEGER, a=INTEGER, z=INTEGER)
    accepted = [{"m": 1, "a": 2, "z": 3}, {"m": 1, "z": 3}]
    assert_exact(schema, accepted, [{"z": 3, "m": 1}, {"m": 1}, Raw('{"m":1,"m":1,"z":3}')])


def test_keys_in_any_script_or_with_punctuation_keep_their_own_values():
    keys = {"名前": STRING, "年齢": INTEGER, 'a"b\\': BOOLEAN, "": INTEGER, "root": STRING}
    value = {"名前": "x", "年齢": 3, 'a"b\\': True, "": 0, "root": "r"}
    assert_exact(record(**keys), [value], [value | {"名前": 3}, value | {"年齢": "x"}])


def test_compact_spaced_and_indented_layouts_are_allowed_within_bounds():
    accepted = [
        '{"a":[1,2]}',
        '{ "a": [ 1, 2 ] }',
        '{\n\t"a": [\n    1,\n    2\n  ]\n}',
        '{"a":[ ]}',
    ]
    rejected = [
        ' {"a":[]}',
        '{"a":[]}\n',
        '{\n\n"a":[]}',
        "{\n" + " " * 41 + '"a":[]}',
        '{"a":[1,]}',
    ]
    assert_exact(record(a={"items": INTEGER}), map(Raw, accepted), map(Raw, rejected))


@pytest.mark.parametrize("more", [{}, {"patternProperties": {"^i": True}}])
def test_another_key_cannot_respell_a_declared_one(more):
    schema = {"properties": {"id": INTEGER, "a/\n": INTEGER}, "additionalProperties": True} | more
    accepted = [{"id": 1, "i": "x", "idx": "x", "": "x"}, {"a/": "x", "a/\t": "x"}]
    disguised = [r'{"\u0069d":"x"}', r'{"i\u0064":"x"}', r'{"a\/\n":"x"}', r'{"a/\u000a":"x"}']
    assert_exact(schema, accepted, [{"id": "x"}, {"b": 1, "id": "x"}, *map(Raw, disguised)])


def test_a_key_meets_every_pattern_that_it_matches():
    schema = {
        "properties": {"n_max": {"maximum": 9}},
        "patternProperties": {"^n_": INTEGER, "max$": {"minimum": 5}},
        "additionalProperties": STRING,
    }
    accepted = [{"n_max": 5, "n_a": 1, "amax": 5.5, "n_amax": 6, "other": "s"}]
    rejected = [{"n_max": 4}, {"n_max": 5.5}, {"n_amax": 4}, {"n_a": "s"}, {"other": 1}]
    assert_exact(schema, accepted, rejected)


def test_property_names_hold_declared_and_other_keys():
    schema = {"propertyNames": {"maxLength": 3}, "properties": {"long": True, "ok": INTEGER}}
    assert_exact(schema, [{"ok": 1, "abc": None}], [{"long": 1}, {"abcd": 1}])


def test_true_allows_any_value_and_false_forbids_the_key():
    assert_exact(record(["any"], any=True, no=False), [{"any": [{}]}], [{"any": 1, "no": 1}, {}])


def test_declared_keys_are_counted_exactly():
    schema = record([], a=True, b=True, c=True) | {"minProperties": 2, "maxProperties": 2}
    accepted = [{"a": 1, "c": 1}, {"b": 1, "c": 1}]
    assert_exact(schema, accepted, [{"b": 1}, {"a": 1, "b": 1, "c": 1}], faithful=False)


def test_a_count_that_a_repeated_key_could_meet_is_declared():
    assert_exact({"type": "object", "minProperties": 1}, [{"x": 1}], [{}])
    constraint = Constraint.from_schema({"type": "object", "minProperties": 2})
    assert list(constraint.unenforced) == ["/minProperties"]
    assert_admits(constraint, [{"x": 1, "y": 1}], [{"x": 1}])


def test_hundreds_of_optional_keys_keep_their_order():
    schema = record([], **{f"field{number}": BOOLEAN for number in range(600)})
    accepted = [{}, {"field599": True}, {"field0": True, "field60": False, "field598": True}]
    rejected = [{"field600": True}, {"field60": True, "field6": True}, {"field1": 1}]
    assert_exact(schema, accepted, rejected, faithful=False)


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        ({"minItems": 2, "maxItems": 3}, [[1, 2], [1, 2, 3]], [[1], [1, 2, 3, 4]]),
        ({"maxItems": 0}, [[]], [[1]]),
        ({"items": False}, [[]], [[1]]),
        ({"items": INTEGER, "minItems": 2001, "maxItems": 2002}, [[0] * 2002], [[0] * 2000]),
        ({"prefixItems": [STRING, INTEGER], "items": BOOLEAN}, [[], ["a", 1, True]], [["a", 1, 2]]),
        ({"items": [STRING], "additionalItems": False}, [["a"]], [[1], ["a", "b"]]),
        ({"contains": STRING}, [[1, "a", 2]], [[], [1]]),
        (
            {"contains": STRING, "minContains": 2, "maxContains": 2},
            [["a", 1, "b"]],
            [["a", 1], ["a", "b", "c"]],
        ),
        (
            {"items": {"enum": [1, 2, "x"]}, "uniqueItems": True},
            [[2, "x", 1]],
            [[1, 2, 1], [1, 1.0]],
        ),
        (
            {"items": INTEGER | {"minimum": 1, "maximum": 4}, "uniqueItems": True, "minItems": 4},
            [[4, 2, 3, 1]],
            [[1, 2, 3], [1, 2, 3, 3]],
        ),
    ],
)
def test_arrays_are_held_to_their_items_and_counts(schema, accepted, rejected):
    assert_exact(schema, accepted, rejected)


@pytest.mark.parametrize("items", [STRING, {"enum": list(range(40))}])
def test_unique_items_from_no_short_list_are_declared(items):
    constraint = Constraint.from_schema({"type": "array", "items": items, "uniqueItems": True})
    assert list(constraint.unenforced) == ["/uniqueItems"]
    assert_admits(constraint, [[]], [[None]])


def test_unevaluated_properties_count_every_branch_that_holds():
    branches = [record(a=INTEGER), record(b=INTEGER)]
    accepted = [{"a": 1}, {"b": 1}, {"a": 1, "b": 1}]
    rejected = [{"a": 1, "b": "x"}, {"a": 1, "c": 1}]
    assert_exact({"anyOf": branches, "unevaluatedProperties": False}, accepted, rejected)


def test_unevaluated_items_skip_the_prefix_and_what_contains_matched():
    schema = {
        "allOf": [{"prefixItems": [INTEGER]}],
        "contains": STRING,
        "unevaluatedItems": BOOLEAN,
    }
    assert_exact(schema, [[1, True, "a"]], [[1, 2, "a"], [1, True]])
