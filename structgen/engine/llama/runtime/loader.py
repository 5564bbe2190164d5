"""A model on this machine's devices: its weights, its vocabulary and contexts for it."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from structgen.engine.llama.runtime.context import ContextSize, LlamaContext
from structgen.engine.llama.runtime.native import gpu_memory
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.machine import usable_memory, usual_threads
from structgen.engine.protocol import EngineSettings
from structgen.errors import ModelError

# JOINED from structgen.engine.llama.offload: How many layers go to the GPU.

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


if TYPE_CHECKING:
    from structgen.engine.llama.runtime.projector import Projector

FindProjector = Callable[[], Path | None]
"""May fetch one, and so is called only when an image needs it."""


class Runtime:
    def __init__(
        self, path: Path, settings: EngineSettings, find_projector: FindProjector = lambda: None
    ) -> None:
        self._path = path
        self.projector_path = cache(find_projector)
        self._projector: Projector | None = None
        self._threads = settings.threads or usual_threads()
        free = gpu_memory()
        gpu_layers = (settings.gpu_layers or 0) if free else 0
        self._words: Weights | None = None
        if free and settings.gpu_layers is None:
            # Grammars hold on to the vocabulary, so it must outlast weights that are loaded again.
            self._words = Weights(path, vocabulary_only=True)
            gpu_layers = layers_that_fit(self._words.layers(), path.stat().st_size, free)
        self._offload = Offload(
            lambda layers: Weights(path, gpu_layers=layers),
            gpu_layers,
            fixed=settings.gpu_layers is not None,
        )
        self.info = self._offload.weights.info()
        self.template = self._offload.weights.template()
        self.vocabulary = Vocabulary((self._words or self._offload.weights).vocabulary())

    @property
    def on_gpu(self) -> bool:
        return self._offload.gpu_layers > self.info.layers // 2

    @property
    def spare_bytes(self) -> int:
        """What the cache could take without starving anything else."""
        return (gpu_memory() if self.on_gpu else usable_memory() - self.info.weight_bytes) // 2

    @property
    def identity(self) -> str:
        """Changes when a saved state would no longer be this model's."""
        status, library = self._path.stat(), version("llama-cpp-python")
        file = f"{self._path.resolve()} {status.st_size} {status.st_mtime_ns}"
        return f"{file} {library} {self._offload.gpu_layers}"

    def open_context(self, size: ContextSize) -> LlamaContext:
        while True:
            try:
                return LlamaContext(self._offload.weights, size, self._threads)
            except MemoryError as error:
                self.free_gpu_memory(size, error)

    def projector(self) -> "Projector":
        if self._projector is None:
            from structgen.engine.llama.runtime.projector import Projector

            path, offload = self.projector_path(), self._offload
            assert path
            # The layers have the first claim on a GPU's memory.
            on_gpu = offload.gpu_layers > 0 and gpu_memory() > 2 * path.stat().st_size
            self._projector = Projector(path, offload.weights, self._threads, on_gpu=on_gpu)
        return self._projector

    def free_gpu_memory(self, size: ContextSize, error: MemoryError) -> None:
        """No context may be open. Raises where there is nothing left to give up."""
        self._close_projector()
        if not self._offload.step_down():
            raise ModelError(
                f"There is not enough memory for a context of {size.cells:,} tokens: {error}.",
                hint="Lower --parallel, --gpu-layers or --max-tokens, or --ctx-size with --split.",
            ) from error

    def close(self) -> None:
        self._close_projector()
        self._offload.weights.close()
        if self._words:
            self._words.close()

    def _close_projector(self) -> None:
        if self._projector:
            self._projector.close()
            self._projector = None
