from datetime import date
from typing import Self

from pydantic import BaseModel, Field, model_validator


class Stay(BaseModel):
    guest: str = Field(max_length=40)
    arrival: date
    departure: date

    @model_validator(mode="after")
    def leaves_after_arriving(self) -> Self:
        if self.departure <= self.arrival:
            raise ValueError("the departure must be after the arrival")
        return self
