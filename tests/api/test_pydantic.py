import json
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

from structgen import Constraint, Model, Task


class Pick(BaseModel):
    letter: Literal["a", "b", "c"]

    @field_validator("letter")
    @classmethod
    def is_last(cls, letter):
        if letter != "c":
            raise ValueError("it must be the last letter")
        return letter.upper()


class Never(BaseModel):
    on: bool

    @field_validator("on")
    @classmethod
    def is_broken(cls, on):
        raise KeyError("lamp")


@pytest.fixture(scope="module")
def model(hybrid):
    with Model.load(hybrid, threads=1) as loaded:
        yield loaded


def test_the_value_is_an_instance_that_has_passed_its_validators(model):
    record = model.run(Task(Constraint.from_model(Pick)), "x")
    assert (type(record.value), record.value.letter) == (Pick, "C")
    assert record.to_json()["value"] == {"letter": "c"}


def test_a_validator_that_breaks_fails_the_answer_and_not_the_run(model):
    record = model.run(Task(Constraint.from_model(Never), retries=0), "x")
    assert record.error.kind == "invalid"
    assert "A validator of Never raised KeyError('lamp')" in record.error.message


def test_a_batch_runs_the_validators_of_a_class_in_a_file(cli, hybrid):
    result = cli(
        "batch", "-", "--lines", "-m", hybrid, "--schema", f"{__file__}:Pick", stdin="x\ny"
    )
    values = [json.loads(line)["value"] for line in result.stdout.splitlines()]
    assert values == [{"letter": "c"}] * 2
