from decimal import Decimal

import pydantic
import pytest

from structgen import StructgenError, repair_json


class Parcel(pydantic.BaseModel):
    weight: float

    @pydantic.field_validator("weight")
    @classmethod
    def is_light(cls, weight):
        assert weight < 30, "too heavy"
        return weight


@pytest.mark.parametrize("schema", [Parcel, Parcel.model_json_schema(), "weight float"])
def test_a_schema_is_taken_in_each_form(schema):
    repaired = repair_json("Here: {weight: '1,250'}", schema, locale="de_DE")
    assert repaired.value == {"weight": Decimal("1.250")}
    assert '/weight: read "1,250" as 1.250.' in repaired.changes


def test_errors_name_the_argument_and_a_class_s_validators_run():
    with pytest.raises(StructgenError, match="`locale`"):
        repair_json('{"weight": "1,250"}', Parcel)
    with pytest.raises(StructgenError, match="too heavy"):
        repair_json('{"weight": 31}', Parcel, many=True)
