"""Writes a store's records in the format that an output's name asks for."""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from structgen.batch.export.output import OutputFile
from structgen.batch.export.sqlite import write_sqlite
from structgen.batch.export.tables import Cell, OutputTables, Records
from structgen.batch.store.results import Results
from structgen.batch.summary import BatchSummary, summarize
from structgen.batch.table_schema import RowExploder, TableSchema
from structgen.errors import UsageError, option
from structgen.records import Record
from structgen.text.exact_json import dumps

_RECORDS = (".jsonl", ".ndjson")
_TABLES = (".csv", ".xlsx", ".sqlite", ".sqlite3", ".db")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"[+-][\d.,]*")
# Legal in JSON, but some readers end a line at them and some terminals obey them.
_TROUBLESOME = re.compile("[\x7f-\x9f\u2028\u2029]")


def is_table(output: Path) -> bool:
    return output.suffix.lower() in _TABLES


def check_format(output: Path | None, explode: str | None) -> None:
    """Raise if the output's name asks for no format, or for one that cannot be exploded."""
    if output and output.suffix.lower() not in (*_RECORDS, *_TABLES):
        raise UsageError(
            f"The name {output} does not say which format to write.",
            hint="End it in .csv, .xlsx, .sqlite or .jsonl.",
        )
    if explode and not (output and is_table(output)):
        raise UsageError(
            f"{option('explode')} makes rows of a table, and JSONL has one record a document.",
            hint=f"Give an {option('output')} that ends in .csv, .xlsx or .sqlite.",
        )


def write_results(output: OutputFile, *, explode: str | None = None) -> BatchSummary:
    """Write an output from its store, and summarize it. No `explode` keeps the batch's own."""
    with Results(output.store) as results, output.write_errors():
        config = results.config
        summary = replace(summarize(results, config), waiting=results.waiting())
        explode = config.explode if explode is None else explode
        warn = summary.warnings.append
        write_file(output.draft, results.records, config.table_schema, explode, warn)
    output.publish()  # It writes to the store, which an open reader would hold up.
    return summary


def refresh_output(store: Path, *, force: bool = False) -> BatchSummary:
    """Write a batch's own output anew, as after a correction.

    Raises OutputError if a batch is writing it, or if it has been edited and not `force`.
    """
    with OutputFile(store.with_suffix(""), store, "batch", force=force) as output:
        return write_results(output)


def write_file(
    path: Path,
    records: Records,
    schema: TableSchema,
    explode: str | None,
    warn: Callable[[str], None],
) -> None:
    suffix = path.suffix.lower()
    if suffix in _RECORDS:
        write_jsonl(path, records())
        return
    tables = OutputTables(records, RowExploder(schema, explode), nests=suffix != ".csv")
    if suffix == ".csv":
        write_csv(path, tables)
    elif suffix == ".xlsx":
        from structgen.batch.export.xlsx import write_xlsx

        write_xlsx(path, tables, warn)
    else:
        write_sqlite(path, tables)


def record_line(record: Record) -> str:
    return _TROUBLESOME.sub(lambda found: f"\\u{ord(found[0]):04x}", dumps(record.to_json()))


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{record_line(record)}\n" for record in records)


def write_csv(path: Path, tables: OutputTables) -> None:
    """Write the main table as UTF-8 with a byte order mark, by which Excel knows it."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_spelled(column.name) for column in tables.all[0].columns)
        writer.writerows(map(_spelled, cells) for _, cells in tables.rows())


def _spelled(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return str(cell)
