"""Keeps a cluster's workers going: a thread for each starts it, feeds it and replaces it."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from structgen.batch.ray.connection import Placement, living_nodes, lost
from structgen.batch.ray.dispatch import MOST_LOSSES, Dispatcher, InFlight
from structgen.batch.ray.transfer import ModelSender
from structgen.batch.ray.worker import RayWorker
from structgen.errors import ModelError, StructgenError

# Twice what one document can cause: beyond that, the fault is the node's or the model's.
_MOST_DEATHS_WITH_NO_ANSWER = 2 * MOST_LOSSES
# Long enough for a cloud to start a machine.
_MINUTES_WITH_NO_WORKER = 10
_IDLE_SECONDS = 1.0


class WorkerPool:
    """`routine` is what the orders are for. It may change only when none is unfinished."""

    def __init__(self, shares: Placement, sender: ModelSender, load: bytes) -> None:
        self.dispatch = Dispatcher()
        self.routine = b""
        self.notices: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.is_ready = False
        self._shares, self._sender, self._load = shares, sender, load
        self._stations: Any = ray.remote(num_cpus=shares.threads, num_gpus=shares.gpus)(RayWorker)
        self._version = version("structgen")
        self._placed: set[int] = set()
        self._retirements: list[StructgenError] = []
        self._last_placed = time.monotonic()
        self._is_cut_off = False
        threading.Thread(target=self._watch_own_node, daemon=True).start()
        for place in range(shares.workers):
            threading.Thread(target=self._tend, args=(place,), daemon=True).start()

    def check(self) -> None:
        """Raises if the work cannot go on. What is wrong with the task is wrong on every node."""
        if self._is_cut_off:
            raise lost()
        for error in self._retirements:
            if not isinstance(error, ModelError):
                raise error
        if len(self._retirements) == self._shares.workers:
            raise self._retirements[-1]
        if self._placed:
            self._last_placed = time.monotonic()
        elif time.monotonic() - self._last_placed > 60 * _MINUTES_WITH_NO_WORKER:
            raise ModelError(
                f"For {_MINUTES_WITH_NO_WORKER} minutes the Ray cluster has placed no worker.",
                hint="See what is free with `ray status`, or lower --threads.",
            )

    def _watch_own_node(self) -> None:
        """Without it no worker can be replaced, and Ray would wait for one for ever."""
        own = ray.get_runtime_context().get_node_id()
        while not self._is_cut_off:
            time.sleep(_IDLE_SECONDS)
            with suppress(RayError):  # If the head stays silent, Ray ends this process.
                self._is_cut_off = own not in living_nodes()

    def _tend(self, place: int) -> None:
        try:
            self._replace_as_needed(place)
        except Exception as failure:
            error = _explained(failure.cause if isinstance(failure, RayTaskError) else failure)
            if self._placed and isinstance(error, ModelError):
                self.notices.put(f"Going on without one of the workers. {error}")
            self._retirements.append(error)

    def _replace_as_needed(self, place: int) -> None:
        deaths = 0
        while True:
            hand: InFlight = {}
            station = self._stations.remote()
            try:
                self._prepare(station, place)
                for _ in self._feed(station, hand):
                    deaths = 0
            except RayError as error:
                if isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False):
                    raise
                self.dispatch.give_back(hand, has_died=True)
                if (deaths := deaths + 1) == _MOST_DEATHS_WITH_NO_ANSWER:
                    raise ModelError(
                        f"A worker died {deaths} times in a row with no answer.",
                        hint="If its node ran out of memory, lower --parallel or --ray-workers.",
                    ) from error
                self.notices.put("A worker was lost. Another will redo its documents.")
            finally:
                self._placed.discard(place)
                self.dispatch.give_back(hand, has_died=False)
                with suppress(RayError):
                    ray.kill(station)

    def _prepare(self, station: Any, place: int) -> None:
        ray.get(station.check_version.remote(self._version))
        self._placed.add(place)
        if ray.get(station.lacks.remote(self._sender.parcel)):
            self.notices.put("Sending the model to a node.")
            for chunk in self._sender.chunks():
                ray.get(station.receive.remote(chunk))
        ray.get(station.load.remote(self._load, self._shares.threads))
        self.is_ready = True

    def _feed(self, station: Any, hand: InFlight) -> Iterator[None]:
        """Yields whenever the worker has answered, and ends only with an error."""
        begun = None
        while True:
            orders = self.dispatch.take(hand, self._shares.held, _IDLE_SECONDS)
            if orders and begun is not self.routine:
                ray.get(station.begin.remote(begun := self.routine))
            sent = [(order.number, order.payload) for order in orders]
            if outcomes := ray.get(station.exchange.remote(sent)):
                self.dispatch.finish(hand, outcomes)
                yield


def _explained(error: BaseException) -> StructgenError:
    if isinstance(error, StructgenError):
        return error
    last_line = str(error).strip().rpartition("\n")[2]
    return ModelError(
        f"A worker cannot run: {type(error).__name__}: {last_line}",
        hint="Every node needs this structgen and what a class imports, and disk for the model.",
    )
