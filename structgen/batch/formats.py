"""Which format an output's name asks for."""

from collections.abc import Callable
from pathlib import Path

from structgen.batch.explode import Explosion
from structgen.batch.export.csv import write_csv
from structgen.batch.export.jsonl import write_jsonl
from structgen.batch.export.sqlite import write_sqlite
from structgen.batch.outline import Outline
from structgen.batch.tables import Records, Tables
from structgen.errors import UsageError

_RECORDS = (".jsonl", ".ndjson")
_TABLES = (".csv", ".xlsx", ".sqlite", ".sqlite3", ".db")


def is_table(output: Path) -> bool:
    return output.suffix.lower() in _TABLES


def check_format(output: Path | None, explode: str | None) -> None:
    """With no output, records go to stdout."""
    if output and output.suffix.lower() not in (*_RECORDS, *_TABLES):
        raise UsageError(
            f"The name {output} does not say which format to write.",
            hint="End it in .csv, .xlsx, .sqlite or .jsonl.",
        )
    if explode and not (output and is_table(output)):
        raise UsageError(
            "--explode makes rows of a table, and JSONL has one record a document.",
            hint="Give an --output that ends in .csv, .xlsx or .sqlite.",
        )


def write(
    path: Path, records: Records, outline: Outline, explode: str | None, warn: Callable[[str], None]
) -> None:
    suffix = path.suffix.lower()
    if suffix in _RECORDS:
        write_jsonl(path, records())
        return
    tables = Tables(records, Explosion(outline, explode), nests=suffix != ".csv")
    if suffix == ".csv":
        write_csv(path, tables)
    elif suffix == ".xlsx":
        from structgen.batch.export.xlsx import write_xlsx

        write_xlsx(path, tables, warn)
    else:
        write_sqlite(path, tables)
