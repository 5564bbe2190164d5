import json
import pickle
import sys

import pytest

from structgen import bundled
from structgen.constraints.sources import list_of, load_schema, unwrap
from structgen.errors import ConstraintError, UsageError
from structgen.validation import Validator, check_schema

NAMED = {"type": "object", "properties": {"name": {"type": "string"}}}
MODULE = "import pydantic\nprint('loading')\nclass Pet(pydantic.BaseModel):\n    legs: int\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def fits(schema, value):
    return not Validator(schema).problems(value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("my schema.json", json.dumps(NAMED).encode("utf-16")),
        ("s.yaml", b"\xef\xbb\xbftype: object\r\nproperties:\r\n  name: {type: string}\r\n"),
        ("pasted.json", f"```json\n{json.dumps(NAMED)}\n```\n".encode()),
        ("invoice", json.dumps(NAMED).encode()),
    ],
)
def test_a_file_comes_first_however_it_is_named_or_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    loaded = load_schema(name)
    assert (loaded.schema, loaded.base) == (NAMED, tmp_path / name)


def test_a_relative_path_starts_at_the_folder_given(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/s.json").write_text(json.dumps(NAMED))
    assert load_schema("s.json", folder=tmp_path / "tasks").schema == NAMED


def test_inline_json_may_be_longer_than_any_file_name():
    schema = {**NAMED, "description": "x" * 5000}
    assert load_schema(json.dumps(schema)).schema == schema


@pytest.mark.parametrize("name", ["contact", "incident", "invoice", "listing", "registration"])
def test_a_bundled_schema_is_found_by_name_and_is_sound(tmp_path, name):
    (tmp_path / name).mkdir()
    loaded = load_schema(name)
    assert loaded.base == bundled.find("schemas", name)
    assert check_schema(loaded.schema) == []
    assert loaded.schema["required"] == list(loaded.schema["properties"])


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("invoce", "Did you mean invoice?"),
        ("name", "'name str'"),
        ("", "neither a schema file"),
        ("my schema.json", "no schema file"),
        ("schemas/invoice", "Did you mean invoice?"),
        ("https://example.invalid/s.json", "never fetched"),
        ('{"type": "object",}', "no comma after the last"),
        ("{type: object}", "line 1, column 2"),
        ("first name, last name", "write first_name"),
        ("age itn, b", 'unknown type "itn"'),
        ("age Integer", 'Did you mean "integer"?'),
        ("bio: short, very funny", "a line of its own"),
        ("a, a int", "twice"),
        ("a, : b", "does not start with a name"),
        ("a x|", "empty choice"),
        ("a int|null", "age int?"),
        ("a, b\nc", "several fields"),
        (" , ", "no field"),
        ("colour:red", "'colour: red'"),
        ("json:JSONDecoder", "not a Pydantic model"),
        ("gone.py:Pet", "cannot be imported"),
    ],
)
def test_a_wrong_argument_says_what_to_do(argument, said):
    with pytest.raises(ConstraintError) as refusal:
        load_schema(argument)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("s.json", '{\n"a": }', "line 2"), ("s.yml", "a: [\n}", "line 2"), ("s.json", "", "empty")],
)
def test_a_broken_file_is_named_with_its_line(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(ConstraintError, match=f"{name}.*{said}"):
        load_schema(name)


def test_the_shorthand_gives_required_fields_in_order():
    text = (
        "vendor, total float: due: now, paid boolean, due date?, tags str[], status open|on hold?"
    )
    schema = load_schema(text).schema
    assert schema["required"] == ["vendor", "total", "paid", "due", "tags", "status"]
    assert list(schema["properties"].values()) == [
        {"type": "string"},
        {"type": "number", "description": "due: now"},
        {"type": "boolean"},
        {"type": ["string", "null"], "format": "date"},
        {"type": "array", "items": {"type": "string"}},
        {"type": ["string", "null"], "enum": ["open", "on hold", None]},
    ]


def test_with_newlines_a_description_may_hold_commas():
    assert load_schema("bio: short, funny\r\n\r\nимя?\n").schema["properties"] == {
        "bio": {"type": "string", "description": "short, funny"},
        "имя": {"type": ["string", "null"]},
    }
    assert list(load_schema("bio: short, funny\n").schema["properties"]) == ["bio"]


def test_a_word_after_a_description_is_a_field_with_a_warning():
    loaded = load_schema("bio: short, funny, km/h float")
    assert loaded.schema["required"] == ["bio", "funny", "km/h"]
    [warning] = loaded.warnings
    assert '"funny" is taken as a field' in warning


def test_a_description_may_end_like_a_file_name():
    assert load_schema("path: such as a/b.json").schema["required"] == ["path"]


@pytest.mark.parametrize(
    "wrapped",
    [
        {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": NAMED}},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": NAMED}}},
        {"type": "json_schema", "name": "n", "schema": NAMED},
        {"type": "function", "function": {"name": "n", "parameters": NAMED}},
        [{"type": "function", "name": "n", "parameters": NAMED}],
        {"tools": [{"name": "n", "inputSchema": NAMED}]},
        {"name": "n", "input_schema": NAMED},
    ],
)
def test_wrappers_are_unwrapped(wrapped):
    assert unwrap(wrapped) == NAMED


def test_a_tool_with_no_parameters_takes_none():
    schema = unwrap({"type": "function", "function": {"name": "now"}})
    assert fits(schema, {}) and not fits(schema, {"a": 1})


def test_several_tools_are_no_schema():
    with pytest.raises(ConstraintError, match="from_tools"):
        unwrap([{"name": name, "parameters": NAMED} for name in "ab"])


def test_a_schema_with_a_wrappers_key_is_left_alone():
    schema = {"type": "object", "parameters": NAMED, "properties": {"nullable": True}}
    assert unwrap(schema) == schema


@pytest.mark.parametrize(
    "field", [{"type": "string"}, {"type": "string", "enum": ["a"]}, {"$ref": "#/components/s"}]
)
def test_nullable_admits_null_and_nothing_more(field):
    schema = unwrap({"items": {**field, "nullable": True}, "components": {"s": {"type": "string"}}})
    assert fits(schema, ["a", None]) and not fits(schema, [1])


@pytest.mark.parametrize(
    ("identity", "root"),
    [
        ({}, {"$ref": "#"}),
        ({"$id": "https://example.invalid/tree.json"}, {"$ref": "tree.json"}),
        ({"$anchor": "top"}, {"$ref": "#top"}),
        ({"$recursiveAnchor": True}, {"$recursiveRef": "#"}),
    ],
)
def test_a_list_of_a_schema_keeps_its_references(identity, root):
    tree = {
        **identity,
        "type": "object",
        "properties": {"n": {"$ref": "#/$defs/n"}, "m": {"$ref": "#/properties/n"}, "kid": root},
        "$defs": {"n": {"type": "integer"}},
    }
    before = json.dumps(tree)
    schema = list_of(tree)
    assert fits(schema, [{"n": 1, "kid": {"m": 2}}])
    assert not any(fits(schema, value) for value in ({}, [{"kid": []}], [{"kid": {"m": "2"}}]))
    assert json.dumps(tree) == before


@pytest.mark.parametrize(
    ("file", "argument"),
    [("zoo.py", "zoo:Pet"), ("farm.py", "farm.py:Pet"), ("email.py", "./email.py:Pet")],
)
def test_a_pydantic_class_gives_its_schema_and_leaves_stdout_alone(
    tmp_path, capsys, file, argument
):
    (tmp_path / file).write_text(MODULE)
    loaded = load_schema(argument)
    assert loaded.schema["properties"]["legs"]["type"] == "integer"
    assert pickle.loads(pickle.dumps(loaded.model_class)) is loaded.model_class
    assert capsys.readouterr().out == ""


def test_a_missing_class_lists_those_there_are(tmp_path):
    (tmp_path / "barn.py").write_text(MODULE)
    with pytest.raises(ConstraintError, match="It has Pet"):
        load_schema("barn.py:Pat")


def test_code_is_not_run_where_it_is_not_allowed(tmp_path):
    (tmp_path / "shed.py").write_text("open('ran', 'w').close()")
    with pytest.raises(UsageError, match="Python code"):
        load_schema("shed.py:Pet", allow_code=False)
    assert not (tmp_path / "ran").exists()
