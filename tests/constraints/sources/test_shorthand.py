import pytest

from structgen import ConstraintError
from structgen.constraints.sources import load_schema
from tests.support.schemas import NUMBER, STRING, record

ITEMS = {"type": "array", "items": record(name=STRING, amount=NUMBER)}
ABC = {"type": "string", "enum": ["a", "b", "c"]}
NULLABLE = {"type": ["string", "null"]}


def fields(text):
    return load_schema(text).schema["properties"]


@pytest.mark.parametrize(
    "text",
    [
        "vendor, items {name, amount float}[], total float",
        "vendor,items{ name,amount float } [],total float",
        "vendor\nitems {name, amount float}[]\ntotal float",
        "vendor\r\nitems {\r\n  name\r\n  amount float\r\n}[]\r\ntotal float\r\n",
        "vendor, items {\n  name,\n  amount float,\n}[], total float",
    ],
)
def test_a_list_of_objects_may_be_laid_out_in_any_way(text):
    assert load_schema(text).schema == record(vendor=STRING, items=ITEMS, total=NUMBER)


def test_objects_nest_and_take_marks_and_descriptions():
    assert fields("seller {name: as {printed}, home {city?}}?: who sold it, id") == {
        "seller": record(name=STRING | {"description": "as {printed}"}, home=record(city=NULLABLE))
        | {"type": ["object", "null"], "description": "who sold it"},
        "id": STRING,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tags (a|b|c)[]", {"type": "array", "items": ABC}),
        ("tags( a | b | c )[]", {"type": "array", "items": ABC}),
        ("tags a|b|c[]", {"type": "array", "items": ABC}),
        ("tags (a|b|c)", ABC),
        ("tags (a|b|c)[]?: x", {"type": ["array", "null"], "items": ABC, "description": "x"}),
        ("tags (09:00|1,5)", {"type": "string", "enum": ["09:00", "1,5"]}),
        ("tags big (XL)|small (S)", {"type": "string", "enum": ["big (XL)", "small (S)"]}),
    ],
)
def test_brackets_group_choices(text, expected):
    assert fields(text) == {"tags": expected}
    assert fields(f"id, {text}, end") == {"id": STRING, "tags": expected, "end": STRING}


def test_a_bracket_in_a_description_is_text():
    assert list(fields("mood: one of :( or {, id")) == ["mood", "id"]


def test_fields_after_a_colon_are_a_description_with_a_warning():
    assert "seller {name, city}" in load_schema("seller: {name}").warnings[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("items {name, amount", "never closed"),
        ("items {}", "names no field"),
        ("items {a} int", "cannot follow"),
        ("items {a, a}", "twice"),
        ("items[] {a}", "items {name, amount float}[]"),
        ("items [{a}]", "items {name, amount float}[]"),
        ("tags [a|b]", "(a|b|c)[]"),
        ("tags (a|b[]", "(a|b|c)[]"),
        ("tags (a, b)[]", "(a|b|c)[]"),
        ("a {" * 50 + "b" + "}" * 50, "nested more than"),
    ],
)
def test_a_wrong_bracket_says_what_to_write(text, said):
    with pytest.raises(ConstraintError) as refusal:
        load_schema(text)
    assert said in str(refusal.value)
