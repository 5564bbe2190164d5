"""Keeps a cluster's workers going: a thread for each starts it, feeds it and replaces it."""

import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from structgen.batch.ray.connection import WorkerPlacement, connection_lost, living_nodes
from structgen.batch.ray.dispatch import MOST_LOSSES, Dispatcher, InFlight
from structgen.batch.ray.transfer import ModelSender
from structgen.batch.ray.worker import RayWorker
from structgen.errors import NAME_FLAGS, ModelError, StructgenError, option

# Twice what one document can cause: beyond that, the fault is the node's or the model's.
_MOST_DEATHS_WITH_NO_ANSWER = 2 * MOST_LOSSES
# Long enough for a cloud to start a machine.
_MINUTES_WITH_NO_WORKER = 10
_IDLE_SECONDS = 1.0


class WorkerPool:
    """The workers of one batch. They apply `function`, which may change only when all are idle."""

    def __init__(self, placement: WorkerPlacement, sender: ModelSender, load: bytes) -> None:
        self.dispatcher = Dispatcher()
        self.function = b""
        self.notices: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.is_ready = False
        self._placement, self._sender, self._load = placement, sender, load
        self._actor_class: Any = ray.remote(num_cpus=placement.threads, num_gpus=placement.gpus)(
            RayWorker
        )
        self._version = version("structgen")
        self._placed: set[int] = set()
        self._fatal_errors: list[StructgenError] = []
        self._last_placed = time.monotonic()
        self._is_cut_off = False
        threading.Thread(target=self._watch_own_node, daemon=True).start()
        for index in range(placement.workers):
            threading.Thread(target=self._supervise, args=(index,), daemon=True).start()

    def check(self) -> None:
        """Raise if the work cannot go on. What is wrong with the task is wrong on every node."""
        if self._is_cut_off:
            raise connection_lost()
        for error in self._fatal_errors:
            if not isinstance(error, ModelError):
                raise error
        if len(self._fatal_errors) == self._placement.workers:
            raise self._fatal_errors[-1]
        if self._placed:
            self._last_placed = time.monotonic()
        elif time.monotonic() - self._last_placed > 60 * _MINUTES_WITH_NO_WORKER:
            raise ModelError(
                f"For {_MINUTES_WITH_NO_WORKER} minutes the Ray cluster has placed no worker.",
                hint=f"See what is free with `ray status`, or lower {option('threads')}.",
            )

    def _watch_own_node(self) -> None:
        """Notice if this node leaves the cluster: Ray would then wait for a new worker for ever."""
        own = ray.get_runtime_context().get_node_id()
        while not self._is_cut_off:
            time.sleep(_IDLE_SECONDS)
            with suppress(RayError):  # If the head stays silent, Ray ends this process.
                self._is_cut_off = own not in living_nodes()

    def _supervise(self, index: int) -> None:
        try:
            self._replace_as_needed(index)
        except Exception as failure:
            error = _explained(failure.cause if isinstance(failure, RayTaskError) else failure)
            if self._placed and isinstance(error, ModelError):
                self.notices.put(f"Going on without one of the workers. {error}")
            self._fatal_errors.append(error)

    def _replace_as_needed(self, index: int) -> None:
        deaths = 0
        while True:
            in_flight: InFlight = {}
            worker = self._actor_class.remote(NAME_FLAGS in os.environ)
            try:
                self._prepare(worker, index)
                for _ in self._feed(worker, in_flight):
                    deaths = 0
            except RayError as error:
                if isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False):
                    raise
                self.dispatcher.give_back(in_flight, has_died=True)
                if (deaths := deaths + 1) == _MOST_DEATHS_WITH_NO_ANSWER:
                    raise ModelError(
                        f"A worker died {deaths} times in a row with no answer.",
                        hint="If its node ran out of memory, "
                        f"lower {option('parallel')} or {option('ray_workers')}.",
                    ) from error
                self.notices.put("A worker was lost. Another will redo its documents.")
            finally:
                self._placed.discard(index)
                self.dispatcher.give_back(in_flight, has_died=False)
                with suppress(RayError):
                    ray.kill(worker)

    def _prepare(self, worker: Any, index: int) -> None:
        ray.get(worker.check_version.remote(self._version))
        self._placed.add(index)
        if ray.get(worker.lacks.remote(self._sender.files)):
            self.notices.put("Sending the model to a node.")
            for chunk in self._sender.chunks():
                ray.get(worker.receive.remote(chunk))
        ray.get(worker.load.remote(self._load, self._placement.threads))
        self.is_ready = True

    def _feed(self, worker: Any, in_flight: InFlight) -> Iterator[None]:
        """Keep a worker busy, yielding whenever it has answered. Only an error ends this."""
        begun = None
        while True:
            items = self.dispatcher.take(in_flight, self._placement.in_flight, _IDLE_SECONDS)
            if items and begun is not self.function:
                ray.get(worker.begin.remote(begun := self.function))
            sent = [(item.number, item.payload) for item in items]
            if results := ray.get(worker.exchange.remote(sent)):
                self.dispatcher.finish(in_flight, results)
                yield


def _explained(error: BaseException) -> StructgenError:
    if isinstance(error, StructgenError):
        return error
    last_line = str(error).strip().rpartition("\n")[2]
    return ModelError(
        f"A worker cannot run: {type(error).__name__}: {last_line}",
        hint="Every node needs this structgen and what a class imports, and disk for the model.",
    )
