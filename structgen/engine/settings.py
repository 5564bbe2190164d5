"""How a model is run, as against what it is asked."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None means that the value is chosen from the machine, the model and the job."""

    gpu_layers: int | None = None
    ctx_size: int | None = None
    threads: int | None = None
    parallel: int | None = None
    cache: bool = True
