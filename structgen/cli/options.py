"""The groups of options that the commands which run a model share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from structgen.cli import console
from structgen.cli.constraint_options import ConstraintOptions
from structgen.documents.images import Images
from structgen.engine.machine import MOST_THREADS
from structgen.engine.protocol import Sampling
from structgen.errors import UsageError
from structgen.extraction.conversations import read_conversation
from structgen.extraction.requirements import Requirement
from structgen.extraction.task import Example, Task

if TYPE_CHECKING:
    from structgen.api.model import Model
    from structgen.constraints.constraint import Constraint
    from structgen.documents.reader import Reader

__all__ = ["ConstraintOptions", "DocumentOptions", "LogOptions", "ModelOptions", "TaskOptions"]


class Panel:
    """Declares options under one heading of --help."""

    def __init__(self, heading: str) -> None:
        self._heading = heading

    def __call__(self, names: str, text: str, **details: Any) -> Any:
        return typer.Option(*names.split(), help=text, rich_help_panel=self._heading, **details)


_model, _prompt, _sampling = Panel("Model"), Panel("Prompt"), Panel("Sampling")
_accuracy, _checks, _documents = Panel("Accuracy"), Panel("Checks"), Panel("Documents")
output_option, _elsewhere = Panel("Output"), Panel("Elsewhere")
require_option = _checks(
    "--require", "A jq test of the answer; repeat it.", parser=Requirement, metavar="JQ"
)


@dataclass(frozen=True)
class LogOptions:
    quiet: Annotated[bool, output_option("--quiet -q", "Say nothing but errors.")] = False
    verbose: Annotated[
        bool, output_option("--verbose -v", "Show llama.cpp's log, and tracebacks.")
    ] = False

    def __post_init__(self) -> None:
        console.loudness.quiet, console.loudness.verbose = self.quiet, self.verbose
        if self.verbose:
            import logging

            logging.basicConfig(format="%(message)s")
            logging.getLogger("structgen").setLevel(logging.DEBUG)


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        str | None,
        _model(
            "--model -m",
            "A GGUF file, a safetensors folder, ORG/REPO:QUANT, or default, small, tiny or "
            "tiny-vision. STRUCTGEN_MODEL sets it too.",
            metavar="NAME",
        ),
    ] = None
    mmproj: Annotated[
        Path | None,
        _model("--mmproj", "The model's projector for images; else it is found.", metavar="FILE"),
    ] = None
    gpu_layers: Annotated[str, _model("--gpu-layers", "Layers on the GPU.", metavar="N|auto")] = (
        "auto"
    )
    ctx_size: Annotated[
        int | None, _model("--ctx-size", "The most tokens in a prompt and its answer.", min=16)
    ] = None
    threads: Annotated[
        int | None,
        _model(
            "--threads", "STRUCTGEN_THREADS, or else one a physical core.", min=1, max=MOST_THREADS
        ),
    ] = None
    offline: Annotated[bool, _model("--offline", "Never fetch a model.")] = False
    no_cache: Annotated[bool, _model("--no-cache", "Reuse no prompt state.")] = False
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
        if self.server_kind and self.server is None:
            raise UsageError("--server-kind needs --server.")
        is_local = self.threads or self.no_cache or self.mmproj or self.gpu_layers != "auto"
        if self.server is not None and is_local:
            raise UsageError(
                "--threads, --gpu-layers, --mmproj and --no-cache are for a model that runs here.",
                hint="With --server, set them where the server is started.",
            )

    @property
    def asked_for(self) -> str | None:
        """Read here, not by typer, so that a task file's model outranks the environment's."""
        return self.model or os.environ.get("STRUCTGEN_MODEL") or None

    def load(self, name: str | None = None, *, parallel: int | None = None) -> "Model":
        """`name` stands in where no model was asked for."""
        from structgen.api.model import Model
        from structgen.cli.interaction import TerminalInteraction

        if self.server is not None:
            return Model.connect(
                self.server,
                self.asked_for,
                kind=self.server_kind,
                ctx_size=self.ctx_size,
                parallel=parallel,
            )
        return Model.load(
            self.asked_for or name,
            mmproj=self.mmproj,
            offline=self.offline,
            ui=TerminalInteraction(),
            gpu_layers=None if self.gpu_layers == "auto" else int(self.gpu_layers),
            ctx_size=self.ctx_size,
            threads=self.threads,
            parallel=parallel,
            cache=not self.no_cache,
        )


@dataclass(frozen=True)
class SamplingOptions:
    temperature: Annotated[
        float | None, _sampling("--temperature", "0 takes the likeliest token, and is the default.")
    ] = None
    top_k: Annotated[int | None, _sampling("--top-k", "Draw from the K likeliest.")] = None
    top_p: Annotated[float, _sampling("--top-p", "Draw from this much of the chance.")] = 1.0
    min_p: Annotated[float, _sampling("--min-p", "Drop what is this far below the best.")] = 0.0
    seed: Annotated[int | None, _sampling("--seed", "Make the draws repeatable.")] = None
    max_tokens: Annotated[int, _sampling("--max-tokens", "The longest answer.")] = 2048
    timeout: Annotated[float | None, _sampling("--timeout", "Seconds for each document.")] = None
    stop: Annotated[list[str] | None, _sampling("--stop", "End after this text; repeat it.")] = None
    logit_bias: Annotated[
        list[str] | None,
        _sampling("--logit-bias", "Add N to a token's logit; repeat it.", metavar="TEXT=N"),
    ] = None
    beams: Annotated[int, _sampling("--beams", "Search this many answers at once.")] = 1

    def build(self, usual_temperature: float) -> Sampling:
        return Sampling(
            temperature=usual_temperature if self.temperature is None else self.temperature,
            top_k=self.top_k,
            top_p=self.top_p,
            min_p=self.min_p,
            seed=self.seed,
            max_tokens=self.max_tokens,
            timeout=self.timeout,
            stop=tuple(self.stop or ()),
            logit_bias=dict(map(_bias, self.logit_bias or ())),
            beams=self.beams,
        )


def _bias(setting: str) -> tuple[str, float]:
    text, _, amount = setting.rpartition("=")
    try:
        if text and float(amount) < float("inf"):
            return text, float(amount)
    except ValueError:
        pass
    raise UsageError(f"--logit-bias takes TEXT=N, such as yes=-2.5, not {setting!r}.")


@dataclass(frozen=True)
class OcrOptions:
    ocr: Annotated[
        str, _documents("--ocr", "Tesseract's language for scans.", metavar="LANG|off")
    ] = "eng"

    def reader(self) -> "Reader":
        from structgen.documents.reader import Reader

        return Reader(self.ocr)


@dataclass(frozen=True)
class DocumentOptions(OcrOptions):
    vision: Annotated[
        bool | None,
        _documents(
            "--vision/--no-vision",
            "Show every page as an image, or none. Else a model that can see is shown scans.",
            show_default=False,
        ),
    ] = None

    def reader(self) -> "Reader":
        from structgen.documents.reader import Reader

        images = {None: Images.OF_SCANS, True: Images.OF_ALL, False: Images.NONE}[self.vision]
        return Reader(self.ocr, images)


@dataclass(frozen=True)
class TaskOptions:
    constraint: ConstraintOptions
    sampling: SamplingOptions
    documents: DocumentOptions
    system: Annotated[str, _prompt("--system -s", "The system message.", show_default=False)] = ""
    examples: Annotated[
        Path | None, _prompt("--examples", "Labelled rows to show the model.", metavar="FILE")
    ] = None
    messages: Annotated[
        Path | None, _prompt("--messages", "An OpenAI conversation to continue.", metavar="FILE")
    ] = None
    raw: Annotated[bool, _prompt("--raw", "No chat template, and no sketch of the schema.")] = False
    verbatim: Annotated[
        bool, _accuracy("--verbatim", "Hold strings, numbers and dates to the document's own.")
    ] = False
    locale: Annotated[
        str | None, _accuracy("--locale", "How to read 1.234 and 03/04/2026, such as de_DE.")
    ] = None
    think: Annotated[int, _accuracy("--think", "Tokens of reasoning first.", min=0)] = 0
    rank: Annotated[bool, _accuracy("--rank", "Score each choice whole.")] = False
    calibrate: Annotated[
        bool, _accuracy("--calibrate", "Rank, less each choice's mean score over the documents.")
    ] = False
    require: Annotated[list[Requirement] | None, require_option] = None
    retries: Annotated[int, _checks("--retries", "Tries after a failed check.", min=0)] = 2
    split: Annotated[
        bool, _documents("--split", "Cut a document that does not fit, and merge the answers.")
    ] = False

    def build(self, prompt: str | None, *, usual_temperature: float = 0.0) -> Task:
        constraint = self.constraint.build()
        if constraint and constraint.unenforced:
            places = ", ".join(at or "the pattern" for at in constraint.unenforced)
            console.notice(f"Checked after the answer is written, not by the grammar: {places}")
        return Task(
            constraint,
            prompt or "",
            system=self.system,
            examples=self._examples(constraint),
            messages=read_conversation(self.messages, constraint) if self.messages else (),
            raw=self.raw,
            sampling=self.sampling.build(usual_temperature),
            verbatim=self.verbatim,
            locale=self.locale,
            think=self.think,
            rank=self.rank,
            calibrate=self.calibrate,
            require=tuple(self.require or ()),
            retries=self.retries,
            split=self.split,
            vision=bool(self.documents.vision),
        )

    @property
    def files(self) -> list[Path]:
        return [*self.constraint.files, *filter(None, (self.examples, self.messages))]

    def _examples(self, constraint: "Constraint | None") -> tuple[Example, ...]:
        if self.examples is None:
            return ()
        from structgen.extraction.examples import read_examples

        with OcrOptions(self.documents.ocr).reader() as reader:
            return read_examples(self.examples, reader, constraint, self.locale)
