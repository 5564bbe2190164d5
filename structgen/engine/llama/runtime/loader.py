"""Loads a model onto this machine's devices, with as many layers on the GPU as fit."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from structgen.engine.llama.runtime.context import ContextSize, LlamaContext
from structgen.engine.llama.runtime.devices import BackendDevice, gpus
from structgen.engine.llama.runtime.header import GgufHeader
from structgen.engine.llama.runtime.native import lib
from structgen.engine.llama.runtime.vocabulary import Vocabulary
from structgen.engine.llama.runtime.weights import Weights
from structgen.engine.machine import usable_memory, usual_threads
from structgen.engine.protocol import EngineSettings
from structgen.errors import ModelError, option
from structgen.models.names import parts_of

if TYPE_CHECKING:
    from structgen.engine.llama.runtime.projector import Projector


_HEADROOM_BYTES = 768 << 20  # For the cache and the compute buffers.
# CUDA takes scratch memory during a pass, and aborts the process if there is none.
_SCRATCH_BYTES = 512 << 20

_log = logging.getLogger("structgen")

FindProjector = Callable[[], Path | None]
"""Finds the projector's file. It may download one, so it is called only for an image."""


class Runtime:
    """A loaded model: its weights, vocabulary and projector, and the contexts opened for it."""

    def __init__(
        self, path: Path, settings: EngineSettings, find_projector: FindProjector = lambda: None
    ) -> None:
        self.projector_path = cache(find_projector)
        self._projector: Projector | None = None
        self._threads = settings.threads or usual_threads()
        self._lora = settings.lora
        self._keeps_scratch = True
        self._files = [*map(path.with_name, parts_of(path.name)), *filter(None, [settings.lora])]
        self._file_stamps = _stamps(self._files)
        header = GgufHeader.read(path)
        _check_roles(header, settings.lora)
        self._overrides = _fixed_rope_factors(header, settings.ctx_size)
        cards = [] if settings.gpu_layers == 0 else gpus()
        gpu_layers = settings.gpu_layers if cards else 0
        with ExitStack() as opened:
            vocabulary_owner = None
            if gpu_layers is None:
                gpu_layers = layers_that_fit(header.layers, header.weight_bytes, _usable(cards))
                # Grammars hold on to the vocabulary, so it must outlast a reload of the weights.
                vocabulary_owner = Weights(path, vocabulary_only=True)
                opened.callback(vocabulary_owner.close)
            self._offload = Offload(
                lambda layers: Weights(path, gpu_layers=layers, overrides=self._overrides),
                gpu_layers,
                fixed=settings.gpu_layers is not None,
            )
            opened.callback(lambda: self._offload.weights.close())
            opened.callback(self._close_projector)
            self._load_adapter()
            weights = self._offload.weights
            self.info, self.template = weights.info(header), weights.template()
            self.vocabulary = Vocabulary((vocabulary_owner or weights).vocabulary())
            self._opened = opened.pop_all()

    @property
    def on_gpu(self) -> bool:
        """Whether most of the layers are on a GPU."""
        return self._offload.gpu_layers > self.info.layers // 2

    @property
    def is_cpu_only(self) -> bool:
        return self._offload.gpu_layers == 0

    @property
    def spare_bytes(self) -> int:
        """The memory that the cache could take without starving anything else."""
        return (_usable(gpus()) if self.on_gpu else usable_memory() - self.info.weight_bytes) // 2

    @property
    def identity(self) -> str:
        """All that a saved state depends on besides its tokens, as a key for the prefix cache."""
        library = Path(lib._lib._name).stat().st_mtime_ns  # Another build may round otherwise.
        return f"{self._file_stamps} {self._overrides} {library} {self._offload.gpu_layers}"

    def open_context(self, size: ContextSize) -> LlamaContext:
        """Raise MemoryError if the context does not fit, or leaves a GPU no scratch memory."""
        weights = self._offload.weights
        before = gpus() if weights.gpu_layers and self._keeps_scratch else []
        context = LlamaContext(weights, size, self._threads)
        for old, new in zip(before, gpus() if before else [], strict=True):
            if new.free_bytes < min(old.free_bytes, _SCRATCH_BYTES):
                context.close()
                raise MemoryError(f"{new.name} would have no room left to compute in")
        return context

    def projector(self) -> "Projector":
        if self._projector is None:
            from structgen.engine.llama.runtime.projector import Projector

            path, weights = self.projector_path(), self._offload.weights
            assert path
            # The layers have the first claim on a GPU's memory.
            on_gpu = weights.gpu_layers > 0 and _usable(gpus()) > 2 * path.stat().st_size
            self._projector = Projector(path, weights, self._threads, on_gpu=on_gpu)
        return self._projector

    def step_down(self, size: ContextSize, error: MemoryError) -> bool:
        """Find memory for a context that cannot be smaller, or raise ModelError.

        Return whether layers left the GPU. No context may be open.
        """
        self._close_projector()
        if self._offload.step_down():
            self._require_same_files()
            self._load_adapter()
            return True
        if self._offload.gpu_layers and self._keeps_scratch:
            self._keeps_scratch = False  # The user chose the layers, and they may just fit.
            return False
        raise ModelError(
            f"There is not enough memory for a context of {size.cells:,} tokens: {error}.",
            hint=f"Lower {option('gpu_layers')} or {option('max_tokens')}, or "
            f"{option('ctx_size')} with {option('split')}.",
        ) from error

    def close(self) -> None:
        self._opened.close()

    def _load_adapter(self) -> None:
        if self._lora:
            self._offload.weights.load_adapter(self._lora)

    def _require_same_files(self) -> None:
        if _stamps(self._files) != self._file_stamps:
            raise ModelError(
                f"{self._files[0]} or its adapter was replaced while it was in use.",
                hint="Load the model again.",
            )

    def _close_projector(self) -> None:
        if self._projector:
            self._projector.close()
            self._projector = None


def _stamps(files: Iterable[Path]) -> list[tuple[int, ...]]:
    """Identify files as they are now. A copy can keep the old size and mtime, but not the ctime."""
    try:
        found = [file.stat() for file in files]
    except OSError as error:
        raise ModelError(
            f"{error.filename} cannot be read: {error.strerror}.", hint="Check the path."
        ) from error
    return [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in found]


def _check_roles(header: GgufHeader, lora: Path | None) -> None:
    """Raise ModelError for an adapter that is given as the model, or for a wrong adapter file."""
    if header.metadata.get("general.type") == "adapter":
        raise ModelError(
            f"{header.parts[0]} is a LoRA adapter, not a model.",
            hint=f"Give it to {option('lora')}, and its base model to {option('name', '--model')}.",
        )
    if lora is None:
        return
    try:
        adapter = GgufHeader.read(lora)
    except ModelError as error:
        raise ModelError(
            f"The adapter {lora} is not a GGUF file, or is incomplete.",
            hint="Convert a PEFT adapter with llama.cpp's convert_lora_to_gguf.py.",
        ) from error
    if adapter.metadata.get("general.type") != "adapter":
        raise ModelError(
            f"{lora} is not a LoRA adapter.",
            hint=f"If it is a whole model, give it to {option('name', '--model')}.",
        )
    if adapter.architecture != header.architecture:
        raise ModelError(
            f"The adapter {lora} is for the architecture {adapter.architecture}, "
            f"but the model is {header.architecture}.",
            hint=f"Give {option('name', '--model')} the model that it was trained on.",
        )
    if "adapter.alora.invocation_tokens" in adapter.metadata:
        raise ModelError(
            f"{lora} is an activated LoRA, which must start in the middle of a prompt.",
            hint="structgen applies an adapter to the whole prompt, so use a plain LoRA.",
        )


def _fixed_rope_factors(header: GgufHeader, ctx_size: int | None) -> dict[str, int]:
    """Return the metadata overrides that hold a LongRoPE model, such as Phi, to one set of factors.

    llama.cpp takes the long set once a context has more cells than the model's original length.
    Our contexts grow with the batch, so the user's limit decides in place of their size.
    """
    key = "rope.scaling.original_context_length"
    if "rope_factors_long.weight" not in header.tensors:
        return {}
    trained = header.number("context_length")
    is_long = (ctx_size or trained) > (header.number(key) or trained)
    return {f"{header.architecture}.{key}": 1 if is_long else 2**31 - 1}


def _usable(cards: Iterable[BackendDevice]) -> int:
    """Add up the GPUs' free memory, less the scratch memory that each must keep."""
    return sum(max(0, card.free_bytes - _SCRATCH_BYTES) for card in cards)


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
