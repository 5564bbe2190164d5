import pickle
from dataclasses import replace

import pytest
from pydantic import BaseModel

from structgen import Constraint, Model, StructgenError, Task
from tests.support.engines import ScriptedEngine

SCHEMA = {"type": "object", "properties": {"mood": {"enum": ["good", "bad"]}}}


class Person(BaseModel):
    age: int


def test_a_schema_may_be_given_as_a_dict():
    task = Task(SCHEMA)
    assert task.fingerprint() == Task(Constraint.from_schema(SCHEMA)).fingerprint()
    assert replace(task, prompt="How?").constraint is task.constraint
    assert pickle.loads(pickle.dumps(task)).fingerprint() == task.fingerprint()


def test_a_pydantic_class_gives_instances():
    assert Model(ScriptedEngine('{"age": 3}')).run(Task(Person), "Ola is 3.").value == Person(age=3)


def test_anything_else_is_refused_with_what_would_do():
    with pytest.raises(StructgenError, match=r"cannot be a str.*goes in `prompt`"):
        Task("Extract the names.")


def test_an_error_names_the_argument_and_not_the_flag():
    with pytest.raises(StructgenError, match=r"`verbatim` holds .* `Constraint.from_schema`"):
        Task(verbatim=True)


def test_only_turning_help_off_changes_the_fingerprint():
    assert Task().fingerprint().startswith("44136fa355b3678a")
    assert Task(assist=False).fingerprint() != Task().fingerprint()


def test_without_help_the_answer_is_the_models_own():
    engine = ScriptedEngine('{"mood": "¿bad"}')
    record = Model(engine).run(Task(SCHEMA, assist=False), "It rained.")
    assert (record.value, record.notes) == ({"mood": "bad"}, ())
    (request,) = engine.requests
    assert (request.logit_penalty, len(request.prompt.messages)) == (None, 2)
