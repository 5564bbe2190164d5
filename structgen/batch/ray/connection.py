"""Joins a Ray cluster, or starts one that stays on this machine."""

import atexit
import os
import re
import secrets
import shutil
import socket
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from structgen.batch.ray.shares import Wishes
from structgen.engine.machine import usable_cores
from structgen.errors import ModelError, UsageError

_LOCAL = "local"
_CLIENT_PORT = 10001
_KNOCK_SECONDS = 20
_ADDRESS = re.compile(r"local|auto|[^/\s]+:\d+|ray://\S+")
_ADDRESSES = "Give `local`; `auto` or HOST:PORT on one of a cluster's nodes; or ray://HOST:10001."


def check_usable(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise UsageError(f"{address!r} is not the address of a Ray cluster.", hint=_ADDRESSES)
    if not find_spec("ray"):
        raise UsageError(
            "--ray needs Ray, which is not installed.",
            hint="Run `pip install ray` in structgen's environment, on every node.",
        )


def unreachable(address: str, error: Exception) -> ModelError:
    reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0].rstrip(".")
    return ModelError(f"Cannot join the Ray cluster {address!r}: {reason}.", hint=_ADDRESSES)


def lost() -> ModelError:
    return ModelError(
        "The connection to the Ray cluster was lost.", hint="See that it is up, with `ray status`."
    )


def connect(address: str, wishes: Wishes, scratch: Path) -> None:
    """It takes over the process, which must not yet have Ray."""
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)  # For when the batch is killed.
    # Workers put this folder first on their path, where a user's csv.py would hide Python's.
    os.chdir(scratch)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == _LOCAL:
        _start_local(wishes, scratch)
    else:
        if address != "auto":
            _knock(address)
        import ray

        ray.init(address, log_to_driver=False)


def living_nodes() -> dict[str, Mapping[str, float]]:
    """The resources of each, by its id."""
    import ray

    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}


def _knock(address: str) -> None:
    """Ray itself would try a closed port for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    socket.create_connection((place.hostname, place.port or _CLIENT_PORT), _KNOCK_SECONDS).close()


def _start_local(wishes: Wishes, scratch: Path) -> None:
    from unittest import mock

    from structgen.engine.llama.devices import devices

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

    # Ray starts the dashboard's process even when told not to include it, and that asks the
    # clouds' metadata addresses where it runs, even with usage statistics off. The monitors
    # serve the autoscaler and the driver's console, and would only slow the start.
    unwanted = ("start_api_server", "start_monitor", "start_log_monitor")
    with mock.patch.multiple(Node, **dict.fromkeys(unwanted, mock.DEFAULT)):
        ray.init(
            _LOCAL,
            num_cpus=max(usable_cores(), (wishes.workers or 1) * (wishes.threads or 1)),
            num_gpus=sum(device.kind.endswith("GPU") for device in devices()),
            resources={"TPU": 0},  # A TPU that it finds is looked up at such an address too.
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )
