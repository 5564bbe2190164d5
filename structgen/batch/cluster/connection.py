"""Joins a Ray cluster, or starts one that stays on this machine. It takes over the process."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from unittest import mock

from structgen.batch.cluster.shares import Wishes
from structgen.engine.machine import usable_cores

LOCAL = "local"


def connect(address: str, wishes: Wishes, scratch: Path) -> list[Mapping[str, float]]:
    """The resources of each living node. Ray reads its settings when it is first imported."""
    # Workers put this folder first on their path, where a user's csv.py would hide Python's.
    os.chdir(scratch)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL:
        _start_local(wishes, scratch)
    import ray

    if address != LOCAL:
        ray.init(address, log_to_driver=False)
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _start_local(wishes: Wishes, scratch: Path) -> None:
    from structgen.engine.llama.devices import devices

    os.environ.update(
        # On Linux too, this binds to loopback. Without it Ray finds an address by way of 8.8.8.8.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # Whoever reaches Ray's ports can run code, and a machine may have other users.
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_enable_metrics_collection="0",
    )
    import ray
    from ray._private.node import Node

    # Ray starts the dashboard's process even when told not to include it, and that asks the
    # clouds' metadata addresses where it runs, even with usage statistics off.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            LOCAL,
            num_cpus=max(usable_cores(), (wishes.workers or 1) * (wishes.threads or 1)),
            num_gpus=sum(device.kind.endswith("GPU") for device in devices()),
            resources={"TPU": 0},  # A TPU that it finds is looked up at such an address too.
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )
