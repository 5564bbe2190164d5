"""How many layers go to the GPU."""

import logging
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from structgen.errors import ModelError

_HEADROOM_BYTES = 768 << 20  # For the cache and the compute buffers.

_log = logging.getLogger("structgen")


class Closable(Protocol):
    def close(self) -> None: ...


Loaded = TypeVar("Loaded", bound=Closable)


def layers_that_fit(layers: int, weight_bytes: int, free_gpu_bytes: int) -> int:
    """llama.cpp counts the output as one layer more."""
    room = max(0, free_gpu_bytes - _HEADROOM_BYTES)
    return min(layers + 1, (layers + 1) * room // max(1, weight_bytes))


class Offload(Generic[Loaded]):
    """Weights with some layers on the GPU. Unless the count is `fixed`, it yields to memory."""

    def __init__(self, load: Callable[[int], Loaded], gpu_layers: int, *, fixed: bool) -> None:
        self._load = load
        self._fixed = fixed
        self.gpu_layers = gpu_layers
        self.weights = self._load_what_fits()

    def step_down(self) -> bool:
        """Loads the weights again with fewer layers on the GPU, if that is open to it."""
        if not self._lower():
            return False
        self.weights.close()
        self.weights = self._load_what_fits()
        return True

    def _load_what_fits(self) -> Loaded:
        while True:
            try:
                return self._load(self.gpu_layers)
            except ModelError:
                if not self._lower():
                    raise

    def _lower(self) -> bool:
        if self._fixed or self.gpu_layers == 0:
            return False
        # Each try reads the model again, so the steps are large.
        self.gpu_layers = self.gpu_layers * 2 // 3 if self.gpu_layers > 4 else 0
        _log.info("GPU memory ran out; trying %d layers there.", self.gpu_layers)
        return True
