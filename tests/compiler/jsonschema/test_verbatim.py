"""Fields held to what a document says."""

import pickle

import pytest

from structgen import Constraint
from structgen.compiler.jsonschema.verbatim import VerbatimSource
from structgen.errors import InvalidAnswerError
from tests.support.schemas import INTEGER, NUMBER, STRING, Raw, assert_admits, record

TEXT = 'Paid to "Blue  Heron" Ltd,\nref AB-17, on 3 May 2026: 1,234.50 for 12.0 crates'
SOURCE = VerbatimSource(
    TEXT, ("17", "3", "2026", "1234.50", "12.0"), ("2026-05-03",), everywhere=True
)
VERBATIM = {"x-verbatim": True}


def held(schema, source=SOURCE):
    return Constraint.from_schema(schema).held_to(source)


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        (STRING, ['"Blue Heron" Ltd, ref', "crates"], ["Blue Ltd", "Hero", "", "invented"]),
        (STRING | {"pattern": r"^[A-Z]+-\d+$"}, ["AB-17"], ["AB-1", "Ltd", "XY-17"]),
        (STRING | {"minLength": 4, "maxLength": 5}, ["Heron"], ["Ltd", "crates"]),
        (STRING | {"format": "date"}, ["2026-05-03"], ["2026-03-05", "3 May 2026"]),
        (NUMBER | {"minimum": 100}, [Raw("1234.50"), 2026], [17, 1234]),
        (INTEGER, [12, 3], [12.0, 1234, Raw("1234.50")]),
        ({"enum": ["paid", "due"]}, ["due"], ["Paid"]),
        ({"type": ["string", "null"], "pattern": "^zzz"}, [None], ["zzz"]),
        ({"type": "object"}, [{"any key": ["Ltd", 17]}], [{"Ltd": "invented"}, {"Ltd": 99}]),
        (STRING | {"x-verbatim": False}, ["invented"], []),
    ],
)
def test_a_value_can_only_be_what_the_document_holds(schema, accepted, rejected):
    assert_admits(held(schema), accepted, rejected)


def test_without_the_flag_only_marked_fields_are_held():
    schema = record(names={"type": "array", "items": STRING} | VERBATIM, gist=STRING)
    constraint = held(schema, VerbatimSource(TEXT))
    assert constraint.has_verbatim_fields
    assert_admits(constraint, [{"names": ["Ltd"], "gist": "a"}], [{"names": ["a"], "gist": "a"}])


def test_a_mark_beside_a_reference_holds_only_that_use_of_it():
    name = {"$ref": "#/$defs/name"}
    constraint = held(
        record(a=name | VERBATIM, b=name) | {"$defs": {"name": STRING}}, VerbatimSource(TEXT)
    )
    assert_admits(constraint, [{"a": "Ltd", "b": "x"}], [{"a": "x", "b": "x"}])


def test_a_schema_with_no_verbatim_field_is_left_alone():
    constraint = Constraint.from_schema(record(a=STRING))
    assert not constraint.has_verbatim_fields
    assert constraint.held_to(VerbatimSource(TEXT)) is constraint


def test_an_optional_field_with_no_candidate_is_left_out():
    constraint = held(record(["a"], a=STRING, b=INTEGER | {"minimum": 5000}))
    assert_admits(constraint, [{"a": "Ltd"}], [{"a": "Ltd", "b": 5000}])


@pytest.mark.parametrize("typed", [True, False])
def test_a_required_field_with_no_candidate_is_named(typed):
    schema = record(payment=record(total=NUMBER))
    if not typed:
        del schema["type"]
    with pytest.raises(InvalidAnswerError, match="required field /payment/total"):
        held(schema, VerbatimSource("no figures", everywhere=True))


def test_the_runs_are_written_once_for_all_fields():
    one, five = (len(held(record(**dict.fromkeys(keys, STRING))).gbnf) for keys in ("a", "abcde"))
    assert five - one < 300


def test_each_document_is_held_on_its_own_after_pickling_too():
    constraint = pickle.loads(pickle.dumps(Constraint.from_schema(STRING | VERBATIM)))
    assert_admits(constraint.held_to(VerbatimSource("first")), ["first"], ["second"])
    assert_admits(constraint.held_to(VerbatimSource("second")), ["second"], ["first"])
