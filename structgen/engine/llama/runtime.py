"""A model on this machine's devices: its weights, its vocabulary and contexts for it."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.engine.llama.context import Context, Shape
from structgen.engine.llama.devices import gpu_memory
from structgen.engine.llama.offload import Offload, layers_that_fit
from structgen.engine.llama.vocabulary import Vocabulary
from structgen.engine.llama.weights import Weights
from structgen.engine.machine import usable_memory, usual_threads
from structgen.engine.settings import Settings
from structgen.errors import ModelError

if TYPE_CHECKING:
    from structgen.engine.llama.projector import Projector

FindProjector = Callable[[], Path | None]
"""May fetch one, and so is called only when an image needs it."""


class Runtime:
    def __init__(
        self, path: Path, settings: Settings, find_projector: FindProjector = lambda: None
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
        self.facts = self._offload.weights.facts()
        self.template = self._offload.weights.template()
        self.vocabulary = Vocabulary((self._words or self._offload.weights).vocabulary())

    @property
    def on_gpu(self) -> bool:
        return self._offload.gpu_layers > self.facts.layers // 2

    @property
    def spare_bytes(self) -> int:
        """What the cache could take without starving anything else."""
        return (gpu_memory() if self.on_gpu else usable_memory() - self.facts.weight_bytes) // 2

    @property
    def identity(self) -> str:
        """Changes when a saved state would no longer be this model's."""
        status, library = self._path.stat(), version("llama-cpp-python")
        file = f"{self._path.resolve()} {status.st_size} {status.st_mtime_ns}"
        return f"{file} {library} {self._offload.gpu_layers}"

    def open_context(self, shape: Shape) -> Context:
        while True:
            try:
                return Context(self._offload.weights, shape, self._threads)
            except MemoryError as error:
                self.free_gpu_memory(shape, error)

    def projector(self) -> "Projector":
        if self._projector is None:
            from structgen.engine.llama.projector import Projector

            path, offload = self.projector_path(), self._offload
            assert path
            # The layers have the first claim on a GPU's memory.
            on_gpu = offload.gpu_layers > 0 and gpu_memory() > 2 * path.stat().st_size
            self._projector = Projector(path, offload.weights, self._threads, on_gpu=on_gpu)
        return self._projector

    def free_gpu_memory(self, shape: Shape, error: MemoryError) -> None:
        """No context may be open. Raises where there is nothing left to give up."""
        self._close_projector()
        if not self._offload.step_down():
            raise ModelError(
                f"There is not enough memory for a context of {shape.cells:,} tokens: {error}.",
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
