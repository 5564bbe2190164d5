"""What a batch's results were made with, as far as later commands need to know it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from structgen.batch.table_schema import RowExploder, TableSchema, table_schema_of
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_PLAIN_TEXT = TableSchema("string")


@dataclass(frozen=True)
class RunConfig:
    """The task and model of a run. A change of either calls for new answers.

    `task` is the task's fingerprint, and `constraint` its constraint as JSON, or None for free
    text. `table_schema` is kept too, since the files that a schema refers to may go.
    """

    task: str
    model: str
    constraint: Json = None
    table_schema: TableSchema = _PLAIN_TEXT
    explode: str | None = None

    @classmethod
    def of(
        cls, task: str, model: str, constraint: "Constraint | None", explode: str | None
    ) -> Self:
        """Describe a run. It is a UsageError if the constraint has no list named `explode`."""
        table_schema = _PLAIN_TEXT
        if constraint and constraint.is_json:
            table_schema = table_schema_of(constraint.value_schema, constraint.base)
        RowExploder(table_schema, explode)
        return cls(task, model, constraint and constraint.to_json(), table_schema, explode)

    @classmethod
    def from_description(cls, task: str, model: str, description: Json) -> Self:
        table_schema = TableSchema.from_json(description["outline"])
        return cls(task, model, description["constraint"], table_schema, description["explode"])

    def description(self) -> Json:
        table_schema = self.table_schema.to_json()
        return {"constraint": self.constraint, "outline": table_schema, "explode": self.explode}

    def compile(self) -> "Constraint | None":
        from structgen.constraints.constraint import Constraint

        return Constraint.from_json(self.constraint) if self.constraint else None
