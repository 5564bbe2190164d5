"""Gives the cells of a spreadsheet the types of a schema, a column at a time.

Alone, `3/4/2026` and `1.250` each have two readings. A column is written in one notation, so a
cell that has only one, such as `3/15/2026` or `2.500,75`, settles all the others.
"""

import contextlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache

from structgen.compiler.jsonschema.expectations import Expectation
from structgen.constraints.constraint import Constraint
from structgen.constraints.tools.calls import labelled_turn
from structgen.documents.formats.workbook.cells import NumberCell
from structgen.documents.formats.workbook.number_formats import shown_number
from structgen.documents.labelled import LabelledDocument
from structgen.documents.tables.columns import find_name
from structgen.errors import InputError, option
from structgen.repair.scalars import Readings, read_scalar
from structgen.text.exact_json import Json, dumps, loads
from structgen.text.json_values import JsonPath, leaves
from structgen.validation.formats import parse_datetime

_log = logging.getLogger("structgen")

# A date that has lost its format shows as its day since 1900. These are the years 1954 to 2091.
_DAY_NUMBER = re.compile(r"[2-6][0-9]{4}")
_PERCENTAGE = re.compile(r"(.*\d)\s?%")

_Columns = dict[JsonPath, list[tuple[str, Json]]]
"""The labels at each place in the answer, each with the number of its row."""


class ColumnReader:
    """Reads the cells of one column, in the notation that its unambiguous cells are written in."""

    def __init__(
        self,
        cells: Iterable[Json],
        expected: Expectation,
        locale: str | None,
        *,
        proven: Iterable[str] = (),
    ) -> None:
        """`proven` has notations that are known from elsewhere, such as "," or "DMY"."""
        self._expected, self._locale = expected, locale
        self._is_text = "string" in expected.types and not (
            expected.choices or expected.stated("format")
        )
        self._readings = cache(self._read_text)
        typed = [] if self._is_text else [self._readings(cell) for cell in cells if _is_typed(cell)]
        self._proven = set(proven) | {
            key for each in typed if len(each.by_notation) == 1 for key in each.by_notation
        }
        if not self._proven & {".", ","} and not locale:
            self._proven |= {each.usual for each in typed if each.usual}

    def read(self, cell: Json) -> Json:
        """Return the cell's value, or the cell as it is if it has none of the expected type.

        Raises InputError for a cell that has two readings.
        """
        expected = self._expected
        if not isinstance(cell, str):
            return cell
        if not cell.strip():
            return "" if self._is_text and expected.types == {"string"} else None
        if cell.lstrip()[0] in "[{" and expected.types & {"array", "object"}:
            with contextlib.suppress(ValueError):
                return loads(cell)
        if self._is_text:
            return str(cell)
        value = self._scalar(cell)
        is_whole = isinstance(value, Decimal) and value == value.to_integral_value()
        return int(value) if is_whole and "number" not in expected.types else value

    def _scalar(self, cell: str) -> Json:
        expected = self._expected
        if expected.types & {"number", "integer"} and cell not in expected.choices:
            if percentage := _PERCENTAGE.fullmatch(cell):
                return self._percentage(cell, percentage[1])
            if isinstance(cell, NumberCell):
                return cell.value
        if "date" in expected.stated("format") and _DAY_NUMBER.fullmatch(cell):
            return shown_number(cell, "yyyy-mm-dd")
        meanings = self._readings(str(cell)).meanings(self._locale, self._proven)
        if len(meanings) > 1:
            hint = f"No other cell in the column settles it. Set {option('locale')}: en_US, de_DE."
            raise _ambiguous(cell, meanings, "Write it exactly." if expected.choices else hint)
        return meanings[0] if meanings else str(cell)

    def _read_text(self, text: str) -> Readings:
        return read_scalar(text, self._expected, self._locale)

    def _percentage(self, cell: str, digits: str) -> Json:
        """Read `15%` as 15 or as 0.15, whichever the field's type or maximum calls for."""
        percent = cell.value * 100 if isinstance(cell, NumberCell) else self.read(digits)
        if isinstance(percent, str):
            return str(cell)
        whole, share = (loads(f"{float(percent) / scale:.15g}") for scale in (1, 100))
        limits = self._expected.stated("maximum") + self._expected.stated("exclusiveMaximum")
        if not whole or "number" not in self._expected.types or 100 in limits:
            return whole
        if 1 in limits:
            return share
        raise _ambiguous(cell, [whole, share], "Write the number that the field holds, with no %.")


def golds_of(
    rows: Sequence[LabelledDocument], constraint: Constraint | None, locale: str | None
) -> list[Json]:
    """Return the labels of all of a file's rows, in the form that the constraint's answers have."""
    golds = [row.gold for row in rows]
    if constraint is None or not constraint.is_json:
        # A table that `batch` wrote has the answer in a column of that name.
        golds = [g["answer"] if isinstance(g, dict) and list(g) == ["answer"] else g for g in golds]
        return [str(gold) if isinstance(gold, str) else dumps(gold) for gold in golds]
    if constraint.tools:
        return [labelled_turn(row.gold, row.line) for row in rows]
    from_cells = any(row.from_cells for row in rows)
    if from_cells:
        golds = _typed(golds, [row.line for row in rows], constraint.expected, locale)
    columns: _Columns = defaultdict(list)
    for row, gold in zip(rows, golds, strict=True):
        for path, value in leaves(gold):
            columns[path].append((row.line, value))
    _warn_of_untyped(columns, constraint.expected, "column" if from_cells else "field")
    if from_cells:
        _warn_of_totals(columns, rows[-1].line)
    return golds


def _warn_of_untyped(columns: _Columns, expected: Expectation, noun: str) -> None:
    """Warn of labels that no answer can equal, such as `#DIV/0!` or a number in quotes."""
    for path, cells in columns.items():
        wanted = expected.within(path)
        if odd := [(line, value) for line, value in cells if _is_untyped(value, wanted)]:
            (line, value), more = odd[0], f", like {len(odd) - 1} more" * (len(odd) > 1)
            where = f'Row {line}, {noun} "{".".join(map(str, path)) or "gold"}"'
            _log.warning('%s: "%s" is not of its field\'s type%s.', where, value, more)


def _warn_of_totals(columns: _Columns, last_row: str) -> None:
    """Warn of a last row that holds the sum of each column of numbers."""
    totals = []
    for cells in columns.values():
        *above, (line, last) = cells
        if line == last_row and all(isinstance(value, int | Decimal) for _, value in cells):
            totals.append(len(above) > 2 and last and last == sum(value for _, value in above))
    if totals and all(totals):
        _log.warning(
            "Row %s holds the sums of the rows above. Remove it if it is no document.", last_row
        )


def _is_untyped(value: Json, expected: Expectation) -> bool:
    if not isinstance(value, str) or not expected.types:
        return False
    return "string" not in expected.types or (
        "date" in expected.stated("format") and not parse_datetime("date", value)
    )


def _typed(
    cells: Sequence[Json],
    places: Sequence[str],
    expected: Expectation,
    locale: str | None,
    column: str = "",
) -> list[Json]:
    """Type one column, or each of the columns that are nested under `column`.

    Columns that the schema lacks are passed over. An empty cell is a key left out, or null if the
    key is required. An InputError names the row, by its place, and the column of an ambiguous cell.
    """
    reader = ColumnReader(cells, expected, locale)
    values: list[Json] = []
    for cell, place in zip(cells, places, strict=True):
        try:
            values.append({} if isinstance(cell, dict) else reader.read(cell))
        except InputError as error:
            where = f'Row {place}, column "{column}"' if column else f"Row {place}"
            raise InputError(f"{where}: {error.message}", hint=error.hint) from None
    objects = {at: cell for at, cell in enumerate(cells) if isinstance(cell, dict)}
    required = expected.required
    for key in expected.keys or dict.fromkeys(name for row in objects.values() for name in row):
        inner = {at: row[name] for at, row in objects.items() if (name := find_name(key, row))}
        if not inner:
            continue
        path, at_rows = f"{column}.{key}" if column else key, [places[at] for at in inner]
        fields = _typed(list(inner.values()), at_rows, expected.at(key), locale, path)
        for at, field in zip(inner, fields, strict=True):
            if key in required or field not in (None, "", {}):
                values[at][key] = field
    return values


def _is_typed(cell: Json) -> bool:
    """Tell text that a person typed from a workbook's number, whose format proves no notation."""
    return isinstance(cell, str) and not isinstance(cell, NumberCell)


def _ambiguous(cell: str, meanings: list[Json], hint: str) -> InputError:
    return InputError(f'"{cell}" may be {" or ".join(map(dumps, meanings))}.', hint=hint)
