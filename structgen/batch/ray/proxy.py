"""The functions that a batch calls in its child process, which joins Ray on its behalf.

Ray ends a process that loses its cluster, takes over its signals and writes on its streams. The
process that keeps the store is spared all that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.batch.ray.connection import (
    ResourceRequest,
    WorkerPlacement,
    connect,
    living_nodes,
    place_workers,
    unreachable,
)
from structgen.batch.ray.dispatch import WorkItem, WorkResult
from structgen.batch.ray.transfer import ModelSender

if TYPE_CHECKING:
    from structgen.batch.ray.pool import WorkerPool

_LONGEST_WAIT_SECONDS = 0.05

_pool: "WorkerPool"


@dataclass(frozen=True)
class ProxyReport:
    """What has happened on the cluster since the last exchange."""

    results: Sequence[WorkResult]
    notices: Sequence[str]
    is_ready: bool


def start(
    address: str, request: ResourceRequest, scratch: Path, files: Sequence[Path], load: bytes
) -> WorkerPlacement:
    global _pool
    sender = ModelSender(files)
    try:
        connect(address, request, scratch)
    except Exception as error:
        raise unreachable(address, error) from None
    from structgen.batch.ray.pool import WorkerPool

    placement = place_workers(list(living_nodes().values()), request)
    _pool = WorkerPool(placement, sender, load)
    return placement


def assign(function: bytes) -> None:
    _pool.function = function


def exchange(items: Sequence[WorkItem]) -> ProxyReport:
    """Queue the items, and report what is finished. An error waits until all that is reported."""
    _pool.dispatcher.add(items)
    if not (results := _pool.dispatcher.collect(_LONGEST_WAIT_SECONDS)):
        _pool.check()
    notices = [_pool.notices.get() for _ in range(_pool.notices.qsize())]
    return ProxyReport(results, notices, _pool.is_ready)
