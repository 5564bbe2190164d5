"""Puts an answer back together from the cells of a table, whatever its layout of lists."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from structgen.batch.edits.reformatting import (
    Notation,
    is_error_value,
    keeps_leading_zeros,
    without_formula_guard,
)
from structgen.batch.store.corrections import Correction, Corrector
from structgen.batch.store.differences import ABSENT, best_pairs, is_same, value_at
from structgen.batch.table_schema import Steps, TableSchema
from structgen.compiler.jsonschema.expectations import Expectation
from structgen.documents.tables.columns import Row, find_name
from structgen.documents.tables.rows import cell_text
from structgen.documents.tables.typed_cells import ColumnReader
from structgen.errors import InputError
from structgen.text.exact_json import Json, shown


@dataclass(eq=False)
class SavedSheet:
    """The rows of one sheet by source, and the column of each field that it has.

    `path` leads to the list whose items it holds, and is None for the main table.
    """

    name: str
    header: list[str]
    path: Steps | None = None
    columns: dict[Steps, str] = field(default_factory=dict)
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    _facts: dict[tuple[str, str], bool] = field(default_factory=dict)

    def cell(self, row: Row, name: str) -> str:
        found = row.cells.get(find_name(name, row.cells) or "", "")
        return found if isinstance(found, str) else cell_text(found)

    def holds_json(self, column: str) -> bool:
        """Whether a list's column has whole lists, and not an item in each row."""
        return self._fact("json", column, lambda cells: not cells or "[" in {c[0] for c in cells})

    def keeps_zeros(self, column: str) -> bool:
        return self._fact("zeros", column, keeps_leading_zeros)

    def _fact(self, name: str, column: str, test: Callable[[list[str]], bool]) -> bool:
        if (name, column) not in self._facts:
            cells = (self.cell(row, column) for rows in self.rows.values() for row in rows)
            self._facts[name, column] = test([cell for cell in cells if cell])
        return self._facts[name, column]


class BadCellError(InputError):
    """A cell that cannot be read, with the row that it is in."""

    def __init__(self, row: Row, message: str) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class _CellRange:
    """Where a value lies: in which `rows` of a sheet, under which `steps` of its columns.

    `path` leads to it from the top of the answer, and `is_in_list` through some list.
    """

    sheet: SavedSheet | None
    rows: Sequence[Row]
    schema: TableSchema
    expected: Expectation
    steps: Steps = ()
    path: Steps = ()
    is_in_list: bool = False

    def at(self, name: str) -> "_CellRange":
        schema, expected = self.schema.properties[name], self.expected.at(name)
        steps, path = (*self.steps, name), (*self.path, name)
        return _CellRange(self.sheet, self.rows, schema, expected, steps, path, self.is_in_list)

    @property
    def column(self) -> str | None:
        return self.sheet.columns.get(self.steps) if self.sheet else None

    @property
    def columns_within(self) -> dict[Steps, str]:
        columns = self.sheet.columns.items() if self.sheet else ()
        return {at: name for at, name in columns if at[: len(self.steps)] == self.steps}


class AnswerAssembler:
    """Puts one document's answer together from its rows, keeping each value that is unchanged."""

    def __init__(
        self, sheets: Iterable[SavedSheet], notation: Notation, expected: Expectation, source: str
    ) -> None:
        self._sheets = list(sheets)
        self._notation, self._expected, self._source = notation, expected, source
        self._shown: set[Steps] = set()

    def fields(self, corrector: Corrector, old: Json) -> list[Correction]:
        """Return the value of every field that the file shows."""
        main: list[SavedSheet | None] = [
            each for each in self._sheets if each.path is None and self._source in each.rows
        ]
        value = ABSENT if old is None else old
        for sheet in main or [None]:
            rows = sheet.rows[self._source] if sheet else ()
            value = self._value(
                _CellRange(sheet, rows, corrector.config.table_schema, self._expected), value
            )
        if value is ABSENT:
            return []
        value = old if is_same(value, old) else corrector.answer_of(value)
        return [
            each
            for each in corrector.split(value)
            if any(steps[: len(each.steps)] == each.steps for steps in self._shown)
        ]

    def changes(self, corrector: Corrector, old: Json) -> list[Correction]:
        old_value = ABSENT if old is None else old
        return [
            each
            for each in self.fields(corrector, old)
            if not is_same(each.value, value_at(old_value, each.steps))
        ]

    def _value(self, place: _CellRange, old: Json) -> Json:
        if place.schema.items and (copies := self._copies_of_list(place)):
            self._shown.add(place.path)
            values = (self._list(items, old) for items in copies)
            return next((each for each in values if not is_same(each, old)), old)
        if place.schema.properties:
            return self._object(place, old)
        if not (place.column and place.rows):
            return old
        self._shown.add(place.path)
        return self._cell(place, place.column, old)

    def _object(self, place: _CellRange, old: Json) -> Json:
        before = {name: value_at(old, (name,)) for name in place.schema.properties}
        fields = {name: self._value(place.at(name), each) for name, each in before.items()}
        if all(is_same(fields[name], before[name]) for name in fields):
            return old
        if place.path and all(each in (ABSENT, None, "") for each in fields.values()):
            return None if "null" in place.expected.types else ABSENT
        for name in place.expected.required & fields.keys():
            types = place.expected.at(name).types
            if fields[name] is ABSENT and types & {"null", "array"}:
                fields[name] = None if "null" in types else []
        fields = {**(old if isinstance(old, dict) else {}), **fields}
        return {name: each for name, each in fields.items() if each is not ABSENT}

    def _cell(self, place: _CellRange, column: str, old: Json) -> Json:
        """Read a cell, which an exploded table repeats. A change to any of the copies counts."""
        assert place.sheet
        values = {}
        for row in place.rows:
            cell = place.sheet.cell(row, column)
            if not self._is_unchanged(place.sheet, column, cell, old):
                try:
                    value = self._read(cell, place.expected)
                except InputError as error:
                    raise BadCellError(row, f'In the column "{column}", {error}') from None
                values[shown(None if value is ABSENT else value)] = value
                if len(values) > 1:
                    both = " and ".join(values)
                    raise BadCellError(
                        row, f'The rows of {self._source} give "{column}" as {both}.'
                    )
        return next(iter(values.values()), old)

    def _read(self, cell: str, expected: Expectation) -> Json:
        if not cell:
            return None if "null" in expected.types else ABSENT
        if is_error_value(cell):
            raise InputError(f"{cell} is a formula's error. Mend the formula, or type the value.")
        cell = without_formula_guard(cell)
        notation = self._notation
        value = ColumnReader((), expected, notation.locale, proven=notation.proven).read(cell)
        is_whole = isinstance(value, Decimal) and "number" not in expected.types and value % 1 == 0
        return int(value) if is_whole else value

    def _is_unchanged(self, sheet: SavedSheet, column: str, cell: str, old: Json) -> bool:
        keeps_zeros = isinstance(old, str) and old[:1] == "0" and sheet.keeps_zeros(column)
        return self._notation.is_unchanged(cell, old, keeps_zeros=keeps_zeros)

    def _copies_of_list(self, place: _CellRange) -> list[list[_CellRange]]:
        """Return where the items of a list lie, once for each row that repeats the list.

        The result is empty if the items have no rows of their own in this file.
        """
        assert place.schema.items
        schema, expected = place.schema.items, place.expected.at(0)
        if own := next((each for each in self._sheets if each.path == place.path), None):
            rows = own.rows.get(self._source, [])
            copies = [rows] if rows or place.rows else []
            if place.sheet and (place.is_in_list or len(place.rows) > 1):
                parents = dict.fromkeys(place.sheet.cell(row, "_id") for row in place.rows)
                copies = [[row for row in rows if own.cell(row, "_parent") == at] for at in parents]
            return [
                [_CellRange(own, [row], schema, expected, (), place.path, True) for row in copy]
                for copy in copies
            ]
        if not (place.sheet and place.rows and _is_exploded(place)):
            return []
        # Where a list within the items is exploded too, each item has several rows.
        inner = [at for at, _ in lists_within(schema, place.steps, of_objects=False)]
        within = place.columns_within
        deeper = {at for at in within for each in inner if at[: len(each)] == each}
        groups: dict[object, list[Row]] = defaultdict(list)
        for row in place.rows:
            cells = tuple(place.sheet.cell(row, within[at]) for at in within if at not in deeper)
            has_rows = any(
                at not in inner or not place.sheet.holds_json(within[at]) for at in deeper
            )
            groups[cells if has_rows else row.place].append(row)
        item = replace(place, schema=schema, expected=expected, is_in_list=True)
        return [[replace(item, rows=rows) for rows in groups.values()]]

    def _list(self, items: Sequence[_CellRange], old: Json) -> Json:
        """Pair rows with the old items, whose order stands, since a person may have sorted them."""
        before = old if isinstance(old, list) else []
        pairs = best_pairs(
            {
                (at, old_at): self._likeness(item, each, old_at)
                for at, item in enumerate(items)
                for old_at, each in enumerate(before)
            }
        )
        order = sorted(range(len(items)), key=lambda at: pairs.get(at, len(before) + at))
        values = (
            self._value(items[at], before[pairs[at]] if at in pairs else ABSENT) for at in order
        )
        kept = [each for each in values if each is not ABSENT]
        return kept if kept or before else old

    def _likeness(self, item: _CellRange, old: Json, old_at: int) -> float:
        assert item.sheet
        sheet, row = item.sheet, item.rows[0]
        alike = sum(
            self._is_unchanged(
                sheet, name, sheet.cell(row, name), value_at(old, at[len(item.steps) :])
            )
            for at, name in item.columns_within.items()
        )
        return alike + (sheet.cell(row, "_item") == str(old_at + 1)) / 2 + 0.1


def _is_exploded(place: _CellRange) -> bool:
    assert place.sheet and place.schema.items
    if not place.path:
        return True  # An answer that is itself a list always is.
    if place.schema.items.properties:
        return any(at != place.steps for at in place.columns_within)
    return bool(place.column) and not place.sheet.holds_json(place.column or "")


def lists_within(
    schema: TableSchema, steps: Steps, *, of_objects: bool = True
) -> Iterator[tuple[Steps, TableSchema]]:
    """Yield the path and the items' layout of each list within a value."""
    for name, inner in (schema.items or schema).properties.items():
        if inner.items and (inner.items.properties or not of_objects):
            yield (*steps, name), inner.items
        yield from lists_within(inner, (*steps, name), of_objects=of_objects)
