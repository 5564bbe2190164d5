"""What one document costs the driver of `batch --ray`, on a local Ray whose workers have no model.

The batch reads a CSV, sends each row to a worker, syncs its answer to the store and writes a CSV.
With `--parallel 1` a message carries a document or two, as when answers trickle in.

    python -m benchmarks.ray_driver [--rows 20000] [--workers 2] [--parallel 64]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.batch_scale import NoModel, answer_rows, write_rows
from structgen.batch.ray.cluster import Cluster, open_cluster
from structgen.batch.ray.connection import ResourceRequest
from structgen.extraction.task import Task
from structgen.records import Record


class OnCluster(NoModel):
    """Hands a batch's documents to a cluster that is already running, so its start is not timed."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster

    def as_completed(self, task: Task, documents: Iterable[Any]) -> Iterator[tuple[int, Record]]:
        return self._cluster.as_completed(task, documents)


def main() -> None:
    import ray  # noqa: F401  (it brings psutil)

    # isort: split
    import psutil

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--parallel", type=int, default=64)
    arguments = parser.parse_args()
    rows, request = arguments.rows, ResourceRequest(arguments.workers, 1, arguments.parallel)
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    with (
        tempfile.TemporaryDirectory() as folder,
        open_cluster("local", request, "none", [], NoModel, print) as cluster,
    ):
        table, output = Path(folder, "orders.csv"), Path(folder, "results.csv")
        write_rows(table, rows)
        batch = psutil.Process()
        (proxy,) = batch.children()

        def clocks() -> list[float]:
            return [sum(batch.cpu_times()[:2]), sum(proxy.cpu_times()[:2]), time.perf_counter()]

        before = clocks()
        answer_rows(table, output, rows, OnCluster(cluster))
        labels = ("CPU in the batch's process", "CPU in the proxy", "wall time")
        for label, start, end in zip(labels, before, clocks(), strict=True):
            print(f"{label}: {1000 * (end - start) / rows:.2f} ms a document")
        stored = Path(f"{output}.structgen").stat().st_size
        print(f"store: {stored / rows:.0f} bytes a document")


if __name__ == "__main__":
    main()
