import pytest

from structgen import Constraint, Model, Task
from structgen.extraction.assist.lists import ListHolder
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.text.exact_json import dumps
from tests.support.engines import ScriptedEngine

NUMBER = {"type": "number"}
ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "each": NUMBER, "amount": NUMBER},
    "required": ["name", "amount"],
}
BILL = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": ITEM}, "total": NUMBER},
    "required": ["items", "total"],
}


def bill(document, rows, total, **options):
    """The model writes all the rows. If it is stopped, it goes on to the total."""
    items = [{"name": name, "each": None, "amount": amount} for name, amount in rows]
    if not options.get("assist", True):
        items = [{"name": name, "amount": amount} for name, amount in rows]
    engine = ScriptedEngine(dumps({"items": items, "total": total}), f', "total": {total}}}')
    record = Model(engine).run(Task(BILL, **options), document)
    kept = [(item["name"], item["amount"]) for item in record.value["items"]]
    return kept, [note.kind for note in record.notes]


def words(document, written, **keywords):
    task = Task({"type": "array", "items": {"type": ["string", "integer"]}, **keywords})
    return Model(ScriptedEngine(dumps(written), "")).run(task, document).value


def test_a_list_ends_when_the_document_has_no_text_left_and_real_repeats_stay():
    rows = [("Tea", 3), ("Tea", 3), ("Bun", 4)]
    assert bill("Tea 3\nTea 3\nBun 4\nPaid 10", rows * 5, 10) == (rows, ["list-end"])
    assert bill("Tea 3\nTea 3\nBun 4\nPaid 10", rows, 10) == (rows, [])


def test_an_invented_row_ends_the_list():
    assert bill("Tea 3\nPaid 3", [("Tea", 3), ("Cake", 8)], 3) == ([("Tea", 3)], ["list-end"])


@pytest.mark.parametrize(
    ("document", "rows", "count", "total"),
    [
        ("Thé 3\nPain 4\nSomme 7\nTVA 1\nDû 8", [("Thé", 3), ("Pain", 4), ("Somme", 7)], 2, 8),
        ("Tea 3\nDue 3\nCash 5", [("Tea", 3), ("Due", 3), ("Cash", 5)], 1, 3),
        ("Tea 3\nTax 1\nDue 4", [("Tea", 3), ("Tax", 1), ("Due", 4)], 2, 4),
        ("Latte 5\nMocha 5\nWith tax 11", [("Latte", 5), ("Mocha", 5)], 2, 11),
        ("Tea 1\nBun 2\nPie 3\nDue 6", [("Tea", 1), ("Bun", 2), ("Pie", 3)], 3, 6),
    ],
)
def test_a_row_that_adds_up_the_others_is_no_item(document, rows, count, total):
    assert bill(document, rows, total)[0] == rows[:count]


def test_the_row_of_a_field_beside_the_list_is_no_item_though_the_sums_are_wrong():
    document = "Table 9\nTee 3\nKuchen 4\nSumme: 7\nBar 20"
    rows = [("Table", 9), ("Tee", 3), ("Kuchen", 4), ("Summe:", 7), ("Bar", 20)]
    items = [{"name": name, "each": None, "amount": amount} for name, amount in rows]
    fields = {"items": BILL["properties"]["items"], "summe": NUMBER}
    task = Task({"type": "object", "properties": fields, "required": list(fields)})

    def names(total):
        record = Model(ScriptedEngine(dumps({"items": items, "summe": total}))).run(task, document)
        return [item["name"] for item in record.value["items"]]

    assert names(7) == ["Table", "Tee", "Kuchen"]
    assert len(names(4)) == 5


def test_without_help_a_list_is_the_models_own():
    rows = [("Tea", 3)] * 3
    assert bill("Tea 3\nPaid 3", rows, 3, assist=False)[0] == rows


@pytest.mark.parametrize(
    ("document", "written"),
    [
        ("The tea was cold.", ["tea", "complaint", "temperature"]),
        ("Ja. Ja.", ["yes", "yes"]),
        ("Start from 1.", [1, 1, 2, 3, 5]),
    ],
)
def test_a_list_that_is_not_copied_is_left_alone(document, written):
    assert words(document, written) == written


def test_a_list_is_not_ended_below_its_least_length():
    assert words("Ann met Bo.", ["Ann", "Bo", "Ann", "Bo"]) == ["Ann", "Bo"]
    assert words("Ann met Bo.", ["Ann", "Bo", "Ann", "Bo"], minItems=3) == ["Ann", "Bo", "Ann"]


def test_an_optional_number_needs_a_place_of_its_own_in_the_items_lines():
    items = [{"name": "Tea", "each": 3, "amount": 3}, {"name": "Bun", "each": 2, "amount": 4}]
    engine = ScriptedEngine(dumps({"items": items, "total": 7}))
    record = Model(engine).run(Task(BILL), "Tea 3\nBun 2 4\nPaid 7")
    assert record.value["items"] == [{"name": "Tea", "amount": 3}, items[1]]
    assert [(note.kind, note.fields) for note in record.notes] == [("guess", ("/items/0/each",))]


def test_an_items_number_is_drawn_to_its_own_row():
    source = SourceIndex("Green tea\n2 x 1.50 3.00\nCurrant bun 47\nDue 50", None)
    constraint = Constraint.from_schema(BILL)
    holder = ListHolder(None, constraint, constraint.expected, source)
    start = '{"items": [{"name": "Green tea", "each":'
    assert [holder.cost(start, piece) for piece in (" 1", " 4", " 9", " null")] == [0, 2.5, 5, 0]
    assert holder.cost(start, " 3") == 2.5
    assert holder.cost(f'{start} null, "amount":', " 3") == 0
    assert [holder.cost(f"{start} 1", piece) for piece in (".", ",")] == [0, 5]
    assert holder.cost('{"items": [{"name": "Coffee", "each":', " 9") == 0


def test_a_name_is_kept_from_the_number_that_its_item_still_needs():
    source = SourceIndex("Room 12 38.00\nBreakfast 18\nCombo 2\n9.50\nDue 407.50", None)
    constraint = Constraint.from_schema(BILL)
    holder = ListHolder(None, constraint, constraint.expected, source)

    def cost_of_going_on(name):
        return holder.cost(f'{{"items": [{{"name": "{name}', " ")

    assert [*map(cost_of_going_on, ("Breakfast", "Room 12"))] == [2.5, 2.5]
    assert [*map(cost_of_going_on, ("Room", "Combo", "Late checkout"))] == [0, 0, 0]
    assert holder.cost('{"items": [{"name": "Breakfast', '",') == 0
