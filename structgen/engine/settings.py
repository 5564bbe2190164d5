"""How a model is run, as against what it is asked."""

from dataclasses import dataclass

from structgen.errors import UsageError

_LEAST = {"gpu_layers": 0, "ctx_size": 1, "threads": 1, "parallel": 1}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None means that the value is chosen from the machine, the model and the job."""

    gpu_layers: int | None = None
    ctx_size: int | None = None
    threads: int | None = None
    parallel: int | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise UsageError(f"{name} must be at least {least}, or None.")
