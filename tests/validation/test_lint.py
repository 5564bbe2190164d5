import json
import subprocess
import sys

import pytest

from structgen.errors import ConstraintError
from structgen.validation import Validator, check_schema


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"properties": {"a": {"type": "str"}}}, ["/properties/a/type", 'mean "string"?']),
        ({"type": ["integer", None]}, ['"null", in quotes']),
        ({"type": "date"}, ['"format": "date"']),
        ({"type": "object", "requried": ["a"]}, ["/requried", 'mean "required"?']),
        ({"tpye": "string"}, ['mean "type"?']),
        ({"required": "a, b"}, ['["a", "b"]']),
        ({"properties": {"a": {"required": True}}}, ["of the object that holds"]),
        ({"properties": {"a": "int"}}, ['{"type": "integer"}']),
        ({"items": {"maxLength": "5"}}, ["/items/maxLength", "without the quotes"]),
        ({"name": "Ada", "age": 36}, ["an example", '"age": {"type": "integer"}']),
        ({"name": {"type": "string"}}, ['"properties": {"name": {"type": "string"}}']),
        ({"title": "Dune", "type": "book", "pages": 412}, ["an example"]),
        ({"vendor": "Acme", "items": [{"sku": "a"}]}, ["an example"]),
        ({"vendor": "Acme", "items": [{"description": "Oak"}]}, ["an example"]),
        ({"pages": 4, "format": "A4"}, ["an example"]),
        ([{"name": "Ada"}], ["must be a schema", '"required": ["name"]']),
        ({"anyOf": []}, ["/anyOf"]),
        ({"$defs": {"a": {"multipleOf": 0}}}, ["/$defs/a/multipleOf", "above 0"]),
        ({"minimum": float("nan")}, ["/minimum"]),
        ({"minItems": -1}, ["/minItems"]),
        ({"x-never-say": [""]}, ["/x-never-say"]),
        ({"format": "date", "formatMinimum": "2026-02-30"}, ["a valid date"]),
        ({"formatMinimum": "2026-01-01"}, ["nothing to bound"]),
    ],
)
def test_an_invalid_schema_or_an_evident_mistake_is_refused_with_a_hint(schema, said):
    with pytest.raises(ConstraintError) as refusal:
        check_schema(schema)
    assert [part for part in said if part not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"type": "string", "max_length": 5}, 'mean "maxLength"?'),
        ({"properties": {"colour": {}}, "required": ["color"]}, 'mean "colour"?'),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "const": 1}, "/const is ignored"),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#", "maximum": 1},
            "/maximum is ignored",
        ),
    ],
)
def test_a_possible_mistake_is_a_warning(schema, said):
    [warning] = check_schema(schema)
    assert said in warning


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {},
        {"description": "anything", "x-owner": "ops"},
        {"type": "string", "note": "", "_format": "x", "readonly": True},
        {"properties": {"requried": {}, "type": {"enum": [{"type": "str"}]}}},
        {"items": [{}], "minimum": 0, "exclusiveMinimum": True, "maxItems": 2.0},
    ],
)
def test_an_odd_but_sound_schema_passes_in_silence(schema):
    assert check_schema(schema) == []


def test_checking_a_schema_does_not_load_jsonschema():
    script = (
        "import sys; from structgen.validation import check_schema; check_schema({});"
        "sys.exit('jsonschema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_schema_suggested_for_an_example_requires_all_its_keys():
    example = {
        **{"id": 7, "title": "text", "vendor": "Acme", "due": "2026-01-31", "note": None},
        "lines": [{"qty": 1, "a": 1, "b": 1, "c": 1}, {"qty": 2.5, "a": 1, "b": 1, "c": 1, "d": 1}],
    }
    with pytest.raises(ConstraintError) as refusal:
        check_schema(example)
    suggested = json.loads(refusal.value.hint.removeprefix("Did you mean ").removesuffix("?"))
    assert suggested["required"] == list(suggested["properties"]) == list(example)
    line = suggested["properties"]["lines"]["items"]
    assert (line["required"], list(line["properties"])) == (["qty", *"abc"], ["qty", *"abcd"])
    assert Validator(suggested).problems(example) == []
