import json

import pytest

from structgen import Constraint, ConstraintError
from structgen.constraints.sources import list_of, load_schema
from tests.support.schemas import INTEGER, STRING, assert_admits, record

API = """
openapi: 3.0.3
paths:
  /crates/{id}:
    get:
      responses:
        200:
          description: One crate.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Crate'}
components:
  schemas:
    Crate:
      type: object
      required: [size]
      properties:
        size: {$ref: '#/components/schemas/Size'}
        inner: {$ref: '#/components/schemas/Crate'}
        label: {$ref: 'labels.json#/Label'}
    Size: {type: integer, minimum: 1, nullable: true}
    Short: {type: string, maxLength: 2}
    Broken: {$ref: '#/nowhere'}
"""
GOOD = [{"size": 1}, {"size": None, "inner": {"size": 2}, "label": "ab"}]
BAD = [{}, {"size": 0}, {"size": 1, "inner": {"size": 0}}, {"size": 1, "label": "abc"}]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "api.yaml").write_text(API)
    label = {"Label": {"$ref": "api.yaml#/components/schemas/Short"}}
    (tmp_path / "labels.json").write_text(json.dumps(label))


def assert_holds(schema, base, good, bad):
    constraint = Constraint.from_schema(schema, base=base)
    assert_admits(constraint, good, bad)
    assert [value for value in good + bad if constraint.admits(json.dumps(value))] == good


@pytest.mark.parametrize(
    "pointer",
    [
        "/components/schemas/Crate",
        "Crate",
        "/paths/~1crates~1%7Bid%7D/get/responses/200/content/application~1json",
    ],
)
def test_a_pointer_picks_a_schema_whose_references_still_hold(pointer):
    loaded = load_schema(f"api.yaml#{pointer}")
    assert_holds(loaded.schema, loaded.base, GOOD, BAD)
    assert_holds(list_of(loaded.schema), loaded.base, [GOOD], [[each] for each in BAD])
    assert "Broken" not in json.dumps(loaded.schema)


def test_a_part_keeps_its_file_s_draft_and_anchors_and_its_own_definitions(tmp_path):
    own = {"$defs": {"n": STRING}}
    references = {
        "own": {"$ref": "#/definitions/a/$defs/n"},
        "absolute": {"$ref": "https://example.invalid/d.json#/definitions/n"},
        "anchored": {"$ref": "#flag"},
    }
    document = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": "https://example.invalid/d.json",
        "definitions": {
            "a": record(**references) | own,
            "n": INTEGER,
            "f": {"$id": "#flag", "type": "boolean"},
        },
    }
    (tmp_path / "d.json").write_text(json.dumps(document))
    loaded = load_schema("d.json#/definitions/a")
    assert loaded.schema["$schema"] == document["$schema"]
    good = {"own": "x", "absolute": 1, "anchored": True}
    assert_holds(loaded.schema, loaded.base, [good], [good | {key: None} for key in good])


def test_a_file_whose_name_has_a_hash_is_still_a_file(tmp_path):
    (tmp_path / "a#1.json").write_text(json.dumps(record(n=INTEGER)))
    assert load_schema("a#1.json").schema == record(n=INTEGER)
    assert load_schema("a#1.json#/properties/n").schema == INTEGER
    assert list(load_schema("n int: the #1 of a/b.json#/x").schema["properties"]) == ["n"]


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("api.yaml", "api.yaml#/components/schemas/Crate. It has Crate, Size, Short, Broken."),
        ("api.yaml#/components/schemas", "holds several schemas"),
        ("api.yaml#/components/schemas/crat", "Did you mean api.yaml#/components/schemas/Crate?"),
        ("api.yaml#/definitions/Size", "Did you mean api.yaml#/components/schemas/Size?"),
        ("api.yaml#/openapi", "no schema at #/openapi"),
        ("apy.yaml#/components/schemas/Crate", "Did you mean api.yaml?"),
        ('{"$defs": {"a": {"type": "string"}}, "title": "All"}', '"$ref": "#/$defs/a"'),
        ('{"Crate": {"type": "object", "properties": {}}}', "only holds definitions"),
        ('{"type": "object", "definitions": {"a": {}}}', "only holds definitions"),
        ("api.yaml#/paths/~1crates~1{id}/get/responses/200", "application~1json/schema?"),
        ('{"swagger": "2.0", "parameters": {"a": {}}}', "only holds definitions"),
    ],
)
def test_what_names_no_single_schema_says_what_would(argument, said):
    with pytest.raises(ConstraintError) as refusal:
        load_schema(argument)
    assert said in str(refusal.value)


def test_in_python_a_schema_of_only_definitions_gets_a_warning():
    [warning] = Constraint.from_schema({"definitions": {"a": STRING}}).warnings
    assert "allows anything" in warning


@pytest.mark.parametrize("version", ['"1"', "1.0", "v1"])
def test_a_task_file_names_a_part_of_a_file_beside_it(cli, tmp_path, version):
    (tmp_path / "task.yaml").write_text(f"version: {version}\nschema: api.yaml#Size\n")
    checked = cli("check", "--task", tmp_path / "task.yaml", stdin="0", cwd="/")
    assert (checked.returncode, "at least 1" in checked.stderr) == (1, True)
