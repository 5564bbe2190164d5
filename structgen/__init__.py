"""Structured output from a local language model, with a guarantee."""

from importlib import import_module
from typing import TYPE_CHECKING

from structgen.errors import ConstraintError, StructgenError

if TYPE_CHECKING:
    from structgen.api.model import Model
    from structgen.constraints.constraint import Constraint
    from structgen.engine.protocol import Sampling
    from structgen.extraction.requirements import Requirement
    from structgen.extraction.task import Example, Task
    from structgen.records import Record

__all__ = [
    "Constraint",
    "ConstraintError",
    "Example",
    "Model",
    "Record",
    "Requirement",
    "Sampling",
    "StructgenError",
    "Task",
]

# Loaded when first used, so that compiling a grammar never pays for llama.cpp.
_HOMES = {
    "Constraint": "constraints.constraint",
    "Example": "extraction.task",
    "Model": "api.model",
    "Record": "records",
    "Requirement": "extraction.requirements",
    "Sampling": "engine.protocol",
    "Task": "extraction.task",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
