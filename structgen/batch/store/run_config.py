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
    """A change of `task`, its fingerprint, or of `model` calls for new answers.

    `constraint` is None for free text, or has one of the keys schema or tools (with `base`),
    regex, words, choices and grammar. `outline` needs none of the files that a schema refers to.
    """

    task: str
    model: str
    constraint: Json = None
    outline: TableSchema = _PLAIN_TEXT
    explode: str | None = None

    @classmethod
    def of(
        cls, task: str, model: str, constraint: "Constraint | None", explode: str | None
    ) -> Self:
        """Raises UsageError if the constraint has no list to explode by that name."""
        outline = _PLAIN_TEXT
        if constraint and constraint.is_json:
            outline = table_schema_of(constraint.value_schema, constraint.base)
        RowExploder(outline, explode)
        return cls(task, model, constraint and constraint.to_json(), outline, explode)

    @classmethod
    def described(cls, task: str, model: str, description: Json) -> Self:
        outline = TableSchema.from_json(description["outline"])
        return cls(task, model, description["constraint"], outline, description["explode"])

    def description(self) -> Json:
        outline = self.outline.to_json()
        return {"constraint": self.constraint, "outline": outline, "explode": self.explode}

    def compile(self) -> "Constraint | None":
        from structgen.constraints.constraint import Constraint

        return Constraint.from_json(self.constraint) if self.constraint else None
