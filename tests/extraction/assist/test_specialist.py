"""What a specialist is taught to write, and how it is asked. None of this needs a trained model."""

from typing import Literal

import pytest
from pydantic import BaseModel

from structgen import Constraint, Model, Task
from structgen.compiler.gbnf.match import mismatch
from structgen.extraction.assist.specialist import specialist_answer, specialist_constraint
from structgen.extraction.grounding.source_index import SourceIndex
from structgen.extraction.requirements import Requirement
from structgen.extraction.specialist import Specialist
from tests.support.engines import ScriptedEngine

TEXT = {"type": "string"}
PERSON = {"type": "object", "properties": {"name": TEXT, "city": TEXT}}
TOOLS = [
    {"name": "go", "inputSchema": {"type": "object", "properties": {"x": TEXT, "y": TEXT}}},
    {"name": "back", "inputSchema": {"type": "object", "properties": {"y": TEXT, "x": TEXT}}},
]


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str = ""
    name: str


class Home(BaseModel):
    pet: Cat | Dog


def specialist_of(schema, engine):
    return Model(engine, specialist=Specialist.of("tiny", Constraint.from_schema(schema)))


@pytest.mark.parametrize(
    ("constraint", "gold"),
    [
        (Constraint.from_model(Home), {"pet": {"name": "Rex", "kind": "dog"}}),
        (Constraint.from_model(Home), {"pet": {"name": "Tom", "kind": "cat"}}),
        (
            Constraint.from_tools(TOOLS),
            {"calls": [{"name": "back", "arguments": {"x": "1", "y": "2"}}]},
        ),
        (Constraint.from_tools(TOOLS), {"reply": ""}),
        (Constraint.from_tools(TOOLS, format="mcp"), {"reply": "Hello."}),
    ],
)
def test_a_valid_label_is_taught_in_a_form_that_the_grammar_admits(constraint, gold):
    answer = specialist_answer(gold, constraint)
    assert not mismatch(specialist_constraint(constraint).rules, answer)


DRAFT_7 = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$ref": "#/definitions/person",
    "definitions": {"person": PERSON},
}


@pytest.mark.parametrize(
    ("constraint", "gold", "field"),
    [
        (Constraint.from_schema(DRAFT_7), {"name": "Rex"}, ("name",)),
        (Constraint.from_model(Home), {"pet": {"kind": "dog", "name": "Rex"}}, ("pet", "name")),
        (Constraint.from_model(Cat, many=True), [{"kind": "cat", "name": "Rex"}], (None, "name")),
    ],
)
def test_a_copied_field_is_held_behind_references_unions_and_lists(constraint, gold, field):
    evidence = SourceIndex("Rex barks.", None).evidence(everywhere=False)
    rules = specialist_constraint(constraint, (field,)).held_to(evidence).rules
    answer = specialist_answer(gold, constraint)
    assert not mismatch(rules, answer)
    assert mismatch(rules, answer.replace("Rex", "Max"))


def test_a_null_is_left_out_by_its_own_branch_of_a_union():
    dog = {"properties": {"kind": {"const": "dog"}, "name": TEXT}, "required": ["kind"]}
    cat = {"properties": {"kind": {"const": "cat"}, "name": TEXT}, "required": ["kind", "name"]}
    model = specialist_of({"anyOf": [cat, dog]}, ScriptedEngine('{"kind": "dog", "name": null}'))
    assert model.run(Task(), "A dog.").value == {"kind": "dog"}


def test_an_instruction_gets_a_notice_but_a_prompt_that_is_the_text_does_not(caplog):
    model = specialist_of(PERSON, ScriptedEngine(*['{"name": "Ana", "city": null}'] * 2))
    assert model.run(Task(prompt="Ana left.")).value == {"name": "Ana"}
    assert not caplog.messages
    model.run(Task(prompt="Name the sender."), "Ana left.")
    assert caplog.messages == ["scripted reads the text alone, and makes no use of `prompt`."]


def test_a_search_for_another_answer_knows_the_failed_one_with_its_nulls():
    failed, other = '{"name": "Ana", "city": null}', '{"name": "Bo", "city": null}'
    engine = ScriptedEngine(failed, failed, other)
    task = Task(PERSON, require=[Requirement('.name == "Bo"')])
    assert specialist_of(PERSON, engine).run(task, "Ana and Bo.").value == {"name": "Bo"}
    assert [engine.requests[-1].avoid(text) for text in (failed, other)] == [True, False]


def test_an_unfinished_answer_keeps_no_null_that_the_schema_forbids():
    schema = {"type": "object", "properties": {**PERSON["properties"], "tags": {"items": TEXT}}}
    engine = ScriptedEngine('{"name": "Ana", "city": null, "tags": [' + '"a", ' * 400)
    record = specialist_of(schema, engine).run(Task(), "Ana left.")
    assert record.error.kind == "loop"
    assert list(record.partial) == ["name", "tags"]


def test_a_specialists_own_options_can_be_ranked():
    schema = {"type": "object", "properties": {"name": TEXT, "side": {"enum": ["left", "right"]}}}
    schema["required"] = ["name", "side"]
    engine = ScriptedEngine('{"name": "Ana", "side": "left"}')
    record = specialist_of(schema, engine).run(Task(schema, rank=True), "Ana left.")
    assert record.value == {"name": "Ana", "side": "left"}
