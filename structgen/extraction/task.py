"""`Task`: what is asked of a model, the same for every document."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import TYPE_CHECKING, cast

from structgen.constraints.constraint import Constraint
from structgen.engine.protocol import Completion, Message, Sampling
from structgen.errors import UsageError, option
from structgen.extraction.prompt.conversations import messages_of
from structgen.extraction.requirements import Requirement, check_requirements
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.locales import find_locale

if TYPE_CHECKING:
    from structgen.extraction.specialist import Specialist


@dataclass(frozen=True)
class Example:
    """A document and its right answer, shown to the model."""

    text: str
    gold: Json


@dataclass(frozen=True)
class Calibration:
    """Each choice's mean score over a sample. `scored` saves scoring the sample a second time."""

    means: Mapping[str, float]
    scored: Mapping[str, Completion] = field(default_factory=dict, repr=False)


class _ConstraintField:
    """The task's constraint, which may be given as a JSON Schema or a Pydantic class."""

    def __get__(self, task: "Task | None", owner: type) -> Constraint | None:
        return None if task is None else cast(Constraint | None, vars(task)["constraint"])

    def __set__(self, task: "Task", given: Constraint | dict[str, Json] | type | None) -> None:
        if isinstance(given, type):
            given = Constraint.from_model(given)
        elif isinstance(given, dict):
            given = Constraint.from_schema(given)
        elif not isinstance(given, Constraint | None):
            raise UsageError(
                f"A task's `constraint` cannot be a {type(given).__name__}.",
                hint="Give a Constraint, a JSON Schema as a dict, or a Pydantic class. "
                "An instruction goes in `prompt`.",
            )
        vars(task)["constraint"] = given


@dataclass(frozen=True)
class Task:
    """A constraint, a prompt and options, which have the names of the command line's.

    With no constraint the answer is free text. `calibration` comes from `Model.calibrate`.
    `messages` may be in OpenAI's form. `vision` insists on a model that can see. Without `assist`,
    the answer is the model's own under the grammar.
    """

    constraint: _ConstraintField = _ConstraintField()
    prompt: str = ""
    _: KW_ONLY
    system: str = ""
    examples: Sequence[Example] = ()
    messages: Sequence[Message | Json] = ()
    raw: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    verbatim: bool = False
    locale: str | None = None
    think: int = 0
    rank: bool = False
    calibrate: bool = False
    calibration: Calibration | None = None
    require: Sequence[Requirement] = ()
    retries: int = 2
    split: bool = False
    vision: bool = False
    assist: bool = True
    min_confidence: float = 0.0
    specialist: "Specialist | None" = field(default=None, repr=False)  # Set by a learned `Model`.

    def __post_init__(self) -> None:
        if not all(isinstance(message, Message) for message in self.messages):
            object.__setattr__(self, "messages", messages_of(list(self.messages), self.constraint))
        self._check_lists()
        self._check_options()
        if self.locale:
            find_locale(self.locale)
        check_requirements(self.require, self.constraint)

    def _check_lists(self) -> None:
        for name, kind, sample in (
            ("examples", Example, "Example(text, gold)"),
            ("require", Requirement, "Requirement('.total > 0')"),
        ):
            given = getattr(self, name)
            if not (isinstance(given, Sequence) and all(isinstance(each, kind) for each in given)):
                raise UsageError(f"`{name}` takes a list such as [{sample}].")

    def _check_options(self) -> None:
        constraint, split, raw = self.constraint, option("split"), option("raw")
        is_json = constraint is not None and constraint.is_json
        give_schema = f"Give {option('Constraint.from_schema', '--schema')}."
        ranking = f"{option('rank')} and {option('calibrate')}"
        if constraint and constraint.tools and (self.split or self.raw):
            tools = option("Constraint.from_tools", "--tools")
            raise UsageError(f"{tools} does not go with {split} or {raw}.")
        if self.verbatim and not is_json:
            raise UsageError(
                f"{option('verbatim')} holds the fields of a schema.", hint=give_schema
            )
        if self.split and not is_json:
            raise UsageError(f"{split} merges the fields of a schema.", hint=give_schema)
        if self.ranks and not (constraint and (constraint.choices or is_json)):
            choices = option("Constraint.from_choices", "--choice")
            raise UsageError(
                f"{ranking} score choices.", hint=f"Give {choices}, or a schema with an enum field."
            )
        if self.ranks and self.split:
            raise UsageError(f"{ranking} do not go with {split}.")
        if self.ranks and (self.sampling.beams > 1 or self.sampling.temperature > 0):
            raise UsageError(
                f"{ranking} do not go with {option('beams')} or {option('temperature')}."
            )
        if self.think < 0 or self.retries < 0:
            raise UsageError(f"{option('think')} and {option('retries')} must not be negative.")
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(f"{option('min_confidence')} must be from 0 to 1.")
        if self.raw and (self.examples or self.messages or self.system):
            raise UsageError(
                f"{raw} leaves no place for {option('system')}, {option('examples')} or "
                f"{option('messages')}."
            )

    @property
    def ranks(self) -> bool:
        return self.rank or self.calibrate

    def fingerprint(self) -> str:
        """Return a hash of every setting that can change an answer.

        Stores keep it, so a setting that has its default value must never alter it.
        """
        default = Task()._settings()
        changed = {
            name: value for name, value in self._settings().items() if value != default[name]
        }
        text = exact_json.dumps(dict(sorted(changed.items())))
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

    def _settings(self) -> dict[str, Json]:
        sampling = asdict(self.sampling)
        del sampling["timeout"]
        simple = ("prompt", "system", "raw", "verbatim", "locale", "think", "rank", "calibrate")
        return {
            **{name: getattr(self, name) for name in (*simple, "retries", "split", "assist")},
            **{name: repr(value) for name, value in sampling.items()},
            "min_confidence": repr(float(self.min_confidence)),
            "constraint": self.constraint and self.constraint.identity,
            "examples": [[example.text, example.gold] for example in self.examples],
            "messages": [[message.role, message.content] for message in self.messages],
            "require": [[rule.expression, rule.message] for rule in self.require],
        }
