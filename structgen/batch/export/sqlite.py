"""Writes a database with typed columns. Values are bound and names quoted, so neither is SQL."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from structgen.batch.export.tables import Cell, OutputColumn, OutputTable, OutputTables, UniqueNames
from structgen.errors import OutputError

_MOST_COLUMNS = 2000  # SQLite's usual build opens no table with more.
_INTEGERS = range(-(2**63), 2**63)
_TYPE_IN_SCHEMA = {"integer": int, "boolean": int, "number": float}
_TYPE_IN_SQL: dict[type, str] = {int: "INTEGER", float: "REAL", str: "TEXT"}


def write_sqlite(path: Path, tables: OutputTables) -> None:
    held = _types_held(tables)
    names = UniqueNames()
    quoted = {table: _quoted(names.claim(_unreserved(table.name))) for table in tables.all}
    inserts = {
        table: f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.columns))})"
        for table, name in quoted.items()
    }
    try:
        with closing(sqlite3.connect(path)) as database, database:
            # The file takes the output's place only when it is whole, so it needs no journal.
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;")
            for table in tables.all:
                database.execute(_definition(table, held[table], quoted))
            for table, cells in tables.rows():
                database.execute(inserts[table], [_stored(cell) for cell in cells])
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


def _types_held(tables: OutputTables) -> dict[OutputTable, list[set[type]]]:
    held: dict[OutputTable, list[set[type]]] = {t: [set() for _ in t.columns] for t in tables.all}
    for table, cells in tables.rows():
        for types, cell in zip(held[table], cells, strict=True):
            if cell is not None:
                types.add(type(_stored(cell)))
    return held


def _definition(table: OutputTable, held: list[set[type]], quoted: dict[OutputTable, str]) -> str:
    if len(table.columns) > _MOST_COLUMNS:
        raise OutputError(
            f"The table has {len(table.columns):,} columns, and SQLite takes {_MOST_COLUMNS:,}.",
            hint="Export the results as .csv or .jsonl.",
        )
    roles = {"_id": " PRIMARY KEY"}
    if table.parent:
        roles["_parent"] = f" REFERENCES {quoted[table.parent]}"
    columns = (
        f"{_quoted(column.name)} {_declared(column, types)}{roles.get(column.name, '')}".rstrip()
        for column, types in zip(table.columns, held, strict=True)
    )
    return f"CREATE TABLE {quoted[table]} ({', '.join(columns)})"


def _declared(column: OutputColumn, held: set[type]) -> str:
    """Return a column's SQL type, or none if it holds both text and numbers."""
    types = held | {_TYPE_IN_SCHEMA.get(column.type, str)} if column.type else held or {str}
    if types == {int, float}:
        return "REAL" if column.type == "number" else "NUMERIC"
    return _TYPE_IN_SQL[next(iter(types))] if len(types) == 1 else ""


def _stored(cell: Cell) -> int | float | str | None:
    """Convert a cell for SQLite. A number that SQLite would round is kept as text."""
    if isinstance(cell, int):
        return int(cell) if cell in _INTEGERS else str(cell)
    if isinstance(cell, Decimal):
        return float(cell) if Decimal(repr(float(cell))) == cell else str(cell)
    return cell


def _unreserved(name: str) -> str:
    return f"_{name}" if name.lower().startswith("sqlite_") else name


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
