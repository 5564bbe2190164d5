from decimal import Decimal

import pytest

from structgen.evaluation.scoring import (
    FieldComparison,
    accuracy,
    auroc,
    by_field,
    compare_fields,
    invented_share,
)
from structgen.records import Failure, FieldReport, Record


def verdicts(gold, value=None, **record):
    return [
        (mark.field, mark.is_right) for mark in compare_fields(gold, Record(value=value, **record))
    ]


def test_a_field_counts_when_the_gold_or_the_answer_has_it():
    gold = {"a": "Café  Noir", "b": Decimal("1.50"), "c": "x", "e": None}
    found = verdicts(gold, {"a": "café noir", "b": 1.5, "d": "invented", "f": None})
    assert found == [("a", True), ("b", True), ("c", False), ("d", False)]


def test_true_is_not_one_and_list_items_are_compared_field_by_field():
    found = verdicts({"n": 1, "l": [{"x": 1}, {"x": 2}]}, {"n": True, "l": [{"x": 1}]})
    assert found == [("n", False), ("l.*.x", True), ("l.*.x", False)]


def test_a_missing_item_does_not_shift_those_after_it():
    tea, bun, jam = ({"name": name, "price": n} for n, name in enumerate(["Tea", "Hot bun", "Jam"]))
    reports = {"/0/name": FieldReport(0.9), "/1/name": FieldReport(0.2)}
    record = Record(value=[jam, {"name": "bun", "price": 7}], fields=reports)
    found = compare_fields([tea, bun, jam], record)
    names = [(each.gold, each.answer, each.confidence) for each in found if each.field == "*.name"]
    assert names == [("Jam", "Jam", 0.9), ("Hot bun", "bun", 0.2), ("Tea", None, None)]


def test_a_value_is_invented_where_the_label_has_none():
    record = Record(value={"a": 1, "b": 5, "c": 3, "tags": ["x", "y"], "e": None})
    assert invented_share(compare_fields({"a": 1, "b": 2, "d": 4, "tags": ["y"]}, record)) == 2 / 5


def test_an_error_makes_every_gold_field_wrong():
    assert verdicts({"a": 1, "b": 2}, error=Failure("loop", "")) == [("a", False), ("b", False)]


def test_single_fields_get_wilsons_interval():
    documents = [[FieldComparison("", 1, int(number < 8), None)] for number in range(10)]
    assert accuracy(documents).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_fields_that_fail_together_are_no_more_evidence_than_one():
    documents = [
        [FieldComparison(field, 1, int(number < 8), None) for field in "abcd"]
        for number in range(10)
    ]
    assert accuracy(documents).interval == pytest.approx(by_field(documents)["a"].interval)


def test_auroc_is_the_share_of_pairs_in_the_right_order():
    found = [
        FieldComparison("", 1, right, c) for right, c in [(1, 0.9), (1, 0.5), (0, 0.5), (0, 0.1)]
    ]
    assert auroc(found) == 3.5 / 4
    assert auroc(found[:2]) is None
