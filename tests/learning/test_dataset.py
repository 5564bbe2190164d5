from dataclasses import replace

import pytest

from structgen import Constraint
from structgen.errors import FailureKind, InputError
from structgen.learning.copying import copied_fields
from structgen.learning.dataset import described, prepare
from structgen.records import Failure
from tests.learning.rows import SCHEMA, labels, trips

CONSTRAINT = Constraint.from_schema(SCHEMA)


def prepared(rows, constraint=CONSTRAINT, seed=0):
    return prepare(rows, constraint, lambda row: None, seed)


def texts(rows):
    return {row.document.text for row in rows}


def test_rows_that_cannot_be_taught_are_named_and_counted():
    bad = [
        ("Zed left.", {"b": 7}),
        ("Yan left.", {"b": "Yan"}),
        ("yan  left.", {"b": "Nobody"}),
        ("ANA stayed in.", {"b": "Ana"}),
        (" ", {"b": "Ana"}),
    ]
    found = prepared(labels(trips() + bad))
    assert len(found.taught) + len(found.held_back) == 20
    assert described(found.left_out)[1:] == [
        "Left out, 1 with no text: row 24.",
        "Left out, 1 that repeat another row: row 23.",
        "Left out, 2 that contradict each other: row 21; row 22.",
    ]
    assert described(found.left_out)[0].startswith(
        "Left out, 1 not valid under the constraint: row 20 (/b "
    )


@pytest.mark.parametrize("seed", range(5))
def test_no_text_is_both_taught_and_held_back(seed):
    found = prepared(labels(trips() * 3), seed=seed)
    assert len(found.held_back) == 5
    assert not texts(found.taught) & texts(found.held_back)


def test_too_few_rows_are_told_how_many_would_do():
    with pytest.raises(InputError, match=r"Only 12 rows .* Label 8 more: 20 are the fewest"):
        prepared(labels(trips()[:12]))


def test_a_teachers_failed_and_least_sure_answers_are_left_out():
    rows = labels([(f"P{n} left.", {"b": f"P{n}"}) for n in range(30)], is_checked=False)
    rows = [replace(row, confidence=n / 30) for n, row in enumerate(rows)]
    rows[-1] = replace(rows[-1], gold=None, failure=Failure(FailureKind.LOOP, "It looped."))
    assert prepared(rows).left_out == {
        "unchecked and doubtful": [f"row {n}" for n in range(6)],
        "unchecked and failed": ["row 29"],
    }


def test_a_persons_label_outranks_a_models():
    guess = labels([("Ana stayed in.", {"b": "Stayed"})], is_checked=False)
    found = prepared(guess + labels(trips()))
    assert {"b": "Ana"} in [row.gold for row in (*found.taught, *found.held_back)]
    assert list(found.left_out) == ["that repeat another row"]


def test_null_and_a_missing_key_are_the_same_label():
    nullable = {"a": {"type": ["string", "null"]}, "b": {"type": "string"}}
    required = Constraint.from_schema({**SCHEMA, "properties": nullable, "required": ["a", "b"]})
    assert not prepared(labels(trips()), required).left_out
    assert not prepared(labels((text, {"a": None, **gold}) for text, gold in trips())).left_out


def test_only_fields_that_the_labels_copy_are_held_to_the_text():
    rows = [(text, {**gold, "a": "abroad"} if "a" in gold else gold) for text, gold in trips()]
    assert copied_fields(labels(rows), CONSTRAINT, None) == (("b",),)
    assert set(copied_fields(labels(trips()), CONSTRAINT, None)) == {("a",), ("b",)}


def test_rows_contradict_each_other_only_in_fields_that_both_had_checked():
    (one,) = labels([("Zed left Rome.", {"a": "Oslo", "b": "Zed"})], unchecked=("/a",))
    (other,) = labels([("Zed left Rome.", {"a": "Rome", "b": "Yan"})], unchecked=("/b",))
    assert list(prepared([one, other, *labels(trips())]).left_out) == ["that repeat another row"]
