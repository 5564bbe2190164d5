"""Compares a batch's output with the one before it, so that no row leaves it in silence."""

from dataclasses import dataclass
from pathlib import Path

from structgen.batch.store.database import WritableStore
from structgen.batch.store.results import ROWS, SOURCE

_NOW = f"""
    CREATE TEMP TABLE now AS SELECT d.key, {SOURCE} AS source,
        d.failure IS NULL AND NOT a.failed OR r.status IS 'checked' AS is_valid,
        d.input IS NULL AS is_file {ROWS}"""
_INDEXES = (
    "CREATE INDEX temp.now_by_key ON now (key)",
    "CREATE INDEX temp.now_by_source ON now (source)",
)
# A renamed file has not left, nor has one that was edited. Of equal files, each counts.
_REMOVED = """
    SELECT source FROM (SELECT *, count(*) OVER (PARTITION BY key) AS copies FROM published) p
    WHERE copies > (SELECT count(*) FROM now WHERE key = p.key)
        AND NOT EXISTS (SELECT 1 FROM now WHERE source = p.source AND (p.is_file OR key = p.key))"""
_NOW_FAILED = """
    SELECT p.source FROM published p WHERE is_valid AND (
        EXISTS (SELECT 1 FROM now WHERE key = p.key AND NOT is_valid)
        OR is_file AND EXISTS (SELECT 1 FROM now WHERE source = p.source AND NOT is_valid))"""
_NO_LONGER_CORRECTED = """
    SELECT p.source FROM published p JOIN reviews r USING (key)
    WHERE is_file AND r.corrections != '[]' AND NOT EXISTS (SELECT 1 FROM now WHERE key = p.key)
        AND EXISTS (SELECT 1 FROM now WHERE source = p.source)"""


@dataclass(frozen=True)
class Losses:
    """The sources that left an output, that have failed since, or whose corrections lapsed."""

    removed: list[str]
    now_failed: list[str]
    no_longer_corrected: list[str]


def losses_since_last_output(store: Path) -> Losses:
    """Return what the output has lost since this was last called, which is when it was written."""
    with WritableStore(store) as opened, opened.transaction() as database:
        for statement in (_NOW, *_INDEXES):
            database.execute(statement)
        queries = (_REMOVED, _NOW_FAILED, _NO_LONGER_CORRECTED)
        losses = Losses(*(sorted(row[0] for row in database.execute(each)) for each in queries))
        database.execute("DELETE FROM published")
        database.execute("INSERT INTO published SELECT * FROM now")
    return losses
