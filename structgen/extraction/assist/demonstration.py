"""The built-in demonstration: a few answers under a schema that has nothing to do with the task.

It shows a model that has been given no examples that a value is a run of the text, that a
field may have none, and that a list ends before the figures that sum it up.
"""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.schema import SchemaConstraint
from structgen.extraction.task import Example, Task
from structgen.text.exact_json import Json


@dataclass(frozen=True)
class Demonstration:
    """A schema, and examples under it whose keys are written in the order given."""

    schema: Json
    examples: tuple[Example, ...]

    @cached_property
    def expected(self) -> Expectation:
        return Expectation.of(self.schema, None)


def _field(description: str, kind: str = "string", **keywords: Json) -> Json:
    return {"type": kind, "description": description, **keywords}


FLAT = Demonstration(
    {
        "type": "object",
        "properties": {
            "sender": _field("Who sent the parcel"),
            "weight": _field("How heavy it is"),
            "carrier": _field("The company that delivers it"),
            "condition": _field("The state that it arrived in", enum=["intact", "damaged"]),
            "destination": _field("Where it is going"),
        },
    },
    (
        Example(
            "The box that we shipped to 12 Quai Perrache, Lyon was crushed on one side.",
            {"destination": "12 Quai Perrache, Lyon", "condition": "damaged"},
        ),
        Example("Thanks, I will look into it next week.", {}),
        Example(
            "Priya Nair handed 4 kg of samples to DHL.",
            {"carrier": "DHL", "weight": "4 kg", "sender": "Priya Nair"},
        ),
    ),
)

LISTS = Demonstration(
    {
        "type": "object",
        "properties": {
            "cargo": _field(
                "What is on board",
                "array",
                items={
                    "type": "object",
                    "properties": {
                        "goods": _field("What it is"),
                        "crates": _field("How many crates", "integer"),
                        "weight": _field("The weight of all of it, in kilograms", "number"),
                    },
                    "required": ["goods", "weight"],
                },
            ),
            "ballast": _field("The weight of the ballast", "number"),
            "load": _field("The whole weight on board", "number"),
        },
        "required": ["cargo", "load"],
    },
    (
        Example(
            "MV Nordlys\n12 OAK PLANKS 4,200\nROCK SALT 15,000\nLOAD 19,200\nLIMIT 25,000",
            {
                "cargo": [
                    {"goods": "OAK PLANKS", "crates": 12, "weight": 4200},
                    {"goods": "ROCK SALT", "crates": None, "weight": 15000},
                ],
                "load": 19200,
            },
        ),
        Example(
            "Copper wire\n3x 610.5\nCargo: 610.5\nBallast: 80\nOn board: 690.5\nFuel: 300",
            {
                "ballast": 80,
                "cargo": [{"goods": "Copper wire", "crates": 3, "weight": Decimal("610.5")}],
                "load": Decimal("690.5"),
            },
        ),
    ),
)


def demonstration_for(task: Task) -> Demonstration | None:
    """Choose by the schema's shape. One with no list of objects and nothing optional needs none."""
    constraint = task.constraint
    if not (task.assist and isinstance(constraint, SchemaConstraint)):
        return None
    if task.examples or task.messages or task.raw or task.think or task.sampling.temperature:
        return None
    root = constraint.expected
    if any(each.at(0).keys for each in (root, *map(root.at, root.keys)) if "array" in each.types):
        return LISTS
    scalars = [key for key in root.keys if not root.at(key).types & {"array", "object"}]
    is_optional = (key not in root.required or "null" in root.at(key).types for key in scalars)
    return FLAT if any(is_optional) else None
