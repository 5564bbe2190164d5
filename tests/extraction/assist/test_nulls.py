import pytest

from structgen import Constraint, Model, Task
from structgen.extraction.assist.nulls import every_key_schema, with_every_key
from tests.support.engines import ScriptedEngine

TEXT = {"type": "string"}
PLACE = {"type": "object", "properties": {"city": TEXT, "note": {"type": ["string", "null"]}}}
PERSON = {
    "type": "object",
    "properties": {"name": TEXT, "homes": {"type": "array", "items": {"$ref": "#/$defs/place"}}},
    "required": ["name"],
    "$defs": {"place": PLACE},
}


def test_every_key_must_be_written_and_an_optional_one_may_be_null():
    admits = Constraint.from_schema(every_key_schema(PERSON)).admits
    assert admits('{"name": "Ann", "homes": [{"city": null, "note": null}]}')
    assert not admits('{"name": "Ann", "homes": [{"note": null}]}')
    assert not admits('{"name": null, "homes": null}')


@pytest.mark.parametrize(
    "tie", [{"maxProperties": 1}, {"dependentRequired": {"city": ["note"]}}, {"not": PLACE}]
)
def test_keys_that_depend_on_each_other_are_left_as_they_are(tie):
    assert every_key_schema({**PLACE, **tie}) == {**PLACE, **tie}


def test_an_example_is_shown_with_every_key():
    shown = with_every_key({"homes": [{}], "name": "Ann"}, Constraint.from_schema(PERSON).expected)
    assert list(shown.items()) == [("name", "Ann"), ("homes", [{"city": None, "note": None}])]


def test_the_nulls_that_the_schema_does_not_allow_are_left_out_afterwards():
    engine = ScriptedEngine('{"name": "Ann", "homes": [{"city": null, "note": null}]}')
    record = Model(engine).run(Task(PERSON), "Ann")
    assert record.value == {"name": "Ann", "homes": [{"note": None}]}
    assert list(record.fields) == ["/name", "/homes/0/note"]
