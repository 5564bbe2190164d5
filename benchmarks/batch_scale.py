"""How a batch's time and memory grow with its rows, with the model left out.

Each run is a process of its own: it reads a CSV, keeps every answer in the store, and writes the
output. Exits with 1 if ten times the rows take over 12 times the time or twice the memory.

    python benchmarks/batch_scale.py [--rows 10000] [--formats csv jsonl xlsx sqlite]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from structgen import Constraint, Inputs, Model, ModelSpec, Task, run_batch
from structgen.records import FieldReport, Record, Usage

GROWTH = 10
MOST_TIME, MOST_MEMORY = 12, 2
ITEM = {"properties": {"name": {"type": "string"}, "count": {"type": "integer"}}}
SCHEMA = {
    "properties": {
        "customer": {"type": "string"},
        "total": {"type": "number"},
        "items": {"type": "array", "items": ITEM},
    }
}


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float


class NoModel(Model):
    """Answers at once, so that only the batch's own work is measured."""

    def __init__(self, *files_and_threads: object) -> None:
        self.spec = ModelSpec("none")

    def as_completed(self, task: Task, documents: Iterable[Any]) -> Iterator[tuple[int, Record]]:
        fields = {at: FieldReport(0.9, (0, 8)) for at in ("/customer", "/total", "/items/0/name")}
        for position, document in enumerate(documents):
            items = [{"name": "kettle", "count": position}]
            value = {"customer": document.text[:16], "total": Decimal("19.90"), "items": items}
            yield position, Record(value=value, fields=fields, model="none", usage=Usage(80, 30, 1))


def write_rows(table: Path, rows: int) -> None:
    with table.open("w") as file:
        file.write("id,body\n")
        for row in range(rows):
            file.write(f"{row},Customer {row} ordered one kettle for 19.90 and wants it soon\n")


def answer_rows(table: Path, output: Path, rows: int, model: Model) -> None:
    task = Task(Constraint.from_schema(SCHEMA))
    summary = run_batch(task, Inputs(table, column="body"), output, model)
    if summary.finished != rows or summary.failures:
        sys.exit(f"{rows} rows came to {summary}")


def measure(rows: int, extension: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "orders.csv"), Path(folder, f"results.{extension}")
        write_rows(table, rows)
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, __file__, "--one", table, output, str(rows)])
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - start
    if child.returncode:
        sys.exit("The batch failed.")
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Cost(usage.ru_utime + usage.ru_stime, wall, megabytes)


def compare(rows: int, extension: str) -> bool:
    few, many = measure(rows, extension), measure(rows * GROWTH, extension)
    cells = (
        f"{before:.1f} → {after:.1f} ({after / before:.1f}×)"
        for before, after in zip(vars(few).values(), vars(many).values(), strict=True)
    )
    print(f"| .{extension} | {' | '.join(cells)} |", flush=True)
    in_time = max(many.cpu / few.cpu, many.wall / few.wall) <= MOST_TIME
    return in_time and many.megabytes / few.megabytes <= MOST_MEMORY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", default=["csv", "jsonl", "xlsx", "sqlite"])
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        table, output, rows = arguments.one
        answer_rows(Path(table), Path(output), int(rows), NoModel())
        return
    print(f"{arguments.rows:,} → {arguments.rows * GROWTH:,} rows\n")
    print("| Output | CPU, s | Wall, s | Peak memory, MB |\n|---|--:|--:|--:|")
    verdicts = [compare(arguments.rows, extension) for extension in arguments.formats]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
