import pytest

from structgen.extraction.grounding.alignment import align
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.grounding.support import shared_support
from structgen.text.json_values import leaves

BILL = "Tea 3\nBun 4\nJam 5\nDue 12"


def support_of(value, text=BILL):
    source, values = SourceIndex(text, None), dict(leaves(value))
    return list(shared_support(values, align(values.items(), source), source).values())


def test_a_list_that_follows_the_document_loses_nothing():
    assert support_of({"items": [{"a": "Tea", "b": 3}, {"a": "Bun", "b": 4}], "due": 12}) == [1] * 5


def test_a_stray_value_casts_doubt_on_its_item_and_on_later_ones_but_not_earlier():
    rows = [{"a": "Tea", "b": 3}, {"a": "Bun", "b": 77}, {"a": "Jam", "b": 5}]
    assert support_of(rows) == pytest.approx([1, 1, 0.1, 0.1, 0.1**0.5, 0.1**0.5])


def test_an_item_that_has_the_place_of_another_field_is_doubted_too():
    value = {"items": [{"a": "Tea", "b": 3}, {"a": "Due", "b": 12}], "due": 12}
    assert support_of(value) == pytest.approx([1, 1, 0.3, 0.3, 0.3])


def test_outside_a_list_a_text_is_not_doubted_for_holding_another():
    assert support_of({"address": "4 Elm Row, Leeds", "city": "Leeds"}, "4 Elm Row, Leeds")[0] == 1
