"""How a cluster's processors are divided among workers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from structgen.errors import ModelError

# A pass is bound by memory, so more threads than this do better as another worker.
_USUAL_THREADS = 8
# A quarter more than an engine answers at once, so that none waits for its next document.
_HELD_ON_CPU, _HELD_ON_GPU, _SLACK = 15, 80, 1.25


@dataclass(frozen=True)
class Wishes:
    """What the command line says. None leaves it to the cluster's size."""

    workers: int | None = None
    threads: int | None = None
    parallel: int | None = None
    use_gpus: bool = True


@dataclass(frozen=True)
class Shares:
    """All but `workers` is for each of them. `held` counts the documents that one has at a time."""

    workers: int
    threads: int
    gpus: int
    held: int

    def __str__(self) -> str:
        workers = f"{self.workers:,} workers, each" if self.workers > 1 else "1 worker,"
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{workers} with {'a GPU and ' * self.gpus}{threads}"


def divide(nodes: Sequence[Mapping[str, float]], wishes: Wishes) -> Shares:
    """`nodes` are Ray's resources. Where any has a GPU, only the GPUs are used."""
    gpus = int(wishes.use_gpus and any(node.get("GPU") for node in nodes))
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    sizes = [(cores, cards) for cores, cards in sizes if cores and cards >= gpus]
    threads = wishes.threads or _threads(sizes, gpus, wishes.workers)
    places = sum(min(cores // threads, cards if gpus else cores) for cores, cards in sizes)
    if not (workers := wishes.workers or places):
        raise ModelError(
            f"No node of the Ray cluster has {threads} CPUs for a worker.",
            hint="Lower --threads. If the cluster grows on demand, give --ray-workers.",
        )
    usual = _HELD_ON_GPU if gpus else _HELD_ON_CPU
    held = math.ceil(wishes.parallel * _SLACK) if wishes.parallel else usual
    return Shares(workers, threads, gpus, held)


def _threads(sizes: Sequence[tuple[int, int]], gpus: int, workers: int | None) -> int:
    if gpus:
        even = [cores // cards for cores, cards in sizes]
    elif workers:
        even = [cores // math.ceil(workers / len(sizes)) for cores, _ in sizes]
    else:
        even = [cores // math.ceil(cores / _USUAL_THREADS) for cores, _ in sizes]
    return max(1, min([_USUAL_THREADS, *even]))
