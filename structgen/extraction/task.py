"""What is asked of a model, for one document or for a million."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import TYPE_CHECKING

from structgen.engine.protocol import Completion, Message, Sampling
from structgen.errors import UsageError
from structgen.extraction.prompt.conversations import messages_of
from structgen.extraction.requirements import Requirement, check_requirements
from structgen.text import exact_json
from structgen.text.exact_json import Json
from structgen.text.locales import find_locale

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint


@dataclass(frozen=True)
class Example:
    """A document and its right answer, shown to the model."""

    text: str
    gold: Json


@dataclass(frozen=True)
class Calibration:
    """Each choice's mean score. `scored` saves scoring the sample's own texts a second time."""

    means: Mapping[str, float]
    scored: Mapping[str, Completion] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Task:
    """The fields are the command line's options of the same names.

    With no constraint the answer is free text. `calibration` comes from `Model.calibrate`.
    `messages` may be given as OpenAI has them. `vision` insists on a model that can see.
    """

    constraint: "Constraint | None" = None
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

    def __post_init__(self) -> None:
        kind = self.constraint and self.constraint.kind
        if not all(isinstance(message, Message) for message in self.messages):
            object.__setattr__(self, "messages", messages_of(list(self.messages), self.constraint))
        if self.constraint and self.constraint.tools and (self.split or self.raw):
            raise UsageError("--tools does not go with --split or --raw.")
        if self.verbatim and kind != "schema":
            raise UsageError("--verbatim holds the fields of a schema.", hint="Give --schema.")
        if self.split and kind != "schema":
            raise UsageError("--split merges the fields of a schema.", hint="Give --schema.")
        if self.ranks and kind != "choices":
            raise UsageError("--rank and --calibrate score choices.", hint="Give --choice.")
        if self.ranks and (self.sampling.beams > 1 or self.sampling.temperature > 0):
            raise UsageError("--rank and --calibrate do not go with --beams or --temperature.")
        if self.raw and (self.examples or self.messages or self.system):
            raise UsageError("--raw leaves no place for --system, --examples or --messages.")
        if self.locale:
            find_locale(self.locale)
        check_requirements(self.require)

    @property
    def ranks(self) -> bool:
        return self.rank or self.calibrate

    def fingerprint(self) -> str:
        """Changes when the answers may. Stores keep it, so a default must never alter it."""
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
            **{name: getattr(self, name) for name in (*simple, "retries", "split")},
            **{name: repr(value) for name, value in sampling.items()},
            "constraint": self.constraint and self.constraint.identity,
            "examples": [[example.text, example.gold] for example in self.examples],
            "messages": [[message.role, message.content] for message in self.messages],
            "require": [[rule.expression, rule.message] for rule in self.require],
        }
