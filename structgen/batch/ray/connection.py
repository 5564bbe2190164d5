"""Joins a Ray cluster or starts a local one, and divides its processors among workers."""

import atexit
import math
import os
import re
import secrets
import shutil
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from structgen.engine.machine import usable_cores
from structgen.errors import ModelError, UsageError, option

# A pass is bound by memory, so more threads than this do better as another worker.
_USUAL_THREADS = 8
# A quarter more than an engine answers at once, so that none waits for its next document.
_IN_FLIGHT_ON_CPU, _IN_FLIGHT_ON_GPU, _SLACK = 15, 80, 1.25


@dataclass(frozen=True)
class ResourceRequest:
    """What the user asked of the cluster. None leaves a number to the cluster's size."""

    workers: int | None = None
    threads: int | None = None
    parallel: int | None = None
    use_gpus: bool = True


@dataclass(frozen=True)
class WorkerPlacement:
    """How many workers there are, and the threads, GPUs and documents at a time of each."""

    workers: int
    threads: int
    gpus: int
    in_flight: int

    def __str__(self) -> str:
        workers = f"{self.workers:,} workers, each" if self.workers > 1 else "1 worker,"
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{workers} with {'a GPU and ' * self.gpus}{threads}"


def place_workers(
    nodes: Sequence[Mapping[str, float]], request: ResourceRequest
) -> WorkerPlacement:
    """Fit workers to the nodes' resources. If any node has a GPU, only GPUs are used."""
    gpus = int(request.use_gpus and any(node.get("GPU") for node in nodes))
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    sizes = [(cores, cards) for cores, cards in sizes if cores and cards >= gpus]
    threads = request.threads or _threads(sizes, gpus, request.workers)
    places = sum(min(cores // threads, cards if gpus else cores) for cores, cards in sizes)
    if not (workers := request.workers or places):
        raise ModelError(
            f"No node of the Ray cluster has {threads} CPUs for a worker.",
            hint=f"Lower {option('threads')}. "
            f"If the cluster grows on demand, give {option('ray_workers')}.",
        )
    usual = _IN_FLIGHT_ON_GPU if gpus else _IN_FLIGHT_ON_CPU
    in_flight = math.ceil(request.parallel * _SLACK) if request.parallel else usual
    return WorkerPlacement(workers, threads, gpus, in_flight)


def _threads(sizes: Sequence[tuple[int, int]], gpus: int, workers: int | None) -> int:
    if gpus:
        even = [cores // cards for cores, cards in sizes]
    elif workers:
        even = [cores // math.ceil(workers / len(sizes)) for cores, _ in sizes]
    else:
        even = [cores // math.ceil(cores / _USUAL_THREADS) for cores, _ in sizes]
    return max(1, min([_USUAL_THREADS, *even]))


# Private methods of Ray's Node, which a local cluster must not run. Ray starts the dashboard's
# process even when told not to include it, and that asks the clouds' metadata addresses where it
# runs, even with usage statistics off. The monitors serve the autoscaler and the driver's console,
# and would only slow the start.
SUPPRESSED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")
_LOCAL = "local"
_CLIENT_PORT = 10001
_CONNECT_SECONDS = 20
_ADDRESS = re.compile(r"local|auto|[^/\s]+:\d+|ray://\S+")
_ADDRESSES = "Give `local`; `auto` or HOST:PORT on one of a cluster's nodes; or ray://HOST:10001."


def check_usable(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise UsageError(f"{address!r} is not the address of a Ray cluster.", hint=_ADDRESSES)
    if not find_spec("ray"):
        raise UsageError(
            f"{option('ray')} needs Ray, which is not installed.",
            hint="On every node, run `pip install '.[ray]'` in a clone of structgen.",
        )


def unreachable(address: str, error: Exception) -> ModelError:
    reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0].rstrip(".")
    return ModelError(f"Cannot join the Ray cluster {address!r}: {reason}.", hint=_ADDRESSES)


def connection_lost() -> ModelError:
    return ModelError(
        "The connection to the Ray cluster was lost.", hint="See that it is up, with `ray status`."
    )


def connect(address: str, request: ResourceRequest, scratch: Path) -> None:
    """Join Ray. This takes over the process, so only the proxy calls it."""
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)  # For when the batch is killed.
    # Workers put this folder first on their path, where a user's csv.py would hide Python's.
    os.chdir(scratch)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == _LOCAL:
        _start_local(request, scratch)
    else:
        if address != "auto":
            _check_port(address)
        import ray

        ray.init(address, log_to_driver=False)


def living_nodes() -> dict[str, Mapping[str, float]]:
    """Return the resources of each living node, by the node's id."""
    import ray

    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}


def _check_port(address: str) -> None:
    """Raise if nothing listens there, since Ray would try a closed port for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    socket.create_connection((place.hostname, place.port or _CLIENT_PORT), _CONNECT_SECONDS).close()


def _start_local(request: ResourceRequest, scratch: Path) -> None:
    from unittest import mock

    from structgen.engine.llama.runtime.devices import gpus

    os.environ.update(
        # On Linux too, this binds to loopback. Without it Ray finds an address by way of 8.8.8.8.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # Whoever reaches Ray's ports can run code, and a machine may have other users.
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_enable_metrics_collection="0",
        # The workers then stay in this process's group, and are killed with it.
        RAY_process_group_cleanup_enabled="0",
        RAY_worker_niceness="0",
    )
    import ray
    from ray._private.node import Node

    with mock.patch.multiple(Node, **dict.fromkeys(SUPPRESSED_SERVICES, mock.DEFAULT)):
        ray.init(
            _LOCAL,
            num_cpus=max(usable_cores(), (request.workers or 1) * (request.threads or 1)),
            num_gpus=len(gpus()) if request.use_gpus else 0,
            resources={"TPU": 0},  # A TPU that it finds is looked up at such an address too.
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )
