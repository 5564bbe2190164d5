"""LoRA training of a checkpoint folder. This is the only module that imports torch."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import peft
import psutil
import torch
import transformers
from peft.helpers import disable_input_dtype_casting

from structgen.errors import ModelError, option
from structgen.learning.batches import Batch, Pack, packs_of
from structgen.learning.files import publish
from structgen.models.checkpoint import CONFIG_FILES, SHARD_INDEX
from structgen.models.interaction import format_size

_RANK, _ALPHA = 16, 32
_LEARNING_RATE, _WARM_UP = 1e-3, 0.1
_CHECKPOINT_SECONDS = 20
# Up to this length, plain matrix products beat the CPU's fused attention, whose backward is slow.
_EAGER_ATTENTION_TOKENS = 1024

OnStep = Callable[[int, float, float], None]
"""Is told how many steps are done, the last one's loss, and the seconds that are left."""


@dataclass(frozen=True)
class Device:
    """Where training runs, in which number format, and how many bytes are free there."""

    kind: str
    dtype: torch.dtype
    free: int

    @classmethod
    def best(cls, *, use_gpu: bool) -> Self:
        """Prefer a GPU, and bfloat16 where the hardware has it: emulated, it is the slowest."""
        memory = psutil.virtual_memory().available
        if use_gpu and torch.cuda.is_available():
            kind, memory = "cuda", torch.cuda.mem_get_info()[0]
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        elif use_gpu and torch.backends.mps.is_available():
            kind, is_native = "mps", torch.backends.mps.is_macos_or_newer(14, 0)
        else:
            features = torch.cpu.get_capabilities()
            kind = "cpu"
            is_native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
        return cls(kind, torch.bfloat16 if is_native else torch.float32, memory)

    def __str__(self) -> str:
        return f"{self.kind.upper()}, {str(self.dtype).removeprefix('torch.')}"


class Trainer:
    """Trains an adapter on a fixed series of batches, so that a run can be repeated or resumed."""

    def __init__(self, folder: Path, batches: Sequence[Batch], device: Device, seed: int) -> None:
        """Check that the work fits in memory. No weights are loaded until `train`."""
        self._folder, self._batches, self._device, self._seed = folder, batches, device, seed
        self._config = transformers.AutoConfig.from_pretrained(folder)
        self._longest = max(len(pack.tokens) for batch in batches for pack in packs_of(batch))
        self._is_eager = device.kind == "cpu" and self._longest <= _EAGER_ATTENTION_TOKENS
        self._recomputes = self._bytes_needed(recompute=False) > device.free
        if (needed := self._bytes_needed(recompute=self._recomputes)) > device.free:
            raise ModelError(
                f"Training needs about {format_size(needed)} of memory, and "
                f"{format_size(device.free)} is free ({device}).",
                hint=f"Close other programs, take a smaller base, or leave out long rows with "
                f"{option('ctx_size')}: the longest has {self._longest:,} tokens.",
            )
        run = repr((str(folder), seed, _RANK, _ALPHA, _LEARNING_RATE, batches))
        self._digest = hashlib.sha256(run.encode()).hexdigest()

    def train(self, checkpoint: Path, merged: Path, threads: int, on_step: OnStep) -> None:
        """Train, going on from `checkpoint` if it is of this run, and write the merged folder."""
        with _torch_settings(self._seed, threads):
            model = self._load()
            weights = [weight for weight in model.parameters() if weight.requires_grad]
            optimizer = torch.optim.AdamW(weights, fused=True)
            first = self._resume(checkpoint, model, optimizer)
            sizes = (sum(len(pack.tokens) for pack in packs_of(each)) for each in self._batches)
            work = [0, *accumulate(sizes)]
            started = saved_at = time.monotonic()
            for done in range(first + 1, len(self._batches) + 1):
                optimizer.param_groups[0]["lr"] = _learning_rate(done, len(self._batches))
                loss = self._backward(model, self._batches[done - 1])
                torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=self._device.kind != "mps")
                optimizer.step()
                optimizer.zero_grad()
                is_due = time.monotonic() - saved_at > _CHECKPOINT_SECONDS
                if is_due or done in (1, len(self._batches)):
                    self._save(checkpoint, done, model, optimizer)
                    saved_at = time.monotonic()
                pace = (time.monotonic() - started) / (work[done] - work[first])
                on_step(done, loss, pace * (work[-1] - work[done]))
            self._write_merged(model, merged)

    def _load(self) -> Any:
        sees = hasattr(self._config, "vision_config")
        kind = (
            transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
        )
        model: Any = kind.from_pretrained(
            self._folder,
            dtype=self._device.dtype,
            attn_implementation="eager" if self._is_eager else "sdpa",
        )
        if self._recomputes:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        decoder = set(model.get_decoder().modules())
        linear = [
            name
            for name, module in model.named_modules()
            if module in decoder and isinstance(module, torch.nn.Linear)
        ]
        lora = peft.LoraConfig(r=_RANK, lora_alpha=_ALPHA, target_modules=linear)
        return peft.get_peft_model(model, lora).to(self._device.kind).train()

    def _backward(self, model: Any, batch: Batch) -> float:
        """Accumulate the gradient of the batch's mean loss, and return that loss."""
        packs = list(packs_of(batch))
        count, total = sum(len(pack.targets) for pack in packs), 0.0
        for pack in packs:
            with disable_input_dtype_casting(model):
                loss = self._summed_loss(model.get_base_model(), pack) / count
                loss.backward()
            total += loss.item()
        if not total < float("inf"):
            raise ModelError(
                f"Training diverged: the loss is {total} ({self._device}).",
                hint=f"Try another {option('seed')} or another base model.",
            )
        return total

    def _summed_loss(self, model: Any, pack: Pack) -> Any:
        """Run one pack. The output layer, which is large, sees only the places that are scored."""
        kind, dtype = self._device.kind, self._device.dtype
        tokens, positions, rows = torch.tensor(
            [pack.tokens, pack.positions, pack.rows], device=kind
        )
        visible = ((rows[:, None] == rows) | (rows == 0)).tril()
        mask = torch.where(visible, 0, torch.finfo(dtype).min).to(dtype)
        with torch.autocast(kind, torch.bfloat16, enabled=dtype == torch.bfloat16):
            hidden = model.get_decoder()(
                input_ids=tokens[None],
                position_ids=positions[None],
                attention_mask=mask[None, None],
                use_cache=False,
            ).last_hidden_state
            logits = model.get_output_embeddings()(hidden[0, list(pack.targets)])
        targets = torch.tensor(list(pack.targets.values()), device=kind)
        return torch.nn.functional.cross_entropy(logits.float(), targets, reduction="sum")

    def _save(self, checkpoint: Path, done: int, model: Any, optimizer: Any) -> None:
        state = {
            "run": self._digest,
            "done": done,
            "adapter": peft.get_peft_model_state_dict(model),
            "optimizer": optimizer.state_dict(),
        }
        draft = checkpoint.with_suffix(".draft")
        with draft.open("wb") as file:
            torch.save(state, file)
        publish(draft, checkpoint)

    def _resume(self, checkpoint: Path, model: Any, optimizer: Any) -> int:
        """Return how many steps the checkpoint saves: none if it is damaged, or of another run."""
        try:
            with zipfile.ZipFile(checkpoint) as archive:  # torch does not check its own checksums.
                if archive.testzip():
                    return 0
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, ValueError, EOFError, zipfile.BadZipFile):
            return 0
        if state.get("run") != self._digest:
            return 0
        peft.set_peft_model_state_dict(model, state["adapter"])
        optimizer.load_state_dict(state["optimizer"])
        return int(state["done"])

    def _write_merged(self, model: Any, merged: Path) -> None:
        """Merge in float32, since bfloat16 would round much of the adapter away."""
        shutil.rmtree(merged, ignore_errors=True)  # A stopped run may have had another base.
        model.to("cpu", torch.float32).merge_and_unload().save_pretrained(merged)
        for name in CONFIG_FILES:
            if name != SHARD_INDEX and (self._folder / name).exists():
                shutil.copyfile(self._folder / name, merged / name)

    def _bytes_needed(self, *, recompute: bool) -> int:
        """Estimate the peak: weights, and what the longest pack keeps for the backward pass."""
        text, size = self._config.get_text_config(), self._device.dtype.itemsize
        hidden, inner, layers = text.hidden_size, text.intermediate_size, text.num_hidden_layers
        weights = layers * hidden * (4 * hidden + 3 * inner) + text.vocab_size * hidden
        layer = self._longest * (24 * hidden + 6 * inner) * size
        if self._is_eager:
            layer += text.num_attention_heads * self._longest**2 * (4 + size)
        kept = 2 * layer + layers * self._longest * hidden * size if recompute else layers * layer
        scored = max(len(pack.targets) for batch in self._batches for pack in packs_of(batch))
        training = weights * size + kept + 14 * scored * text.vocab_size + 8 * self._longest**2
        merging = 0 if self._device.kind == "cuda" else weights * 4
        return int(max(training, merging))


def _learning_rate(step: int, steps: int) -> float:
    """Warm up linearly, and then decay linearly. Steps count from 1."""
    rising, falling = step / (steps * _WARM_UP), (steps + 1 - step) / (steps * (1 - _WARM_UP))
    return _LEARNING_RATE * min(rising, falling, 1)


@contextmanager
def _torch_settings(seed: int, threads: int) -> Iterator[None]:
    """Seed torch, set its threads and hide its bars, and put all back for the caller afterwards."""
    logging: Any = transformers.utils.logging
    had_threads, had_bars = torch.get_num_threads(), logging.is_progress_bar_enabled()
    torch.set_num_threads(threads)
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(had_threads)
        if had_bars:
            logging.enable_progress_bar()
