from decimal import Decimal

import pytest

from structgen.extraction.grounding.alignment import locate_values
from structgen.extraction.grounding.source_index import SourceIndex


def marked(value, text):
    """Each value's line, with brackets around its place."""
    lines = {}
    for at, (start, end) in locate_values(value, text).items():
        before, after = text[:start].rpartition("\n")[2], text[end:].partition("\n")[0]
        lines[at] = f"{before}[{text[start:end]}]{after}"
    return lines


@pytest.mark.parametrize(
    ("text", "value", "span"),
    [
        ("bobcat, a cat", "cat", (10, 13)),
        ("bobcat, a CAT", "cat", (10, 13)),
        ("Cat, a cat", "cat", (7, 10)),
        ("to:  Acme\n  Ltd.", "Acme Ltd", (5, 15)),
        ("İİ (a+b)", "(A+B)", (3, 8)),
        ("aa a a", "a a", (3, 6)),
        ("RM22.25", "22.25", (2, 7)),
        ("RM22.25", "22", None),
        ("A1 on 2026-01-09: 1", 1, (18, 19)),
        ("invoice_number_1", 1, None),
        ("invoice_number_1", "1", None),
        ("ports 80,443", 443, (9, 12)),
        ("25,000", 0, None),
        ("on 3 April 2026", "2026-04-03", (3, 15)),
        ("bobcat", "cat", None),
        ("a cat", " ", None),
        ("1", True, None),
    ],
)
def test_a_value_is_found_whole_in_the_unfolded_text(text, value, span):
    assert SourceIndex(text, None).span(value) == span


def test_equal_numbers_each_get_their_own_place():
    price = Decimal("9.50")
    item = {"name": "Lamp", "quantity": 1, "unit_price": price, "amount": price}
    text = "No. A 1\nLamp 1 9.50 9.50\nLamp 1 9.50 9.50\nSubtotal 19\nTotal: 19"
    found = marked({"number": "A 1", "items": [item, item], "total": 19}, text)
    assert found["/items/0/quantity"] == "Lamp [1] 9.50 9.50"
    assert found["/items/1/unit_price"] == "Lamp 1 [9.50] 9.50"
    assert found["/items/1/amount"] == "Lamp 1 9.50 [9.50]"
    assert found["/total"] == "Total: [19]"
    spans = locate_values({"items": [item, item]}, text)
    assert len(set(spans.values())) == 8


def test_an_items_number_is_not_taken_from_another_items_line():
    items = [{"name": "Tea", "price": 4}, {"name": "Bun", "price": 3}]
    assert "/0/price" not in locate_values(items, "Tea 2\nBun 3 4")


def test_an_items_numbers_may_be_on_lines_of_their_own():
    items = [{"name": "Tea", "count": 2, "price": 5}, {"name": "Bun", "count": 2, "price": 7}]
    spans = locate_values(items, "2\nTea\n5\n2\nBun\n7")
    assert {spans["/0/count"], spans["/1/count"]} == {(0, 1), (8, 9)}
