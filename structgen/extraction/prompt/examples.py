"""Reading labelled rows as examples, with a spreadsheet's strings given the schema's types."""

from pathlib import Path
from typing import TYPE_CHECKING

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.tools.calls import labelled_turn
from structgen.documents.labelled import LabelledDocument, read_labelled
from structgen.documents.reader import DocumentReader
from structgen.documents.tables.columns import find_name
from structgen.errors import InputError, InvalidAnswerError
from structgen.extraction.task import Example
from structgen.repair.coercion import meanings
from structgen.text import exact_json
from structgen.text.exact_json import Json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


def read_examples(
    path: Path, reader: DocumentReader, constraint: "Constraint | None", locale: str | None
) -> tuple[Example, ...]:
    """Read a file of examples. One that breaks the constraint would mislead, and is an error."""
    examples = []
    for row in read_labelled(path, reader):
        gold = gold_of(row, constraint, locale)
        try:
            if constraint and constraint.tools:
                constraint.tools.check_example(gold)
            elif constraint:
                constraint.parse(exact_json.dumps(gold) if constraint.is_json else gold)
        except InvalidAnswerError as error:
            raise InputError(
                f"{path}, line {row.line}: the example is not a valid answer. {error.message}",
                hint="Correct its gold, or leave it out.",
            ) from None
        examples.append(Example(row.document.text, gold))
    return tuple(examples)


def gold_of(row: LabelledDocument, constraint: "Constraint | None", locale: str | None) -> Json:
    """Return a row's label in the form that the constraint's answers have."""
    gold = row.gold
    if constraint is None or not constraint.is_json:
        if isinstance(gold, dict) and list(gold) == ["answer"]:  # A table of batch's.
            gold = gold["answer"]
        return gold if isinstance(gold, str) else exact_json.dumps(gold)
    if constraint.tools:
        return labelled_turn(gold, row.line)
    expected = constraint.expected
    return _typed(gold, expected, locale) if row.from_cells else gold


def _typed(cells: Json, expected: Expectation, locale: str | None) -> Json:
    """Convert a row's cells to the schema's types. Columns that it lacks are passed over.

    An empty cell is a key left out, or null if the key is required.
    """
    if isinstance(cells, dict):
        columns = {key: find_name(key, cells) for key in expected.keys or cells}
        found = {key: cells[column] for key, column in columns.items() if column is not None}
        fields = {key: _typed(cell, expected.at(key), locale) for key, cell in found.items()}
        given = {key for key, field in fields.items() if field not in (None, "", {})}
        return {key: fields[key] for key in fields if key in given | expected.required}
    if not isinstance(cells, str):
        return cells
    if not cells.strip():
        return "" if expected.types == {"string"} and not expected.choices else None
    if cells.lstrip()[0] in "[{" and expected.types & {"array", "object"}:
        try:
            return exact_json.loads(cells)
        except ValueError:
            return cells
    is_plain = "string" in expected.types and not expected.choices and not expected.stated("format")
    return cells if is_plain else next(iter(meanings(cells, expected, locale)), cells)
