"""Loads a model onto this machine's devices, with as many layers on the GPU as fit."""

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
from structgen.errors import ModelError, option

if TYPE_CHECKING:
    from structgen.engine.llama.runtime.projector import Projector


_HEADROOM_BYTES = 768 << 20  # For the cache and the compute buffers.

_log = logging.getLogger("structgen")

FindProjector = Callable[[], Path | None]
"""Finds the projector's file. It may download one, so it is called only for an image."""


class Runtime:
    """A loaded model: its weights, vocabulary and projector, and the contexts opened for it."""

    def __init__(
        self, path: Path, settings: EngineSettings, find_projector: FindProjector = lambda: None
    ) -> None:
        self._path = path
        self.projector_path = cache(find_projector)
        self._projector: Projector | None = None
        self._threads = settings.threads or usual_threads()
        free = gpu_memory()
        gpu_layers = (settings.gpu_layers or 0) if free else 0
        self._vocabulary_owner: Weights | None = None
        if free and settings.gpu_layers is None:
            # Grammars hold on to the vocabulary, so it must outlast weights that are loaded again.
            self._vocabulary_owner = Weights(path, vocabulary_only=True)
            gpu_layers = layers_that_fit(self._vocabulary_owner.layers(), path.stat().st_size, free)
        self._offload = Offload(
            lambda layers: Weights(path, gpu_layers=layers),
            gpu_layers,
            fixed=settings.gpu_layers is not None,
        )
        self.info = self._offload.weights.info()
        self.template = self._offload.weights.template()
        self.vocabulary = Vocabulary((self._vocabulary_owner or self._offload.weights).vocabulary())

    @property
    def on_gpu(self) -> bool:
        """Whether most of the layers are on a GPU."""
        return self._offload.gpu_layers > self.info.layers // 2

    @property
    def spare_bytes(self) -> int:
        """The memory that the cache could take without starving anything else."""
        return (gpu_memory() if self.on_gpu else usable_memory() - self.info.weight_bytes) // 2

    @property
    def identity(self) -> str:
        """All that a saved state depends on besides its tokens, as a key for the prefix cache."""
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
        """Reload with fewer layers on the GPU, or raise ModelError. No context may be open."""
        self._close_projector()
        if not self._offload.step_down():
            raise ModelError(
                f"There is not enough memory for a context of {size.cells:,} tokens: {error}.",
                hint=f"Lower {option('parallel')}, {option('gpu_layers')} or "
                f"{option('max_tokens')}, or {option('ctx_size')} with {option('split')}.",
            ) from error

    def close(self) -> None:
        self._close_projector()
        self._offload.weights.close()
        if self._vocabulary_owner:
            self._vocabulary_owner.close()

    def _close_projector(self) -> None:
        if self._projector:
            self._projector.close()
            self._projector = None


def layers_that_fit(layers: int, weight_bytes: int, free_gpu_bytes: int) -> int:
    """Return how many layers fit the GPU. llama.cpp counts the output as one layer more."""
    room = max(0, free_gpu_bytes - _HEADROOM_BYTES)
    return min(layers + 1, (layers + 1) * room // max(1, weight_bytes))


class Closable(Protocol):
    def close(self) -> None: ...


Loaded = TypeVar("Loaded", bound=Closable)


class Offload(Generic[Loaded]):
    """Weights with some layers on the GPU. The count drops as memory demands, unless `fixed`."""

    def __init__(self, load: Callable[[int], Loaded], gpu_layers: int, *, fixed: bool) -> None:
        self._load = load
        self._fixed = fixed
        self.gpu_layers = gpu_layers
        self.weights = self._load_what_fits()

    def step_down(self) -> bool:
        """Reload the weights with fewer layers on the GPU, and return whether that was possible."""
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
