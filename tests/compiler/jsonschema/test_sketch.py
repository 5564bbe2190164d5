from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from structgen.compiler.jsonschema import sketch as sketches
from structgen.compiler.jsonschema.expectations import Expectation
from tests.support.schemas import STRING, record


def sketch(schema, **options):
    return sketches.sketch(Expectation.of(schema, None), **options)


def test_choices_can_be_told_apart_from_the_fields():
    line = {"properties": {"unit": {"enum": ["kg", "box, large", None]}}}
    schema = {"properties": {"lines": {"type": "array", "items": line}}}
    assert "kg" not in sketch(schema, with_choices=False)
    choices = sketches.choices_by_field(Expectation.of(schema, None))
    assert choices == ['lines.unit: kg, "box, large", null']


def test_the_model_is_told_of_keys_descriptions_bounds_formats_and_choices():
    line = {"type": "object", "properties": {"qty": {"type": "integer", "minimum": 1}}}
    schema = {
        "type": "object",
        "properties": {
            "срок": {
                "type": ["string", "null"],
                "format": "date",
                "description": "when\nit is due",
            },
            "state": {"enum": ["open", "paid"]},
            "lines": {"type": "array", "maxItems": 9, "items": {"$ref": "#/$defs/line"}},
        },
        "required": ["срок"],
        "$defs": {"line": line},
    }
    text = sketch(schema)
    parts = ["срок", "YYYY-MM-DD", "null", "when it is due", "state", '"open"', '"paid"', "lines"]
    places = [text.index(part) for part in [*parts, "at most 9 items", "qty", "at least 1"]]
    assert places == sorted(places)


def test_a_recursive_schema_is_told_once():
    children = {"type": "array", "items": {"$ref": "#"}}
    text = sketch({"type": "object", "properties": {"label": {}, "children": children}})
    assert text.count("label") == 1


def test_references_that_multiply_give_a_short_sketch():
    levels = {
        f"d{depth}": {"properties": {f"k{n}": {"$ref": f"#/$defs/d{depth + 1}"} for n in range(30)}}
        for depth in range(8)
    }
    assert len(sketch({"$ref": "#/$defs/d0", "$defs": levels | {"d8": {}}})) < 20_000


def test_a_choice_keeps_a_quote_of_its_own():
    schema = {"properties": {"size": {"enum": ['27"', "other"]}}}
    assert sketches.choices_by_field(Expectation.of(schema, None)) == [r'size: "27\"", other']


def whole_prompt(schema):
    """Both parts that a model is shown: the choices, and the sketch without them."""
    expected = Expectation.of(schema, None)
    return "\n".join([*sketches.choices_by_field(expected), sketch(schema, with_choices=False)])


@pytest.mark.parametrize("union", ["oneOf", "anyOf"])
@pytest.mark.parametrize("told", [sketch, whole_prompt])
def test_every_described_option_is_told_with_its_meaning(union, told):
    options = [
        {"const": "p1", "description": "the site is down"},
        {"const": "p2", "title": "Degraded"},
        {"enum": ["p3"], "title": "P3", "description": "cosmetic"},
        {"type": "null", "description": "not a fault"},
    ]
    field = {"description": "how bad it is", union: options}
    for schema in (record(level=field), record(level={"type": "array", "items": field}), field):
        text = told(schema)
        for line in ("p1 = the site is down", "p2 = Degraded", "p3 = cosmetic", "null = not a"):
            assert text.count(line) == 1
        assert text.count("how bad it is") == 1


@pytest.mark.parametrize("meanings", [["sent", "kept"], {"b": "kept", "a": "sent"}])
def test_descriptions_beside_an_enum_are_told(meanings):
    text = whole_prompt(record(state={"enum": ["a", "b"], "x-enum-descriptions": meanings}))
    assert "state: a, b\n  a = sent\n  b = kept\n" in text


class Card(BaseModel):
    """Paid by card."""

    method: Literal["card"]
    ref: str = Field(description="authorisation code")


class Transfer(BaseModel):
    method: Literal["transfer"]
    ref: int = Field(description="number of the transfer")


class Order(BaseModel):
    zip: str = Field(title="Postal code", examples=["10115"])
    currency: str = "EUR"
    payment: Card | Transfer = Field(discriminator="method")
    size: Literal["auto"] | int
    point: tuple[float, str]
    counts: dict[str, int]
    cards: dict[str, Card]
    notes: list[Annotated[str, Field(description="one remark")]]


def test_a_pydantic_class_is_told_whole():
    assert whole_prompt(Order.model_json_schema()).splitlines() == [
        "JSON with these fields:",
        '- zip (such as "10115"): Postal code',
        '- currency ("EUR" by default, optional)',
        "- payment (object)",
        "  either (Paid by card.):",
        '    - method ("card")',
        "    - ref: authorisation code",
        "  or:",
        '    - method ("transfer")',
        "    - ref (integer): number of the transfer",
        '- size ("auto" | integer)',
        "- point (list of [number; then string])",
        "- counts (object that maps keys to integers)",
        "- cards (object that maps keys to [object: Paid by card.])",
        '  - method ("card")',
        "  - ref: authorisation code",
        "- notes (list of strings): Each item: one remark",
    ]


def test_what_zod_adds_to_every_integer_and_format_is_left_out():
    safe = 2**53 - 1
    schema = record(
        age={"type": "integer", "minimum": -safe, "maximum": safe},
        day={"type": "string", "format": "date", "pattern": "^" + r"\d?" * 40 + "$"},
    )
    assert sketch(schema).splitlines()[1:] == ["- age (integer)", "- day (string, as YYYY-MM-DD)"]


def test_openapi_s_inheritance_and_flags_are_told():
    base = record(
        id={"type": "integer", "format": "int64", "maxLength": 4}, secret=False, required=["id"]
    )
    weight = {"type": "number", "minimum": 0, "exclusiveMinimum": True, "example": 2.5}
    schema = {"allOf": [{"$ref": "#/$defs/base"}, record(kg=weight)], "$defs": {"base": base}}
    assert sketch(schema).splitlines()[1:] == [
        "- id (integer)",
        "- kg (number, above 0, such as 2.5)",
    ]


def test_a_key_that_only_one_branch_needs_is_optional():
    schema = record(mail=STRING, phone=STRING, required=[]) | {
        "anyOf": [{"required": ["mail"]}, {"required": ["phone"]}],
        "if": {"required": ["phone"]},
        "then": record(country=STRING),
    }
    assert sketch(schema).splitlines()[1:] == [
        f"- {key} (optional)" for key in ("mail", "phone", "country")
    ]


def test_a_union_that_holds_itself_is_told_in_a_few_words():
    value = {"$ref": "#"}
    branches = [STRING, value, {"type": "array", "items": value}, {"additionalProperties": value}]
    assert len(sketch({"anyOf": branches})) < 500
