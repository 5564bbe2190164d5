"""Structured output from a local language model, with a guarantee."""

from importlib import import_module
from typing import TYPE_CHECKING

from structgen.errors import ConstraintError, StructgenError

if TYPE_CHECKING:
    from structgen.api.batch import run_batch, stream_batch
    from structgen.api.evaluate import evaluate, read_examples
    from structgen.api.learn import learn
    from structgen.api.model import Model, ModelSpec
    from structgen.api.repair import repair_json
    from structgen.api.results import correct, export_results
    from structgen.api.review import serve_review, write_review_page
    from structgen.batch.inputs.sources import Inputs
    from structgen.batch.progress import Progress
    from structgen.batch.summary import BatchSummary
    from structgen.constraints.constraint import Constraint
    from structgen.engine.protocol import Sampling
    from structgen.evaluation.scoring import Evaluation
    from structgen.extraction.requirements import Requirement
    from structgen.extraction.task import Example, Task
    from structgen.learning.report import LearningReport, TrainingProgress
    from structgen.records import Record

__all__ = [
    "BatchSummary",
    "Constraint",
    "ConstraintError",
    "Evaluation",
    "Example",
    "Inputs",
    "LearningReport",
    "Model",
    "ModelSpec",
    "Progress",
    "Record",
    "Requirement",
    "Sampling",
    "StructgenError",
    "Task",
    "TrainingProgress",
    "correct",
    "evaluate",
    "export_results",
    "learn",
    "read_examples",
    "repair_json",
    "run_batch",
    "serve_review",
    "stream_batch",
    "write_review_page",
]

# Loaded when first used, so that compiling a grammar never pays for llama.cpp.
_HOMES = {
    "BatchSummary": "batch.summary",
    "Constraint": "constraints.constraint",
    "Evaluation": "evaluation.scoring",
    "Example": "extraction.task",
    "Inputs": "batch.inputs.sources",
    "LearningReport": "learning.report",
    "Model": "api.model",
    "ModelSpec": "api.model",
    "Progress": "batch.progress",
    "Record": "records",
    "Requirement": "extraction.requirements",
    "Sampling": "engine.protocol",
    "Task": "extraction.task",
    "TrainingProgress": "learning.report",
    "correct": "api.results",
    "evaluate": "api.evaluate",
    "export_results": "api.results",
    "learn": "api.learn",
    "read_examples": "api.evaluate",
    "repair_json": "api.repair",
    "run_batch": "api.batch",
    "serve_review": "api.review",
    "stream_batch": "api.batch",
    "write_review_page": "api.review",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
