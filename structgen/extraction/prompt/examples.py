"""Reading labelled rows as examples for the prompt."""

from pathlib import Path
from typing import TYPE_CHECKING

from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.errors import InputError, InvalidAnswerError
from structgen.extraction.cells import golds_of
from structgen.extraction.task import Example
from structgen.text import exact_json

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


def read_examples(
    path: Path, reader: DocumentReader, constraint: "Constraint | None", locale: str | None
) -> tuple[Example, ...]:
    """Read a file of examples. One that breaks the constraint would mislead, and is an error."""
    examples = []
    rows = read_labelled(path, reader)
    for row, gold in zip(rows, golds_of(rows, constraint, locale), strict=True):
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
