"""The options that make up a `Task`: its prompt, sampling, accuracy aids and checks."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from structgen.cli.display import console
from structgen.cli.options.constraint import ConstraintOptions
from structgen.cli.options.documents import DocumentOptions
from structgen.cli.options.groups import Panel
from structgen.cli.options.model import ModelOptions
from structgen.engine.protocol import Sampling
from structgen.errors import UsageError
from structgen.extraction.prompt.conversations import read_conversation
from structgen.extraction.requirements import Requirement
from structgen.extraction.task import Example, Task

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

_prompt, _sampling, _documents = Panel("Prompt"), Panel("Sampling"), Panel("Documents")
_accuracy, _checks = Panel("Accuracy"), Panel("Checks")
require_option = _checks(
    "--require", "A jq test of the answer; repeat it.", parser=Requirement, metavar="JQ"
)


@dataclass(frozen=True)
class SamplingOptions:
    temperature: Annotated[
        float | None, _sampling("--temperature", "0 takes the likeliest token, and is the default.")
    ] = None
    top_k: Annotated[int | None, _sampling("--top-k", "Draw only from the N likeliest tokens.")] = (
        None
    )
    top_p: Annotated[
        float,
        _sampling("--top-p", "Draw from the likeliest tokens that add up to this probability."),
    ] = 1.0
    min_p: Annotated[
        float, _sampling("--min-p", "Drop tokens below this share of the best one's probability.")
    ] = 0.0
    seed: Annotated[int | None, _sampling("--seed", "Make the draws repeatable.")] = None
    max_tokens: Annotated[int, _sampling("--max-tokens", "The most tokens in an answer.")] = 2048
    timeout: Annotated[
        float | None, _sampling("--timeout", "The most seconds for each document.")
    ] = None
    stop: Annotated[list[str] | None, _sampling("--stop", "End after this text; repeat it.")] = None
    logit_bias: Annotated[
        list[str] | None,
        _sampling("--logit-bias", "Add N to a token's logit; repeat it.", metavar="TEXT=N"),
    ] = None
    beams: Annotated[int, _sampling("--beams", "Beam search, with this many beams.")] = 1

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
    raw: Annotated[
        bool, _prompt("--raw", "Use no chat template, and do not describe the schema.")
    ] = False
    verbatim: Annotated[
        bool,
        _accuracy("--verbatim", "Allow only strings, numbers and dates that the document has."),
    ] = False
    locale: Annotated[
        str | None, _accuracy("--locale", "How to read 1.234 and 03/04/2026, such as de_DE.")
    ] = None
    think: Annotated[
        int, _accuracy("--think", "Let the model reason for up to N tokens first.", min=0)
    ] = 0
    rank: Annotated[
        bool, _accuracy("--rank", "Score every choice or enum value whole, and take the best.")
    ] = False
    calibrate: Annotated[
        bool,
        _accuracy(
            "--calibrate", "Rank, and correct for choices that the model favours in any text."
        ),
    ] = False
    no_assist: Annotated[
        bool,
        _accuracy(
            "--no-assist",
            "The model's own answer under the grammar: no bias, nothing mended or left out.",
        ),
    ] = False
    min_confidence: Annotated[
        float,
        _checks(
            "--min-confidence",
            "Leave out a value of lower confidence, or fail if the schema needs it.",
            metavar="P",
            show_default=False,
        ),
    ] = 0.0
    require: Annotated[list[Requirement] | None, require_option] = None
    retries: Annotated[
        int, _checks("--retries", "How often to ask again after a failed check.", min=0)
    ] = 2
    split: Annotated[
        bool, _documents("--split", "Cut a document that does not fit, and merge the answers.")
    ] = False

    def build(
        self, prompt: str | None, models: ModelOptions, *, usual_temperature: float = 0.0
    ) -> Task:
        from structgen.api.model import learned_constraint

        constraint = self.constraint.build() or learned_constraint(models.spec())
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
            assist=not self.no_assist,
            require=tuple(self.require or ()),
            min_confidence=self.min_confidence,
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
        from structgen.api.evaluate import read_examples

        ocr, encoding = self.documents.ocr, self.documents.encoding
        return read_examples(
            self.examples, constraint, locale=self.locale, ocr=ocr, encoding=encoding
        )
