"""Help must not spoil the right answer of a real model, nor give a value that the text lacks."""

from decimal import Decimal
from pathlib import Path

import pytest

from structgen import Model, Task
from structgen.constraints.sources.shorthand import expand
from structgen.text import exact_json

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def small():
    with Model.load("small:Q8_0") as model:
        yield model


def answer(model, shorthand, text, **options):
    return model.run(Task(expand(shorthand)[0], **options), text)


@pytest.mark.parametrize("verbatim", [False, True])
def test_a_comma_parts_the_numbers_of_a_list(small, verbatim):
    record = answer(small, "ports int[]", "The firewall opens ports 80,443", verbatim=verbatim)
    assert record.value == {"ports": [80, 443]}


@pytest.mark.parametrize(
    ("shorthand", "text", "right"),
    [
        ("item, qty int, price int", "widget,12,500", {"item": "widget", "qty": 12, "price": 500}),
        ("qty int, total float", "One laptop, total $1,299.00", {"qty": 1, "total": 1299}),
    ],
)
def test_numbers_are_those_of_the_text(small, shorthand, text, right):
    assert answer(small, shorthand, text).value == right


@pytest.mark.parametrize(("text", "right"), [("It is $12.50", "12.5"), ("It is 35,6 m²", "35.6")])
def test_a_decimal_is_right_or_has_a_note(small, text, right):
    record = answer(small, "amount float", text)
    is_noted = any("/amount" in note.fields for note in record.notes)
    assert record.value == {"amount": Decimal(right)} or is_noted


def test_a_label_is_as_likely_with_help_as_without(small):
    text = "This is not urgent at all"
    helped, own = (answer(small, "how (urgent|routine)", text, assist=on) for on in (True, False))
    assert (helped.value, helped.confidence) == (own.value, pytest.approx(own.confidence, abs=0.02))


def test_an_optional_label_that_the_text_does_not_spell_is_kept(small):
    record = answer(small, "sentiment (positive|negative)?", "I hate it")
    assert record.value == {"sentiment": "negative"}


def test_only_a_ticket_that_has_an_order_number_is_given_one(small):
    tickets = {
        "My kettle leaks from the base. What should I do?": None,
        "I cannot log in to my account since Tuesday.": None,
        "Do you deliver to Ireland?": None,
        "Order 58213 has not arrived yet.": "58213",
    }
    task = Task(expand("order_number?")[0])
    found = [record.value.get("order_number") for record in small.run_many(task, list(tickets))]
    assert found == list(tickets.values())


def test_the_demos_advert_is_read_rightly(small):
    schema = exact_json.loads((ROOT / "schemas/listing.json").read_text(encoding="utf-8"))
    value = small.run(Task(schema), (ROOT / "examples/ad.txt").read_text(encoding="utf-8")).value
    assert "Лесная, 17" in value.pop("адрес")
    assert value == {"комнаты": 2, "площадь": 54, "этаж": 3, "цена": 8900000, "сделка": "продажа"}
