"""A job: some rows of a labelled task, for one model, with structgen's prompt for each."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

from structgen import Constraint, Model, Task, read_examples
from structgen.documents.labelled import read_labelled
from structgen.documents.reader import DocumentReader
from structgen.engine.protocol import EngineSettings
from structgen.errors import UsageError
from structgen.extraction.prompt.builder import PromptBuilder
from structgen.models.resolve import resolve
from structgen.text import exact_json
from structgen.text.exact_json import Json

LAYOUT = "dev.jsonl, shots.jsonl, and schema.json or labels.txt"


@dataclass(frozen=True)
class Row:
    text: str
    gold: Json
    prompt: str
    prompt_tokens: int


@dataclass(frozen=True)
class Job:
    """Rows for one model. `shots` are the lines of shots.jsonl that the model is shown.

    `model` is the file that structgen chooses for `model_name`, and `cache_type` its cache's type.
    """

    title: str
    model: Path
    constraint_file: Path
    shots: tuple[str, ...]
    rows: tuple[Row, ...] = ()
    model_name: str = ""
    cache_type: str = "f16"

    @property
    def is_json(self) -> bool:
        return self.constraint_file.suffix == ".json"

    @property
    def schema(self) -> Json:
        return exact_json.loads(self._constraint_text) if self.is_json else None

    @property
    def choices(self) -> list[str]:
        return [] if self.is_json else list(filter(None, self._constraint_text.splitlines()))

    @property
    def _constraint_text(self) -> str:
        return self.constraint_file.read_text(encoding="utf-8")

    def written(self, value: Json) -> str:
        return exact_json.dumps(value) if self.is_json else str(value)

    def write_shots(self, folder: Path) -> Path:
        path = folder / "shots.jsonl"
        path.write_text("".join(f"{line}\n" for line in self.shots), encoding="utf-8")
        return path


def task_names(tasks: Path) -> list[str]:
    return sorted(path.parent.name for path in tasks.glob("*/dev.jsonl"))


def load_job(tasks: Path, spelling: str, model: str, rows: int | None, scratch: Path) -> Job:
    """Load the job that is spelled NAME or NAME:EXAMPLES."""
    name, _, count = spelling.partition(":")
    if name not in task_names(tasks) or not (count or "0").isdecimal():
        known = ", ".join(task_names(tasks))
        raise UsageError(f"{spelling} is no job.", hint=f"Give NAME:EXAMPLES, of {known}.")
    folder, wanted = tasks / name, int(count or 0)
    lines = (folder / "shots.jsonl").read_text(encoding="utf-8").split("\n") if wanted else []
    shots = tuple(filter(None, lines))[:wanted]
    schema = folder / "schema.json"
    constraint_file = schema if schema.exists() else folder / "labels.txt"
    job = Job(f"{name}:{len(shots)}", Path(), constraint_file, shots, model_name=model)
    return _prepared_elsewhere(job, folder / "dev.jsonl", rows, scratch, bulk=True)


def word_job(model: str, scratch: Path) -> Job:
    """Make the job of one question that is answered by yes or no."""
    (scratch / "words.txt").write_text("yes\nno\n")
    (scratch / "word.jsonl").write_text('{"text": "Is water wet?", "gold": "yes"}\n')
    job = Job("one word", Path(), scratch / "words.txt", (), model_name=model)
    return _prepared_elsewhere(job, scratch / "word.jsonl", None, scratch, bulk=False)


def _prepared_elsewhere(
    job: Job, labelled: Path, most: int | None, scratch: Path, *, bulk: bool
) -> Job:
    # A child's peak memory starts from its parent's, so this process must never hold a model.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_prepared, job, labelled, most, scratch, bulk).result()


def _prepared(job: Job, labelled: Path, most: int | None, scratch: Path, bulk: bool) -> Job:
    """Convert the job's model, so that no trial includes that, and render its prompts."""
    from structgen.engine.llama.runtime.processor import bf16_budget, prefers_bf16_cache

    found = resolve(job.model_name, offline=False, bf16_bytes=bf16_budget(None) if bulk else 0)
    job = replace(job, title=f"{job.title} on {found.name}", model=found.path.absolute())
    cache_type = "bf16" if prefers_bf16_cache() else "f16"
    return replace(job, rows=_rows(job, labelled, most, scratch), cache_type=cache_type)


def _rows(job: Job, labelled: Path, most: int | None, scratch: Path) -> tuple[Row, ...]:
    constraint = (
        Constraint.from_schema(job.schema) if job.is_json else Constraint.from_choices(job.choices)
    )
    from structgen.engine.llama.engine import LlamaEngine

    engine = LlamaEngine(job.model, job.title, EngineSettings())
    with DocumentReader() as reader, Model(engine) as model:
        examples = read_examples(job.write_shots(scratch), constraint) if job.shots else ()
        task = Task(constraint, examples=examples)
        return tuple(
            Row(
                row.document.text,
                row.gold,
                model.render(task, row.document),
                engine.count_tokens(PromptBuilder(task).asking(row.document.text)),
            )
            for row in read_labelled(labelled, reader)[:most]
        )
