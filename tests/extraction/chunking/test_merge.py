import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from structgen.constraints.constraint import Constraint
from structgen.extraction.chunking.chunks import chunk_schema
from structgen.extraction.chunking.merge import merge
from structgen.extraction.chunking.splitter import Chunk, split

ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "price": {"type": ["integer", "null"]}},
    "required": ["name", "price"],
}
INVOICE = {
    "type": "object",
    "properties": {
        "vendor": {"type": "string", "minLength": 2},
        "status": {"enum": ["open", "paid"]},
        "due": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "memo": {"type": "string"},
        "first": {"$ref": "#/$defs/item"},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}, "minItems": 1},
    },
    "required": ["vendor", "status", "due", "items"],
    "$defs": {"item": ITEM},
}


def fits_a_piece(value, schema=INVOICE):
    return jsonschema.Draft202012Validator(chunk_schema(schema)).is_valid(value)


def cut(*parts):
    """Pieces that share every second part: own text, overlap, own text, and so on."""
    starts = [len("".join(parts[: max(0, index - 1)])) for index in range(0, len(parts), 2)]
    texts = ["".join(parts[max(0, index - 1) : index + 2]) for index in range(0, len(parts), 2)]
    return list(map(Chunk, starts, texts))


@pytest.mark.parametrize(
    "value",
    [{}, {"vendor": None, "status": None, "first": None, "items": []}, {"first": {"price": 3}}],
)
def test_a_piece_need_not_invent_what_it_lacks(value):
    assert fits_a_piece(value)
    assert not jsonschema.Draft202012Validator(INVOICE).is_valid(value)


@pytest.mark.parametrize(
    "value", [None, {"vendor": "x"}, {"status": "lost"}, {"items": [{"price": 3}]}, {"first": 1}]
)
def test_what_a_piece_does_give_keeps_its_rules(value):
    assert not fits_a_piece(value)


def test_alternatives_and_recursion_are_relaxed_too():
    branches = [{"properties": {key: {"type": "integer"}}, "required": [key]} for key in "ab"]
    schema = {"type": "object", "oneOf": branches, "properties": {"next": {"$ref": "#"}}}
    assert fits_a_piece({"next": {"next": None}}, schema)


def test_fields_named_like_keywords_survive():
    schema = {"properties": {"required": {"type": "boolean"}, "not": {"const": 1}}}
    assert not fits_a_piece({"required": 1}, schema)
    assert not fits_a_piece({"not": 2}, schema)


def test_a_pieces_schema_compiles_with_nothing_left_unenforced():
    constraint = Constraint.from_schema(chunk_schema(INVOICE))
    assert not constraint.unenforced
    assert constraint.parse('{"vendor": null, "items": []}') == {"vendor": None, "items": []}


def test_null_yields_to_a_value_and_each_leaf_has_its_origin():
    values = [
        {"vendor": "Acme", "status": None, "memo": None, "items": [{"name": "tea", "price": 2}]},
        {"items": [{"name": "jam", "price": None}], "vendor": "", "status": "paid", "first": {}},
    ]
    merged = merge(cut("Acme tea 2", " ", "jam paid"), values, INVOICE)
    items = [{"name": "tea", "price": 2}, {"name": "jam", "price": None}]
    assert list(merged.value.items()) == [
        ("vendor", "Acme"),
        ("status", "paid"),
        ("due", None),
        ("items", items),
    ]
    assert merged.notes == ()
    assert merged.origins == {
        "/vendor": (0, "/vendor"),
        "/status": (1, "/status"),
        "/items/0/name": (0, "/items/0/name"),
        "/items/0/price": (0, "/items/0/price"),
        "/items/1/name": (1, "/items/0/name"),
        "/items/1/price": (1, "/items/0/price"),
    }


def test_a_required_field_that_no_piece_gave_is_not_made_up():
    assert merge(cut("a", " ", "b"), [{"vendor": None}, {}], INVOICE).value == {
        "due": None,
        "items": [],
    }


def test_a_required_object_of_nullable_fields_is_filled_in():
    inner = {"type": "object", "properties": {"city": {"type": ["string", "null"]}}}
    schema = {"properties": {"seller": inner | {"required": ["city"]}}, "required": ["seller"]}
    assert merge(cut("a"), [{"seller": None}], schema).value == {"seller": {"city": None}}


def test_a_field_of_another_alternative_is_not_filled_in():
    forms = [{"properties": {key: {"type": ["string", "null"]}}, "required": [key]} for key in "ab"]
    assert merge(cut("x"), [{"a": "x"}], {"oneOf": forms}).value == {"a": "x"}


def test_a_value_that_its_piece_holds_wins_and_the_rest_are_noted():
    pieces = cut("Terms", " ", "Conditions", " ", "Sold by Acme")
    merged = merge(pieces, [{"vendor": name} for name in ("Shop", "Shop", "Acme")], INVOICE)
    assert merged.value["vendor"] == "Acme"
    assert [note.message for note in merged.notes] == [
        'The pieces disagree on /vendor: kept "Acme" (piece 3), not "Shop" (pieces 1, 2).'
    ]


def test_otherwise_most_pieces_win_and_then_the_first():
    pieces = cut("a", " ", "b", " ", "c")
    assert merge(pieces, ["spam", "ham", "ham"], {}).value == "ham"
    assert merge(pieces, [None, False, 0], {}).value is False


def test_case_and_spacing_are_no_disagreement():
    assert merge(cut("a", " ", "b"), ["Acme  Ltd", "ACME Ltd"], {}).notes == ()


@given(st.lists(st.sampled_from(["tea 2", "tea 3", "green tea 2", "jam 2"]), max_size=60))
def test_lists_are_joined_with_every_real_repeat_and_no_other(lines):
    def items(text):
        words = (line.rpartition(" ") for line in text.splitlines())
        return [{"name": name, "price": int(price)} for name, _, price in words]

    text = "".join(f"{line}\n" for line in lines)
    pieces = split(text, lambda part: len(part) <= 130)
    merged = merge(pieces, [items(piece.text) for piece in pieces], {"type": "array"})
    assert merged.value == items(text)


def test_equal_items_on_either_side_of_the_overlap_both_stay():
    pieces = cut("tea\n", "(page 2)\n", "tea\n")
    assert merge(pieces, [["tea"], ["tea"]], {}).value == ["tea", "tea"]
    assert merge(pieces, [["tea"], ["tea"]], {"uniqueItems": True}).value == ["tea"]


def test_an_item_cut_by_the_border_is_made_whole():
    values = [[{"name": "jam", "price": None}], [{"name": "Jam", "price": 4}]]
    merged = merge(cut("Order: ", "jam\n", "4"), values, {"items": ITEM})
    assert merged.value == [{"name": "jam", "price": 4}]
    assert merged.origins == {"/0/name": (0, "/0/name"), "/0/price": (1, "/0/price")}


def test_a_list_inside_an_item_that_spans_pieces_is_joined():
    values = [[{"team": "Red", "names": ["Al", "Bo"]}], [{"team": "Red", "names": ["Bo", "Cy"]}]]
    merged = merge(cut("Al ", "Bo of Red ", "Cy"), values, {})
    assert merged.value == [{"team": "Red", "names": ["Al", "Bo", "Cy"]}]


def test_reworded_items_are_repeats_only_where_the_lists_meet():
    values = [["greeting", "complaint"], ["complaint", "greeting"]]
    merged = merge(cut("Hi. ", "It broke. ", "Bye."), values, {})
    assert merged.value == ["greeting", "complaint", "greeting"]


def test_a_tuple_is_one_value():
    schema = {"prefixItems": [{"type": "integer"}, {"type": "integer"}]}
    assert merge(cut("3 4", " ", "3 4"), [[3, 4], [3, 4]], schema).value == [3, 4]
