import pytest

from structgen import Constraint, Model, Record, Requirement, Sampling, StructgenError, Task
from tests.support.engines import ScriptedEngine

TEXT = "Ann of Oslo likes red, blue and green."
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "city": {"type": ["string", "null"]},
        "likes": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["name", "city"],
}


def run(script, constraint=PERSON, **options):
    task = Task(constraint, assist=False, **{"min_confidence": 0.5, **options})
    return Model(ScriptedEngine(script)).run(task, TEXT)


def test_a_doubtful_value_is_left_empty_where_the_schema_allows():
    record = run('{"name": "Ann", "city": "¿Oslo", "likes": ["¿red", "blue"]}')
    assert record.value == {"name": "Ann", "city": None, "likes": ["blue"]}
    assert TEXT[slice(*record.fields["/likes/0"].span)] == "blue"
    assert record.confidence > 0.5
    assert [(note.kind, note.fields) for note in record.notes] == [
        ("doubtful", ("/city",)),
        ("doubtful", ("/likes/0",)),
    ]
    assert Record.from_json(record.to_json()) == record


def test_a_doubtful_value_that_is_needed_fails_the_answer():
    record = run('{"name": "¿Ann", "city": null}')
    assert (record.value, record.error.kind) == (None, "doubtful")
    assert '/name, "Ann" has a confidence of 0.35' in record.error.message
    assert record.rejected == {"name": "Ann", "city": None}


def test_a_requirement_holds_after_values_are_left_empty():
    record = run('{"name": "Ann", "city": "¿Oslo"}', require=[Requirement(".city != null")])
    assert record.error.kind == "doubtful"


def test_a_doubtful_choice_fails():
    assert run("¿red", Constraint.from_choices(["red", "blue"])).error.kind == "doubtful"


def test_a_tool_is_not_called_with_a_guess():
    tools = Constraint.from_tools([{"name": "greet", "inputSchema": PERSON}], format="mcp")
    call = '{"calls": [{"name": "greet", "arguments": {"name": "%s", "city": "%s"}}]}'
    assert run(call % ("Ann", "Rome"), tools).value[0]["arguments"] == {"name": "Ann", "city": None}
    assert run(call % ("Bob", "Oslo"), tools).error.kind == "doubtful"


@pytest.mark.parametrize(("choice", "kind"), [("greet", None), ("auto", "doubtful")])
def test_a_tools_name_is_a_guess_only_if_the_model_had_a_choice(choice, kind):
    tools = Constraint.from_tools([{"name": "greet", "inputSchema": PERSON}], choice=choice)
    record = run(
        '{"calls": [{"name": "¿greet", "arguments": {"name": "Ann", "city": null}}]}', tools
    )
    assert (record.error and record.error.kind) == kind


def test_a_constant_is_never_in_doubt():
    schema = {"properties": {"kind": {"const": "memo"}}, "required": ["kind"]}
    assert run('{"kind": "¿memo"}', schema).value == {"kind": "memo"}


def test_a_value_that_the_text_lacks_is_named_in_a_note():
    (note,) = run('{"name": "Ann", "city": "Rome"}', min_confidence=0).notes
    assert (note.kind, note.message) == ("ungrounded", "Not found in the text: /city.")


def test_a_confidence_is_a_chance():
    with pytest.raises(StructgenError, match="from 0 to 1"):
        Task(min_confidence=80)


def test_an_answer_that_is_cut_off_keeps_its_finished_values(tiny):
    fields = {"name": {"type": "string"}, "story": {"type": "string", "minLength": 500}}
    schema = {"type": "object", "properties": fields, "required": ["name", "story"]}
    with Model.load(tiny) as model:
        record = model.run(Task(schema, sampling=Sampling(max_tokens=20)), "Maria is 31.")
    assert (record.value, record.error.kind) == (None, "cut-off")
    assert record.to_json()["partial"] == {"name": "Maria"}
