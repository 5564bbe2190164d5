"""Records as rows and columns, for the formats that have those."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from structgen.batch.table_schema import ExplodedRow, RowExploder, Steps, TableSchema
from structgen.records import Failure, Note, NoteKind, Record
from structgen.text.exact_json import Json, dumps

Cell = bool | int | Decimal | str | None
Records = Callable[[], Iterable[Record]]
"""A function that yields the same records at each call, so that none is held in memory."""

MAIN_TABLE = "results"
_LINE_COLUMN = "input"
_CONFIDENCE_PLACES = 4
_TYPES_OF_OURS = {
    "_id": "integer",
    "_parent": "integer",
    "_source": "string",
    "_item": "integer",
    "_confidence": "number",
    "_notes": "string",
    "_error": "string",
}


@dataclass(frozen=True)
class OutputColumn:
    """A column of a table. `type` is a JSON type, or None where the schema names no single one."""

    name: str
    type: str | None
    is_date: bool = False


@dataclass(frozen=True, eq=False)
class OutputTable:
    """A table or sheet. One with a `parent` holds the items of a list in the parent's rows."""

    name: str
    columns: tuple[OutputColumn, ...]
    parent: "OutputTable | None"


class UniqueNames:
    """Hands out names that differ in more than case. `longest` counts UTF-16 code units."""

    def __init__(self, *reserved: str, longest: int | None = None) -> None:
        self._taken = {name.casefold() for name in reserved}
        self._longest = longest

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def claim(self, wanted: str) -> str:
        """Take the name if it is free, or else add `_2`, `_3` and so on to it."""
        wanted = wanted.replace("\0", "\ufffd") or "_"
        suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        candidates = (self._fitted(wanted, suffix) for suffix in suffixes)
        name = next(candidate for candidate in candidates if candidate not in self)
        self._taken.add(name.casefold())
        return name

    def _fitted(self, stem: str, suffix: str) -> str:
        if self._longest is None:
            return stem + suffix
        return cut_to_units(stem, self._longest - len(suffix)) + suffix


def cut_to_units(text: str, most: int) -> str:
    """Return as much of the text as fits in this many UTF-16 code units."""
    return text.encode("utf-16-le")[: 2 * most].decode("utf-16-le", "ignore")


@dataclass(eq=False)
class _TableField:
    """A place in a value that gets a column.

    One whose content has columns or a table of its own keeps only what those leave over, such as
    undeclared keys, and gets a column only if some record has leftovers.
    """

    steps: Steps
    schema: TableSchema
    child: "_TablePlan | None"
    is_shown: bool

    def cell(self, value: Json) -> Cell:
        value = _at(value, self.steps)
        if self.child and isinstance(value, list):
            return None
        if (declared := self.schema.properties) and isinstance(value, dict):
            value = {key: inner for key, inner in value.items() if key not in declared} or None
        return _cell(value)


class _TablePlan:
    """Where one table's columns come from: a value's fields, or those of a list's items."""

    def __init__(self, steps: Steps, schema: TableSchema, *, nests: bool) -> None:
        self.steps = steps
        self._nests = nests
        self.fields = list(self._fields(schema, ()))
        self.children = [(field.steps, field.child) for field in self.fields if field.child]

    def survey(self, value: Json) -> None:
        for field in self.fields:
            field.is_shown = field.is_shown or field.cell(value) is not None
        for child, _, item in self.items(value):
            child.survey(item)

    def items(self, value: Json) -> Iterator[tuple["_TablePlan", int, Json]]:
        for steps, child in self.children:
            if isinstance(items := _at(value, steps), list):
                yield from ((child, number, item) for number, item in enumerate(items, 1))

    def columns(self, names: UniqueNames) -> list[OutputColumn]:
        return [
            OutputColumn(
                names.claim(".".join(field.steps or ["answer"])),
                field.schema.type,
                field.schema.is_date,
            )
            for field in self.fields
            if field.is_shown
        ]

    def cells(self, value: Json) -> list[Cell]:
        return [field.cell(value) for field in self.fields if field.is_shown]

    def _fields(self, schema: TableSchema, steps: Steps) -> Iterator[_TableField]:
        for name, inner in schema.properties.items():
            yield from self._fields(inner, (*steps, name))
        child = None
        if self._nests and schema.items and schema.items.properties:
            child = _TablePlan((*self.steps, *steps), schema.items, nests=True)
        yield _TableField(steps, schema, child, is_shown=not (child or schema.properties))


class OutputTables:
    """An output's tables, the main one first. If it `nests`, each list of objects gets one."""

    def __init__(self, records: Records, exploder: RowExploder, *, nests: bool) -> None:
        self._records = records
        self._exploder = exploder
        self._main = _TablePlan((), exploder.schema, nests=nests)
        self._own_columns = self._survey()
        self._tables: dict[_TablePlan, OutputTable] = {}
        self._numbered: set[_TablePlan] = set()
        self._lay_out(self._main, None)
        self.all = list(self._tables.values())

    def rows(self) -> Iterator[tuple[OutputTable, list[Cell]]]:
        """Yield each row with its table. A row comes before the rows of its lists."""
        counts: Counter[_TablePlan] = Counter()
        for record in self._records():
            own = own_cells(record)
            lead = [record.source, *(_cell(own.get(name)) for name in self._own_columns)]
            remarks = [_remarks(record.notes), _remarks([record.error] if record.error else [])]
            for row in self._exploder.rows(shown_value(record)):
                tail = [_confidence(record, row), *remarks]
                yield from self._rows(self._main, row.value, record.source, lead, tail, counts)

    def _rows(
        self,
        plan: _TablePlan,
        value: Json,
        source: str,
        lead: Iterable[Cell],
        tail: Iterable[Cell],
        counts: Counter[_TablePlan],
    ) -> Iterator[tuple[OutputTable, list[Cell]]]:
        counts[plan] += 1
        identity = [counts[plan]] if plan in self._numbered else []
        yield self._tables[plan], [*identity, *lead, *plan.cells(value), *tail]
        for child, number, item in plan.items(value):
            yield from self._rows(child, item, source, (*identity, source, number), (), counts)

    def _survey(self) -> list[str]:
        own: dict[str, Json] = {}
        for record in self._records():
            own |= own_cells(record)
            for row in self._exploder.rows(shown_value(record)):
                self._main.survey(row.value)
        return list(own)

    def _lay_out(self, plan: _TablePlan, parent: _TablePlan | None) -> None:
        # Where `_source` does not single out a row, the rows of its lists need another link to it.
        if plan.children and (parent or not self._exploder.explodes_nothing):
            self._numbered.add(plan)
        names = UniqueNames(*_TYPES_OF_OURS)
        fields = plan.columns(names)
        identity = _ours("_id") if plan in self._numbered else []
        if parent:
            link = _ours("_parent") if parent in self._numbered else []
            columns = (*identity, *link, *_ours("_source", "_item"), *fields)
            table = OutputTable(".".join(plan.steps or ["answer"]), columns, self._tables[parent])
        else:
            own = [
                OutputColumn(names.claim(f"input.{name}" if name in names else name), None)
                for name in self._own_columns
            ]
            remarks = _ours("_confidence", "_notes", "_error")
            table = OutputTable(
                MAIN_TABLE, (*identity, *_ours("_source"), *own, *fields, *remarks), None
            )
        self._tables[plan] = table
        for _, child in plan.children:
            self._lay_out(child, plan)


def column_names(schema: TableSchema) -> dict[Steps, str]:
    """Return the name of each column that a value can have, whichever lists are exploded."""

    def paths(schema: TableSchema, steps: Steps) -> Iterator[Steps]:
        properties = (schema.items or schema).properties
        for name, inner in properties.items():
            yield from paths(inner, (*steps, name))
        if not properties or (steps and schema.items):
            yield steps

    names = UniqueNames(*_TYPES_OF_OURS)
    return {steps: names.claim(".".join(steps or ["answer"])) for steps in paths(schema, ())}


def shown_value(record: Record) -> Json:
    """Return what a record's cells hold. A failure has none but those that a person filled in."""
    is_filled_in = record.error and any(note.kind is NoteKind.CORRECTED for note in record.notes)
    return record.partial if is_filled_in else record.value


def _ours(*names: str) -> list[OutputColumn]:
    return [OutputColumn(name, _TYPES_OF_OURS[name]) for name in names]


def _at(value: Json, steps: Steps) -> Json:
    for step in steps:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _cell(value: Json) -> Cell:
    cell: Cell = dumps(value) if isinstance(value, dict | list) else value
    return cell


def own_cells(record: Record) -> dict[str, Json]:
    """Return the cells of the row, or the line, that a record's document was made from."""
    if isinstance(record.input, dict):
        return record.input
    return {} if record.input is None else {_LINE_COLUMN: record.input}


def _remarks(remarks: Iterable[Note | Failure]) -> str | None:
    return "\n".join(f"{remark.kind}: {remark.message}" for remark in remarks) or None


def _confidence(record: Record, row: ExplodedRow) -> Decimal | None:
    in_row = (report.confidence for at, report in record.fields.items() if row.holds(at))
    least = min((confidence for confidence in in_row if confidence is not None), default=None)
    return None if least is None else Decimal(str(round(least, _CONFIDENCE_PLACES)))
