"""What a batch's results were made with, as far as later commands need to know it."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

from structgen.batch.table_schema import RowExploder, TableSchema, table_schema_of
from structgen.text.exact_json import Json, dumps, loads

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint
    from structgen.extraction.task import Task

_PLAIN_TEXT = TableSchema("string")
_EXTRAS = ("prompt", "system", "locale", "require", "ocr")


@dataclass(frozen=True)
class RunConfig:
    """The task and model of a run. A change of either calls for new answers.

    `task` is the task's fingerprint, and `constraint` its constraint as JSON, or None for free
    text. `table_schema` is kept too, since the files that a schema refers to may go. `require` has
    each check's expression and message. The rest is for review and for `learn`.
    """

    task: str
    model: str
    constraint: Json = None
    table_schema: TableSchema = _PLAIN_TEXT
    explode: str | None = None
    _: KW_ONLY
    prompt: str = ""
    system: str = ""
    locale: str | None = None
    require: Sequence[tuple[str, str | None]] = ()
    ocr: str = "eng"

    @classmethod
    def of(cls, task: "Task", model: str, *, explode: str | None = None, ocr: str = "eng") -> Self:
        """Describe a run. It is a UsageError if the constraint has no list named `explode`."""
        constraint, table_schema = task.constraint, _PLAIN_TEXT
        if constraint and constraint.is_json:
            table_schema = table_schema_of(constraint.value_schema, constraint.base)
        RowExploder(table_schema, explode)
        return cls(
            task.fingerprint(),
            model,
            constraint and constraint.to_json(),
            table_schema,
            explode,
            prompt=task.prompt,
            system=task.system,
            locale=task.locale,
            require=[(rule.expression, rule.message) for rule in task.require],
            ocr=ocr,
        )

    @classmethod
    def from_description(cls, task: str, model: str, description: Json) -> Self:
        table_schema = TableSchema.from_json(description["outline"])
        extras = {name: description[name] for name in _EXTRAS if name in description}
        if not extras:  # Format 1 did not note which columns are dates.
            table_schema = _rebuilt(description["constraint"]) or table_schema
        extras["require"] = [tuple(rule) for rule in extras.get("require", ())]
        constraint, explode = description["constraint"], description["explode"]
        return cls(task, model, constraint, table_schema, explode, **extras)

    def description(self) -> Json:
        return {
            "constraint": self.constraint,
            "outline": self.table_schema.to_json(),
            "explode": self.explode,
            **{name: getattr(self, name) for name in _EXTRAS},
        }

    @property
    def is_tools(self) -> bool:
        return bool(self.constraint) and "tools" in self.constraint

    @property
    def compiled(self) -> "Constraint | None":
        """The constraint itself, compiled when it is first needed."""
        return self.constraint and _compiled(dumps(self.constraint))


@lru_cache(maxsize=8)
def _compiled(stored: str) -> "Constraint":
    from structgen.constraints.constraint import Constraint

    return Constraint.from_json(loads(stored))


def _rebuilt(constraint: Json) -> TableSchema | None:
    """Lay out a stored schema anew, unless it refers to other files, which may have gone."""
    if not constraint or "schema" not in constraint:
        return None
    is_whole = not re.search(r'"\$(?:ref|dynamicRef)": "[^#]', dumps(constraint["schema"]))
    return table_schema_of(constraint["schema"]) if is_whole else None
