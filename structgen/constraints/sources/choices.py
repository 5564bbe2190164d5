"""Reads a file of choices, in which each may have a description."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

from structgen.errors import ConstraintError, InputError
from structgen.text.decoding import read_text
from structgen.text.exact_json import Json, dumps
from structgen.validation.files import read_data

_FORMS = "Write `label: description` on each line, or a list of labels."


class LoadedChoices(NamedTuple):
    """Each choice, in order, with its description or None."""

    choices: dict[str, str | None]
    warnings: tuple[str, ...] = ()


def load_choices(path: Path) -> LoadedChoices:
    """Read a YAML or JSON map or list, a CSV table with descriptions, or else a choice a line."""
    try:
        text = read_text(path, what="choices file")
    except InputError as error:
        raise ConstraintError(error.message, hint=error.hint) from error
    suffix = path.suffix.lower()
    data = read_data(path, what="choices file") if suffix in (".yaml", ".yml", ".json") else None
    if isinstance(data, dict | list):
        return LoadedChoices(described_choices(data))
    if suffix in (".csv", ".tsv") and (table := _table(text)):
        return LoadedChoices(table)
    pairs = [line.strip().partition("\t") for line in text.split("\n") if line.strip()]
    choices = {label.strip(): description.strip() or None for label, _, description in pairs}
    if len(choices) > 1 and all(": " in label for label in choices):
        warning = (
            f"Each whole line of {path} is a choice. If the lines are `label: description`, name "
            f"the file {path.with_suffix('.yaml').name}, or put a tab in place of the colon."
        )
        return LoadedChoices(choices, (warning,))
    is_table = len(choices) > 1 and any(all(mark in line for line in choices) for mark in ",;")
    if suffix == ".csv" and is_table:
        warning = (
            f"Each whole line of {path} is a choice. If it is a table, give it a header in which "
            "one column is named `description`."
        )
        return LoadedChoices(choices, (warning,))
    return LoadedChoices(choices)


def described_choices(data: dict[str, Json] | list[Json]) -> dict[str, str | None]:
    """Read a map of labels to descriptions, or a list of labels and such maps."""
    choices: dict[str, str | None] = {}
    for entry in data if isinstance(data, list) else [data]:
        for label, text in entry.items() if isinstance(entry, dict) else [(_text(entry), None)]:
            choices[label] = None if text is None else _text(text)
        if isinstance(data, list) and isinstance(entry, dict) and len(entry) != 1:
            raise ConstraintError(f"{dumps(entry)} is not one choice.", hint=_FORMS)
    return choices


def _text(value: Json) -> str:
    if isinstance(value, dict | list):
        raise ConstraintError(f"{dumps(value)} is neither a label nor a description.", hint=_FORMS)
    return value if isinstance(value, str) else dumps(value)


def _table(text: str) -> dict[str, str | None]:
    """Read a table with a column `description`; the first other column has the labels.

    Titles above the header are skipped, and so is a code fence round the table.
    """
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text.rstrip().removesuffix("```")), delimiter=separator)
        for cells in rows:
            header = [cell.strip().casefold() for cell in cells]
            others = [at for at, name in enumerate(header) if name not in ("", "description")]
            if "description" in header and len(header) > 1:
                described = header.index("description")
                labelled = others[0] if others else 0 if described else 1
                padded = ([cell.strip() for cell in row] + [""] * len(header) for row in rows)
                return {row[labelled]: row[described] or None for row in padded if row[labelled]}
    return {}
