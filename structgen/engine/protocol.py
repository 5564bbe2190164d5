"""The seam between extraction and whatever runs the model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from structgen.documents.document import PageImage
from structgen.errors import UsageError

if TYPE_CHECKING:
    from structgen.constraints.constraint import Constraint

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"


@dataclass(frozen=True)
class Message:
    """`content` is always text to the model, whatever chat markers it spells.

    Each of the `images` stands before the character of `content` at its offset. None is in the
    part of a prompt that is shared.
    """

    role: str
    content: str
    images: tuple[tuple[int, PageImage], ...] = ()


@dataclass(frozen=True)
class Prompt:
    """`shared` counts the characters of content, from the first, that other prompts have too.

    `opening` is what the model is made to say before the answer, outside the constraint.
    `thought` is None with thinking off, empty while the model is to think in a block of its
    own, and afterwards what it thought there.
    """

    messages: tuple[Message, ...]
    shared: int = 0
    raw: bool = False
    opening: str = ""
    thought: str | None = None

    @property
    def images(self) -> list[PageImage]:
        return [image for message in self.messages for _, image in message.images]


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Truncation by `top_k`, `top_p` and `min_p` applies to the tokens that the grammar allows."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    max_tokens: int = 2048
    timeout: float | None = None
    stop: tuple[str, ...] = ()
    logit_bias: Mapping[str, float] = field(default_factory=dict)
    beams: int = 1

    def __post_init__(self) -> None:
        stop: Iterable[str] = self.stop
        object.__setattr__(self, "stop", (stop,) if isinstance(stop, str) else tuple(stop))
        rules = {
            "temperature must be from 0 to 100": 0 <= self.temperature <= 100,
            "top-k must be at least 1": self.top_k is None or self.top_k >= 1,
            "top-p must be above 0 and at most 1": 0 < self.top_p <= 1,
            "min-p must be from 0 to 1": 0 <= self.min_p <= 1,
            "seed must not be negative": self.seed is None or self.seed >= 0,
            "max-tokens must be at least 1": self.max_tokens >= 1,
            "timeout must be above 0": self.timeout is None or self.timeout > 0,
            "stop must not be empty": all(self.stop),
            "beams must be from 1 to 32": 1 <= self.beams <= 32,
            "beams needs a temperature of 0": self.beams == 1 or self.temperature == 0,
        }
        for rule, holds in rules.items():
            if not holds:
                raise UsageError(f"--{rule}.")

    def end_of_stop_text(self, text: str, start: int) -> int | None:
        """Where the first one ends, of those that reach into the text from `start` on."""
        found = ((text.find(stop, max(0, start - len(stop) + 1)), stop) for stop in self.stop)
        return min((at + len(stop) for at, stop in found if at >= 0), default=None)


@dataclass(frozen=True)
class TokenCandidate:
    """One of the leading tokens at a step, with its chance before and after the mask."""

    text: str
    logit: float
    before: float
    after: float
    allowed: bool
    taken: bool


@dataclass(frozen=True)
class DecodeStep:
    """One token of an answer, which holds its characters from `start` to `end`.

    `logprob` is the model's own, before the mask, and None for a token that was forced.
    `preferred` is the text of the model's favourite where the grammar overruled it.
    """

    start: int
    end: int
    logprob: float | None
    preferred: str | None = None
    candidates: tuple[TokenCandidate, ...] = ()


@dataclass(frozen=True)
class Ranking:
    """A choice's score is its log-probability less its offset, if it has one.

    A choice that must end more than `margin` behind the best is dropped with no score.
    """

    offsets: Mapping[str, float] = field(default_factory=dict)
    margin: float = float("inf")


Observer = Callable[[str], bool]
"""Is shown the answer as it grows, and halts it by returning True."""


LogitPenalty = Callable[[str, str], float]
"""What it costs, in nats, to go on from a text with a token's. It settles only close calls."""


@dataclass(frozen=True)
class Request:
    """`prefill` is the start of the answer, already settled, which the constraint must allow.

    A beam search passes over the finished texts for which `avoid` is true. With `ranking`, the
    constraint's choices are scored whole, and the best is the answer. `verbatim` says that its
    rules are held to a document, and so ask more than its schema does.
    """

    prompt: Prompt
    constraint: "Constraint | None" = None
    sampling: Sampling = field(default_factory=Sampling)
    observer: Observer | None = None
    prefill: str = ""
    avoid: Callable[[str], bool] | None = None
    trace: bool = False
    ranking: Ranking | None = None
    verbatim: bool = False
    logit_penalty: LogitPenalty | None = None


class FinishReason(Enum):
    COMPLETE = auto()
    STOP_TEXT = auto()
    HALTED = auto()
    MAX_TOKENS = auto()
    CONTEXT_FULL = auto()
    TIMEOUT = auto()
    TOO_LONG = auto()
    DEAD_END = auto()
    STACK_LIMIT = auto()
    REFUSED = auto()


@dataclass(frozen=True)
class Completion:
    """`seconds` runs from when the model began on it. `scores` is for choices scored whole.

    A server may give no steps, and so counts the `tokens` written. Its `message` says why it
    refused, or else is a note for the record.
    """

    text: str
    finish_reason: FinishReason
    prompt_tokens: int
    steps: tuple[DecodeStep, ...] = ()
    seconds: float = 0.0
    scores: Mapping[str, float] = field(default_factory=dict)
    reported_tokens: int | None = None
    message: str = ""

    @property
    def completion_tokens(self) -> int:
        return len(self.steps) if self.reported_tokens is None else self.reported_tokens


class Engine(Protocol):
    """Works on many requests at once, a little at each `poll`."""

    @property
    def name(self) -> str:
        """For a record's `model`."""

    @property
    def capacity(self) -> int:
        """How many requests it can usefully hold at once."""

    @property
    def context_limit(self) -> int:
        """The most tokens in a prompt and its answer together."""

    @property
    def can_think(self) -> bool:
        """Whether the model has a thinking block of its own."""

    @property
    def controls_decoding(self) -> bool:
        """Whether it picks each token itself. If not, nothing is `prefill`, and any text may come."""

    def accepts_images(self, *, asked: bool) -> bool:
        """Whether prompts may have images. An engine that cannot tell does as it is `asked`."""

    def render(self, prompt: Prompt) -> str: ...

    def count_tokens(self, prompt: Prompt) -> int: ...

    def submit(self, request: Request, *, follow_up: bool = False) -> int:
        """Returns a ticket. A follow-up goes first, while what it continues is still cached."""

    def poll(self) -> list[tuple[int, Completion]]:
        """Does one step of work, and returns the answers that it finished, by ticket."""

    def cancel(self, ticket: int) -> None: ...

    def close(self) -> None: ...


# JOINED from structgen.engine.settings: How a model is run, as against what it is asked.

_LEAST = {"gpu_layers": 0, "ctx_size": 1, "threads": 1, "parallel": 1}


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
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
