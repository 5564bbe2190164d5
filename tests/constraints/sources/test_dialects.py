"""Schemas as Gemini and Pydantic write them."""

import json
from datetime import datetime, time, timedelta

import pytest
from pydantic import AwareDatetime, BaseModel, NaiveDatetime, create_model

from structgen import Constraint
from structgen.constraints.sources import unwrap
from tests.support.schemas import assert_admits

GEMINI = {
    "type": "OBJECT",
    "properties": {
        "type": {"type": "STRING", "format": "enum", "enum": ["STRING"], "nullable": True},
        "floor_no": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]},
        "tags": {"type": "ARRAY", "items": {"type": "STRING"}, "maxItems": "1", "title": None},
        "id": {"any_of": [{"type": "NUMBER"}, {"type": "STRING", "max_length": 1}]},
    },
    "propertyOrdering": ["id", "tags"],
    "required": ["id"],
}
GOOD = [{"id": 1.5, "tags": ["a"], "type": None, "floor_no": 2}, {"id": "a", "type": "STRING"}]
BAD = [{"id": "ab"}, {"id": 1, "tags": ["a", "b"]}, {"id": 1, "floor_no": "1"}, {}]


@pytest.mark.parametrize(
    "schema",
    [
        GEMINI,
        unwrap({"contents": [], "generationConfig": {"responseSchema": GEMINI}}),
        unwrap({"functionDeclarations": [{"name": "f", "parameters": GEMINI}]}),
    ],
)
def test_gemini_s_dialect_means_what_it_does_there(schema):
    assert_admits(Constraint.from_schema(schema), GOOD, BAD)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {"kg": {"type": "INTEGER"}}},
        {"type": "OBJECT", "properties": {"kg": {"type": ["INTEGER", "NULL"]}}},
        {"type_": "OBJECT", "properties": {"kg": {"type_": "INTEGER"}}},
        {
            "type": "OBJECT",
            "properties": {"kg": {"ref": "#/defs/net_weight"}},
            "defs": {"net_weight": {"type": "INTEGER"}},
        },
    ],
)
def test_gemini_s_other_spellings_are_enforced(schema):
    assert_admits(Constraint.from_schema(schema), [{"kg": 1}], [{"kg": "heavy"}])


def test_gemini_s_function_declarations_are_tools():
    functions = [{"name": "f", "parameters": GEMINI}, {"name": "g"}]
    tools = Constraint.from_tools({"tools": [{"functionDeclarations": functions}]}).tools.tools
    assert [(tool.name, tool.parameters["type"]) for tool in tools] == [
        ("f", "object"),
        ("g", "object"),
    ]


LOCAL, ZONED = "2026-05-04T09:30:00", "2026-05-04T09:30:00+02:00"


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (datetime, [LOCAL, ZONED, "2026-05-04 09:30"], ["2026-02-30T09:30:00"]),
        (NaiveDatetime, [LOCAL, f"{LOCAL}.25"], [ZONED, f"{LOCAL}Z"]),
        (AwareDatetime, [ZONED, f"{LOCAL}Z"], [LOCAL]),
        (time | None, ["09:30:00", "09:30", "09:30:00Z", None], ["24:00:00"]),
        (timedelta, ["PT1H30S", "P1Y35D", "-PT1.5S"], ["P", "PT"]),
    ],
)
def test_a_time_is_valid_exactly_where_its_pydantic_type_takes_it(annotation, good, bad):
    constraint = Constraint.from_model(create_model("Visit", at=(annotation, ...)))
    good, bad = ([{"at": each} for each in values] for values in (good, bad))
    assert_admits(constraint, good, bad)
    assert [value for value in good + bad if constraint.admits(json.dumps(value))] == good


def test_a_class_with_a_time_is_known_to_a_store_by_its_own_schema():
    class Visit(BaseModel):
        at: datetime

    assert Constraint.from_model(Visit).identity[1] == Visit.model_json_schema()
