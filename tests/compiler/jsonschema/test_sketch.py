from structgen.compiler.jsonschema import sketch as sketches
from structgen.compiler.jsonschema.expectations import Expectation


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
