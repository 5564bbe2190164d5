"""The options that choose a model, here or on a server."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from structgen.cli.options.groups import Panel
from structgen.engine.machine import MOST_THREADS
from structgen.errors import UsageError

if TYPE_CHECKING:
    from structgen.api.model import Model, ModelSpec

_model, _elsewhere = Panel("Model"), Panel("Elsewhere")

THREADS_HELP = "CPU threads; else STRUCTGEN_THREADS, or one for each physical core."


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        str | None,
        _model(
            "--model -m",
            "A GGUF file, a safetensors folder, ORG/REPO:QUANT, or default, medium, small, "
            "tiny or tiny-vision. STRUCTGEN_MODEL sets it too.",
            metavar="NAME",
        ),
    ] = None
    lora: Annotated[
        Path | None, _model("--lora", "A GGUF adapter to apply on top of --model.", metavar="FILE")
    ] = None
    mmproj: Annotated[
        Path | None,
        _model("--mmproj", "The model's projector for images; else it is found.", metavar="FILE"),
    ] = None
    gpu_layers: Annotated[
        str, _model("--gpu-layers", "How many layers to put on the GPU.", metavar="N|auto")
    ] = "auto"
    ctx_size: Annotated[
        int | None, _model("--ctx-size", "The most tokens in a prompt and its answer.", min=16)
    ] = None
    threads: Annotated[
        int | None,
        _model("--threads", THREADS_HELP, min=1, max=MOST_THREADS),
    ] = None
    offline: Annotated[bool, _model("--offline", "Never fetch a model.")] = False
    no_cache: Annotated[bool, _model("--no-cache", "Keep and reuse no cached prompt.")] = False
    server: Annotated[
        str | None,
        _elsewhere(
            "--server",
            "An OpenAI-compatible server; --model is then its name for the model. "
            "The key is STRUCTGEN_API_KEY.",
            metavar="URL",
        ),
    ] = None
    server_kind: Annotated[
        str | None,
        _elsewhere(
            "--server-kind",
            "llama-server, vllm, vllm-guided, openai or prompt; else it is detected.",
            metavar="KIND",
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.gpu_layers != "auto" and not self.gpu_layers.isdecimal():
            raise UsageError(f"--gpu-layers takes a count or `auto`, not {self.gpu_layers!r}.")

    @property
    def asked_for(self) -> str | None:
        """The model's name. typer does not read the variable, as a task file outranks it."""
        return self.model or os.environ.get("STRUCTGEN_MODEL") or None

    def spec(self, *, parallel: int | None = None) -> "ModelSpec":
        from structgen.api.model import ModelSpec

        return ModelSpec(
            self.asked_for,
            lora=self.lora,
            mmproj=self.mmproj,
            offline=self.offline,
            gpu_layers=None if self.gpu_layers == "auto" else int(self.gpu_layers),
            ctx_size=self.ctx_size,
            threads=self.threads,
            parallel=parallel,
            cache=not self.no_cache,
            server=self.server,
            server_kind=self.server_kind,
        )

    def load(self, *, parallel: int | None = None) -> "Model":
        from structgen.cli.display.interaction import TerminalInteraction

        return self.spec(parallel=parallel).load(TerminalInteraction())
