"""What the batch calls in its child process.

Ray ends a process that loses its cluster, takes over its signals and writes on its streams. The
process that keeps the store is spared all that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.batch.ray.connection import (
    Placement,
    ResourceRequest,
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

_crew: "WorkerPool"


@dataclass(frozen=True)
class Report:
    outcomes: Sequence[WorkResult]
    notices: Sequence[str]
    is_ready: bool


def start(
    address: str, wishes: ResourceRequest, scratch: Path, files: Sequence[Path], load: bytes
) -> Placement:
    global _crew
    sender = ModelSender(files)
    try:
        connect(address, wishes, scratch)
    except Exception as error:
        raise unreachable(address, error) from None
    from structgen.batch.ray.pool import WorkerPool

    shares = place_workers(list(living_nodes().values()), wishes)
    _crew = WorkerPool(shares, sender, load)
    return shares


def assign(routine: bytes) -> None:
    _crew.routine = routine


def exchange(orders: Sequence[WorkItem]) -> Report:
    """What has been finished is reported before any error is raised."""
    _crew.dispatch.add(orders)
    if not (outcomes := _crew.dispatch.collect(_LONGEST_WAIT_SECONDS)):
        _crew.check()
    notices = [_crew.notices.get() for _ in range(_crew.notices.qsize())]
    return Report(outcomes, notices, _crew.is_ready)
